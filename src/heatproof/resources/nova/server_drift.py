"""How a server differs from its row, and what others have attached to it."""

from collections.abc import Iterator

from heatproof.model.objects import Object
from heatproof.model.steps import Claim, Write
from heatproof.model.values import Json
from heatproof.resources import links
from heatproof.resources.base import id_of
from heatproof.resources.collections import FLOATING_IPS, PORTS, SERVERS, VOLUMES
from heatproof.resources.comparing import SAME, Pair, Stray, is_another_stacks, named, those_held
from heatproof.resources.neutron.base import ports_where
from heatproof.resources.neutron.floating_ip import is_bound
from heatproof.resources.nova import disks, interfaces, resize
from heatproof.resources.world import World


def compare(row: Object, body: Json, metadata: dict[str, str], world: World) -> dict[str, Pair]:
    """`body` is without the mark, and `metadata` is the template's as Nova stores it."""
    given = row.properties
    pairs = named(row, body["name"]) | {"flavor": _flavor(row, body)}
    if image := given.get("image"):
        have = (body["image"] or {}).get("id")
        restored = row.restored_in and have == (row.seen["image"] or {}).get("id")
        pairs["image"] = Pair(image, image if restored or not have else have)
    if metadata:
        pairs["metadata"] = Pair(metadata, body["metadata"])
    if "tags" in given:
        pairs["tags"] = Pair(sorted(set(given["tags"])), sorted(body["tags"]))
    pairs["networks"] = _networks(row, world)
    pairs[_mapping_key(row)] = _volumes(row, body, world)
    return pairs | _groups(row, world) | {"user_data": SAME}


def _mapping_key(row: Object) -> str:
    return "block_device_mapping" + ("" if row.properties.get("block_device_mapping") else "_v2")


def _flavor(row: Object, body: Json) -> Pair:
    """Nova takes no other request while someone's resize awaits its confirmation."""
    undo = None
    if body["status"] == "VERIFY_RESIZE" and not resize.is_open(row, body):
        request = SERVERS.action(id_of(row), "revertResize", None)
        undo = Write(request, f"revert a resize of server {row.id}", takes_s=60.0)
    return Pair(row.properties["flavor"], body["flavor"].get("id"), undo)


def _networks(row: Object, world: World) -> Pair:
    """By the ids of the ports and floating IPs. One that is gone is its own row's to tell."""
    wanted, held = [], []
    for entry, port_id in interfaces.wired(row.properties):
        if port := port_id and world.get(PORTS, port_id):
            wanted.append(port_id)
            held += [port_id] if port["device_id"] == row.id else []
        if floating_ip := port and entry.get("floating_ip"):
            wanted.append(floating_ip)
            bound = is_bound(world.get(FLOATING_IPS, floating_ip), port_id, entry.get("fixed_ip"))
            held += [floating_ip] if bound else []
        elif port_id and not port and not world.ours(port_id):
            wanted.append(port_id)
    return those_held(wanted, held)


def _groups(row: Object, world: World) -> dict[str, Pair]:
    """Of the ports that Nova made. The others have rows of their own."""
    groups = sorted(set(row.properties["security_groups"]))
    for port_id in row.data.get("nova_ports", ()) if groups else ():
        port = world.get(PORTS, port_id)
        if port and port["device_id"] == row.id and sorted(port["security_groups"]) != groups:
            request = PORTS.put(port_id, {"security_groups": groups})
            undo = Write(request, f"set the security groups of port {port_id}")
            return {"security_groups": Pair(groups, sorted(port["security_groups"]), undo)}
    return {}


def _volumes(row: Object, body: Json, world: World) -> Pair:
    inline, attached = disks.inline_volumes(row, body), disks.flags(body)
    pair = those_held([*disks.given_volumes(row.properties), *inline], list(attached))
    for volume_id in (each for each in inline if each not in attached):
        volume = world.get(VOLUMES, volume_id)
        if volume and not links.attached_to(volume):
            return pair._replace(undo=links.attach_volume(body, volume, None))
    return pair


def strays(row: Object, body: Json, world: World) -> Iterator[Stray]:
    """A port or volume that the stack attaches elsewhere is its own row's to take back."""
    id, made_by_nova = id_of(row), row.data.get("nova_ports", ())
    ports = [port["id"] for port in ports_where(world, "device_id", id)]
    # Any port may stand in for one of Nova's that was lost.
    if set(made_by_nova) <= set(ports) and not row.data.get("asked_nova"):
        for port_id in ports:
            if port_id not in made_by_nova and _is_unasked(links.PORT, port_id, id, world):
                yield Stray("networks", f"port {port_id}", links.detach_port(id, port_id))
    inline = disks.inline_volumes(row, body)
    for volume_id in disks.flags(body):
        is_stray = volume_id not in inline and _is_unasked(links.VOLUME, volume_id, id, world)
        if volume := is_stray and world.get(VOLUMES, volume_id):
            yield Stray(None, f"volume {volume_id}", links.detach_volume(body, volume))


def _is_unasked(kind: str, id: str, server_id: str, world: World) -> bool:
    holders = [each for each in world.holders(Claim(kind, id)) if each.alive]
    if holders and (world.ours(id) or server_id in links.servers_of(holders)):
        return False
    return not is_another_stacks(world, id, server_id)
