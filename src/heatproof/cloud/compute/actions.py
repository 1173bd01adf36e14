"""POST /servers/{id}/action."""

from collections.abc import Callable
from functools import partial
from typing import Any

from heatproof.cloud import checks, policy
from heatproof.cloud.compute import (
    boot,
    common,
    evacuation,
    history,
    lifecycle,
    limits,
    resize,
    views,
)
from heatproof.cloud.compute.common import require, revise
from heatproof.cloud.compute.lifecycle import run_task
from heatproof.cloud.image import images
from heatproof.cloud.network import collection as neutron
from heatproof.cloud.tables import Row
from heatproof.cloud.web import Refusal, Reply, Request, not_implemented

_ACCEPTED = 202, None
_EVACUATE = policy.rule("os_compute_api:os-evacuate", "admin")
_UNIMPLEMENTED = (
    *("createBackup", "createImage", "migrate", "os-getConsoleOutput", "rescue"),
    *("os-migrateLive", "os-resetState", "shelve", "shelveOffload", "unrescue", "unshelve"),
)
_REBUILD = {
    **boot.EDITABLE,
    "imageRef": checks.uuid,
    "adminPass": checks.TEXT,
    "metadata": checks.metadata,
    "preserve_ephemeral": checks.boolean,
    "key_name": checks.nullable(common.NAME),
    "user_data": checks.nullable(boot.user_data),
}


def _argument(action: str, body: Any, name: str, check: checks.Check) -> Any:
    return checks.checked(action, body, checks.record({name: check}, [name], extra=True))[name]


def _power(
    action: str, start: str, task: str, end: str, request: Request, server: Row, body: Any
) -> Reply:
    require(request, server, action, *([start, "error"] if action == "stop" else [start]))
    history.begin(request, server, action)
    run_task(request.state, server, task, slow=False, vm_state=end)
    return _ACCEPTED


def _reboot(request: Request, server: Row, body: Any) -> Reply:
    kind = _argument(
        "reboot", body, "type", checks.one_of("HARD", "Hard", "hard", "SOFT", "Soft", "soft")
    )
    hard = kind.upper() == "HARD"
    require(
        request, server, "reboot", "active", *(["stopped", "paused", "suspended", "error"] * hard)
    )
    task = "rebooting_hard" if hard else "rebooting"
    history.begin(request, server, "reboot")
    run_task(request.state, server, task, slow=False, vm_state="active")
    return _ACCEPTED


def _rebuild(request: Request, server: Row, body: Any) -> Reply:
    state, version = request.state, request.version
    known = _REBUILD | ({"personality": boot.PERSONALITY} if version < 57 else {})
    since = boot.SINCE | {"key_name": 54, "user_data": 57}
    fields = checks.checked("rebuild", body, common.versioned(known, since, version, ("imageRef",)))
    require(request, server, "rebuild", "active", "stopped", "error")
    image = images.get(state, request.caller, fields.pop("imageRef"))
    if image is None:
        raise Refusal(400, "Cannot find image for rebuild")
    boot.check_key(request, fields.get("key_name"))
    limits.check_metadata(state, server["project_id"], fields.get("metadata", {}))
    root = common.root_attachment(state, server)
    boot.check_image(image, server["flavor"], on_volume=root is not None)
    result = {"vm_state": "stopped" if server["vm_state"] == "stopped" else "active"}
    if volume := root and state.volumes.get(root["volume_id"]):
        if version >= 93:
            result["reimage"] = image["id"]
        elif (volume["volume_image_metadata"] or {}).get("image_id") != image["id"]:
            raise Refusal(
                400,
                f"Image {image['id']} is unacceptable: Unable to rebuild with a different image "
                "for a volume-backed server.",
            )
    else:
        fields["image_id"] = image["id"]
    revise(state, server, **{name: value for name, value in fields.items() if name in server})
    revise(state, server, image=boot.facts_of(image))
    history.begin(request, server, "rebuild")
    run_task(state, server, "rebuilding", slow=True, **result)
    view = views.full(request, server)
    view["adminPass"] = fields.get("adminPass") or common.new_password(state)
    return 202, {"server": view | ({"user_data": server["user_data"]} if version >= 57 else {})}


def _change_password(request: Request, server: Row, body: Any) -> Reply:
    _argument("changePassword", body, "adminPass", checks.TEXT)
    require(request, server, "changePassword", "active")
    history.note(request, server, "changePassword")
    return _ACCEPTED


def _security_group(request: Request, server: Row, action: str, body: Any) -> str:
    name = _argument(action, body, "name", common.NAME)
    group = boot.find_group(request.state, server["project_id"], name)
    if group is None:
        raise Refusal(404, f"Security group {name} is not found for project {server['project_id']}")
    return str(group["id"])


def _add_security_group(request: Request, server: Row, body: Any) -> Reply:
    group_id = _security_group(request, server, "addSecurityGroup", body)
    for port in common.ports_of(request.state, server):
        if not (port["port_security_enabled"] and port["fixed_ips"]):
            raise Refusal(
                400,
                "Network requires port_security_enabled and subnet associated in order to apply "
                "security groups.",
            )
        if group_id in port["security_groups"]:
            reason = f"Duplicate items in the list: '{group_id}'"
            raise Refusal(400, f"Invalid input for security_groups. Reason: {reason}.")
        neutron.revise(
            request.state, port, {"security_groups": [*port["security_groups"], group_id]}
        )
    return _ACCEPTED


def _remove_security_group(request: Request, server: Row, body: Any) -> Reply:
    group_id = _security_group(request, server, "removeSecurityGroup", body)
    ports = [p for p in common.ports_of(request.state, server) if group_id in p["security_groups"]]
    if not ports:
        raise Refusal(
            404, f"Security group {body['name']} not associated with the instance {server['id']}"
        )
    for port in ports:
        kept = [other for other in port["security_groups"] if other != group_id]
        neutron.revise(request.state, port, {"security_groups": kept})
    return _ACCEPTED


def _lock(request: Request, server: Row, body: Any) -> Reply:
    check = checks.nullable(checks.record({"locked_reason": checks.TEXT}))
    fields = checks.checked("lock", body, check) if request.version >= 73 else None
    is_owner = request.caller.project_id == server["project_id"]
    if not (server["locked_by"] and is_owner):
        reason = (fields or {}).get("locked_reason")
        history.note(request, server, "lock")
        revise(
            request.state, server, locked_by="owner" if is_owner else "admin", locked_reason=reason
        )
    return _ACCEPTED


def _unlock(request: Request, server: Row, body: Any) -> Reply:
    if server["locked_by"] == "admin":
        request.require_admin("os_compute_api:os-lock-server:unlock:unlock_override")
    revise(request.state, server, locked_by=None, locked_reason=None)
    history.note(request, server, "unlock")
    return _ACCEPTED


def _evacuate(request: Request, server: Row, body: Any) -> Reply:
    request.enforce(_EVACUATE, server)
    return evacuation.accept(request, server, body)


def _force_delete(request: Request, server: Row, body: Any) -> Reply:
    common.require_unlocked(request, server)
    lifecycle.delete(request.state, server, force=True)
    return _ACCEPTED


_ACTIONS: dict[str, Callable[[Request, Row, Any], Reply]] = {
    "os-start": partial(_power, "start", "stopped", "powering-on", "active"),
    "os-stop": partial(_power, "stop", "active", "powering-off", "stopped"),
    "pause": partial(_power, "pause", "active", "pausing", "paused"),
    "unpause": partial(_power, "unpause", "paused", "unpausing", "active"),
    "suspend": partial(_power, "suspend", "active", "suspending", "suspended"),
    "resume": partial(_power, "resume", "suspended", "resuming", "active"),
    "restore": partial(_power, "restore", "soft-delete", "restoring", "active"),
    "reboot": _reboot,
    "resize": resize.begin,
    "confirmResize": resize.confirm,
    "revertResize": resize.revert,
    "evacuate": _evacuate,
    "rebuild": _rebuild,
    "changePassword": _change_password,
    "addSecurityGroup": _add_security_group,
    "removeSecurityGroup": _remove_security_group,
    "lock": _lock,
    "unlock": _unlock,
    "forceDelete": _force_delete,
}


def act(request: Request, server_id: str) -> Reply:
    body = request.json()
    if len(body) != 1:
        raise Refusal(400, "Malformed request body")
    ((name, arguments),) = body.items()
    if name in _UNIMPLEMENTED:
        raise not_implemented(f"the server action {name}")
    if name not in _ACTIONS:
        raise Refusal(400, f"There is no such action: {name}")
    return _ACTIONS[name](request, common.find(request, server_id), arguments)
