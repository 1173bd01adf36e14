"""Volumes on servers.

One row stands for both Nova's block device mapping and Cinder's attachment. Its status is
"reserved", "attached", or "detached" while only Nova's half exists: before a volume that Nova
makes is ready, and after a build has failed.
"""

import re
from contextlib import suppress
from itertools import product
from string import ascii_lowercase

from heatproof.cloud import checks
from heatproof.cloud.compute import common, guests, history, queries, strays
from heatproof.cloud.compute.rules import rule
from heatproof.cloud.state import State, job
from heatproof.cloud.tables import Row
from heatproof.cloud.volume import common as cinder
from heatproof.cloud.volume import volumes
from heatproof.cloud.volume.common import invalid_volume
from heatproof.cloud.web import Refusal, Reply, Request, not_implemented

_SWAP = rule("os-volumes-attachments:swap", "admin")
_STATES = ("active", "paused", "stopped", "resized", "soft-delete")
_LETTERS = ["".join(each) for n in (1, 2) for each in product(ascii_lowercase, repeat=n)]
_DEVICE = r"^(/dev/x?[a-z]?d?)([a-z]+)[0-9]*$"
_FIELDS = {
    "volumeId": checks.uuid,
    "device": checks.nullable(checks.text(pattern=_DEVICE)),
    "tag": common.TAG,
    "delete_on_termination": checks.boolean,
}
_UPDATE_FIELDS = _FIELDS | {"id": checks.uuid, "serverId": checks.uuid}


def of(state: State, server: Row) -> list[Row]:
    return list(state.volume_attachments.where("server_id", server["id"]))


def split_device(path: str) -> tuple[str, str]:
    """For example "/dev/vd" and "b"."""
    match = re.match(_DEVICE, path)
    if match is None:
        raise Refusal(400, f"The supplied device path ({path}) is invalid.")
    return match[1], match[2]


def _device(state: State, server: Row, asked: str | None) -> str:
    """The letter may be asked for, but the prefix is always the root disk's."""
    prefix = split_device(server["root_device_name"])[0]
    taken = [server["root_device_name"], *(row["device"] for row in of(state, server))]
    for letters in [split_device(asked)[1]] if asked else _LETTERS:
        if prefix + letters not in taken:
            return prefix + letters
    raise Refusal(409, f"The supplied device path ({asked}) is in use.")


def add(state: State, server: Row, volume: Row, fields: Row) -> Row:
    is_root = fields.get("boot_index") == 0
    device = server["root_device_name"] if is_root else _device(state, server, fields.get("device"))
    return state.volume_attachments.add(
        {
            "id": state.uuid(),
            "bdm_uuid": state.uuid(),
            "project_id": server["project_id"],
            "server_id": server["id"],
            "volume_id": volume["id"],
            "status": "detached",
            "attached_at": None,
            "plugged": False,  # Whether the host is told to give it to the guest.
            "device": device,
            "boot_index": fields.get("boot_index"),
            "tag": fields.get("tag"),
            "delete_on_termination": bool(fields.get("delete_on_termination")),
        }
    )


def reserve(state: State, attachment: Row, volume: Row) -> None:
    usable = ["available", *(["in-use"] if volume["multiattach"] else []), "downloading"]
    if volume["status"] not in usable:
        raise invalid_volume(
            f"Invalid input received: Invalid volume: Volume {volume['id']} status must be "
            f"{' or '.join(usable)} to reserve, but the current status is {volume['status']}."
        )
    state.volume_attachments.update(attachment, status="reserved")
    cinder.revise(state, volume, status="reserved")


def connect(state: State, attachment: Row) -> None:
    volume = state.volumes.get(attachment["volume_id"])
    if volume and attachment["status"] == "reserved":
        at = f"{state.stamp()}.000000"
        state.volume_attachments.update(attachment, status="attached", attached_at=at, plugged=True)
        cinder.revise(state, volume, status="in-use")


def release(state: State, attachment: Row, *, terminating: bool = False) -> None:
    """End Cinder's half. When the server goes, a volume marked to go with it does."""
    was = attachment["status"]
    state.volume_attachments.update(attachment, status="detached", plugged=False)
    volume = state.volumes.get(attachment["volume_id"])
    if volume is None:
        return
    if was != "detached":
        left = [row["status"] for row in state.volume_attachments.where("volume_id", volume["id"])]
        idle = "reserved" if "reserved" in left else "available"
        cinder.revise(state, volume, status="in-use" if "attached" in left else idle)
    if terminating and attachment["delete_on_termination"]:
        with suppress(Refusal):  # Nova only logs it, and the volume stays.
            volumes.destroy(state, volume)


@job
def begin_volume_attach(state: State, attachment: Row) -> None:
    volume = state.volumes.get(attachment["volume_id"])
    if volume and volume["status"] == "reserved":
        cinder.revise(state, volume, status="attaching")


def _set_plugged(state: State, attachment: Row, plugged: bool) -> Row:
    """Returns the server, whose host is told."""
    state.volume_attachments.update(attachment, plugged=plugged)
    server = state.servers[attachment["server_id"]]
    strays.tell(state, server["host"], server["id"])
    return server


def _drop(state: State, attachment: Row) -> None:
    release(state, attachment)
    state.volume_attachments.remove(attachment)


@job
def finish_volume_attach(state: State, attachment: Row) -> None:
    guests.order(state, _set_plugged(state, attachment, True), {}, after_plug, attachment)


@job
def after_plug(state: State, attachment: Row, error: str | None) -> None:
    server = _set_plugged(state, attachment, not error)
    history.finish(state, server, "attach_volume", error)
    if error and server["task_state"] != "deleting":
        guests.take_back(state, server)
        _drop(state, attachment)
    else:
        connect(state, attachment)


@job
def finish_volume_detach(state: State, attachment: Row) -> None:
    guests.order(state, _set_plugged(state, attachment, False), {}, after_unplug, attachment)


@job
def after_unplug(state: State, attachment: Row, error: str | None) -> None:
    server = _set_plugged(state, attachment, bool(error))
    history.finish(state, server, "detach_volume", error)
    if not error or server["task_state"] == "deleting":
        _drop(state, attachment)
    elif volume := state.volumes.get(attachment["volume_id"]):
        guests.take_back(state, server)
        cinder.revise(state, volume, status="in-use")


def _view(request: Request, row: Row) -> Row:
    view = {"volumeId": row["volume_id"], "serverId": row["server_id"], "device": row["device"]}
    if request.version >= 70:
        view["tag"] = row["tag"]
    if request.version >= 79:
        view["delete_on_termination"] = row["delete_on_termination"]
    if request.version >= 89 and request.method == "GET":
        return view | {"attachment_id": row["id"], "bdm_uuid": row["bdm_uuid"]}
    return view | {"id": row["volume_id"]}


def _find(state: State, server: Row, volume_id: str) -> Row:
    for row in state.volume_attachments.where("volume_id", volume_id):
        if row["server_id"] == server["id"]:
            return row
    raise Refusal(404, f"Instance {server['id']} is not attached to volume {volume_id}")


def index(request: Request, server_id: str) -> Reply:
    queries.only(request, 75, ("limit", "offset"))
    rows = queries.window(request, of(request.state, common.find(request, server_id)))
    return 200, {"volumeAttachments": [_view(request, row) for row in rows]}


def show(request: Request, server_id: str, volume_id: str) -> Reply:
    row = _find(request.state, common.find(request, server_id), volume_id)
    return 200, {"volumeAttachment": _view(request, row)}


def check_multiattach(request: Request, volume: Row) -> None:
    if volume["multiattach"] and request.version < 60:
        raise Refusal(
            400, "Multiattach volumes are only supported starting with compute API version 2.60."
        )


def attach(request: Request, server_id: str) -> Reply:
    state = request.state
    since = {"tag": 49, "delete_on_termination": 79}
    check = common.versioned(_FIELDS, since, request.version, ("volumeId",))
    fields = checks.member(request.json(), "volumeAttachment", check)
    server = common.find(request, server_id)
    common.require(request, server, "attach_volume", *_STATES)
    volume = cinder.find(state.volumes, request.caller, fields["volumeId"])
    holders = [
        row["server_id"] for row in state.volume_attachments.where("volume_id", volume["id"])
    ]
    if holders and not volume["multiattach"]:
        raise invalid_volume(
            f"volume {volume['id']} is already attached to instances: {' '.join(holders)}"
        )
    if server_id in holders:
        raise invalid_volume(f"volume {volume['id']} already attached")
    check_multiattach(request, volume)
    attachment = add(state, server, volume, fields)
    reserve(state, attachment, volume)
    history.begin(request, server, "attach_volume")
    state.later(begin_volume_attach, attachment, slow=False, queue=server_id)
    state.later(finish_volume_attach, attachment, queue=server_id)
    return 200, {"volumeAttachment": _view(request, attachment)}


def update(request: Request, server_id: str, volume_id: str) -> Reply:
    since = {name: 85 for name in _UPDATE_FIELDS if name != "volumeId"}
    check = common.versioned(_UPDATE_FIELDS, since, request.version, ("volumeId",))
    fields = checks.member(request.json(), "volumeAttachment", check)
    server = common.find(request, server_id)
    if request.version < 85 or fields["volumeId"] != volume_id:
        request.enforce(_SWAP, server)
        raise not_implemented("swapping volumes")
    attachment = _find(request.state, server, volume_id)
    current = _view(request, attachment)
    for name in ("id", "serverId", "device", "tag"):
        if fields.get(name, current[name]) != current[name]:
            raise Refusal(400, f"The {name} property is not supported to be updated")
    flag = fields.get("delete_on_termination", current["delete_on_termination"])
    request.state.volume_attachments.update(attachment, delete_on_termination=flag)
    return 202, None


def detach(request: Request, server_id: str, volume_id: str) -> Reply:
    state = request.state
    server = common.find(request, server_id)
    volume = cinder.find(state.volumes, request.caller, volume_id)
    attachment = _find(state, server, volume_id)
    if attachment["boot_index"] == 0:
        raise Refusal(400, "Cannot detach a root device volume")
    common.require(request, server, "detach_volume", *_STATES)
    common.require_host_up(state, server)
    # If an admin has reset Cinder's half, the guest still has the volume.
    if volume["status"] != "in-use" and not (
        attachment["status"] == "detached" and attachment["plugged"]
    ):
        raise invalid_volume(
            "Invalid input received: Invalid volume: Unable to detach volume. Volume status must "
            "be 'in-use' and attach_status must be 'attached' to detach."
        )
    if attachment["status"] != "detached":
        cinder.revise(state, volume, status="detaching")
    history.begin(request, server, "detach_volume")
    state.later(finish_volume_detach, attachment, queue=server_id)
    return 202, None
