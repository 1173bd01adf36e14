"""A small example of each type, for the tests that take every type through its life."""

from dataclasses import dataclass, field

from heatproof.resources.heat.guest_types import GUEST_TYPES
from heatproof.resources.heat.retired import RETIRED_TYPES
from heatproof.resources.manila.shares import MANILA_TYPES
from tests.engine.kit import attr, ref, resource, server

KEY = f"ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAI{'A' * 43} example"


@dataclass
class Example:
    """`update` and then `replace` are laid over `create`. None takes a property out.

    `shows` is a table of the cloud's and some fields that one of its rows has after the update.
    An id is written as its resource's name in angle brackets, and the example's own is <it>.
    """

    create: dict
    update: dict | None = None
    replace: dict | None = None
    shows: tuple[str, dict] | None = None
    beside: dict = field(default_factory=dict)


def of(service, kind, **properties):
    return resource(f"OS::{service}::{kind}", **properties)


def pair(each):
    return {"a": each, "b": each}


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


def quota(key):
    shows = "quotas", {key: 7}
    return Example({"project": ref("a"), key: 3}, {key: 7}, {"project": ref("b")}, shows, PROJECTS)


def grants(actor):
    beside = PROJECTS | {"who": of("Keystone", actor.title())}
    create = {actor: ref("who"), "roles": [{"role": "reader", "project": ref("a")}, ON_DOMAIN]}
    shows = "assignments", {f"{actor}_id": "<who>", "project_id": "<b>"}
    return Example(create, {"roles": [ON_B, ON_DOMAIN]}, None, shows, beside)


PORT = resource("Port", network="private")
IP = {"ip": resource("FloatingIP", floating_network="public")}
PROJECTS = pair(of("Keystone", "Project"))
VOLUME_TYPES = {name: of("Cinder", "VolumeType", name=name) for name in "ab"}
ON_B, ON_DOMAIN = {"role": "member", "project": ref("b")}, {"role": "reader", "domain": "Default"}
RENAME = {"name": "new"}
NET = resource("Net")
FIXED = attr("port", "fixed_ips", 0, "ip_address")

# fmt: off
NEUTRON = {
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
        ("networks", {"provider:segmentation_id": 77, "router:external": True, "shared": True}),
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
        {"name": "old", "port": ref("port"), "sub_ports": [subport("a", 1)]},
        {"name": "new", "sub_ports": [subport("b", 1), subport("a", 2)]}, None,
        ("trunks", {"port_id": "<port>", "_sub_ports": ["<a>", "<b>"], **RENAME}),
        pair(PORT) | {"port": PORT},
    ),
}
NOVA = {
    "Flavor": Example(
        {
            "name": "f", "flavorid": "f9", "ram": 64, "vcpus": 1, "is_public": False,
            "extra_specs": {"a": 1},
        },
        {"extra_specs": {"b": 2}, "tenants": [ref("a")]}, {"ram": 128, "flavorid": None},
        ("flavors", {"ram": 64, "_extra_specs": {"b": "2"}, "_projects": ["<a>"]}), PROJECTS,
    ),
    "FloatingIP": Example({}, None, {"pool": "public"}, ("floatingips", {"id": "<it>"})),
    "FloatingIPAssociation": Example(
        {"floating_ip": ref("ip"), "server_id": ref("a")}, None, {"server_id": ref("b")},
        ("floatingips", {"port_id": "<port>"}),
        IP | {"port": PORT, "a": server(networks=[{"port": ref("port")}]), "b": server()},
    ),
    "HostAggregate": Example(
        {"name": "old", "availability_zone": "x", "metadata": {"a": 1}},
        {"name": "new", "hosts": ["host1"], "metadata": {"b": 2}}, {"availability_zone": None},
        ("aggregates", {"hosts": ["a host"], "metadata": {"availability_zone": "x", "b": "2"}}),
    ),
    "KeyPair": Example(
        {"name": "k", "public_key": KEY}, None, {"public_key": KEY.replace("AAA e", "AAB e")},
        ("keypairs", {"public_key": KEY}),
    ),
    "Quota": quota("cores"),
    "Server": Example(
        server()["properties"], {"metadata": {"a": "b"}}, {"user_data": "x"},
        ("servers", {"metadata": {"a": "b"}}),
    ),
    "ServerGroup": Example({}, None, RENAME, ("server_groups", {"id": "<it>"})),
}
CINDER = {
    "EncryptedVolumeType": Example(
        {"volume_type": ref("a"), "provider": "luks", "key_size": 512},
        {"key_size": None, "cipher": "aes-cbc-essiv"}, {"volume_type": ref("b")},
        ("volume_types", {"name": "a", "_encryption": {
            "provider": "luks", "control_location": "front-end", "cipher": "aes-cbc-essiv",
            "volume_type_id": "<a>", "encryption_id": "an id",
        }}),
        VOLUME_TYPES,
    ),
    "QoSAssociation": Example(
        {"qos_specs": ref("x"), "volume_types": [ref("a")]}, {"volume_types": [ref("b")]},
        {"qos_specs": ref("y")}, ("volume_types", {"name": "b", "_qos": "<x>"}),
        VOLUME_TYPES | dict.fromkeys("xy", of("Cinder", "QoSSpecs", specs={"a": "b"})),
    ),
    "QoSSpecs": Example(
        {"name": "old", "specs": {"a": 1, "consumer": "both"}}, {"specs": {"b": 2}}, RENAME,
        ("qos_specs", {"name": "old", "consumer": "back-end", "specs": {"b": "2"}}),
    ),
    "Quota": quota("volumes"),
    "Volume": Example(
        {"size": 1, "name": "old"}, RENAME, {"image": "cirros"}, ("volumes", RENAME)
    ),
    "VolumeAttachment": Example(
        {"instance_uuid": ref("server"), "volume_id": ref("a")}, None, {"volume_id": ref("b")},
        ("volumes", {"id": "<a>", "status": "in-use"}),
        pair(resource("Volume", size=1)) | {"server": server()},
    ),
    "VolumeType": Example(
        {"name": "old", "metadata": {"a": 1}},
        {"name": "new", "metadata": {"b": 2}, "is_public": False, "projects": [ref("a")]}, None,
        ("volume_types", {"extra_specs": {"b": "2"}, "_projects": ["<a>"], **RENAME}), PROJECTS,
    ),
}
KEYSTONE = {
    "Domain": Example({"name": "old"}, RENAME, None, ("domains", {"enabled": True, **RENAME})),
    "Endpoint": Example(
        {"service": ref("a"), "interface": "public", "url": "http://a.test", "name": "old"},
        {"service": ref("b"), "region": "RegionOne"}, None,
        ("endpoints", {"service_id": "<b>", "region_id": "RegionOne"}),
        pair(of("Keystone", "Service", type="example")),
    ),
    "Group": Example(
        {"name": "old", "roles": [ON_DOMAIN]}, {"roles": [ON_B], **RENAME}, None,
        ("assignments", {"group_id": "<it>", "project_id": "<b>"}), PROJECTS,
    ),
    "GroupRoleAssignment": grants("group"),
    "Project": Example(
        {"name": "p", "description": "one"}, {"description": None, "tags": ["y", "x"]},
        {"parent": ref("a")}, ("projects", {"name": "p", "tags": ["x", "y"]}), PROJECTS,
    ),
    "Region": Example(
        {"id": "East"}, {"parent_region": "RegionOne"}, {"id": None},
        ("regions", {"id": "<it>", "parent_region_id": "RegionOne"}),
    ),
    "Role": Example({"name": "old"}, RENAME, {"domain": "default"}, ("roles", RENAME)),
    "Service": Example(
        {"type": "example", "name": "old"}, {"description": "x"}, None,
        ("catalog_services", {"type": "example", "description": "x"}),
    ),
    "User": Example(
        {"name": "u", "password": "first", "email": "u@a.test", "groups": [ref("x")]},
        {"password": "second", "email": None, "groups": [ref("y")], "roles": [ON_B]}, None,
        ("memberships", {"user_id": "<it>", "group_id": "<y>"}),
        PROJECTS | dict.fromkeys("xy", of("Keystone", "Group")),
    ),
    "UserRoleAssignment": grants("user"),
}
GLANCE = {
    "WebImage": Example(
        {
            "location": "http://images.test/a", "disk_format": "raw", "container_format": "bare",
            "os_distro": "cirros", "extra_properties": {"a": 1},
        },
        {
            "os_distro": None, "extra_properties": {"b": 2}, "tags": ["x"], "active": False,
            "visibility": "shared", "members": [ref("a")],
        },
        {"min_ram": 1}, ("images", {"status": "deactivated", "_properties": {"b": "2"}}), PROJECTS,
    ),
}
PART = {"config": "#!/bin/sh"}
ONE_TO_TWO = {"min_size": 1, "max_size": 2, "resource": NET}
LAUNCH = {"ImageId": "cirros", "InstanceType": "m1.tiny"}
LAUNCHER = {"launch": resource("AWS::AutoScaling::LaunchConfiguration", **LAUNCH)}
INSTANCES = {"AvailabilityZones": ["nova"], "LaunchConfigurationName": ref("launch")}
SIZES = {"MinSize": 1, "MaxSize": 2}
SCALED = resource("AWS::AutoScaling::AutoScalingGroup", **INSTANCES | SIZES)
TAGGED = {"Tags": [{"Key": "a", "Value": "b"}]}
AWS = {
    "AutoScaling::AutoScalingGroup": Example(INSTANCES | SIZES, {"MinSize": 2}, beside=LAUNCHER),
    "AutoScaling::LaunchConfiguration": Example(LAUNCH, None, {"UserData": "x"}),
    "AutoScaling::ScalingPolicy": Example(
        {
            "AutoScalingGroupName": ref("a"), "AdjustmentType": "ChangeInCapacity",
            "ScalingAdjustment": 1,
        },
        {"ScalingAdjustment": 2},
        beside=LAUNCHER | {"a": SCALED},
    ),
    "CloudFormation::Stack": Example(
        {"TemplateURL": "a.yaml"}, {"TemplateURL": "b.yaml"}, None, ("networks", {"id": "<it/b>"})
    ),
    "EC2::Instance": Example(
        LAUNCH, TAGGED, {"UserData": "x"}, ("servers", {"metadata": {"a": "b"}})
    ),
}
HEAT = {
    "AutoScalingGroup": Example(
        ONE_TO_TWO, {"resource": resource("Net", **RENAME)}, None, ("networks", RENAME)
    ),
    "InstanceGroup": Example(INSTANCES | {"Size": 1}, {"Size": 2}, beside=LAUNCHER),
    "ScalingPolicy": Example(
        {
            "auto_scaling_group_id": ref("a"), "adjustment_type": "change_in_capacity",
            "scaling_adjustment": 1,
        },
        {"scaling_adjustment": 2}, beside={"a": of("Heat", "AutoScalingGroup", **ONE_TO_TWO)},
    ),
    "CloudConfig": Example({"cloud_config": {"a": 1}}, None, {"cloud_config": {"a": 2}}),
    "MultipartMime": Example({"parts": [PART]}, None, {"parts": [PART, PART]}),
    "None": Example({"a": 1}, {"a": 2}),
    "RandomString": Example({}, None, {"length": 8}),
    "ResourceChain": Example(
        {"resources": [NET["type"]]}, {"resource_properties": RENAME}, None, ("networks", RENAME)
    ),
    "ResourceGroup": Example(
        {"resource_def": NET}, {"count": 2}, None, ("networks", {"id": "<it/1>"})
    ),
    "SoftwareComponent": Example(
        {"configs": [{"tool": "script"}]}, None, {"configs": [{"tool": "puppet"}]}
    ),
    "SoftwareConfig": Example(PART, None, {"config": "true"}),
    "Stack": Example(
        {"template": "heat_template_version: rocky\nresources: {a: {type: OS::Neutron::Net}}"},
        {"template": "heat_template_version: rocky\nresources: {b: {type: OS::Neutron::Net}}"},
        None, ("networks", {"id": "<it/b>"}),
    ),
    "StructuredConfig": Example({"config": {"a": 1}}, None, {"config": {"a": 2}}),
    "TestResource": Example({"value": "a"}, {"value": "b"}, {"value": "c", "update_replace": True}),
    "Value": Example({"value": 1}, {"value": 2}),
}
# fmt: on

_FAMILIES = {"Neutron": NEUTRON, "Nova": NOVA, "Cinder": CINDER, "Keystone": KEYSTONE}
_FAMILIES |= {"Glance": GLANCE, "Heat": HEAT}
EXAMPLES = {
    f"OS::{family}::{name}": example
    for family, examples in _FAMILIES.items()
    for name, example in examples.items()
}
EXAMPLES |= {f"AWS::{name}": example for name, example in AWS.items()}
EXAMPLES |= {kind.name: HEAT["None"] for kind in RETIRED_TYPES[:1]}
FILES = {name: {"heat_template_version": "rocky", "resources": {name: NET}} for name in "ab"}

# Each type that has no example, and why.
EXCEPTIONS = {
    **{kind.name: "it is the same code as the first retired type" for kind in RETIRED_TYPES[1:]},
    **{kind.name: "it is only declared" for kind in MANILA_TYPES},
    **{kind.name: "it needs a service and a guest: see test_guests.py" for kind in GUEST_TYPES},
}
