"""Neutron's types."""

from tests.engine.kit import attr, ref, resource
from tests.resources.example_kit import (
    IP,
    NET,
    PORT,
    PROJECTS,
    RENAME,
    Example,
    family,
    pair,
    quota,
)

DISABLED = {"admin_state_up": False}
FIXED = attr("port", "fixed_ips", 0, "ip_address")


def routed(*names):
    """Routers on 10.9.0.0/24, through ports, so that each can reach the same next hops."""
    found = {
        "net": resource("Net"),
        "sub": resource("Subnet", network=ref("net"), cidr="10.9.0.0/24"),
    }
    for n, name in enumerate(names, 200):
        address = [{"ip_address": f"10.9.0.{n}"}]
        found[f"{name}_port"] = resource("Port", network=ref("net"), fixed_ips=address)
        found[name] = resource("Router")
        found[f"{name}_link"] = resource(
            "RouterInterface", router=ref(name), port=ref(f"{name}_port")
        )
    return found


def route(n):
    return {"destination": f"10.{n}.0.0/24", "nexthop": f"10.9.0.{n}"}


def subport(name, vlan):
    return {"port": ref(name), "segmentation_type": "vlan", "segmentation_id": vlan}


def rule(key, **create):
    beside = pair(resource("QoSPolicy"))
    shows = "qos_rules", {key: 16, "qos_policy_id": "<a>"}
    return Example(
        {"policy": ref("a"), key: 8, **create}, {key: 16}, {"policy": ref("b")}, shows, beside
    )


# fmt: off
EXAMPLES = family("OS::Neutron", {
    "AddressScope": Example(
        {"name": "old"}, RENAME, {"ip_version": 6}, ("address_scopes", RENAME)
    ),
    "ExtraRoute": Example(
        {"router_id": ref("a"), **route(5)}, None, route(6),
        ("routers", {"id": "<a>", "routes": [route(5)]}), routed("a"),
    ),
    "ExtraRouteSet": Example(
        {"router": ref("a"), "routes": [route(5), route(6)]}, {"routes": [route(6), route(7)]},
        {"router": ref("b")}, ("routers", {"id": "<a>", "routes": [route(6), route(7)]}),
        routed("a", "b"),
    ),
    "FloatingIP": Example(
        {"floating_network": "public"}, {"port_id": ref("a")},
        {"value_specs": {"description": "x"}}, ("floatingips", {"port_id": "<a>"}), {"a": PORT},
    ),
    "FloatingIPAssociation": Example(
        {"floatingip_id": ref("ip"), "port_id": ref("a")}, None, {"port_id": ref("b")},
        ("floatingips", {"port_id": "<a>"}), IP | pair(PORT),
    ),
    "FloatingIPPortForward": Example(
        {
            "floating_ip": ref("a"), "internal_port": ref("port"), "internal_ip_address": FIXED,
            "external_port": 2222, "internal_port_number": 22, "protocol": "tcp",
        },
        {"external_port": 80, "internal_port_number": None}, {"floating_ip": ref("b")},
        ("port_forwardings", {"external_port": 80, "internal_port": 80}),
        pair(IP["ip"]) | {"port": PORT},
    ),
    "Net": Example(
        {"name": "old"}, {"name": "new", "tags": ["x"]}, {"tenant_id": ref("a")},
        ("networks", {"name": "new", "tags": ["x"]}), PROJECTS,
    ),
    "Port": Example(
        {"network": "private"}, RENAME, {"mac_address": "02:00:00:00:00:01"}, ("ports", RENAME)
    ),
    "ProviderNet": Example(
        {"network_type": "vxlan", "segmentation_id": 77}, {"router_external": True},
        {"tenant_id": ref("a")},
        ("networks", {"router:external": True, "shared": True}),
        PROJECTS,
    ),
    "QoSBandwidthLimitRule": rule("max_kbps", direction="ingress"),
    "QoSDscpMarkingRule": rule("dscp_mark"),
    "QoSMinimumBandwidthRule": rule("min_kbps"),
    "QoSMinimumPacketRateRule": rule("min_kpps", direction="any"),
    "QoSPolicy": Example(
        {"name": "old", "description": "one"}, {"description": "two", "shared": True},
        {"tenant_id": ref("a")}, ("qos_policies", {"description": "two", "shared": True}), PROJECTS,
    ),
    "Quota": quota("port"),
    "RBACPolicy": Example(
        {
            "object_type": "network", "object_id": ref("net"), "action": "access_as_shared",
            "target_tenant": ref("a"),
        },
        {"target_tenant": ref("b")}, {"action": "access_as_external"},
        ("rbac_policies", {"object_id": "<net>", "target_tenant": "<b>"}), PROJECTS | {"net": NET},
    ),
    "Router": Example(
        {}, {"external_gateway_info": {"network": "public"}}, {"tenant_id": ref("a")},
        ("ports", {"device_id": "<it>", "device_owner": "network:router_gateway"}), PROJECTS,
    ),
    "RouterGateway": Example(
        {"router_id": ref("a"), "network_id": "public"}, None, {"router_id": ref("b")},
        ("ports", {"device_id": "<a>", "device_owner": "network:router_gateway"}),
        pair(resource("Router")),
    ),
    "RouterInterface": Example(
        {"router": ref("a"), "subnet": ref("sub")}, None, {"router": ref("b")},
        ("ports", {"device_id": "<a>", "network_id": "<net>"}), routed() | pair(resource("Router")),
    ),
    "SecurityGroup": Example(
        {"rules": [{"protocol": "tcp"}]}, {"rules": [{"protocol": "udp"}]}, None,
        ("security_group_rules", {"security_group_id": "<it>", "protocol": "udp"}),
    ),
    "SecurityGroupRule": Example(
        {"security_group": ref("a"), "protocol": "tcp"}, None, {"protocol": "udp"},
        ("security_group_rules", {"security_group_id": "<a>", "protocol": "tcp"}),
        {"a": resource("SecurityGroup")},
    ),
    "Segment": Example(
        {"network": ref("a"), "network_type": "vxlan", "segmentation_id": 77}, RENAME,
        {"network": ref("b")}, ("segments", {"network_id": "<a>", **RENAME}), pair(NET),
    ),
    "Subnet": Example(
        {"network": ref("a"), "cidr": "10.9.0.0/24"}, {"dns_nameservers": ["10.9.0.9"]},
        {"cidr": "10.9.0.0/25"}, ("subnets", {"dns_nameservers": ["10.9.0.9"]}), {"a": NET},
    ),
    "SubnetPool": Example(
        {"prefixes": ["10.9.0.0/16"], "min_prefixlen": 20},
        {"address_scope": ref("a"), "min_prefixlen": None}, {"shared": True},
        ("subnetpools", {"address_scope_id": "<a>", "min_prefixlen": 8}),
        {"a": resource("AddressScope", shared=True)},
    ),
    "Trunk": Example(
        {"name": "old", "port": ref("port"), "sub_ports": [subport("a", 1)], **DISABLED},
        {"name": "new", "sub_ports": [subport("b", 1), subport("a", 2)]}, None,
        ("trunks", {"port_id": "<port>", "_sub_ports": ["<a>", "<b>"], **RENAME}),
        pair(PORT) | {"port": PORT},
    ),
})
# fmt: on
