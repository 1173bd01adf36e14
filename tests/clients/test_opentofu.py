"""OpenTofu with the OpenStack provider: apply, plan, change and destroy."""

from pathlib import Path

import pytest

from tests.clients import opentofu

pytestmark = [pytest.mark.local, pytest.mark.exhaustive]


@pytest.fixture
def tofu(project, tmp_path):
    (tmp_path / "disk.raw").write_bytes(b"disk" * 1000)
    return opentofu.prepare(tmp_path, Path(__file__).with_name("main.tf"), project.environment)


def test_a_configuration_from_apply_to_destroy(project, tofu):
    before = project.inventory()
    tofu("apply", "-auto-approve")
    tofu("plan", "-detailed-exitcode")
    built = project.inventory() - before
    server = built.one("server", name="web", status="ACTIVE")
    port = built.one("port", name="nic", device_id=server["id"])
    assert built.one("floatingip")["port_id"] == port["id"]
    assert built.one("volume", status="in-use")["attachments"][0]["server_id"] == server["id"]
    assert built.one("server_group")["members"] == [server["id"]]

    tofu("apply", "-auto-approve", "-var=changed=true")
    tofu("plan", "-detailed-exitcode", "-var=changed=true")
    changed = project.inventory() - before
    resized = changed.one("server", id=server["id"], name="web-2", status="ACTIVE")
    assert resized["flavor"]["original_name"] == "m1.small"
    assert changed.one("volume", name="spare")["size"] == 2
    assert changed.one("security_group_rule", protocol="tcp")["port_range_max"] == 81

    tofu("destroy", "-auto-approve", "-var=changed=true")
    assert project.inventory().exact() == before.exact()
    assert not project.api.list("image", "/images", owner=project.id)
