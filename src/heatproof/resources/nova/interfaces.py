"""A server's ports.

For each entry of `networks` that names no port, the engine makes one. `properties["$ports"]` then
holds one port id per entry, or None where Nova has to make the port.
"""

from collections.abc import Iterable

from heatproof.model.objects import Object
from heatproof.model.requests import Request
from heatproof.model.steps import Claim, Write
from heatproof.model.values import Json, Properties, Unknown
from heatproof.resources import links
from heatproof.resources.base import id_of, known
from heatproof.resources.collections import FLOATING_IPS, NETWORKS, PORTS, SERVERS, SUBNETS
from heatproof.resources.neutron.base import ports_where
from heatproof.resources.neutron.floating_ip import is_bound, link_claims
from heatproof.resources.nova.server_schema import entries
from heatproof.resources.world import Refusal, Waiting, World, require

Binding = tuple[str, str, str | None]  # Floating IP, port, and fixed address if it is given.

_NOVA_CACHE_S = 30.0  # How long Nova's own list of addresses may trail a port.
_ADD = "add an interface"


def _needs_port(entry: Json) -> bool:
    return not entry.get("port") and "allocate_network" not in entry


def own_ports(properties: Properties, world: World) -> list[Properties]:
    """Port properties, with what Nova would have given each."""
    ports = []
    for entry in filter(_needs_port, entries(properties, "networks")):
        network, subnet = entry.get("network"), entry.get("subnet")
        if not network:
            network = require(world, SUBNETS, subnet)["network_id"] if known(subnet) else Unknown()
        port = {"network": network, **entry.get("port_extra_properties", {})}
        fixed_ip = {"subnet": subnet, "ip_address": entry.get("fixed_ip")}
        if any(fixed_ip.values()):
            port["fixed_ips"] = [{key: value for key, value in fixed_ip.items() if value}]
        if properties["security_groups"] and port.get("port_security_enabled") is not False:
            port["security_groups"] = properties["security_groups"]
        ports.append(port)
    return ports


def named_ports(properties: Properties) -> list[Json]:
    return [entry["port"] for entry in entries(properties, "networks") if entry.get("port")]


def wire(properties: Properties, own_port_ids: Iterable[str | None]) -> Properties:
    made = iter(own_port_ids)
    networks = entries(properties, "networks")
    return {
        **properties,
        "$ports": [next(made) if _needs_port(e) else e.get("port") for e in networks],
    }


def wired(properties: Properties) -> list[tuple[Json, Json]]:
    networks = entries(properties, "networks")
    ports = properties.get("$ports") or [entry.get("port") for entry in networks]
    return list(zip(networks, ports, strict=True))


def port_ids(properties: Properties) -> list[str]:
    return [port_id for _, port_id in wired(properties) if known(port_id)]


def claims(properties: Properties) -> Iterable[Claim]:
    for entry, port_id in wired(properties):
        if known(port_id):
            yield Claim(links.PORT, port_id)
        if entry.get("floating_ip"):
            yield from link_claims(entry["floating_ip"], port_id, entry.get("fixed_ip"))


def left_to_nova(properties: Properties) -> bool:
    pairs = wired(properties)
    return not pairs or any(
        port is None and e.get("allocate_network") != "none" for e, port in pairs
    )


def _takeable(port_id: str, world: World) -> Write | None:
    port = require(world, PORTS, port_id)
    if port["device_id"] and not (write := links.free_port(port, world)):
        raise Refusal(f"port {port_id} is in use by {port['device_id']}")
    return write if port["device_id"] else None


def prepare_boot(row: Object, world: World) -> Write | None:
    """Nova would accept a port that is in use, and fail later."""
    return next(filter(None, (_takeable(each, world) for each in port_ids(row.properties))), None)


def for_boot(row: Object, world: World) -> Json:
    pairs = wired(row.properties)
    if not pairs:
        # With no network to choose, "auto" would make a network and a router that nobody tracks.
        return "auto" if _usable_networks(world) else "none"
    if "allocate_network" in pairs[0][0]:
        return pairs[0][0]["allocate_network"]
    return [
        {
            **({"port": port_id} if port_id else _for_nova(entry)),
            **({"tag": entry["tag"]} if entry.get("tag") else {}),
        }
        for entry, port_id in pairs
    ]


def _for_nova(entry: Json) -> Json:
    if entry.get("subnet") or entry.get("port_extra_properties") or entry.get("floating_ip"):
        raise Refusal("policy forbids creating this port, and Nova cannot make one like it")
    return {
        "uuid": entry["network"],
        **({"fixed_ip": entry["fixed_ip"]} if entry.get("fixed_ip") else {}),
    }


def release(row: Object, port_id: str, body: Json, world: World) -> Write | None:
    port = world.get(PORTS, port_id)
    if port is not None and port["device_id"] == row.id:
        links.await_server(body)
        return links.detach_port(id_of(row), port_id)
    if port is not None and row.intent and links.is_detaching(row, port_id):
        macs = [a.get("OS-EXT-IPS-MAC:mac_addr") for net in body["addresses"].values() for a in net]
        if port["mac_address"] in macs and world.now < row.intent.at + _NOVA_CACHE_S:
            raise Waiting(f"server {row.id} to finish detaching port {port_id}")
    return None


def finish_detach(row: Object, body: Json, world: World) -> Write | None:
    """A detach shows nothing while it runs, so even an unwanted one is seen through to its end."""
    port_id = row.intent and row.intent.subject
    return (
        release(row, port_id, body, world) if port_id and links.is_detaching(row, port_id) else None
    )


def update(row: Object, body: Json, world: World) -> Write | None:
    wanted = port_ids(row.properties)
    earlier = [each for properties in row.past for each in port_ids(properties)]
    if row.past and not left_to_nova(row.properties):
        earlier += row.data.get("nova_ports", ())
    for port_id in dict.fromkeys(earlier):
        if port_id not in wanted and (write := release(row, port_id, body, world)):
            return write
    for entry, port_id in wired(row.properties):
        if port_id and (port := require(world, PORTS, port_id))["device_id"] != row.id:
            return _takeable(port_id, world) or links.attach_port(
                id_of(row), port, entry.get("tag")
            )
    return _ask_nova(row, world) or _update_floating_ips(row, world)


def _made_by_nova(row: Object, world: World) -> list[Json]:
    ours = port_ids(row.properties)
    return [port for port in ports_where(world, "device_id", id_of(row)) if port["id"] not in ours]


def learn(row: Object, world: World) -> dict[str, Json]:
    """Where Nova put its ports, so that one that is lost can be asked for again."""
    news = row.seen is None or "networks" in row.changed or row.data.get("asked_nova")
    if not news or not left_to_nova(row.properties):
        return {}
    ports = _made_by_nova(row, world)
    places = [
        {"net_id": port["network_id"], "fixed_ips": [{"ip_address": each["ip_address"]}]}
        for port in ports
        for each in port["fixed_ips"][:1]
    ]
    return {"nova_ports": [p["id"] for p in ports], "nova_places": places, "asked_nova": False}


def _ask_nova(row: Object, world: World) -> Write | None:
    if row.seen is None or not left_to_nova(row.properties):
        return None
    others = _made_by_nova(row, world)
    for entry in [entry for entry, port_id in wired(row.properties) if not port_id] or [{}]:
        made = next((p for p in others if entry.get("network") in (None, p["network_id"])), None)
        if made:
            others.remove(made)
            if write := _set_groups(row, made):
                return write
        elif (fields := _place(row, entry, world)) is not None:
            path = SERVERS.url(id_of(row), "/os-interface")
            request = Request("compute", "POST", path, {"interfaceAttachment": fields})
            return Write(request, f"{_ADD} to server {row.id}", remember={"asked_nova": True})
    return None


def _place(row: Object, entry: Json, world: World) -> Json:
    """Where the port was before, else where Nova would put it. None if there is no network."""
    if "fixed_ip" in (_for_nova(entry) if _needs_port(entry) and entry else ()):
        return {"net_id": entry["network"], "fixed_ips": [{"ip_address": entry["fixed_ip"]}]}
    networks = [entry["network"]] if entry.get("network") else _usable_networks(world)
    for place in row.data.get("nova_places", ()):
        if place["net_id"] in networks:
            last = row.intent
            refused = last and last.does.startswith(_ADD) and not row.accepted
            return {"net_id": place["net_id"]} if refused else place
    if len(networks) == 1:
        return {"net_id": networks[0]}
    return {} if networks and "networks" in row.changed else None


def _usable_networks(world: World) -> list[str]:
    listed = world.search(NETWORKS)
    ids = [
        each["id"] for each in listed if each["shared"] or each["project_id"] == world.project_id
    ]
    return [id for id in ids if not ((row := world.ours(id)) and world.leaving(row))]


def _set_groups(row: Object, port: Json) -> Write | None:
    """After the boot, Nova gives a port the default group and not the server's."""
    groups = sorted(set(row.properties["security_groups"]))
    is_new = row.data.get("asked_nova") and port["id"] not in row.data.get("nova_ports", ())
    if not is_new or not groups or groups == sorted(port["security_groups"]):
        return None
    request = PORTS.put(port["id"], {"security_groups": groups})
    return Write(request, f"set the security groups of port {port['id']}")


def _bindings(properties: Properties) -> list[Binding]:
    return [
        (entry["floating_ip"], port_id, entry.get("fixed_ip"))
        for entry, port_id in wired(properties)
        if entry.get("floating_ip") and port_id
    ]


def all_bindings(row: Object) -> list[Binding]:
    return [each for given in (row.properties, *row.past) for each in _bindings(given)]


def _update_floating_ips(row: Object, world: World) -> Write | None:
    wanted = _bindings(row.properties)
    kept = [floating_ip_id for floating_ip_id, *_ in wanted]
    if write := unbind(row, [each for each in all_bindings(row) if each[0] not in kept], world):
        return write
    for floating_ip_id, port_id, address in wanted:
        floating_ip = require(world, FLOATING_IPS, floating_ip_id)
        if not is_bound(floating_ip, port_id, address):
            in_the_way = release_floating_ip(row, link_claims(None, port_id, address)[0], world)
            return in_the_way or links.bind_floating_ip(row, floating_ip, port_id, address, world)
    return None


def release_floating_ip(row: Object, claim: Claim, world: World) -> Write | None:
    colliding = [each for each in all_bindings(row) if any(map(claim.collides, link_claims(*each)))]
    return unbind(row, colliding, world)


def unbind(row: Object, bindings: list[Binding], world: World) -> Write | None:
    """Undoes bindings that this server's entries made, unless another object has taken over."""
    for floating_ip_id, port_id, _ in bindings:
        if not links.taken_over(row, floating_ip_id, port_id, world):
            floating_ip = world.get(FLOATING_IPS, floating_ip_id)
            if is_bound(floating_ip, port_id, None):
                return links.give_back_floating_ip(row, floating_ip, world)
    return None
