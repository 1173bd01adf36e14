"""Finding a server, and the states in which it may be touched."""

import hashlib
from collections.abc import Container, Mapping
from typing import Any

from heatproof.cloud import checks
from heatproof.cloud.compute import hosts
from heatproof.cloud.state import State
from heatproof.cloud.tables import Row
from heatproof.cloud.web import Refusal, Request, links

NAME = checks.text(empty=False, pattern=r"^\S(.*\S)?\Z")
TAG = checks.text(60, empty=False, pattern="^[^,/]*$")
TAGS = checks.array(TAG, longest=50)
SETTLED = ("active", "paused", "suspended", "stopped")
BOOT_NAMES = ("kernel_id", "ramdisk_id", "os_command_line")
_PASSWORD_LETTERS = "23456789ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz"


def reference(value: Any) -> str:
    """An id, or a URL that ends in one."""
    text = str(value) if type(value) is int else checks.text(2048, empty=False)(value)
    return str(text).rpartition("/")[2]


def versioned(
    fields: Mapping[str, checks.Check],
    since: Mapping[str, int],
    version: int,
    required: tuple[str, ...] = (),
) -> checks.Check:
    """A record in which some fields exist only from a microversion on."""
    known = {name: check for name, check in fields.items() if version >= since.get(name, 0)}
    return checks.record(known, required)


def links_of(request: Request, path: str) -> list[Row]:
    return links(f"{request.state.base_url}/compute", "v2.1", path)


def find(request: Request, server_id: str) -> Row:
    server = request.state.servers.get(server_id)
    if server is None or not request.caller.owns(server):
        raise Refusal(404, f"Instance {server_id} could not be found.")
    return server


def deleted(state: State, server_id: str) -> Row | None:
    """What is left of a server that is gone."""
    tombstone = state.tombstones.get(server_id)
    if tombstone is None or server_id in state.servers.rows:
        return None
    server: Row = tombstone["server"]
    times = dict.fromkeys(("deleted_at", "updated_at"), tombstone["deleted_at"])
    ended = {"vm_state": "deleted", "task_state": None, "user_data": None}
    return server | times | ended | {"metadata": {}, "tags": []}


def action(request: Request, known: Container[str]) -> tuple[str, Any]:
    """The name of the action that the body asks for, and its arguments."""
    body = request.json()
    if len(body) != 1:
        raise Refusal(400, "Malformed request body")
    ((name, arguments),) = body.items()
    if name not in known:
        raise Refusal(400, f"There is no such action: {name}")
    return name, arguments


def argument(action: str, body: Any, name: str, check: checks.Check) -> Any:
    """That of an action that has only one."""
    return checks.checked(action, body, checks.record({name: check}, [name]))[name]


def check_project(request: Request, project_id: str) -> None:
    """Nova asks Keystone with the caller's token, so only an admin is ever told no."""
    if request.caller.is_admin and project_id not in request.state.projects.rows:
        raise Refusal(400, f"Project ID {project_id} is not a valid project.")


def require_before(request: Request, version: int) -> None:
    if request.version >= version:
        raise Refusal(404, "The resource could not be found.")


def exact_time(stamp: str | None) -> str | None:
    return stamp and f"{stamp}.000000"


def host_id(project_id: str, host: str | None) -> str:
    return hashlib.sha224((project_id + host).encode()).hexdigest() if host else ""


def instance_name(server: Row) -> str:
    return f"instance-{server['_serial']:08x}"


def reservation_id(server: Row) -> str:
    """Servers of one request are named after the first, which `first_id` gives for the others."""
    return f"r-{(server.get('first_id') or server['id'])[:8]}"


def revise(state: State, server: Row, **changes: Any) -> None:
    if "name" in changes:  # Names are searched without regard to case.
        changes["_name"] = changes["name"].lower()
    state.servers.update(server, changes, updated_at=state.stamp())


def require_unlocked(request: Request, server: Row) -> None:
    if server["locked_by"] and not request.caller.is_admin:
        raise Refusal(409, f"Instance {server['id']} is locked")


def require_state(server: Row, action: str, *vm_states: str, idle: bool = True) -> None:
    if server["vm_state"] not in vm_states:
        obstacle = "vm_state"
    elif idle and server["task_state"]:
        obstacle = "task_state"
    elif not server["launched_at"]:
        obstacle = "launched_at"
    else:
        return
    raise Refusal(
        409,
        f"Cannot '{action}' instance {server['id']} while it is in {obstacle} {server[obstacle]}",
    )


def require(request: Request, server: Row, action: str, *vm_states: str, idle: bool = True) -> None:
    require_unlocked(request, server)
    require_state(server, action, *vm_states, idle=idle)


def require_host_up(state: State, server: Row) -> None:
    if not hosts.is_up(state.hosts[server["host"]]):
        raise Refusal(409, "Service is unavailable at this time.")


def new_password(state: State) -> str:
    return "".join(state.random.choices(_PASSWORD_LETTERS, k=12))


def boot_facts(disk_format: str, properties: Row) -> Row:
    """What a server keeps of its image, which may change or go."""
    facts = {"format": disk_format} | {name: properties.get(name) for name in BOOT_NAMES}
    traits = {k: v for k, v in properties.items() if k.startswith("trait:") and v == "required"}
    return facts | ({"traits": traits} if traits else {})


def ports_of(state: State, server: Row) -> list[Row]:
    return list(state.ports.where("device_id", server["id"]))


def root_attachment(state: State, server: Row) -> Row | None:
    attachments = state.volume_attachments.where("server_id", server["id"])
    return next((row for row in attachments if row["boot_index"] == 0), None)
