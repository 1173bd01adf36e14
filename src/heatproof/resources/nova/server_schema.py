"""A server's properties and attributes."""

from collections.abc import Callable, Iterator
from ipaddress import ip_address

from heatproof.model.objects import Object
from heatproof.model.requests import Read
from heatproof.model.values import Json, Properties
from heatproof.resources.base import (
    Attribute,
    Mistakes,
    at_most_one,
    attributes,
    exactly_one,
    id_of,
    without_mark,
)
from heatproof.resources.collections import FLOATING_IPS, NETWORKS, SERVERS, SUBNETS
from heatproof.resources.heat import transports
from heatproof.resources.neutron.base import ports_where
from heatproof.resources.neutron.network import Subnet
from heatproof.resources.neutron.port import EXTRA_PROPERTIES
from heatproof.resources.world import Refusal, World
from heatproof.template.schema import UPDATE, Boolean, Integer, List, Map, Property, String

_DISK: dict[str, Property] = {
    "delete_on_termination": Boolean(),
    "snapshot_id": String(refers_to="snapshot"),
    "volume_id": String(refers_to="volume"),
    "volume_size": Integer(),
}

PROPERTIES: dict[str, Property] = {
    "name": String(on_change=UPDATE),
    "flavor": String(required=True, on_change=UPDATE, refers_to="flavor"),
    "flavor_update_policy": String(
        default="RESIZE", on_change=UPDATE, allowed=("RESIZE", "REPLACE")
    ),
    "image": String(on_change=UPDATE, refers_to="image"),
    "image_update_policy": String(
        default="REBUILD",
        on_change=UPDATE,
        allowed=("REBUILD", "REPLACE", "REBUILD_PRESERVE_EPHEMERAL"),
    ),
    "networks": List(
        Map(
            {
                "allocate_network": String(allowed=("none", "auto")),
                "fixed_ip": String(format="ip_addr"),
                "floating_ip": String(refers_to="floating IP"),
                "network": String(refers_to="network", old_names=("uuid",)),
                "port": String(refers_to="port"),
                "port_extra_properties": Map(EXTRA_PROPERTIES),
                "subnet": String(refers_to="subnet"),
                "tag": String(),
            }
        ),
        on_change=UPDATE,
    ),
    "security_groups": List(String(refers_to="security group"), default=[]),
    "block_device_mapping": List(Map({**_DISK, "device_name": String(required=True)})),
    "block_device_mapping_v2": List(
        Map(
            {
                **_DISK,
                "boot_index": Integer(),
                "device_name": String(),
                "device_type": String(allowed=("cdrom", "disk")),
                "disk_bus": String(allowed=("ide", "lame_bus", "sata", "scsi", "usb", "virtio")),
                "ephemeral_format": String(allowed=("ext2", "ext3", "ext4", "xfs", "ntfs")),
                "ephemeral_size": Integer(minimum=1),
                "image": String(refers_to="image", old_names=("image_id",)),
                "swap_size": Integer(),
                "volume_type": String(),
            }
        )
    ),
    "user_data": String(default="", on_change=UPDATE),
    "user_data_format": String(
        default="HEAT_CFNTOOLS", allowed=("HEAT_CFNTOOLS", "RAW", "SOFTWARE_CONFIG")
    ),
    "user_data_update_policy": String(
        default="REPLACE", on_change=UPDATE, allowed=("REPLACE", "IGNORE", "REBUILD")
    ),
    "admin_pass": String(on_change=UPDATE, secret=True),
    "admin_user": String(doc="Has no effect, as in Heat."),
    "availability_zone": String(),
    "config_drive": Boolean(),
    "diskConfig": String(allowed=("AUTO", "MANUAL")),
    "key_name": String(refers_to="keypair"),
    "metadata": Map(default={}, on_change=UPDATE),
    "personality": Map(default={}),
    "reservation_id": String(doc="Has no effect: Nova assigns its own."),
    "scheduler_hints": Map(),
    **transports.POLLING_PROPERTIES,
    "tags": List(String(), on_change=UPDATE),
}


def entries(properties: Properties, key: str) -> list[Json]:
    """The entries of a list of maps, as far as they are known."""
    value = properties.get(key)
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def mistakes(properties: Properties) -> Mistakes:
    yield from at_most_one(properties, "block_device_mapping", "block_device_mapping_v2")
    mapped = properties.get("block_device_mapping") or properties.get("block_device_mapping_v2")
    if not properties.get("image") and not mapped:
        yield None, "a server needs an image or a volume to boot from"
    sources = ("volume_id", "snapshot_id")
    for disk in entries(properties, "block_device_mapping"):
        yield from _at("block_device_mapping", exactly_one(disk, *sources))
    for disk in entries(properties, "block_device_mapping_v2"):
        ephemeral = "ephemeral_size" if "ephemeral_size" in disk else "ephemeral_format"
        found = exactly_one(disk, *sources, "image", "swap_size", ephemeral)
        yield from _at("block_device_mapping_v2", found)
    networks = entries(properties, "networks")
    for network in networks:
        if not any(map(network.get, ("network", "port", "subnet", "allocate_network"))):
            yield "networks", "each entry needs network, port, subnet or allocate_network"
        if "allocate_network" in network and (len(network) > 1 or len(networks) > 1):
            yield "networks", "allocate_network cannot be combined with anything else"
        yield from _at("networks", at_most_one(network, "port", "fixed_ip"))
    groups = properties["security_groups"]
    if isinstance(groups, list) and groups and any(network.get("port") for network in networks):
        yield "security_groups", "a server on a port gets its security groups from the port"


def _at(key: str, found: Mistakes) -> Mistakes:
    return [(key, message) for _, message in found]


def _interfaces(row: Object, world: World) -> Iterator[tuple[Json, Json, list[Json]]]:
    """Port, network and floating IPs. Neutron is asked, since Nova's copy can lag behind."""
    given = row.properties
    order = {port_id: index for index, port_id in enumerate(given.get("$ports") or ())}
    ports = ports_where(world, "device_id", id_of(row))
    everything = world.live or row.external
    own_floating = [entry.get("floating_ip") for entry in entries(given, "networks")]
    for port in sorted(ports, key=lambda port: order.get(port["id"], len(order))):
        if not everything and port["id"] not in (*order, *row.data.get("nova_ports", ())):
            continue
        network = world.get(NETWORKS, port["network_id"]) or {"id": port["network_id"], "name": ""}
        asked = everything or any(own_floating)
        floating = [
            each
            for each in (world.search(FLOATING_IPS, port_id=port["id"]) if asked else ())
            if each["port_id"] == port["id"] and (everything or each["id"] in own_floating)
        ]
        yield port, without_mark(network), floating


def _by_network(row: Object, world: World, detailed: bool) -> dict[str, list[Json]]:
    found: dict[str, list[Json]] = {}
    for port, network, floating in _interfaces(row, world):
        extra = {"OS-EXT-IPS-MAC:mac_addr": port["mac_address"]}
        fixed = {**extra, "OS-EXT-IPS:type": "fixed", "port": port["id"]}
        if detailed:
            subnets = [world.get(SUBNETS, each["subnet_id"]) for each in port["fixed_ips"]]
            fixed |= {"subnets": list(map(without_mark, subnets)), "network": network}
        addresses = [{**fixed, "addr": each["ip_address"]} for each in port["fixed_ips"]]
        addresses += [
            {
                **extra,
                "OS-EXT-IPS:type": "floating",
                "port": None,
                "addr": each["floating_ip_address"],
            }
            for each in floating
        ]
        for address in addresses:
            address["version"] = ip_address(address["addr"]).version
        for key in filter(None, (network["name"], network["id"])):
            found.setdefault(key, []).extend(
                addresses if detailed else [a["addr"] for a in addresses]
            )
    return found


def _first_address(row: Object, body: Json, world: World) -> Json:
    """As in Heat, of the network whose name sorts last."""
    found = [
        (network["name"], port["fixed_ips"][0]["ip_address"])
        for port, network, _ in _interfaces(row, world)
        if port["fixed_ips"]
    ]
    return max(found, key=lambda each: each[0])[1] if found else ""


_CONSOLES = {
    "novnc": "vnc", "xvpvnc": "vnc", "spice-html5": "spice", "rdp-html5": "rdp",
    "serial": "serial", "webmks": "mks",
}  # fmt: skip


def console_url(row: Object, kind: str, world: World) -> Json:
    if kind not in _CONSOLES:
        return None
    body = f'{{"remote_console": {{"protocol": "{_CONSOLES[kind]}", "type": "{kind}"}}}}'
    read = Read(
        "compute", SERVERS.url(id_of(row), "/remote-consoles"), microversion="2.8", ask=body
    )
    try:
        reply = world.fetch(read)
    except Refusal as refusal:
        return f"Cannot get console url: {refusal}"
    return reply and reply["remote_console"]["url"]


def _polling(row: Object, body: Json, world: World) -> Json:
    polling = transports.collector(row, world)
    return polling and transports.with_collectors(row.metadata, polling, "ec2")["os-collect-config"]


def _of_interfaces(read: Callable[[Object, Json, World], Json], *more: str) -> Attribute:
    shown = ("name", "fixed_ips", "no_fixed_ips", *more)
    return Attribute(read=read, follows=("networks",), indirect=shown)


ATTRIBUTES = attributes(
    "accessIPv4",
    "accessIPv6",
    addresses=_of_interfaces(
        lambda row, _, world: _by_network(row, world, True), *Subnet.properties
    ),
    console_urls=Attribute(
        read=lambda row, _, world: {k: console_url(row, k, world) for k in _CONSOLES}
    ),
    first_address=_of_interfaces(_first_address),
    instance_name=Attribute(read=lambda _, body, __: body.get("OS-EXT-SRV-ATTR:instance_name")),
    name=Attribute(follows=("name",)),
    networks=_of_interfaces(lambda row, _, world: _by_network(row, world, False)),
    os_collect_config=Attribute(
        "How the guest polls, with its credentials.", _polling, ("software_config_transport",)
    ),
    tags=Attribute(follows=("tags",)),
)
