"""The record of what was asked of each server, and of how it ended."""

from heatproof.cloud.state import State
from heatproof.cloud.tables import Row
from heatproof.cloud.web import Request

LONGEST = 100  # Actions kept for each server.


def begin(request: Request, server: Row, action: str) -> Row:
    state = request.state
    earlier = state.server_actions.where("server_id", server["id"])
    if len(earlier) >= LONGEST:
        state.server_actions.remove(min(earlier, key=lambda row: row["_serial"]))
    return state.server_actions.add(
        {
            "id": f"{request.id} {server['id']}",
            "request_id": request.id,
            "server_id": server["id"],
            "action": action,
            "user_id": request.caller.user_id,
            "project_id": request.caller.project_id,
            "host": server["host"],
            "started_at": state.stamp(),
            "finished_at": None,
            "error": None,
        }
    )


def finish(state: State, server: Row, action: str, error: str | None = None) -> None:
    """Ends the oldest such action that is still under way."""
    rows = state.server_actions.where("server_id", server["id"])
    under_way = [row for row in rows if row["action"] == action and not row["finished_at"]]
    if under_way:
        oldest = min(under_way, key=lambda row: row["_serial"])
        host = server["host"] or oldest["host"]
        state.server_actions.update(oldest, finished_at=state.stamp(), error=error, host=host)


def note(request: Request, server: Row, action: str) -> None:
    """An action that is done by the time of the reply."""
    row = begin(request, server, action)
    request.state.server_actions.update(row, finished_at=row["started_at"])
