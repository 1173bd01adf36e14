"""Takes the README's picture: a stack on the local cloud, held in the middle of an update."""

import shutil
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import expect

from tests.support import ROOT
from tests.support.cli import Cli
from tests.support.clouds import LocalCloud
from tests.web.chromium import chromium, new_page
from tests.web.kit import hot, start_ui, start_up


def shop(web_servers):
    def of(type, *after, **properties):
        return {"type": type, "depends_on": list(after), "properties": properties}

    net = {"get_resource": "net"}
    node = {"type": "node.yaml", "properties": {"network": net}}
    ends = {name: {"get_resource": name} for name in ("router", "subnet")}
    address = of("OS::Neutron::FloatingIP", "web", floating_network="public")
    return hot(
        {
            "net": of("OS::Neutron::Net"),
            "subnet": of("OS::Neutron::Subnet", network=net, cidr="10.7.0.0/24"),
            "router": of("OS::Neutron::Router", external_gateway_info={"network": "public"}),
            "interface": of("OS::Neutron::RouterInterface", **ends),
            "database": node | {"depends_on": "interface"},
            "cache": node | {"depends_on": "interface"},
            "web": of(
                "OS::Heat::ResourceGroup", "database", "cache", count=web_servers, resource_def=node
            ),
        }
        | ({"address": address} if web_servers > 2 else {})
    )


def take(cloud, cli, picture):
    shutil.copy(ROOT / "examples" / "node.yaml", cli.directory)
    start_up(cli, "shop", shop(2)).wait()
    cloud.set_delay(3600)
    start_up(cli, "shop", shop(4))
    with chromium() as browser:
        page = new_page(browser, reduced_motion="reduce")
        page.goto(start_ui(cli)[1])
        page.get_by_role("link", name="shop").click()
        expect(page.locator(".why")).to_contain_text("waits for")
        expect(page.locator('[data-id="web/3"]')).to_be_visible()
        page.mouse.move(0, 0)
        page.screenshot(path=picture)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        local = LocalCloud(Path(folder, "cloud"))
        command = Cli(Path(folder, "user"), local.environment())
        try:
            take(local, command, sys.argv[1])
        finally:
            command.kill()
            local.stop()
