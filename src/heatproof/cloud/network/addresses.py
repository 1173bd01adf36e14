"""The allocation of IP addresses to ports. A port's `fixed_ips` is the only record of one."""

from heatproof.cloud.network.attributes import address, block
from heatproof.cloud.network.errors import invalid_input
from heatproof.cloud.state import State
from heatproof.cloud.tables import Row
from heatproof.cloud.web import Refusal

ROUTER_INTERFACE = "network:router_interface"
DISTRIBUTED_INTERFACE = "network:router_interface_distributed"
HA_INTERFACE = "network:ha_router_replicated_interface"
INTERFACES = (ROUTER_INTERFACE, DISTRIBUTED_INTERFACE, HA_INTERFACE)


def held(fixed_ips: list[Row]) -> Row:
    """The fields of a port that holds these addresses."""
    return {
        "fixed_ips": fixed_ips,
        "_subnets": [fixed_ip["subnet_id"] for fixed_ip in fixed_ips],
        "_addresses": [f"{each['subnet_id']} {each['ip_address']}" for each in fixed_ips],
    }


def holder(state: State, subnet_id: str, ip_address: str) -> Row | None:
    return state.ports.first("_addresses", f"{subnet_id} {ip_address}")


def contains(subnet: Row, ip_address: str) -> bool:
    return address(ip_address) in block(subnet["cidr"])


def is_host(subnet: Row, ip_address: str) -> bool:
    cidr, candidate = block(subnet["cidr"]), address(ip_address)
    if cidr.version == 4 and cidr.num_addresses > 2:
        return candidate in cidr and candidate not in (cidr.network_address, cidr.broadcast_address)
    return candidate in cidr


def overlap(one: Row, other: Row) -> bool:
    first, second = block(one["cidr"]), block(other["cidr"])
    return first.network_address in second or second.network_address in first


def is_automatic(subnet: Row) -> bool:
    modes = (subnet["ipv6_address_mode"], subnet["ipv6_ra_mode"])
    return "slaac" in modes or "dhcpv6-stateless" in modes


def automatic(subnet: Row, mac_address: str) -> Row:
    """The EUI-64 address that a port with this MAC takes."""
    digits = mac_address.replace(":", "")
    suffix = int(f"{digits[:6]}fffe{digits[6:]}", 16) ^ (1 << 57)
    ip_address = str(block(subnet["cidr"]).network_address + suffix)
    return {"subnet_id": subnet["id"], "ip_address": ip_address}


def for_new_mac(state: State, fixed_ips: list[Row], mac_address: str) -> list[Row]:
    pairs = [(state.subnets[each["subnet_id"]], each) for each in fixed_ips]
    return [automatic(s, mac_address) if is_automatic(s) else each for s, each in pairs]


def allocate(state: State, port: Row, wanted: list[Row] | None) -> list[Row]:
    """The addresses for a new or changed port. With None it gets one of each IP version."""
    subnets = list(state.subnets.where("network_id", port["network_id"]))
    result: list[Row] = []
    if wanted is None:
        subnets = _serving(port, subnets)
        if not port.get("binding:host_id"):  # On a routed network, it waits to know its host.
            subnets = [subnet for subnet in subnets if not subnet.get("segment_id")]
        for version in (4, 6):
            choices = [s for s in subnets if s["ip_version"] == version and not is_automatic(s)]
            if choices:
                result.append(_any_free(state, port, choices, result))
        return result + [automatic(s, port["mac_address"]) for s in subnets if is_automatic(s)]

    previous = port.get("fixed_ips", [])
    # Named addresses go first, so that none is given away to an entry that names only a subnet.
    for entry in sorted(wanted, key=lambda entry: "ip_address" not in entry):
        subnet = _subnet_for(state, port, subnets, entry)
        spare = [old for old in previous if old["subnet_id"] == subnet["id"] and old not in result]
        if "ip_address" in entry:
            chosen = {"subnet_id": subnet["id"], "ip_address": entry["ip_address"]}
            if chosen not in spare:
                _check_claim(state, port, subnet, chosen, result)
        elif spare:  # Naming only the subnet keeps the address that the port has there.
            chosen = spare[-1]
        elif is_automatic(subnet):
            chosen = automatic(subnet, port["mac_address"])
        else:
            chosen = _any_free(state, port, [subnet], result)
        result.append(chosen)
    if port["device_owner"] in INTERFACES:
        return result
    # An update cannot take away an address that the guest works out for itself.
    dropped = [old for old in previous if old not in result]
    return result + [old for old in dropped if is_automatic(state.subnets[old["subnet_id"]])]


def _serving(port: Row, subnets: list[Row]) -> list[Row]:
    """The subnets kept for this kind of port, then those that are kept for none."""
    found = [subnet for subnet in subnets if port["device_owner"] in subnet["service_types"]]
    found += [subnet for subnet in subnets if not subnet["service_types"]]
    if subnets and not found:
        raise Refusal(
            400,
            f"No valid service subnet for the given device owner, network {port['network_id']}, "
            f"service type {port['device_owner']}.",
            "IpAddressGenerationFailureNoMatchingSubnet",
        )
    return found


def _subnet_for(state: State, port: Row, subnets: list[Row], entry: Row) -> Row:
    if not subnets:
        raise invalid_input("IP allocation requires subnets for network")
    ip_address = entry.get("ip_address")
    if "subnet_id" in entry:
        subnet = state.subnets.get(entry["subnet_id"])
        if subnet is None:
            raise Refusal(404, f"Subnet {entry['subnet_id']} could not be found.", "SubnetNotFound")
        if subnet["network_id"] != port["network_id"]:
            raise invalid_input(
                f"Failed to create port on network {port['network_id']}, because fixed_ips "
                f"included invalid subnet {entry['subnet_id']}"
            )
        if ip_address and not is_host(subnet, ip_address):
            message = f"IP address {ip_address} is not a valid IP for the specified subnet."
            raise Refusal(400, message, "InvalidIpForSubnet")
        return subnet
    if not ip_address:
        raise invalid_input("IP allocation requires subnet_id or ip_address")
    for subnet in subnets:
        if is_host(subnet, ip_address):
            return subnet
    raise Refusal(
        400,
        f"IP address {ip_address} is not a valid IP for any of the subnets on the specified "
        "network.",
        "InvalidIpForNetwork",
    )


def _check_claim(state: State, port: Row, subnet: Row, claim: Row, taken: list[Row]) -> None:
    ip_address = claim["ip_address"]
    if is_automatic(subnet) and port["device_owner"] not in INTERFACES:
        raise Refusal(
            400,
            f"IPv6 address {ip_address} cannot be directly assigned to a port on subnet "
            f"{subnet['id']} as the subnet is configured for automatic addresses",
            "AllocationOnAutoAddressSubnet",
        )
    if claim in taken or holder(state, subnet["id"], ip_address):
        message = f"IP address {ip_address} already allocated in subnet {subnet['id']}"
        raise Refusal(409, message, "IpAddressAlreadyAllocated")


def _any_free(state: State, port: Row, subnets: list[Row], taken: list[Row]) -> Row:
    """A free address, at random as in Neutron, so that nobody can count on getting one back."""
    for subnet in subnets:
        for pool in subnet["allocation_pools"]:
            start = address(pool["start"])
            size = int(address(pool["end"])) - int(start) + 1
            offset = state.random.randrange(size)
            for step in range(size):
                ip_address = str(start + (offset + step) % size)
                chosen = {"subnet_id": subnet["id"], "ip_address": ip_address}
                if not holder(state, subnet["id"], ip_address) and chosen not in taken:
                    return chosen
    message = f"No more IP addresses available on network {port['network_id']}."
    raise Refusal(409, message, "IpAddressGenerationFailure")
