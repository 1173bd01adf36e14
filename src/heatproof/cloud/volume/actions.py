"""POST /volumes/{id}/action."""

from heatproof.cloud import checks
from heatproof.cloud.tables import Row
from heatproof.cloud.volume import common, types, volumes
from heatproof.cloud.volume.common import invalid_input, invalid_volume, revise
from heatproof.cloud.web import Refusal, Reply, Request

_STATUS = checks.one_of(
    *("creating", "available", "deleting", "error", "error_deleting", "error_managing"),
    *("managing", "attaching", "in-use", "detaching", "maintenance", "reserved"),
)


def _extend(request: Request, volume: Row, fields: Row) -> int:
    status, size = volume["status"], fields["new_size"]
    expected = "in-use" if status == "in-use" and request.version >= 42 else "available"
    if status != expected:
        raise invalid_volume(
            f"Volume {volume['id']} status must be '{ {'status': expected} }' to extend, "
            f"currently {status}."
        )
    if size <= volume["size"]:
        raise invalid_input(
            "New size for extend must be greater than current size. "
            f"(current: {volume['size']}, extended: {size})."
        )
    common.check_quota(request.state, volume["project_id"], None, size - volume["size"])
    common.work(request.state, volume, "extending", status=status, size=size)
    return 202


def _set_readonly(request: Request, volume: Row, fields: Row) -> int:
    if volume["status"] != "available":
        raise invalid_volume(
            f"Volume {volume['id']} status must be available to update readonly flag, but "
            f"current status is: {volume['status']}."
        )
    revise(request.state, volume, readonly=fields["readonly"])
    return 202


def _set_bootable(request: Request, volume: Row, fields: Row) -> int:
    revise(request.state, volume, bootable=fields["bootable"])
    return 200


def _retype(request: Request, volume: Row, fields: Row) -> int:
    new, status = types.fields_of(types.find(request.state, fields["new_type"])), volume["status"]
    if new["multiattach"] != volume["multiattach"] and status != "available":
        raise invalid_input(
            "Invalid volume_type passed, retypes affecting multiattach are only allowed on "
            f"available volumes, the specified volume however currently has a status of: {status}."
        )
    if status not in ("available", "in-use") or new["volume_type_id"] == volume["volume_type_id"]:
        raise invalid_volume(
            "Retype needs volume to be in available or in-use state, not be part of an active "
            "migration or a consistency group, requested type has to be different that the one "
            "from the volume, and for in-use volumes front-end qos specs cannot change."
        )
    revise(request.state, volume, multiattach=new["multiattach"])
    common.work(request.state, volume, "retyping", status=status, **new)
    return 202


def _reset_status(request: Request, volume: Row, fields: Row) -> int:
    state = request.state
    request.require_admin("volume_extension:volume_admin_actions:reset_status")
    if fields.get("attach_status") == "detached":
        for attachment in state.volume_attachments.where("volume_id", volume["id"]):
            state.volume_attachments.update(attachment, status="detached")
    revise(state, volume, status=fields.get("status", volume["status"]))
    return 202


def _force_delete(request: Request, volume: Row, fields: Row) -> int:
    request.require_admin("volume_extension:volume_admin_actions:force_delete")
    volumes.destroy(request.state, volume, force=True)
    return 202


def _one(name: str, check: checks.Check) -> checks.Check:
    return checks.record({name: check}, required=[name], extra=True)


_RESET = checks.record({"status": _STATUS, "attach_status": checks.one_of("attached", "detached")})
_ACTIONS = {
    "os-extend": (_extend, _one("new_size", checks.integer(1))),
    "os-update_readonly_flag": (_set_readonly, _one("readonly", checks.boolean)),
    "os-set_bootable": (_set_bootable, _one("bootable", checks.boolean)),
    "os-retype": (_retype, _one("new_type", checks.TEXT)),
    "os-reset_status": (_reset_status, _RESET),
    "os-force_delete": (_force_delete, checks.anything),
}


def act(request: Request, volume_id: str) -> Reply:
    body = request.json()
    if len(body) != 1:
        raise Refusal(400, "Malformed request body")
    (name,) = body
    if name not in _ACTIONS:
        raise Refusal(
            400,
            f"There is no such action: {name}. Verify the request body and Content-Type header "
            "and try again.",
        )
    action, check = _ACTIONS[name]
    fields = checks.member(body, name, check)
    return action(
        request, common.find(request.state.volumes, request.caller, volume_id), fields
    ), None
