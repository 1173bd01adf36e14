"""The metadata routes of volumes and snapshots."""

from functools import partial

from heatproof.cloud import checks, policy
from heatproof.cloud.tables import Row
from heatproof.cloud.volume import common
from heatproof.cloud.web import Refusal, Reply, Request, Route


def _find(kind: str, request: Request, row_id: str, key: str | None = None) -> Row:
    row = common.find(request.state.tables[f"{kind}s"], request.caller, row_id)
    if key is not None and key not in row["metadata"]:
        raise Refusal(404, f"{kind.capitalize()} {row_id} has no metadata with key {key}.")
    return row


def _store(request: Request, row: Row, metadata: Row) -> None:
    if row["status"] in ("maintenance", "uploading"):
        raise common.invalid_volume(f"Metadata cannot change while the status is {row['status']}.")
    common.revise(request.state, row, **common.with_metadata(metadata))


def _show(kind: str, request: Request, row_id: str) -> Reply:
    return 200, {"metadata": _find(kind, request, row_id)["metadata"]}


def _write(kind: str, request: Request, row_id: str) -> Reply:
    """PUT replaces, and POST adds."""
    given = checks.member(request.json(), "metadata", checks.metadata)
    row = _find(kind, request, row_id)
    _store(request, row, (row["metadata"] if request.method == "POST" else {}) | given)
    return 200, {"metadata": row["metadata"]}


def _show_item(kind: str, request: Request, row_id: str, key: str) -> Reply:
    return 200, {"meta": {key: _find(kind, request, row_id, key)["metadata"][key]}}


def _write_item(kind: str, request: Request, row_id: str, key: str) -> Reply:
    given = checks.member(request.json(), "meta", checks.metadata)
    if list(given) != [key]:
        raise Refusal(400, "Request body and URI mismatch")
    row = _find(kind, request, row_id)
    _store(request, row, row["metadata"] | given)
    return 200, {"meta": given}


def _delete_item(kind: str, request: Request, row_id: str, key: str) -> Reply:
    row = _find(kind, request, row_id, key)
    _store(request, row, {name: value for name, value in row["metadata"].items() if name != key})
    return 200, None


def _routes(kind: str, adding: str) -> list[Route]:
    path = f"/v3/{kind}s/{{id}}/metadata"
    read = policy.rule(f"volume:get_{kind}_metadata", "reader")
    add, change, delete = (
        policy.rule(f"volume:{verb}_{kind}_metadata", "member")
        for verb in (adding, "update", "delete")
    )
    return [
        ("GET", path, partial(_show, kind), read),
        ("POST", path, partial(_write, kind), add),
        ("PUT", path, partial(_write, kind), change),
        ("GET", path + "/{key}", partial(_show_item, kind), read),
        ("PUT", path + "/{key}", partial(_write_item, kind), change),
        ("DELETE", path + "/{key}", partial(_delete_item, kind), delete),
    ]


ROUTES = [*_routes("volume", "create"), *_routes("snapshot", "update")]
