"""The three links, and the writes that make and undo them, whichever resource asks.

A link is read from the held end: a port's `device_id`, a volume's attachments, a floating IP's
`port_id`.
"""

from dataclasses import replace

from heatproof.model.objects import Object
from heatproof.model.requests import Request
from heatproof.model.steps import Claim, Write
from heatproof.model.values import Json
from heatproof.resources.base import mark_text
from heatproof.resources.collections import FLOATING_IPS, PORTS, SERVERS, VOLUMES
from heatproof.resources.comparing import Stray
from heatproof.resources.world import Refusal, Waiting, World

PORT, VOLUME, DEVICE = "port", "volume", "device"
FLOATING_IP, FLOATING_IP_ON_PORT = "floating IP", "floating IP on port"
LINK_KINDS = (PORT, VOLUME, FLOATING_IP, "address")

_SERVER_IN_MOTION = {"BUILD", "REBUILD", "RESIZE", "REVERT_RESIZE", "MIGRATING", "PASSWORD"}
_VOLUME_AT_REST = {"available", "in-use", "awaiting-transfer"}


def await_server(server: Json) -> None:
    task = server.get("OS-EXT-STS:task_state")
    status = server.get("status")
    if status in _SERVER_IN_MOTION or (task and (status != "ERROR" or "delet" in task)):
        raise Waiting(f"server {server['id']} ({status if status == 'BUILD' else task or status})")


def await_volume(volume: Json) -> None:
    status = volume["status"]
    if status not in _VOLUME_AT_REST and not status.startswith("error"):
        # A reservation that nobody follows up never ends by itself.
        patience_s = 600.0 if status == "reserved" else None
        raise Waiting(f"volume {volume['id']} ({status})", patience_s=patience_s)


def made_by_us(world: World, claim: Claim, holder_id: str) -> bool:
    """Whether this stack made the link, or owns the server at its other end."""
    return bool(world.ours(holder_id)) or any(
        holder_id in (row.id, *map(row.properties.get, ("instance_uuid", "InstanceId")))
        for row in world.holders(claim)
    )


def servers_of(holders: list[Object]) -> set[str]:
    """The ids that these rows stand for or name, among which are their servers'."""
    named = (each for row in holders for each in row.properties.values() if isinstance(each, str))
    return {*named, *(row.id for row in holders if row.id)}


def misplaced(kind: str, body: Json, server_ids: list[str], world: World) -> list[Stray]:
    """Of a port or volume that the stack attaches: its attachments to any other server."""
    holders = [row for row in world.holders(Claim(kind, body["id"])) if row.alive]
    strays, wanted = [], servers_of(holders)
    for id in server_ids if holders and not body.get("multiattach") else ():
        if server := id not in wanted and world.get(SERVERS, id):
            await_server(server)
            undo = detach_port(id, body["id"]) if kind == PORT else detach_volume(server, body)
            strays.append(Stray(None, f"to server {id}", undo, in_the_way=True))
    return strays


def attach_port(server_id: str, port: Json, tag: str | None) -> Write:
    fields = {"port_id": port["id"], **({"tag": tag} if tag else {})}
    path = SERVERS.url(server_id, "/os-interface")
    request = Request("compute", "POST", path, {"interfaceAttachment": fields}, "2.49")
    return Write(request, f"attach port {port['id']} to server {server_id}", port["id"])


def detach_port(server_id: str, port_id: str, *, deletes: bool = False) -> Write:
    """Nova answers 202 and shows nothing until it has finished, hence the long `takes_s`."""
    request = Request("compute", "DELETE", SERVERS.url(server_id, f"/os-interface/{port_id}"))
    does = f"detach port {port_id} from server {server_id}"
    return Write(request, does, port_id, deletes=deletes, releases=True, takes_s=45.0)


def is_detaching(row: Object, port_id: str) -> bool:
    sent = row.accepted
    return sent is not None and sent.subject == port_id and sent.does.startswith("detach port")


def free_port(port: Json, world: World) -> Write | None:
    """Clears a `device_id` left by a server that no longer exists; Nova can leave one."""
    if not port["device_id"] or not port["device_owner"].startswith("compute:"):
        return None
    if world.get(SERVERS, port["device_id"]) is not None:
        return None
    request = PORTS.put(port["id"], {"device_id": "", "device_owner": ""})
    return Write(request, f"free port {port['id']} from deleted server {port['device_id']}")


def attached_to(volume: Json) -> list[str]:
    return [each["server_id"] for each in volume.get("attachments") or () if each["server_id"]]


def attach_volume(server: Json, volume: Json, device: str | None) -> Write:
    await_server(server)
    await_volume(volume)
    others = attached_to(volume)
    if others and not volume.get("multiattach"):
        raise Refusal(f"volume {volume['id']} is attached to server {others[0]}")
    fields = {"volumeId": volume["id"]}
    if device:
        fields["device"] = device if device.startswith("/") else f"/dev/{device}"
    path = SERVERS.url(server["id"], "/os-volume_attachments")
    microversion = "2.60" if volume.get("multiattach") else None
    request = Request("compute", "POST", path, {"volumeAttachment": fields}, microversion)
    return Write(request, f"attach volume {volume['id']} to server {server['id']}", volume["id"])


def detach_volume(server: Json, volume: Json, *, deletes: bool = False) -> Write:
    await_server(server)
    await_volume(volume)
    path = SERVERS.url(server["id"], f"/os-volume_attachments/{volume['id']}")
    does = f"detach volume {volume['id']} from server {server['id']}"
    request = Request("compute", "DELETE", path)
    return Write(request, does, volume["id"], deletes=deletes, releases=True)


def volume_claim(volume_id: str, server_id: str | None, world: World) -> Claim:
    """A multiattach volume is exclusive only on each server."""
    volume = world.get(VOLUMES, volume_id)
    shared = volume is not None and volume.get("multiattach")
    return Claim(VOLUME, volume_id, (server_id or "") if shared else None)


def bind_floating_ip(
    row: Object, floating_ip: Json, port_id: str, address: str | None, world: World
) -> Write:
    floating_ip_id, bound_to = floating_ip["id"], floating_ip["port_id"]
    rivals = taken_over(row, floating_ip_id, bound_to, world) if bound_to else ()
    if bound_to != port_id and any(each.built_in == world.operation.number for each in rivals):
        raise Refusal(f"another resource binds floating IP {floating_ip_id} to port {bound_to}")
    fields = {"port_id": port_id, **({"fixed_ip_address": address} if address else {})}
    request = FLOATING_IPS.put(floating_ip_id, fields)
    does = f"bind floating IP {floating_ip_id} to port {port_id}"
    remember = {}
    if bound_to not in (None, port_id) and not world.ours(bound_to):
        earlier = {"port_id": bound_to, "fixed_ip_address": floating_ip["fixed_ip_address"]}
        remember[f"taken {floating_ip_id}"] = [world.operation.number, earlier]
    return Write(request, does, port_id, remember, shows=FLOATING_IPS.item(floating_ip_id))


def give_back_floating_ip(
    row: Object, floating_ip: Json, world: World, *, deletes: bool = False
) -> Write:
    """A rollback returns one that was taken from a port outside the stack."""
    write = unbind_floating_ip(floating_ip, deletes=deletes)
    taken_in, earlier = row.data.get(f"taken {floating_ip['id']}", (0, None))
    undone = world.rolling_back and taken_in > (world.operation.goal or 0)
    if not undone or world.get(PORTS, earlier["port_id"]) is None:
        return write
    does = f"give floating IP {floating_ip['id']} back to port {earlier['port_id']}"
    return replace(write, request=FLOATING_IPS.put(floating_ip["id"], earlier), does=does)


def unbind_floating_ip(floating_ip: Json, *, deletes: bool = False) -> Write:
    request = FLOATING_IPS.put(floating_ip["id"], {"port_id": None})
    does = f"unbind floating IP {floating_ip['id']} from port {floating_ip['port_id']}"
    return Write(request, does, floating_ip["id"], deletes=deletes, releases=True)


def unbind_own_floating_ip(floating_ip: Json, world: World) -> Write:
    """Gets a floating IP out of the way. The resource that bound it will bind it again."""
    holders = world.holders(Claim(FLOATING_IP_ON_PORT, floating_ip["port_id"]))
    bound_by = world.holders(Claim(FLOATING_IP, floating_ip["id"]))
    # One that was created bound is known by its mark, if the reply has not come.
    if not any(
        row in bound_by or floating_ip.get("description") == mark_text(row) for row in holders
    ):
        raise Refusal(
            f"floating IP {floating_ip['floating_ip_address']} is in the way, and this stack "
            f"did not bind it to port {floating_ip['port_id']}"
        )
    return unbind_floating_ip(floating_ip)


def taken_over(row: Object, floating_ip_id: str, port_id: str, world: World) -> list[Object]:
    """The other objects that the goal keeps, and that stand for this same binding."""
    on_port = {each.key for each in world.claimants(Claim(FLOATING_IP_ON_PORT, port_id))}
    others = world.claimants(Claim(FLOATING_IP, floating_ip_id))
    return [
        other
        for other in others
        if other.key != row.key and other.key in on_port and _pairs(other, floating_ip_id, port_id)
    ]


def _pairs(row: Object, floating_ip_id: str, port_id: str) -> bool:
    """A server may have both ends, in different entries of its `networks`."""
    entries = row.properties.get("networks")
    if not entries:
        return True
    ports = row.properties.get("$ports") or [entry.get("port") for entry in entries]
    floating_ips = [entry.get("floating_ip") for entry in entries]
    return (floating_ip_id, port_id) in zip(floating_ips, ports, strict=True)
