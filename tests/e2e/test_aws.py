"""CloudFormation's types, and old templates that Heat 27 no longer builds."""

import pytest

from tests.support import SHARED
from tests.support.stack import TEMPLATES

pytestmark = pytest.mark.exhaustive
CORPUS = SHARED / "corpus"


def test_a_vpc_is_built_and_wired(project, proxy, stack_of):
    before, stack = project.inventory(), stack_of("vpc.yaml")
    stack.up()
    built = project.inventory() - before
    assert built.counts() == {
        **{"network": 1, "subnet": 2, "router": 2, "port": 4, "floatingip": 2},
        **{"server": 1, "volume": 1, "security_group": 1, "security_group_rule": 4},
    }
    own_router = built.one("router", name=built.one("network")["name"])
    back = built.one("subnet", cidr="10.9.1.0/24")
    assert built.one("port", device_id=own_router["id"])["fixed_ips"][0]["subnet_id"] == back["id"]
    assert all(router["external_gateway_info"] for router in built["router"].values())
    front = built.one(
        "floatingip", port_id=built.one("port", device_id=built.one("server")["id"])["id"]
    )
    assert built.one("floatingip", fixed_ip_address="10.9.1.9") != front
    assert built.one("volume")["status"] == "in-use"
    assert stack.show()["outputs"] == {"Front": front["floating_ip_address"], "Back": "10.9.1.9"}
    proxy.reset()
    stack.up()
    assert proxy.writes == []


def test_what_heat_no_longer_builds_is_built(project, stack_of):
    before, stack = project.inventory(), stack_of(TEMPLATES / "old-habits.yaml")
    stack.up()
    built = project.inventory() - before
    ports = built["port"].values()
    assert {port["device_id"] for port in ports} == built["server"].keys()
    assert [port["network_id"] for port in ports] == [project.network["id"]] * 2
    assert built.one("keypair")["public_key"].startswith("ssh-")
    rules = built["security_group_rule"].values()
    assert sorted(r["port_range_min"] for r in rules if r["protocol"] == "tcp") == [22, 80, 443]


@pytest.mark.shared
@pytest.mark.parametrize(("path", "parameters", "kind"), [
    (
        "openstack-heat-templates/hot/F20/WordPress_Native.yaml",
        {"key_name": "sample", "image_id": "cirros"},
        "server",
    ),
    (
        "NeCTAR-RC-heat-templates/nova_keypair_new.yaml",
        {"flavor": "m1.tiny", "image": "cirros", "availability_zone": "nova"},
        "keypair",
    ),
])  # fmt: skip
def test_an_old_public_template_builds(project, stack_of, path, parameters, kind):
    before = project.inventory()
    stack_of(CORPUS / path).up(**parameters)
    built = project.inventory() - before
    assert len(built[kind]) == 1
    assert built.one("port")["device_id"] == built.one("server", status="ACTIVE")["id"]
