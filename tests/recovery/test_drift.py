"""A stack whose server a failed evacuation has left in ERROR."""

import pytest

from tests.support.cli import Cli
from tests.support.stack import Stack

pytestmark = [pytest.mark.local, pytest.mark.exhaustive]


def test_a_repair_replaces_the_server_and_keeps_its_port_and_volume(site, new_project, tmp_path):
    project = new_project()
    with Cli(tmp_path, project.environment) as cli:
        stack = Stack(cli, "one-of-each.yaml")
        with site.disabled(site.others):
            stack.up()
            before = project.inventory()
            old = before.one("server")["id"]
            site.kill()
            site.act(old, "evacuate", {}, until="ERROR")
        assert site.state(old) == ("ERROR", False, ["error"])

        [drifted] = cli.run("drift", "web", "--json", status=3).json["resources"]
        assert (drifted["name"], drifted["differences"][0]["kind"]) == ("server", "failed")
        assert "server is destroyed" in cli.run("drift", "web", "--repair", "--yes").stdout
        after = project.inventory()
        assert after.one("server")["id"] != old
        assert (after.picture(), after["volume"].keys()) == (
            before.picture(),
            before["volume"].keys(),
        )
        assert after.one("floatingip")["port_id"] == before.one("floatingip")["port_id"]
        cli.run("drift", "web")
        stack.down()
