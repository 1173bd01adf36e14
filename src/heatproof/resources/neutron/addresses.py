"""Which fixed addresses a port should have.

A port keeps the addresses it has wherever they satisfy the template, gets its committed ones back
on rollback, and leaves a subnet that the stack is about to delete.
"""

from ipaddress import ip_address

from heatproof.model.objects import Object
from heatproof.model.steps import Claim
from heatproof.model.values import Json
from heatproof.resources.base import known
from heatproof.resources.collections import SUBNETS
from heatproof.resources.world import World


def claims(network: Json, fixed_ips: Json) -> list[Claim]:
    return [
        Claim("address", f"{ip_address(each['ip_address'])} on network {network}")
        for each in (fixed_ips if isinstance(fixed_ips, list) else ())
        if isinstance(each, dict) and known(each.get("ip_address"))
    ]


def as_properties(port: Json) -> list[Json]:
    fixed_ips = port["fixed_ips"] if port else ()
    return [{"subnet": each["subnet_id"], "ip_address": each["ip_address"]} for each in fixed_ips]


def assigned(port: Json) -> list[Json]:
    """Without the SLAAC addresses, which come and go with their subnet whatever we ask."""
    return [each for each in port["fixed_ips"] if not _is_automatic(each, port)] if port else []


def _is_automatic(fixed_ip: Json, port: Json) -> bool:
    if ":" not in fixed_ip.get("ip_address", ""):
        return False
    mac = bytes.fromhex(port["mac_address"].replace(":", ""))
    eui64 = bytes([mac[0] ^ 2, *mac[1:3], 0xFF, 0xFE, *mac[3:]])
    return ip_address(fixed_ip["ip_address"]).packed[8:] == eui64


def for_new_port(row: Object, world: World) -> list[Json] | None:
    """None leaves the choice to Neutron."""
    if row.properties.get("no_fixed_ips"):
        return []
    leaving = _leaving_subnets(row, world)
    return _asked(row) or (leaving and [*_any_subnet(row, leaving, world).values()]) or None


def for_existing_port(row: Object, body: Json, world: World) -> list[Json] | None:
    """None if the port has what it should."""
    have = assigned(body)
    if row.properties.get("no_fixed_ips"):
        return [] if have else None
    leaving = _leaving_subnets(row, world)
    earlier = [each for each in body["fixed_ips"] if each["subnet_id"] not in leaving]
    touched = row.disturbed_in or "fixed_ips" in row.changed or "no_fixed_ips" in row.changed
    had = _versions([*have, *assigned(row.seen)])
    if world.rolling_back and row.committed and touched:
        earlier = [ip for ip in row.committed.seen["fixed_ips"] if _exists(ip["subnet_id"], world)]
        had = _versions(assigned(row.committed.seen))
    elif not touched and all(each in earlier for each in have):
        return None
    if asked := _asked(row):
        wanted = _completed(asked, earlier)
    else:
        lacking = sorted((had or {4, 6}) - _versions(earlier))
        subnets = _any_subnet(row, leaving, world) if lacking else {}
        wanted = [*earlier, *(subnets[each] for each in lacking if each in subnets)] or have
    wanted = [each for each in wanted if not _is_automatic(each, body)]
    same = len(wanted) == len(have) and all(each in have for each in wanted)
    return None if same else wanted


def _versions(fixed_ips: list[Json]) -> set[int]:
    return {ip_address(each["ip_address"]).version for each in fixed_ips}


def _exists(subnet_id: str, world: World) -> bool:
    row = world.ours(subnet_id)
    return row is None or row.alive


def _asked(row: Object) -> list[Json]:
    asked = []
    for each in row.properties.get("fixed_ips") or ():
        entry = {"subnet_id": each["subnet"]} if each.get("subnet") else {}
        if each.get("ip_address"):
            entry["ip_address"] = str(ip_address(each["ip_address"]))
        if entry:
            asked.append(entry)
    return asked


def _completed(asked: list[Json], earlier: list[Json]) -> list[Json]:
    """Fills in each entry from an address that satisfies it, exact addresses choosing first."""
    free, wanted = list(earlier), list(asked)
    for index in sorted(range(len(asked)), key=lambda index: "ip_address" not in asked[index]):
        match = next((each for each in free if asked[index].items() <= each.items()), None)
        if match:
            free.remove(match)
            wanted[index] = match
    return wanted


def _leaving_subnets(row: Object, world: World) -> list[str]:
    subnets = world.holders(Claim("CIDR", row.properties["network"]))
    return [each.id for each in subnets if each.id and each.alive and world.leaving(each)]


def _any_subnet(row: Object, leaving: list[str], world: World) -> dict[int, Json]:
    """One subnet of each IP version, as Neutron would pick, but none that is leaving."""
    network, first = row.properties["network"], dict[int, Json]()
    for subnet in world.search(SUBNETS, network_id=network):
        if subnet["network_id"] == network and subnet["id"] not in leaving:
            first.setdefault(subnet["ip_version"], {"subnet_id": subnet["id"]})
    return first
