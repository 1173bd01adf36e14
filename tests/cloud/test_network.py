"""What the reference cloud's Neutron cannot show: trunks, port forwarding and a policy file."""

import configparser
import json
from pathlib import Path

import pytest

from tests.cloud.test_malformed import spoiled
from tests.cloud.world import World


class Neutron:
    def __init__(self):
        self.world = World()
        self.admin = self.world.log_in("admin")
        self.public, self.private = (row["id"] for row in self.world.rows("networks"))

    def call(self, method, path, /, **body):
        return self.world.call("network", method, path, body or None)

    def answer(self, method, path, token=None, /, **body):
        """The status, or the type of the error."""
        reply = self.world.send("network", method, path, body or None, token)
        return (
            reply.status if reply.status < 300 else json.loads(reply.body)["NeutronError"]["type"]
        )

    def as_admin(self, path, **body):
        reply = self.world.send("network", "POST", path, body, self.admin)
        return next(iter(json.loads(reply.body).values()))["id"]

    def floating_ip(self):
        made = self.call("POST", "/floatingips", floatingip={"floating_network_id": self.public})
        return f"/floatingips/{made['id']}"

    def forwarding(self, **fields):
        port = self.call("GET", f"/ports/{self.world.port()}")
        address = port["fixed_ips"][0]["ip_address"]
        return {"internal_port_id": port["id"], "internal_ip_address": address, **fields}


@pytest.fixture
def neutron():
    return Neutron()


def vlan(port_id, number):
    return {"port_id": port_id, "segmentation_type": "vlan", "segmentation_id": number}


def test_a_trunk_holds_its_ports(neutron):
    parent, first, second = (neutron.world.port() for _ in range(3))
    trunk = neutron.call(
        "POST", "/trunks", trunk={"port_id": parent, "sub_ports": [vlan(first, 7)]}
    )
    path = f"/trunks/{trunk['id']}"
    assert (
        neutron.answer("PUT", f"{path}/add_subports", sub_ports=[vlan(second, 7)])
        == "DuplicateSubPort"
    )
    assert neutron.answer("POST", "/trunks", trunk={"port_id": first}) == "TrunkPortInUse"
    assert neutron.answer("DELETE", f"/ports/{parent}") == "PortInUseAsTrunkParent"
    assert neutron.answer("DELETE", f"/ports/{first}") == "PortInUseAsSubPort"
    neutron.call("PUT", f"{path}/add_subports", sub_ports=[vlan(second, 8)])
    neutron.call("PUT", f"{path}/remove_subports", sub_ports=[{"port_id": first}])
    assert neutron.call("GET", f"{path}/get_subports") == [vlan(second, 8)]
    assert neutron.call("GET", f"/ports/{parent}")["trunk_details"]["trunk_id"] == trunk["id"]
    neutron.world.boot(networks=[{"port": parent}])
    neutron.world.settle()
    assert neutron.call("GET", path)["status"] == "ACTIVE"
    neutron.call("DELETE", path)
    assert neutron.answer("DELETE", f"/ports/{second}") == 204


def test_a_servers_own_port_outlives_it_under_a_trunk(neutron):
    server_id = neutron.world.boot(networks=[{"uuid": neutron.private}])
    neutron.world.settle()
    [port] = neutron.call("GET", f"/ports?device_id={server_id}")
    neutron.call("POST", "/trunks", trunk={"port_id": port["id"]})
    neutron.world.call("compute", "DELETE", f"/servers/{server_id}")
    neutron.world.settle()
    assert [trunk["status"] for trunk in neutron.call("GET", "/trunks")] == ["DOWN"]


def test_a_server_boots_on_a_network_lent_to_its_project(neutron):
    network_id = neutron.as_admin("/networks", network={})
    subnet = {"network_id": network_id, "ip_version": 4, "cidr": "10.9.0.0/24"}
    neutron.as_admin("/subnets", subnet=subnet)
    loan = {"object_type": "network", "object_id": network_id, "action": "access_as_shared"}
    loan["target_tenant"] = neutron.world.rows("routers")[0]["project_id"]
    neutron.as_admin("/rbac-policies", rbac_policy=loan)
    server_id = neutron.world.boot(networks=[{"uuid": network_id}])
    neutron.world.settle()
    assert neutron.world.server(server_id)["status"] == "ACTIVE"


def test_port_forwarding(neutron):
    floating_ip = neutron.floating_ip()
    path = f"{floating_ip}/port_forwardings"
    web = neutron.forwarding(external_port_range="8000:8009", internal_port=80)
    made = neutron.call("POST", path, port_forwarding=web)
    assert (made["external_port"], made["internal_port_range"]) == (None, "80:80")
    clash = neutron.forwarding(external_port=8005, internal_port=22)
    assert neutron.answer("POST", path, port_forwarding=clash) == "BadRequest"
    udp = neutron.call("POST", path, port_forwarding=clash | {"protocol": "udp"})
    assert neutron.call("GET", f"{path}?protocol=udp") == [udp]
    bind = {"port_id": web["internal_port_id"]}
    assert neutron.answer("PUT", floating_ip, floatingip=bind) == "FipInUseByPortForwarding"
    other = neutron.floating_ip()
    assert (
        neutron.answer("GET", f"{other}/port_forwardings/{udp['id']}") == "PortForwardingNotFound"
    )
    shown = neutron.call("GET", floating_ip)
    assert (shown["status"], shown["port_forwardings"]) == ("ACTIVE", [made, udp])
    unplug = f"/routers/{shown['router_id']}/remove_router_interface"
    subnet_id = neutron.world.rows("subnets")[1]["id"]
    assert neutron.answer("PUT", unplug, subnet_id=subnet_id) == "RouterInterfaceInUseByFloatingIP"
    neutron.call("DELETE", f"{path}/{udp['id']}")
    neutron.call("DELETE", f"/ports/{web['internal_port_id']}")
    shown = neutron.call("GET", floating_ip)
    assert (shown["status"], shown["router_id"], shown["port_forwardings"]) == ("DOWN", None, [])


def test_a_policy_file_gives_and_takes(neutron):
    def attempts():
        gateway = {"external_gateway_info": {"network_id": neutron.public, "enable_snat": False}}
        return [
            neutron.answer("POST", "/networks", network={"shared": True}),
            neutron.answer("POST", "/routers", router=gateway),
            neutron.answer("POST", "/ports", port={"network_id": neutron.public}),
            "provider:network_type" in neutron.call("GET", f"/networks/{neutron.private}"),
            neutron.answer("PUT", f"/networks/{neutron.private}/tags/a"),
            len(neutron.call("GET", "/subnets")),
            neutron.answer("PUT", f"/networks/{neutron.public}", network={"name": "mine"}),
        ]

    denied = "PolicyNotAuthorized"
    assert attempts() == [denied, denied, denied, False, 201, 2, denied]
    neutron.world.cloud.settings.policy = {
        "create_network:shared": "role:member",
        "create_router:external_gateway_info:enable_snat": "@",
        "create_port": "@",
        "get_network:provider:network_type": "@",
        "update_network:tags": "!",
        "get_subnet": "project_id:%(network:project_id)s",
        "update_network": "@",
    }
    assert attempts() == [201, 201, 201, True, denied, 1, denied]


def test_tempest_is_told_of_each_extension(neutron):
    settings = configparser.ConfigParser()
    settings.read(Path(__file__).parents[1] / "tempest" / "network.conf")
    told = settings["network-feature-enabled"]["api_extensions"].replace(",", " ").split()
    assert told == [extension["alias"] for extension in neutron.call("GET", "/extensions")]


def good_requests(neutron):
    world, owner = neutron.world, neutron.world.rows("routers")[0]["project_id"]
    router = f"/routers/{world.rows('routers')[0]['id']}"
    scope = {"name": "a", "ip_version": 4, "shared": False}
    pool = {"name": "a", "prefixes": ["10.5.0.0/16"], "min_prefixlen": 8, "default_quota": 999}
    pool_id = neutron.as_admin("/subnetpools", subnetpool=pool)
    pool["address_scope_id"] = neutron.as_admin("/address-scopes", address_scope=scope)
    subnet = {"network_id": neutron.as_admin("/networks", network={}), "ip_version": 4}
    subnet |= {"subnetpool_id": pool_id, "prefixlen": 24, "service_types": ["compute:nova"]}
    policy_id = neutron.as_admin("/qos/policies", policy={"project_id": owner})
    lent = {"object_type": "qos_policy", "object_id": policy_id, "action": "access_as_shared"}
    trunk = f"/trunks/{neutron.as_admin('/trunks', trunk={'port_id': world.port()})}"
    group_id = neutron.as_admin("/address-groups", address_group={})
    forwarding = neutron.forwarding(external_port_range="1:2", internal_port=1, protocol="tcp")
    route = {"destination": "192.0.2.0/24", "nexthop": "10.0.0.9"}
    provider = {"provider:network_type": "vlan", "provider:segmentation_id": 5, "mtu": 1400}
    limit = {"bandwidth_limit_rule": {"max_kbps": 1, "direction": "egress"}}
    return [
        ("POST", "/networks", {"network": provider | {"qos_policy_id": policy_id}}),
        ("PUT", f"/networks/{neutron.private}", {"network": {"mtu": 1400, "shared": True}}),
        ("POST", "/subnetpools", {"subnetpool": pool | {"prefixes": ["10.6.0.0/16"]}}),
        ("PUT", f"/subnetpools/{pool_id}", {"subnetpool": pool}),
        ("POST", "/subnets", {"subnets": [subnet]}),
        ("PUT", f"/subnetpools/{pool_id}/remove_prefixes", {"prefixes": ["10.5.9.0/24"]}),
        ("POST", "/rbac-policies", {"rbac_policy": lent | {"target_tenant": "*"}}),
        ("POST", f"/qos/policies/{policy_id}/bandwidth_limit_rules", limit),
        ("PUT", f"{trunk}/add_subports", {"sub_ports": [vlan(world.port(), 1)]}),
        ("PUT", f"/address-groups/{group_id}/add_addresses", {"addresses": ["10.0.0.0/8"]}),
        ("POST", f"{neutron.floating_ip()}/port_forwardings", {"port_forwarding": forwarding}),
        ("PUT", f"{router}/add_extraroutes", {"router": {"routes": [route]}}),
        ("PUT", f"/quotas/{owner}", {"quota": {"trunk": 5, "force": True}}),
    ]


def test_spoiled_bodies(neutron):
    for method, path, body in good_requests(neutron):
        assert neutron.answer(method, path, neutron.admin, **body) in (200, 201), path
        for variant in spoiled(body):
            reply = neutron.world.send("network", method, path, variant, neutron.admin)
            assert reply.status < 500, (path, variant)
