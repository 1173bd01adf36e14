"""Orders to the host that owns a server.

A server's row names its owner as `host` and `epoch`, and says in `guest` how its copy should be. An
order changes that, and parks a job until the agent has answered. So a status is never ahead of the
host.
"""

from collections.abc import Callable
from typing import Any

from heatproof.cloud.compute import strays
from heatproof.cloud.compute.common import revise
from heatproof.cloud.host.protocol import Key, Outcome
from heatproof.cloud.state import State
from heatproof.cloud.tables import Row

POWER = {
    "active": "running",
    "paused": "paused",
    "suspended": "paused",
    "stopped": "stopped",
    "soft-delete": "stopped",
}
HOST_LOST = "The server's host went down."


def new(driver: str, power: str | None = None) -> Row:
    guest = {"driver": driver, "revision": 0, "power": power, "boot": 1, "gently": False}
    return guest | {"disk": 1, "made": False, "restore": None, "sabotage": None, "blocked": False}


def key_of(server: Row) -> Key:
    return Key(server["id"], server["epoch"])


def change(state: State, server: Row, **changes: Any) -> None:
    state.servers.update(server, guest=server["guest"] | changes)


def fresh_boot(server: Row) -> Row:
    return {"boot": server["guest"]["boot"] + 1}


def fresh_disk(server: Row, restore: Row | None = None) -> Row:
    return {"disk": server["guest"]["disk"] + 1, "made": False, "restore": restore}


def order(
    state: State, server: Row, changes: Row, then: Callable[..., None], row: Row, *args: Any
) -> None:
    """The last thing that a job in the server's queue does.

    `then(state, row, error, *args)` is a job, and runs when the host has obeyed or failed to.
    """
    if server["abandoning"] or server["task_state"] == "deleting":
        then(state, row, HOST_LOST, *args)
        return
    revision = server["guest"]["revision"] + 1
    plain = {"gently": False, "sabotage": None, "blocked": False}
    change(state, server, **plain | changes, revision=revision)
    if state.has_agents:
        state.park(then, row, *args, queue=server["id"], awaits=revision)
        strays.tell(state, server["host"], server["id"])
    else:
        then(state, row, server["guest"]["sabotage"], *args)


def take_back(state: State, server: Row) -> None:
    """After an order that failed and was undone, so that its error is not heard a second time."""
    change(state, server, revision=server["guest"]["revision"] + 1, blocked=False)


def abandon(state: State, server: Row) -> None:
    """Fail, now, all the work that waits for the server's host."""
    state.servers.update(server, abandoning=True, task_state=None)
    while queue := state.jobs.where("queue", server["id"]):
        if parked := state.parked(server["id"]):
            state.resume(parked, HOST_LOST)
        else:
            state.resume(min(queue, key=lambda row: row["_serial"]))
    state.servers.update(server, abandoning=False)


def fail(state: State, server: Row, message: str) -> None:
    """Nobody starts or stops the guest of a server in ERROR until the next order."""
    change(state, server, power=None, sabotage=None)
    fault = {"code": 500, "created": f"{state.stamp()}Z", "message": message}
    revise(state, server, vm_state="error", task_state=None, fault=fault)


def hear(state: State, server: Row, outcome: Outcome) -> None:
    """Take in what the owner says of its copy."""
    guest = server["guest"]
    if outcome.revision != guest["revision"]:
        return
    if not (outcome.error or guest["made"] or guest["power"] is None):
        change(state, server, made=True, restore=None)
    if parked := state.parked(server["id"]):
        if parked["awaits"] == outcome.revision:
            change(state, server, blocked=outcome.blocked)
            state.resume(parked, outcome.error)
    elif server["task_state"] is None and guest["power"] in ("running", "paused"):
        if outcome.error:
            change(state, server, blocked=outcome.blocked)
            fail(state, server, outcome.error)
        elif outcome.halted and server["vm_state"] in POWER:
            change(state, server, power="stopped")
            revise(state, server, vm_state="stopped")
