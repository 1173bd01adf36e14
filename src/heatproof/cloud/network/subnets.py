"""Subnets and their allocation pools."""

from itertools import combinations
from typing import Any

from heatproof.cloud.checks import Invalid, nullable
from heatproof.cloud.network import addresses
from heatproof.cloud.network import attributes as a
from heatproof.cloud.network.attributes import REQUIRED, Attribute, Block
from heatproof.cloud.network.collection import Collection, insert, revise
from heatproof.cloud.network.errors import bad_request, forbidden, invalid_input
from heatproof.cloud.network.networks import NETWORKS
from heatproof.cloud.state import State
from heatproof.cloud.tables import Row, public
from heatproof.cloud.web import Caller, Refusal

_IPV6_MODE = Attribute(a.choice("dhcpv6-stateful", "dhcpv6-stateless", "slaac"), None, put=False)


def _cidr(value: Any) -> str:
    try:
        return a.cidr(value)
    except Invalid:
        raise invalid_input(f"{value} is not in a CIDR format") from None


def _nameserver(value: Any) -> str:
    try:
        return a.ip(value)
    except Invalid as why:
        raise Invalid(f"'{value}' is not a valid nameserver. {why}") from None


def _usable(block: Block) -> tuple[int, int]:
    first, last = int(block.network_address), int(block.broadcast_address)
    if block.num_addresses <= 2:
        return first, last
    return first + 1, last - (block.version == 4)


def _default_pools(block: Block, gateway_ip: str | None) -> list[Row]:
    first, last = _usable(block)
    ranges = [(first, last)]
    if gateway_ip and first <= (gateway := int(a.address(gateway_ip))) <= last:
        ranges = [(first, gateway - 1), (gateway + 1, last)]
    kind = type(block.network_address)
    return [{"start": str(kind(lo)), "end": str(kind(hi))} for lo, hi in ranges if lo <= hi]


def _check_versions(subnet: Row) -> None:
    version = subnet["ip_version"]
    named = [
        ("cidr", subnet["cidr"]),
        ("gateway_ip", subnet.get("gateway_ip")),
        *(("dns_nameserver", server) for server in subnet["dns_nameservers"]),
        *(pair for route in subnet["host_routes"] for pair in route.items()),
    ]
    for name, value in named:
        if value and (":" in value) != (version == 6):
            raise invalid_input(f"{name} '{value}' does not match the ip_version '{version}'")


def _check_modes(subnet: Row, block: Block) -> None:
    modes = [mode for mode in (subnet["ipv6_ra_mode"], subnet["ipv6_address_mode"]) if mode]
    if modes and block.version == 4:
        name = "ipv6_ra_mode" if subnet["ipv6_ra_mode"] else "ipv6_address_mode"
        raise invalid_input(f"{name} is not valid when ip_version is 4")
    if modes and not subnet["enable_dhcp"]:
        raise invalid_input(
            "ipv6_ra_mode or ipv6_address_mode cannot be set when enable_dhcp is set to False"
        )
    if len(set(modes)) > 1:
        raise invalid_input(
            f"ipv6_ra_mode set to '{modes[0]}' with ipv6_address_mode set to '{modes[1]}' is not "
            "valid. If both attributes are set, they must be the same value"
        )
    if addresses.is_automatic(subnet) and block.prefixlen != 64:
        raise invalid_input(
            f"Invalid CIDR {block} for IPv6 address mode. OpenStack uses the EUI-64 address "
            "format, which requires the prefix to be /64"
        )


def _check_pools(subnet: Row, block: Block) -> None:
    first, last = _usable(block)
    ranges = []
    for pool in subnet["allocation_pools"]:
        start, end = a.address(pool["start"]), a.address(pool["end"])
        if not start.version == end.version == block.version or int(start) > int(end):
            raise Refusal(400, f"The allocation pool {pool} is not valid.", "InvalidAllocationPool")
        label = f"{pool['start']}-{pool['end']}"
        if int(start) < first or int(end) > last:
            message = f"The allocation pool {label} spans beyond the subnet cidr {block}."
            raise Refusal(400, message, "OutOfBoundsAllocationPool")
        ranges.append((int(start), int(end), label))
    for one, other in combinations(ranges, 2):
        if one[0] <= other[1] and other[0] <= one[1]:
            message = f"Found overlapping allocation pools: {one[2]} {other[2]} for subnet {block}."
            raise Refusal(409, message, "OverlappingAllocationPools")
    gateway_ip = subnet["gateway_ip"]
    for low, high, label in ranges:
        if gateway_ip and low <= int(a.address(gateway_ip)) <= high:
            message = f"Gateway ip {gateway_ip} conflicts with allocation pool {label}."
            raise Refusal(409, message, "GatewayConflictWithAllocationPools")


def _check(subnet: Row) -> None:
    block = a.block(subnet["cidr"])
    if subnet["enable_dhcp"] and block.num_addresses <= 2:
        raise invalid_input(
            "Subnet has a prefix length that is incompatible with DHCP service enabled"
        )
    if block.prefixlen == 0:
        raise invalid_input("0 is not allowed as CIDR prefix length")
    gateway_ip = subnet["gateway_ip"]
    if (
        gateway_ip
        and addresses.contains(subnet, gateway_ip)
        and not addresses.is_host(subnet, gateway_ip)
    ):
        raise invalid_input("Gateway is not valid on subnet")
    if len(subnet["dns_nameservers"]) > 5:
        message = "The number of DNS nameservers exceeds the limit 5."
        raise Refusal(400, message, "DNSNameServersExhausted")
    _check_modes(subnet, block)
    _check_pools(subnet, block)


def _create(state: State, caller: Caller, fields: Row) -> Row:
    network = NETWORKS.find(state, caller, fields["network_id"])
    if not caller.owns(network):
        raise forbidden("create_subnet")
    if fields.pop("use_default_subnetpool", False):
        raise bad_request("subnets", f"No default subnetpool found for IPv{fields['ip_version']}")
    if "cidr" not in fields:
        raise bad_request("subnets", "a subnetpool must be specified in the absence of a cidr")
    if fields.pop("prefixlen", None):
        raise bad_request("subnets", "cidr and prefixlen must not be supplied together")
    _check_versions(fields)
    block = a.block(fields["cidr"])
    if "gateway_ip" not in fields:
        offset = block.version == 4 and block.num_addresses > 1
        fields["gateway_ip"] = str(block.network_address + offset)
    if not fields.get("allocation_pools"):
        fields["allocation_pools"] = _default_pools(block, fields["gateway_ip"])
    _check(fields)
    for other in state.subnets.where("network_id", network["id"]):
        if addresses.overlap(other, fields):
            raise invalid_input(
                f"Requested subnet with cidr: {block} for network: {network['id']} overlaps "
                "with another subnet"
            )
    subnet = insert(state, state.subnets, fields, revision=0)
    revise(state, network)
    if addresses.is_automatic(subnet):
        for port in list(state.ports.where("network_id", network["id"])):
            if not port["device_owner"].startswith("network:"):
                fixed_ips = [*port["fixed_ips"], addresses.automatic(subnet, port["mac_address"])]
                revise(state, port, addresses.held(fixed_ips))
    return subnet


def _update(state: State, caller: Caller, subnet: Row, changes: Row) -> None:
    gateway_ip = subnet["gateway_ip"]
    holder = addresses.holder(state, subnet["id"], gateway_ip) if gateway_ip else None
    _check_versions(subnet | changes)
    if holder and changes.get("gateway_ip", gateway_ip) != gateway_ip:
        raise Refusal(
            409,
            f"Current gateway ip {gateway_ip} already in use by port {holder['id']}. "
            "Unable to update.",
            "GatewayIpInUse",
        )
    _check(subnet | changes)
    revise(state, subnet, changes)


def _delete(state: State, caller: Caller, subnet: Row) -> None:
    for port in list(state.ports.where("_subnets", subnet["id"])):
        if not addresses.is_automatic(subnet) or port["device_owner"].startswith("network:"):
            raise Refusal(
                409,
                f"Unable to complete operation on subnet {subnet['id']}: One or more ports have "
                "an IP allocation from this subnet.",
                "SubnetInUse",
            )
        kept = [fixed_ip for fixed_ip in port["fixed_ips"] if fixed_ip["subnet_id"] != subnet["id"]]
        revise(state, port, addresses.held(kept))
    state.subnets.remove(subnet)
    revise(state, state.networks[subnet["network_id"]])


def _view(state: State, subnet: Row) -> Row:
    external = state.networks[subnet["network_id"]]["router:external"]
    return {**public(subnet), "router:external": external}


def _public_rows(state: State) -> list[Row]:
    networks = NETWORKS.public_rows(state)
    return [row for network in networks for row in state.subnets.where("network_id", network["id"])]


SUBNETS = Collection(
    "subnet",
    missing=("SubnetNotFound", "Subnet {} could not be found."),
    attributes={
        "name": a.NAME,
        "description": a.NAME,
        "ip_version": Attribute(lambda v: a.choice(4, 6)(a.integer(v)), REQUIRED, put=False),
        "network_id": Attribute(a.uuid, REQUIRED, put=False),
        "cidr": Attribute(_cidr, put=False),
        "gateway_ip": Attribute(nullable(a.ip)),
        "allocation_pools": Attribute(a.items(a.mapping({"start": a.ip, "end": a.ip}))),
        "dns_nameservers": Attribute(a.items(_nameserver), []),
        "host_routes": Attribute(a.ROUTES, []),
        "enable_dhcp": a.ENABLED,
        "ipv6_ra_mode": _IPV6_MODE,
        "ipv6_address_mode": _IPV6_MODE,
        "subnetpool_id": Attribute(a.no_such("Subnet pool", "SubnetPoolNotFound"), None, put=False),
        "use_default_subnetpool": Attribute(a.boolean, put=False),
        "prefixlen": Attribute(a.integer, put=False),
        "service_types": Attribute(a.items(a.string), []),
    },
    read_only=("router:external",),
    create=_create,
    update=_update,
    delete=_delete,
    view=_view,
    public_rows=_public_rows,
)
