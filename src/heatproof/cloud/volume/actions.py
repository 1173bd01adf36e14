"""POST /volumes/{id}/action."""

from heatproof.cloud import checks, policy
from heatproof.cloud.compute import history, strays
from heatproof.cloud.state import State, job
from heatproof.cloud.tables import Row
from heatproof.cloud.volume import attachments, common, imaging, limits, types, volumes
from heatproof.cloud.volume.common import Action, arguments, invalid_input, invalid_volume, revise
from heatproof.cloud.web import Refusal, Reply, Request, not_implemented

_EXTEND = policy.rule("volume:extend", "member")
_EXTEND_ATTACHED = policy.rule("volume:extend_attached_volume", "member")
_STATUS = common.status(
    *("creating", "available", "error", "error_deleting", "error_managing", "managing"),
    *("attaching", "in-use", "detaching", "maintenance", "reserved"),
)


def _extend(request: Request, volume: Row, fields: Row) -> Reply:
    state, status, size = request.state, volume["status"], fields["new_size"]
    expected = "in-use" if status == "in-use" and request.version >= 42 else "available"
    request.enforce(_EXTEND_ATTACHED if expected == "in-use" else _EXTEND, volume)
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
    project_id = volume["project_id"]
    limits.require_size(state, project_id, size)
    limits.require_room(state, project_id, None, size - volume["size"], volume["volume_type_id"])
    common.work(state, volume, "extending", status=status, size=size)
    for attachment in attachments.live(state, volume):
        if server := state.servers.get(attachment["server_id"]):
            history.begin(request, server, "extend_volume")
            state.later(tell_of_extension, volume, server["id"])
    return 202, None


@job
def tell_of_extension(state: State, volume: Row, server_id: str) -> None:
    if server := state.servers.get(server_id):
        strays.tell(state, server["host"], server_id)
        history.finish(state, server, "extend_volume")


def _set_readonly(request: Request, volume: Row, fields: Row) -> Reply:
    if volume["status"] != "available":
        raise invalid_volume(
            f"Volume {volume['id']} status must be available to update readonly flag, but "
            f"current status is: {volume['status']}."
        )
    revise(request.state, volume, readonly=fields["readonly"])
    return 202, None


def _set_bootable(request: Request, volume: Row, fields: Row) -> Reply:
    revise(request.state, volume, bootable=fields["bootable"])
    return 200, None


def _retype(request: Request, volume: Row, fields: Row) -> Reply:
    state, status = request.state, volume["status"]
    new = types.fields_of(types.find(state, fields["new_type"], request.caller))
    type_id = new["volume_type_id"]
    if new["multiattach"] != volume["multiattach"] and status != "available":
        raise invalid_input(
            "Invalid volume_type passed, retypes affecting multiattach are only allowed on "
            f"available volumes, the specified volume however currently has a status of: {status}."
        )
    if new["multiattach"] and not volume["multiattach"]:
        request.enforce(volumes.MULTIATTACH, volume)
    if status not in ("available", "in-use") or type_id == volume["volume_type_id"]:
        raise invalid_volume(
            "Retype needs volume to be in available or in-use state, not be part of an active "
            "migration or a consistency group, requested type has to be different that the one "
            "from the volume, and for in-use volumes front-end qos specs cannot change."
        )
    size = volume["size"]
    limits.require_room(state, volume["project_id"], "volumes", size, type_id, in_type_only=True)
    revise(state, volume, multiattach=new["multiattach"], _next_type_id=type_id)
    common.work(state, volume, "retyping", status=status, _next_type_id=None, **new)
    return 202, None


def _revert(request: Request, volume: Row, fields: Row) -> Reply:
    state = request.state
    snapshots = state.snapshots.where("volume_id", volume["id"])
    latest = max(filter(request.caller.owns, snapshots), key=lambda s: s["_serial"], default=None)
    if latest is None or latest["id"] != fields["snapshot_id"]:
        raise Refusal(
            400, f"Snapshot {fields['snapshot_id']} is not the latest one of volume {volume['id']}."
        )
    if latest["size"] != volume["size"]:
        raise Refusal(400, "The volume size must be equal to the snapshot size.")
    if (volume["status"], latest["status"]) != ("available", "available"):
        raise Refusal(409, "To revert, the volume and the snapshot must both be 'available'.")
    common.copy_data(state, latest, volume)
    common.work(state, volume, "reverting", status="available")
    common.work(state, latest, "restoring", status="available")
    return 202, None


def _reset_status(request: Request, volume: Row, fields: Row) -> Reply:
    state, held = request.state, attachments.live(request.state, volume)
    if not any(fields.values()):
        raise Refusal(400, "Must specify 'status', 'attach_status' or 'migration_status'.")
    if fields.get("migration_status") not in (None, "none"):
        raise not_implemented("volume migration")
    if fields.get("status") == "in-use" and not held:
        raise Refusal(400, "Cannot reset-state to in-use: the volume has no attachments.")
    for attachment in held if fields.get("attach_status") == "detached" else ():
        if attachment["server_id"]:
            state.volume_attachments.update(attachment, status="detached")
        else:
            state.volume_attachments.remove(attachment)
    revise(state, volume, status=fields.get("status") or volume["status"])
    return 202, None


def _force_delete(request: Request, volume: Row, fields: object) -> Reply:
    volumes.destroy(request.state, volume, force=True)
    return 202, None


def _for_admins(name: str) -> policy.Rule:
    return policy.rule(f"volume_extension:volume_admin_actions:{name}", "admin")


_RESET = {
    "status": checks.nullable(_STATUS),
    "attach_status": checks.nullable(common.status("attached", "detached")),
    "migration_status": checks.OPTIONAL_TEXT,
}
_POLICY = {"migration_policy": checks.one_of("on-demand", "never", None)}
_ACTIONS: dict[str, Action | None] = {
    **attachments.VOLUME_ACTIONS,
    **imaging.ACTIONS,
    "os-extend": Action(_extend, arguments({}, new_size=checks.integer(1)), None),
    "os-update_readonly_flag": Action(
        _set_readonly,
        arguments({}, readonly=checks.boolean),
        policy.rule("volume:update_readonly_flag", "member"),
    ),
    "os-set_bootable": Action(
        _set_bootable, arguments({}, bootable=checks.boolean), volumes.UPDATE
    ),
    "os-retype": Action(
        _retype, arguments(_POLICY, new_type=checks.TEXT), policy.rule("volume:retype", "member")
    ),
    "revert": Action(
        _revert,
        arguments({}, snapshot_id=checks.uuid),
        policy.rule("volume:revert_to_snapshot", "member"),
        since=40,
    ),
    "os-reset_status": Action(_reset_status, arguments(_RESET), _for_admins("reset_status")),
    "os-force_delete": Action(_force_delete, checks.anything, _for_admins("force_delete")),
    **dict.fromkeys(("os-initialize_connection", "os-terminate_connection", "os-unmanage")),
    **dict.fromkeys(("os-migrate_volume", "os-migrate_volume_completion")),
    "os-extend_volume_completion": None,
}


def act(request: Request, volume_id: str) -> Reply:
    table = request.state.volumes
    return common.act(request, lambda: common.find(table, request.caller, volume_id), _ACTIONS)
