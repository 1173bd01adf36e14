"""POST /servers/{id}/action."""

from collections.abc import Callable
from functools import partial
from typing import Any

from heatproof.cloud import checks
from heatproof.cloud.compute import (
    boot,
    captures,
    common,
    evacuation,
    firewalls,
    guests,
    history,
    lifecycle,
    limits,
    proxies,
    resize,
    servers,
    views,
)
from heatproof.cloud.compute.common import require, revise
from heatproof.cloud.compute.fields import to_rebuild
from heatproof.cloud.compute.lifecycle import run_task
from heatproof.cloud.compute.rules import rule
from heatproof.cloud.image import images
from heatproof.cloud.policy import Rule
from heatproof.cloud.state import State
from heatproof.cloud.tables import Row
from heatproof.cloud.web import Refusal, Reply, Request, not_implemented

_ACCEPTED = 202, None
_OVERRIDE_LOCK = rule("os-lock-server:unlock:unlock_override", "admin")
_UNIMPLEMENTED = (
    *("migrate", "os-migrateLive", "rescue", "unrescue", "shelve", "shelveOffload", "unshelve"),
    *("addFixedIp", "removeFixedIp", "injectNetworkInfo"),
    *("os-getVNCConsole", "os-getSPICEConsole", "os-getSerialConsole", "trigger_crash_dump"),
)
_REBOOT_TYPE = checks.one_of("HARD", "Hard", "hard", "SOFT", "Soft", "soft")
# The tasks that a hard reboot cuts short.
_YIELDING = ("rebooting", "rebooting_hard", "pausing", "unpausing", "suspending", "resuming")


def _power(
    action: str, start: str, task: str, end: str, request: Request, server: Row, body: Any
) -> Reply:
    require(request, server, action, *([start, "error"] if action == "stop" else [start]))
    history.begin(request, server, action)
    run_task(request.state, server, task, slow=False, vm_state=end)
    return _ACCEPTED


def _restore(request: Request, server: Row, body: Any) -> Reply:
    require(request, server, "restore", "soft-delete")
    limits.check_size(request.state, server["project_id"], server["user_id"], server["flavor"])
    return _power("restore", "soft-delete", "restoring", "active", request, server, body)


def _cut_short(state: State, server: Row) -> None:
    """The next order replaces the one that the host is working on, which may never end."""
    steps = (lifecycle.finish_server_task.__name__, lifecycle.end_server_task.__name__)
    for row in list(state.jobs.where("queue", server["id"])):
        if row["work"] in steps and row["args"][0] == server["task_state"]:
            action = lifecycle.ACTIONS[server["task_state"]]
            history.finish(state, server, action, "A hard reboot took its place.")
            state.cancel(row)


def _reboot(request: Request, server: Row, body: Any) -> Reply:
    if hard := common.argument("reboot", body, "type", _REBOOT_TYPE).upper() == "HARD":
        must_be_idle = server["task_state"] not in _YIELDING
        require(request, server, "reboot", *common.SETTLED, "error", idle=must_be_idle)
        _cut_short(request.state, server)
    else:
        require(request, server, "reboot", "active")
    task = "rebooting_hard" if hard else "rebooting"
    history.begin(request, server, "reboot")
    run_task(request.state, server, task, slow=False, vm_state="active")
    return _ACCEPTED


def _rebuild(request: Request, server: Row, body: Any) -> Reply:
    state, version = request.state, request.version
    fields = checks.checked("rebuild", body, to_rebuild(version))
    require(request, server, "rebuild", "active", "stopped", "error")
    image = images.get(state, request.caller, fields.pop("imageRef"))
    if image is None:
        raise Refusal(400, "Cannot find image for rebuild")
    boot.check_contents(request, server["project_id"], fields)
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
    view = views.changed(request, server)
    view.pop("OS-EXT-SRV-ATTR:user_data", None)
    view |= {k: server[k] for k, since in (("key_name", 54), ("user_data", 57)) if version >= since}
    view["adminPass"] = fields.get("adminPass") or common.new_password(state)
    request.reply_headers["Location"] = view["links"][0]["href"]
    return 202, {"server": view}


def _change_password(request: Request, server: Row, body: Any) -> Reply:
    """A simulated guest has no password to change."""
    common.argument("changePassword", body, "adminPass", checks.TEXT)
    require(request, server, "changePassword", "active")
    if server["guest"]["driver"] == "qemu":
        raise Refusal(409, "Guest agent is not enabled for the instance")
    history.note(request, server, "changePassword")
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
        request.enforce(_OVERRIDE_LOCK, server)
    revise(request.state, server, locked_by=None, locked_reason=None)
    history.note(request, server, "unlock")
    return _ACCEPTED


def _reset_state(request: Request, server: Row, body: Any) -> Reply:
    """It changes the record. A server that leaves ERROR is its host's to run again."""
    state = request.state
    wanted = common.argument("os-resetState", body, "state", checks.one_of("active", "error"))
    if server["task_state"] == "deleting" or not (wanted == "error" or server["launched_at"]):
        common.require_state(server, "os-resetState", server["vm_state"])
    resize.cut_short(state, server)
    if wanted == "error":
        guests.fail(state, server, "An administrator reset the server's state.")
    else:
        revise(state, server, vm_state="active", task_state=None)
        if server["guest"]["power"] is None:
            guests.change(state, server, power="running")
    return _ACCEPTED


def _force_delete(request: Request, server: Row, body: Any) -> Reply:
    servers.remove(request, server, force=True)
    return _ACCEPTED


_Action = Callable[[Request, Row, Any], Reply]
_POWER = {
    "os-start": ("servers:start", "start", "stopped", "powering-on", "active"),
    "os-stop": ("servers:stop", "stop", "active", "powering-off", "stopped"),
    "pause": ("os-pause-server:pause", "pause", "active", "pausing", "paused"),
    "unpause": ("os-pause-server:unpause", "unpause", "paused", "unpausing", "active"),
    "suspend": ("os-suspend-server:suspend", "suspend", "active", "suspending", "suspended"),
    "resume": ("os-suspend-server:resume", "resume", "suspended", "resuming", "active"),
}
_ACTIONS: dict[str, tuple[_Action, Rule]] = {
    **{name: (partial(_power, *how[1:]), rule(how[0], "member")) for name, how in _POWER.items()},
    "restore": (_restore, rule("os-deferred-delete:restore", "member")),
    "forceDelete": (_force_delete, rule("os-deferred-delete:force", "member")),
    "reboot": (_reboot, rule("servers:reboot", "member")),
    "rebuild": (_rebuild, rule("servers:rebuild", "member")),
    "resize": (resize.begin, rule("servers:resize", "member")),
    "confirmResize": (resize.confirm, rule("servers:confirm_resize", "member")),
    "revertResize": (resize.revert, rule("servers:revert_resize", "member")),
    "evacuate": (evacuation.accept, rule("os-evacuate", "admin")),
    "os-resetState": (_reset_state, rule("os-admin-actions:reset_state", "admin")),
    "changePassword": (_change_password, rule("os-admin-password", "member")),
    "addSecurityGroup": (firewalls.add, rule("os-security-groups:add", "member")),
    "removeSecurityGroup": (firewalls.remove, rule("os-security-groups:remove", "member")),
    "addFloatingIp": (proxies.add_floating_ip, rule("os-floating-ips:add", "member")),
    "removeFloatingIp": (proxies.remove_floating_ip, rule("os-floating-ips:remove", "member")),
    "lock": (_lock, rule("os-lock-server:lock", "member")),
    "unlock": (_unlock, rule("os-lock-server:unlock", "member")),
    "os-getConsoleOutput": (captures.console, rule("os-console-output", "member")),
    "createImage": (captures.create_image, rule("servers:create_image", "member")),
    "createBackup": (captures.create_backup, rule("os-create-backup", "member")),
}


def act(request: Request, server_id: str) -> Reply:
    name, arguments = common.action(request, (*_ACTIONS, *_UNIMPLEMENTED))
    server = common.find(request, server_id)
    if name in _UNIMPLEMENTED:
        raise not_implemented(f"the server action {name}")
    action, needed = _ACTIONS[name]
    request.enforce(needed, server)
    return action(request, server, arguments)
