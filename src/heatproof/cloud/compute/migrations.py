"""The record of each evacuation and resize. A migration is also a consumer in placement."""

from typing import Any

from heatproof.cloud.host.protocol import OPEN
from heatproof.cloud.state import State
from heatproof.cloud.tables import Row


def add(state: State, server: Row, kind: str, status: str, user_id: str, **fields: Any) -> Row:
    return state.migrations.add(
        {
            "id": state.uuid(),
            "server_id": server["id"],
            "project_id": server["project_id"],
            "user_id": user_id,
            "type": kind,
            "status": status,
            "source": server["host"],
            "destination": None,
            "old_flavor_id": server["flavor_id"],
            "new_flavor_id": server["flavor_id"],
            "from_epoch": server["epoch"],
            "epoch": None,  # The one that an evacuation has reserved.
            "created_at": state.stamp(),
            "updated_at": None,
            **fields,
        }
    )


def revise(state: State, migration: Row, **changes: Any) -> None:
    state.migrations.update(migration, changes, updated_at=state.stamp())


def of(state: State, server: Row, kind: str) -> list[Row]:
    """Oldest first."""
    rows = [row for row in state.migrations.where("server_id", server["id"]) if row["type"] == kind]
    return sorted(rows, key=lambda row: row["_serial"])


def open_evacuations(state: State, server: Row) -> list[Row]:
    return [row for row in of(state, server, "evacuation") if row["status"] in OPEN]


def open_resize(state: State, server: Row) -> Row | None:
    ended = ("confirmed", "reverted", "error")
    return next((row for row in of(state, server, "resize") if row["status"] not in ended), None)
