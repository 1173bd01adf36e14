"""Faults that a user has asked for, and the choice of one for a request or a build."""

from fnmatch import fnmatchcase

from heatproof.cloud.state import State
from heatproof.cloud.tables import Row

SERVICES = (
    *("identity", "image", "network", "volume", "compute", "placement"),
    *("alarming", "load-balancer", "object-store", "dns", "key-manager"),
)
REQUEST_KINDS = (
    *("lose-request", "lose-reply", "late-request", "late-reply", "double-request"),
    *("error-before", "error-after", "refuse", "expire-tokens"),
)
WORK_KINDS = ("fail-build", "fail-volume", "fail-claim", "fail-prepare", "fail-start")
KINDS = (*REQUEST_KINDS, *WORK_KINDS, "fail-balancer")
METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE")
LATEST_S = 3600
# The fields that only some kinds take.
USED_BY = {
    **dict.fromkeys(("service", "method", "path"), REQUEST_KINDS),
    "seconds": ("late-request", "late-reply"),
    "status": ("error-before", "error-after", "refuse"),
    "text": ("error-before", "error-after", "refuse", *WORK_KINDS),
}


def add(state: State, kind: str, **fields: object) -> Row:
    """With neither a count nor a probability, the fault strikes once."""
    return state.faults.add(
        {
            "id": state.hex_id()[:8],
            "kind": kind,
            **dict.fromkeys(("service", "method", "path", "project_id", "probability", "text")),
            "count": None if fields.get("probability") is not None else 1,
            "status": 409 if kind == "refuse" else 500,
            "seconds": 5.0,
            "hits": 0,
            **fields,
        }
    )


def clear(state: State) -> None:
    for fault in list(state.faults.rows.values()):
        state.faults.remove(fault)


def for_request(state: State, service: str, method: str, path: str, project_id: str) -> Row | None:
    for fault in state.faults.rows.values():
        if (
            fault["kind"] in REQUEST_KINDS
            and fault["service"] in (None, service)
            and fault["method"] in (None, method)
            and (fault["path"] is None or fnmatchcase(path, "*" + fault["path"]))
            and _strikes(state, fault, project_id)
        ):
            return fault
    return None


def for_work(state: State, kind: str, project_id: str) -> str | None:
    """The error text, if this piece of work is to fail."""
    for fault in state.faults.where("kind", kind):
        if _strikes(state, fault, project_id):
            return str(fault["text"] or "A fault was injected.")
    return None


def is_spent(fault: Row) -> bool:
    return fault["count"] is not None and fault["hits"] >= fault["count"]


def _strikes(state: State, fault: Row, project_id: str) -> bool:
    if fault["project_id"] not in (None, project_id) or is_spent(fault):
        return False
    if fault["probability"] is not None and state.random.random() >= fault["probability"]:
        return False
    state.faults.update(fault, hits=fault["hits"] + 1)
    return True
