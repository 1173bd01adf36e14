"""Spoil each part of a good request in turn. The cloud may accept or refuse it, but not crash."""

import json

import pytest

from tests.cloud.world import World
from tests.support.project import PUBLIC_KEY

JUNK = [
    None,
    True,
    -1,
    2**70,
    1.5,
    "",
    "x",
    "::1",
    "10.0.0.0/33",
    "9" * 5000,
    [],
    [[]],
    {},
    {"": {}},
]


def spoiled(value):
    yield from JUNK
    if isinstance(value, dict):
        for key in value:
            yield {name: entry for name, entry in value.items() if name != key}
            yield from (value | {key: variant} for variant in spoiled(value[key]))
    elif isinstance(value, list) and value:
        yield from ([variant, *value[1:]] for variant in spoiled(value[0]))


def good_requests(world):
    net, image, port, volume, server = (
        world.network,
        world.image,
        world.port(),
        world.volume(),
        world.boot(),
    )
    world.settle()
    outside, inside = world.rows("subnets")
    router, group = world.rows("routers")[0]["id"], world.rows("security_groups")[1]["id"]
    routes = [{"destination": "192.0.2.0/24", "nexthop": "10.0.0.9"}]
    subnet = {"gateway_ip": "10.0.0.1", "host_routes": routes, "dns_nameservers": ["192.0.2.1"]}
    subnet |= {"allocation_pools": [{"start": "10.0.0.5", "end": "10.0.15.9"}]}
    options = {
        "fixed_ips": [{"subnet_id": inside["id"], "ip_address": "10.0.0.200"}],
        "security_groups": [group],
        "allowed_address_pairs": [{"ip_address": "192.0.2.1", "mac_address": "fa:16:3e:00:00:01"}],
        "extra_dhcp_opts": [{"opt_name": "a", "opt_value": "b", "ip_version": 4}],
    }
    rule = {
        "security_group_id": group,
        "direction": "ingress",
        "ethertype": "IPv4",
        "protocol": "tcp",
    }
    rule |= {"port_range_min": 1, "port_range_max": 2, "remote_ip_prefix": "10.0.0.0/8"}
    mapping = {"boot_index": 0, "source_type": "image", "destination_type": "volume", "uuid": image}
    boot = {"name": "a", "flavorRef": "1", "imageRef": image, "tags": ["a"], "user_data": "aGk="}
    boot |= {
        "networks": [{"uuid": net, "fixed_ip": "10.0.0.99"}],
        "security_groups": [{"name": "default"}],
    }
    new_disk = {"block_device_mapping_v2": [mapping | {"volume_size": 1, "device_name": "vda"}]}
    old_disk = {"block_device_mapping": [{"volume_id": volume, "device_name": "vdb"}]}
    user = {"name": "demo", "password": "x", "domain": {"id": "default"}}
    credentials = f"/users/{world.rows('users')[1]['id']}/application_credentials"
    own_image = json.loads(world.send("image", "POST", "/images", {"a": "b"}).body)["id"]
    return {
        "identity": [
            (
                "POST",
                "/auth/tokens",
                {"auth": {"identity": {"methods": ["password"], "password": {"user": user}}}},
            ),
            (
                "POST",
                "/auth/tokens",
                {
                    "auth": {
                        "identity": {"methods": ["token"], "token": {"id": world.token}},
                        "scope": {"project": user},
                    }
                },
            ),
            (
                "POST",
                credentials,
                {
                    "application_credential": {
                        "name": "a",
                        "roles": [{"name": "reader"}],
                        "expires_at": "2999-01-01",
                    }
                },
            ),
        ],
        "image": [
            ("POST", "/images", {"id": port, "name": "a", "tags": ["a"], "min_ram": 1, "a": "b"}),
            ("PATCH", f"/images/{own_image}", [{"op": "add", "path": "/tags", "value": ["a"]}]),
            ("PATCH", f"/images/{own_image}", [{"op": "replace", "path": "/a", "value": "c"}]),
        ],
        "network": [
            (
                "POST",
                "/networks",
                {"networks": [{"name": "a", "mtu": 1400, "project_id": inside["project_id"]}]},
            ),
            (
                "POST",
                "/subnets",
                {"subnet": {"network_id": net, "ip_version": 4, "cidr": "10.0.0.0/20", **subnet}},
            ),
            ("PUT", f"/subnets/{inside['id']}", {"subnet": subnet}),
            ("POST", "/ports", {"port": {"network_id": net, **options}}),
            ("PUT", f"/ports/{port}", {"port": options}),
            ("PUT", f"/ports/{port}/tags", {"tags": ["a"]}),
            (
                "PUT",
                f"/routers/{router}",
                {
                    "router": {
                        "routes": routes,
                        "external_gateway_info": {"network_id": outside["network_id"]},
                    }
                },
            ),
            (
                "PUT",
                f"/routers/{router}/remove_router_interface",
                {"subnet_id": inside["id"], "port_id": port},
            ),
            (
                "POST",
                "/floatingips",
                {
                    "floatingip": {
                        "floating_network_id": outside["network_id"],
                        "port_id": port,
                        "subnet_id": outside["id"],
                    }
                },
            ),
            ("POST", "/security-group-rules", {"security_group_rules": [rule]}),
        ],
        "volume": [
            (
                "POST",
                "/volumes",
                {
                    "volume": {
                        "size": 1,
                        "name": "a",
                        "metadata": {"a": "b"},
                        "source_volid": volume,
                    }
                },
            ),
            ("PUT", f"/volumes/{volume}", {"volume": {"name": "a", "metadata": {"a": "b"}}}),
            ("POST", f"/volumes/{volume}/action", {"os-extend": {"new_size": 2}}),
            ("POST", "/snapshots", {"snapshot": {"volume_id": volume, "force": True}}),
            ("POST", "/backups", {"backup": {"volume_id": volume, "incremental": True}}),
        ],
        "compute": [
            (
                "POST",
                "/servers",
                {"server": boot | new_disk, "os:scheduler_hints": {"different_host": [server]}},
            ),
            ("POST", "/servers", {"server": boot | old_disk}),
            ("PUT", f"/servers/{server}", {"server": {"name": "b", "accessIPv4": "192.0.2.1"}}),
            (
                "POST",
                f"/servers/{server}/action",
                {"rebuild": {"imageRef": image, "metadata": {"a": "b"}}},
            ),
            ("POST", f"/servers/{server}/action", {"resize": {"flavorRef": "2"}}),
            (
                "POST",
                f"/servers/{server}/os-interface",
                {
                    "interfaceAttachment": {
                        "net_id": net,
                        "fixed_ips": [{"ip_address": "10.0.0.98"}],
                    }
                },
            ),
            (
                "POST",
                f"/servers/{server}/os-volume_attachments",
                {"volumeAttachment": {"volumeId": volume, "device": "/dev/vdc"}},
            ),
            (
                "POST",
                "/os-keypairs",
                {"keypair": {"name": "k", "public_key": PUBLIC_KEY, "type": "ssh"}},
            ),
            (
                "POST",
                "/os-server-groups",
                {
                    "server_group": {
                        "name": "g",
                        "policy": "anti-affinity",
                        "rules": {"max_server_per_host": 2},
                    }
                },
            ),
        ],
    }


@pytest.mark.parametrize("service", ["identity", "image", "network", "volume", "compute"])
def test_spoiled_bodies(service):
    for number in range(len(good_requests(World())[service])):
        world = World()
        method, path, body = good_requests(world)[service][number]
        for variant in (b"{", b"\xff", b"[" * 100_000, *spoiled(body)):
            assert world.send(service, method, path, variant).status < 500, (path, variant)
            world.settle()


@pytest.mark.parametrize(
    ("service", "path"),
    [
        ("image", "/images"),
        ("network", "/ports"),
        ("network", "/security-groups"),
        ("volume", "/volumes/detail"),
        ("compute", "/servers/detail"),
        ("compute", "/flavors"),
    ],
)
def test_spoiled_queries(service, path):
    world = World()
    for _ in range(2):
        good_requests(world)
    names = (
        "limit",
        "marker",
        "offset",
        "sort",
        "sort_key",
        "name",
        "metadata",
        "fixed_ips",
        "tags",
        "status",
    )
    for name in names:
        for value in ("", "-1", "(", "%00", "%ff", "{[]:1}", "tags", "fault", "name:x", "9" * 5000):
            reply = world.send(service, "GET", f"{path}?{name}={value}")
            assert reply.status < 500, (name, value)
