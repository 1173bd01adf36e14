"""Copies that a host may still hold and has no more right to.

A stray is recorded in the transaction that makes it one, and forgotten when its host says that it
has retired it. Until it is known to have stopped, the server starts nowhere else.
"""

from heatproof.cloud.compute import migrations
from heatproof.cloud.host.protocol import Key
from heatproof.cloud.state import State
from heatproof.cloud.tables import Row

MOST_TOMBSTONES = 1000  # Beyond those that a host has yet to read.


def tell(state: State, host: str | None, server_id: str) -> None:
    """Have a host's agent hear of a change at once, and not at its next heartbeat."""
    if host and state.has_agents:
        state.contacts[host].news.add(server_id)


def add(state: State, host: str, key: Key, *, may_run: bool, unborn: bool = False) -> None:
    stray = {"id": _id(key), "server_id": key.server_id, "epoch": key.epoch, "host": host}
    state.strays.put(stray | {"may_run": may_run, "unborn": unborn})
    tell(state, host, key.server_id)
    if not state.has_agents:
        retire(state, host, key)


def get(state: State, key: Key) -> Row | None:
    return state.strays.get(_id(key))


def may_run(state: State, server: Row) -> bool:
    return any(row["may_run"] for row in state.strays.where("server_id", server["id"]))


def mark_stopped(state: State, stray: Row) -> None:
    state.strays.update(stray, may_run=False)
    if server := state.servers.get(stray["server_id"]):
        tell(state, server["host"], server["id"])


def retire(state: State, host: str, key: Key) -> None:
    stray = get(state, key)
    if stray is None or stray["host"] != host:
        return
    mark_stopped(state, stray)
    state.strays.remove(stray)
    for migration in list(state.migrations.where("server_id", key.server_id)):
        if migration["status"] == "done" and migration["from_epoch"] == key.epoch:
            migrations.revise(state, migration, status="completed")


def bury(state: State, server: Row) -> None:
    """Write the tombstone that lets hosts destroy the server's copies."""
    last = {name: value for name, value in server.items() if name not in ("user_data", "_kind")}
    state.tombstones.put({"id": server["id"], "deleted_at": state.stamp(), "server": last})
    for stray in state.strays.where("server_id", server["id"]):
        tell(state, stray["host"], server["id"])
    if len(state.tombstones.rows) > MOST_TOMBSTONES:
        rows = state.tombstones.rows.values()
        if oldest := next((row for row in rows if not _is_needed(state, row["id"])), None):
            state.tombstones.remove(oldest)
            state.migrations.remove_where("server_id", oldest["id"])
            state.server_actions.remove_where("server_id", oldest["id"])


def _is_needed(state: State, server_id: str) -> bool:
    return server_id in state.servers.rows or bool(state.strays.where("server_id", server_id))


def _id(key: Key) -> str:
    return f"{key.server_id}.{key.epoch}"
