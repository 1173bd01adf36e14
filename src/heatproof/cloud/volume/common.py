"""What Cinder's resources share: look-up, lists, metadata, statuses and quotas."""

import ast
from collections.abc import Callable, Iterable
from typing import Any

from heatproof.cloud import checks, paging, quotas
from heatproof.cloud.state import State, job
from heatproof.cloud.tables import Row, Table
from heatproof.cloud.web import Caller, Refusal, Reply, Request, links

INCORRECT = (
    "The server could not comply with the request since it is either malformed or otherwise "
    "incorrect."
)
NAMING = dict.fromkeys(
    ("name", "description", "display_name", "display_description"), checks.OPTIONAL_TEXT
)
METADATA = checks.nullable(checks.metadata)


def invalid_volume(reason: str) -> Refusal:
    return Refusal(400, f"Invalid volume: {reason}")


def invalid_input(reason: str) -> Refusal:
    return Refusal(400, f"Invalid input received: {reason}")


def find(table: Table, caller: Caller, row_id: str) -> Row:
    row = table.get(row_id)
    if row is None or not caller.owns(row):
        raise Refusal(404, f"{table.kind[:-1].capitalize()} {row_id} could not be found.")
    return row


def naming(fields: Row) -> Row:
    """The name and description that a request gives, under their new or old names."""
    pairs = (
        (name, given) for name in ("name", "description") for given in (f"display_{name}", name)
    )
    return {
        name: fields[given] and fields[given].strip() for name, given in pairs if given in fields
    }


def with_metadata(metadata: Row | None) -> Row:
    metadata = metadata or {}
    return {"metadata": metadata, "_metadata": [f"{k}={v}" for k, v in metadata.items()]}


def insert(state: State, table: Table, caller: Caller, fields: Row) -> Row:
    return table.add(
        {
            "id": state.uuid(),
            "project_id": caller.project_id,
            "user_id": caller.user_id,
            "name": None,
            "description": None,
            "status": "creating",
            "created_at": f"{state.stamp()}.000000",
            "updated_at": None,
            **fields,
        }
    )


def copy_data(state: State, source: Row, target: Row) -> None:
    """Call it once nothing can refuse the request: data is not part of the transaction."""
    state.storage.copy(source["_kind"], source["id"], target["_kind"], target["id"])
    is_qcow2 = source.get("_format", source.get("disk_format")) == "qcow2"
    state.tables[target["_kind"]].update(target, _format="qcow2" if is_qcow2 else "raw")


def revise(state: State, row: Row, **changes: Any) -> None:
    state.tables[row["_kind"]].update(row, changes, updated_at=f"{state.stamp()}.000000")


@job
def finish_storage_work(state: State, row: Row, during: str, changes: Row) -> None:
    if row["status"] == during:
        revise(state, row, **changes)


@job
def remove_storage(state: State, row: Row) -> None:
    state.tables[row["_kind"]].remove(row)


def work(state: State, row: Row, during: str, **result: Any) -> None:
    """Show this status for a while, and then apply the result."""
    if row["status"] != during:
        revise(state, row, status=during)
    state.later(finish_storage_work, row, during, result)


def start_deleting(state: State, row: Row) -> None:
    revise(state, row, status="deleting")
    state.later(remove_storage, row)


def links_of(request: Request, row: Row) -> list[Row]:
    return links(f"{request.state.base_url}/volume", "v3", f"{row['_kind']}/{row['id']}")


def index(
    request: Request, table: Table, filterable: Iterable[str], view: Callable[[Request, Row], Row]
) -> Reply:
    caller = request.caller
    filters = {}
    for name, values in request.query.items():
        if name in filterable or (name == "project_id" and caller.is_admin):
            filters[name] = values[-1]
        elif (
            name not in (*paging.PARAMETERS, "all_tenants", "with_count") and request.version >= 31
        ):
            raise Refusal(400, INCORRECT)
    if not (caller.is_admin and request.flag("all_tenants")):
        filters["project_id"] = caller.project_id
    pairs = _metadata_filter(filters.pop("metadata", "{}"))
    buckets = [table.where(name, v) for name, v in filters.items() if v and name in table.indexes]
    buckets += [table.where("_metadata", pair) for pair in pairs]
    rows = [
        row
        for row in min(buckets, key=len, default=table.rows.values())
        if all(pair in row["_metadata"] for pair in pairs)
        and all(_equal(row[name], wanted) for name, wanted in filters.items())
    ]
    page, following = paging.newest_first(request, rows, lambda m: find(table, caller, m))
    body = paging.listing(request, table.kind, [view(request, row) for row in page], following)
    return 200, body | ({"count": len(rows)} if request.flag("with_count") else {})


def _equal(value: Any, wanted: str) -> bool:
    return str(value).lower() == wanted.lower() if isinstance(value, bool) else str(value) == wanted


def _metadata_filter(text: str) -> list[str]:
    try:
        return [f"{key}={value}" for key, value in ast.literal_eval(text).items()]
    except (ValueError, SyntaxError, TypeError, AttributeError, RecursionError, MemoryError):
        raise Refusal(400, INCORRECT) from None


def usage(state: State, project_id: str) -> dict[str, int]:
    volumes, snapshots, backups = (
        [row["size"] for row in table.where("project_id", project_id)]
        for table in (state.volumes, state.snapshots, state.backups)
    )
    return {
        "volumes": len(volumes),
        "snapshots": len(snapshots),
        "backups": len(backups),
        "gigabytes": sum(volumes) + sum(snapshots),
        "backup_gigabytes": sum(backups),
        "per_volume_gigabytes": 0,
    }


def check_quota(state: State, project_id: str, kind: str | None, size: int) -> None:
    """Is there room for `size` more gigabytes, and for one more of this kind?"""
    limits = quotas.limits(state, "volume", project_id)
    if all(limit < 0 for limit in limits.values()):
        return
    used = usage(state, project_id)
    space = "backup_gigabytes" if kind == "backups" else "gigabytes"
    if kind == "volumes" and 0 <= (largest := limits["per_volume_gigabytes"]) < size:
        raise Refusal(
            413,
            f"VolumeSizeExceedsLimit: Requested volume size {size}G is larger than maximum "
            f"allowed limit {largest}G.",
        )
    if 0 <= limits[space] < used[space] + size:
        raise Refusal(
            413,
            f"VolumeSizeExceedsAvailableQuota: Requested volume or snapshot exceeds allowed "
            f"{space} quota. Requested {size}G, quota is {limits[space]}G and {used[space]}G has "
            "been consumed.",
        )
    if kind and 0 <= limits[kind] <= used[kind]:
        ending = " for quota 'volumes'." if kind == "volumes" else ""
        raise Refusal(
            413,
            f"{kind[:-1].capitalize()}LimitExceeded: Maximum number of {kind} allowed "
            f"({limits[kind]}) exceeded{ending}",
        )
