"""Moving a server off a host that is down.

    accepted ──> pre-migrating ──> done ──> completed
       │              │
       └─> error      └─> failed, or error

The migration reserves an epoch and holds the claim on the destination. Until `done` the source is
untouched. `done` is one transaction, which gives the destination the server and the allocation. The
source's copy is then a stray, and the destination starts the guest once that has stopped.
"""

from typing import Any

from heatproof.cloud import checks, faults
from heatproof.cloud.compute import (
    common,
    guests,
    history,
    hosts,
    migrations,
    scheduler,
    strays,
)
from heatproof.cloud.compute.common import revise
from heatproof.cloud.host.protocol import OPEN, Key
from heatproof.cloud.network import ports
from heatproof.cloud.placement import ledger
from heatproof.cloud.state import State, job, rescues
from heatproof.cloud.tables import Row
from heatproof.cloud.web import Refusal, Reply, Request, not_implemented

_STARTING = "rebuild_spawning"


def _fields(version: int, body: Any) -> Row:
    known: dict[str, checks.Check] = {"host": checks.text(empty=False), "adminPass": checks.TEXT}
    if version < 14:
        known["onSharedStorage"] = checks.boolean
    if 29 <= version < 68:
        known["force"] = checks.boolean
    check = checks.record(known, ["onSharedStorage"] if version < 14 else [])
    return dict(checks.checked("evacuate", body, check))


def accept(request: Request, server: Row, body: Any) -> Reply:
    state, fields = request.state, _fields(request.version, body)
    target = fields.get("host")
    if fields.get("onSharedStorage") and "adminPass" in fields:
        raise Refusal(400, "admin password can't be changed on existing disk")
    if fields.get("force") and not target:
        raise Refusal(400, "Can't force to a non-provided destination")
    if target:
        hosts.find(state, target, 404)
    if fields.get("force"):
        raise not_implemented("forcing an evacuation past the scheduler")
    if target and target == server["host"]:
        raise Refusal(400, "The target host can't be the same one.")
    common.require_state(server, "evacuate", "active", "stopped", "error", idle=False)
    if server["task_state"] == "deleting":
        common.require_state(server, "evacuate", server["vm_state"])
    if hosts.is_up(state.hosts[server["host"]]):
        raise Refusal(400, f"Compute service of {server['host']} is still in use.")
    stays_off = request.version >= 95 or server["vm_state"] == "stopped"
    guests.abandon(state, server)
    revise(state, server, task_state="rebuilding", last_epoch=server["last_epoch"] + 1)
    migration = migrations.add(
        state,
        server,
        "evacuation",
        "accepted",
        request.caller.user_id,
        epoch=server["last_epoch"],
        disk=server["guest"]["disk"] + 1,
        ends_as="stopped" if stays_off else "active",
        prepared=False,
        sabotage=None,
    )
    history.begin(request, server, "evacuate")
    state.later(schedule_evacuation, migration, target, slow=False)
    if request.version >= 14:
        return 200, None
    password = fields.get("adminPass") or common.new_password(state)
    return 200, {"adminPass": None if fields["onSharedStorage"] else password}


@job
def schedule_evacuation(state: State, migration: Row, target: str | None) -> None:
    if migration["status"] != "accepted":
        return
    server = state.servers[migration["server_id"]]
    host = scheduler.choose(state, server, target)
    if host is None:
        end(state, migration, "error", scheduler.NO_HOST)
        return
    scheduler.claim(state, migration["id"], host, server, server["flavor"])
    migrations.revise(state, migration, status="pre-migrating", destination=host["id"])
    if failure := faults.for_work(state, "fail-claim", server["project_id"]):
        end(state, migration, "failed", f"Insufficient compute resources: {failure}")
        return
    sabotage = faults.for_work(state, "fail-prepare", server["project_id"])
    if not server["on_volume"] and server["image_id"] not in state.images.rows:
        sabotage = f"Image {server['image_id']} could not be found."
    state.migrations.update(migration, sabotage=sabotage)
    strays.tell(state, host["id"], server["id"])
    if not state.has_agents:
        hear(state, migration, sabotage)


def hear(state: State, migration: Row, error: str | None) -> None:
    """The destination has made its copy, or has failed to."""
    if error:
        end(state, migration, "failed", error)
    elif not migration["prepared"]:
        state.migrations.update(migration, prepared=True)
        state.later(commit_evacuation, migration)


def is_current(server: Row, migration: Row) -> bool:
    """Whether the server is still where the migration found it."""
    return bool(server["epoch"] == migration["from_epoch"])


@job
def commit_evacuation(state: State, migration: Row) -> None:
    if migration["status"] != "pre-migrating":  # Deleting a server ends its migrations.
        return
    server, destination = state.servers[migration["server_id"]], migration["destination"]
    if not is_current(server, migration):
        end(state, migration, "error", "Another evacuation has moved the server.")
        return
    if not hosts.is_up(state.hosts[destination]):
        end(state, migration, "failed", f"The destination, {destination}, went down.")
        return
    guests.abandon(state, server)
    source, left_behind = server["host"], guests.key_of(server)
    revise(state, server, host=destination, epoch=migration["epoch"], task_state=_STARTING)
    guests.change(state, server, power=None, disk=migration["disk"], made=True, restore=None)
    move_allocation(state, migration)
    migrations.revise(state, migration, status="done")
    strays.add(state, source, left_behind, may_run=True)
    owner = f"compute:{hosts.zone_of(state, destination)}"
    for port in common.ports_of(state, server):
        ports.bind(state, port, server["id"], owner, destination)
    state.later(start_evacuated, server, migration["ends_as"], slow=False, queue=server["id"])


def move_allocation(state: State, migration: Row) -> None:
    ledger.hand_over(state, migration["id"], migration["server_id"], "INSTANCE")


@job
def start_evacuated(state: State, server: Row, vm_state: str) -> None:
    if server["task_state"] != _STARTING:
        history.finish(state, server, "evacuate", guests.HOST_LOST)
        return
    sabotage = faults.for_work(state, "fail-start", server["project_id"])
    changes = guests.fresh_boot(server) | {"power": guests.POWER[vm_state], "sabotage": sabotage}
    guests.order(state, server, changes, finish_evacuation, server, vm_state)


@job
def finish_evacuation(state: State, server: Row, error: str | None, vm_state: str) -> None:
    history.finish(state, server, "evacuate", error)
    if server["task_state"] != _STARTING:
        return
    if error:
        guests.fail(state, server, error)
    else:
        revise(state, server, task_state=None, vm_state=vm_state)


def end(state: State, migration: Row, status: str, reason: str) -> None:
    """Every way out but success: it frees the claim, and has the destination's copy removed."""
    server = state.servers[migration["server_id"]]
    migrations.revise(state, migration, status=status)
    ledger.release(state, migration["id"])
    if migration["destination"]:
        key = Key(server["id"], migration["epoch"])
        strays.add(state, migration["destination"], key, may_run=False)
    history.finish(state, server, "evacuate", reason)
    strays.tell(state, server["host"], server["id"])
    others = [row for row in migrations.open_evacuations(state, server) if is_current(server, row)]
    if is_current(server, migration) and server["task_state"] == "rebuilding" and not others:
        guests.fail(state, server, reason)


@rescues("migrations")
def _rescue(state: State, migration: Row, message: str) -> None:
    if migration["status"] in OPEN:
        end(state, migration, "error", message)


def end_hopeless(state: State) -> None:
    for migration in list(state.migrations.where("status", OPEN[1])):
        name = migration["destination"]
        if migration["type"] == "evacuation" and not hosts.is_up(state.hosts[name]):
            end(state, migration, "failed", f"The destination, {name}, went down.")
