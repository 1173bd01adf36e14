"""Subnets and their allocation pools."""

from itertools import combinations
from typing import Any

from heatproof.cloud.checks import Invalid, nullable
from heatproof.cloud.network import addresses, segments, subnet_pools
from heatproof.cloud.network import attributes as a
from heatproof.cloud.network.attributes import REQUIRED, Attribute, Block
from heatproof.cloud.network.collection import Collection, insert, revise
from heatproof.cloud.network.errors import bad_request, invalid_input
from heatproof.cloud.network.networks import GATEWAY, NETWORKS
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


def _service_type(value: Any) -> Any:
    if not a.string(value).startswith(("network:", "compute:")):
        message = f"Invalid subnet service type {value}."
        raise Refusal(400, message, "InvalidSubnetServiceType")
    return value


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
    first = block.network_address
    if subnet["enable_dhcp"] and (first.is_multicast or first.is_loopback or first.is_unspecified):
        raise invalid_input(f"{block} is not supported if enable_dhcp is True")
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
    if len(subnet["host_routes"]) > 20:
        raise Refusal(400, "The number of host routes exceeds the limit 20.", "HostRoutesExhausted")
    _check_modes(subnet, block)
    _check_pools(subnet, block)


def _pool(state: State, fields: Row) -> Row | None:
    if not fields.pop("use_default_subnetpool", False):
        return state.subnetpools.get(fields["subnetpool_id"])
    if fields["subnetpool_id"]:
        raise bad_request(
            "subnets", "subnetpool_id and use_default_subnetpool cannot both be given"
        )
    if pool := subnet_pools.default_pool(state, fields["ip_version"]):
        return pool
    raise bad_request("subnets", f"No default subnetpool found for IPv{fields['ip_version']}")


def _check_affinity(state: State, subnet: Row) -> None:
    """A network's subnets of one version come from one pool, or from one address scope."""

    def source(row: Row) -> str | None:
        pool = state.subnetpools.get(row["subnetpool_id"])
        return (pool["address_scope_id"] or pool["id"]) if pool else None

    for other in state.subnets.where("network_id", subnet["network_id"]):
        if other["ip_version"] == subnet["ip_version"] and source(other) != source(subnet):
            if subnet["subnetpool_id"] and source(other) in state.address_scopes.rows:
                message = "Subnets on the same network must be in the same address scope."
                raise Refusal(400, message, "NetworkAddressScopeAffinityError")
            message = "Subnets on the same network must be allocated from the same subnet pool."
            raise Refusal(400, message, "NetworkSubnetPoolAffinityError")


def _choose_cidr(state: State, caller: Caller, fields: Row) -> None:
    length, pool = fields.pop("prefixlen", None), _pool(state, fields)
    if "cidr" in fields and length:
        raise bad_request("subnets", "cidr and prefixlen must not be supplied together")
    if "cidr" not in fields and not pool:
        raise bad_request("subnets", "a subnetpool must be specified in the absence of a cidr")
    if "cidr" not in fields and fields.get("allocation_pools"):
        raise bad_request("subnets", "allocation_pools allowed only for specific subnet requests")
    if pool:
        subnet_pools.SUBNET_POOLS.find(state, caller, pool["id"])
        fields["subnetpool_id"] = pool["id"]
        fields["cidr"] = subnet_pools.allocate(state, pool, fields, length)
    _check_affinity(state, fields)


def _create(state: State, caller: Caller, fields: Row) -> Row:
    network = state.networks[fields["network_id"]]
    _choose_cidr(state, caller, fields)
    _check_versions(fields)
    block = a.block(fields["cidr"])
    if "gateway_ip" not in fields:
        offset = block.version == 4 and block.num_addresses > 1
        fields["gateway_ip"] = str(block.network_address + offset)
    if not fields.get("allocation_pools"):
        fields["allocation_pools"] = _default_pools(block, fields["gateway_ip"])
    _check(fields)
    segments.check_subnet(state, fields)
    for other in state.subnets.where("network_id", network["id"]):
        if addresses.overlap(other, fields):
            raise invalid_input(
                f"Requested subnet with cidr: {block} for network: {network['id']} overlaps "
                "with another subnet"
            )
    subnet = insert(state, state.subnets, fields, revision=0)
    revise(state, network)
    for port in list(state.ports.where("network_id", network["id"])):
        owner, wanted = port["device_owner"], [*port["fixed_ips"], {"subnet_id": subnet["id"]}]
        if addresses.is_automatic(subnet):
            joins = owner == GATEWAY or not owner.startswith("network:")
        else:  # A gateway takes one address of each version.
            versions = [state.subnets[each]["ip_version"] for each in port["_subnets"]]
            joins = (
                owner == GATEWAY and block.version not in versions and fields["allocation_pools"]
            )
        if joins:
            revise(state, port, addresses.held(addresses.allocate(state, port, wanted)))
    return subnet


def _update(state: State, caller: Caller, subnet: Row, changes: Row) -> None:
    gateway_ip = subnet["gateway_ip"]
    holder = addresses.holder(state, subnet["id"], gateway_ip) if gateway_ip else None
    _check_versions(subnet | changes)
    if (
        holder
        and holder["device_owner"] in addresses.INTERFACES
        and changes.get("gateway_ip", gateway_ip) != gateway_ip
    ):
        raise Refusal(
            409,
            f"Current gateway ip {gateway_ip} already in use by port {holder['id']}. "
            "Unable to update.",
            "GatewayIpInUse",
        )
    _check(subnet | changes)
    segments.check_subnet(state, subnet | changes, subnet)
    revise(state, subnet, changes)


def _delete(state: State, caller: Caller, subnet: Row) -> None:
    for port in list(state.ports.where("_subnets", subnet["id"])):
        if not addresses.is_automatic(subnet) or port["device_owner"] in addresses.INTERFACES:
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
    return {"segment_id": None, **public(subnet), "router:external": external}


def _is_shared(state: State, caller: Caller, subnet: Row) -> bool:
    return NETWORKS.is_shared(state, caller, state.networks[subnet["network_id"]])


SUBNETS = Collection(
    "subnet",
    missing=("SubnetNotFound", "Subnet {} could not be found."),
    attributes={
        "name": a.NAME,
        "description": a.NAME,
        "ip_version": a.IP_VERSION,
        "network_id": Attribute(a.uuid, REQUIRED, put=False),
        "cidr": Attribute(_cidr, put=False),
        "gateway_ip": Attribute(nullable(a.ip)),
        "allocation_pools": Attribute(a.items(a.mapping({"start": a.ip, "end": a.ip}))),
        "dns_nameservers": Attribute(a.items(_nameserver), []),
        "host_routes": Attribute(a.ROUTES, []),
        "enable_dhcp": a.ENABLED,
        "ipv6_ra_mode": _IPV6_MODE,
        "ipv6_address_mode": _IPV6_MODE,
        "subnetpool_id": Attribute(
            nullable(a.uuid), None, put=False, refers=subnet_pools.SUBNET_POOLS.find
        ),
        "use_default_subnetpool": Attribute(a.boolean, put=False),
        "prefixlen": Attribute(a.integer, put=False),
        "segment_id": Attribute(nullable(a.uuid), None, role="admin"),
        "service_types": Attribute(a.items(_service_type), [], role="admin"),
    },
    read_only=("router:external",),
    create=_create,
    update=_update,
    delete=_delete,
    view=_view,
    filter_only={"shared": _is_shared},
    container=NETWORKS,
    follows=True,
)
