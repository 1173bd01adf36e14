"""Accounts and containers. Every project has an account, which is stored once it has metadata."""

from urllib.parse import unquote

from heatproof.cloud.object_store import access, common
from heatproof.cloud.object_store.access import Target
from heatproof.cloud.state import State
from heatproof.cloud.tables import Row
from heatproof.cloud.web import Refusal, Reply, Request

VERSIONS = "x-versions-location"
POLICY = "Policy-0"
_ACLS = ("x-container-read", "x-container-write")


def find(state: State, target: Target) -> Row:
    if (row := state.swift_containers.get(target.container_id)) is None:
        raise Refusal(404, "")
    return row


def _usage(state: State, row: Row) -> Row:
    objects = state.swift_objects.where("container", row["id"])
    return {"count": len(objects), "bytes": sum(each["bytes"] for each in objects)}


def show_account(request: Request, target: Target, is_owner: bool) -> Reply:
    state = request.state
    rows = state.swift_containers.where("account", target.account)
    usage = {row["id"]: _usage(state, row) for row in rows}
    totals = {
        "x-account-container-count": len(rows),
        "x-account-object-count": sum(each["count"] for each in usage.values()),
        "x-account-bytes-used": sum(each["bytes"] for each in usage.values()),
    }
    stored = state.swift_accounts.get(target.account) or {"headers": {}}
    common.show(request, totals | stored["headers"], is_owner)
    return common.listing(
        request, rows, lambda row: usage[row["id"]] | {"last_modified": common.last_modified(row)}
    )


def update_account(request: Request, target: Target, is_owner: bool) -> Reply:
    table = request.state.swift_accounts
    stored = table.get(target.account) or {"headers": {}}
    headers = common.metadata(request, "account", stored["headers"])
    table.put({"id": target.account, "headers": headers})
    return 204, None


def show(request: Request, target: Target, is_owner: bool) -> Reply:
    state = request.state
    row = find(state, target)
    usage = _usage(state, row)
    totals = {"x-container-object-count": usage["count"], "x-container-bytes-used": usage["bytes"]}
    fixed = {"accept-ranges": "bytes", "x-storage-policy": POLICY}
    common.show(request, totals | fixed | common.times(row) | row["headers"], is_owner)
    return common.listing(request, state.swift_objects.where("container", row["id"]), _entry)


def _entry(row: Row) -> Row:
    shown = {field: row[field] for field in ("bytes", "hash", "content_type")}
    return shown | {"last_modified": common.last_modified(row)}


def _headers(request: Request, stored: Row) -> Row:
    common.refuse_unserved(
        request, "x-history-location", "x-versions-enabled", "x-container-sync-to"
    )
    headers = common.metadata(request, "container", stored)
    for name in (*_ACLS, VERSIONS):
        value = request.headers.get(name, "" if f"x-remove{name[1:]}" in request.headers else None)
        if value is not None:
            common.size(value)
            headers[name] = access.tidy_acl(name, value) if name in _ACLS else value
    if "/" in unquote(headers.get(VERSIONS, "")):
        raise Refusal(412, "Container name cannot contain slashes")
    return {name: value for name, value in headers.items() if value}


def put(request: Request, target: Target, is_owner: bool) -> Reply:
    """It makes no difference whether the container is there, except to the status."""
    state = request.state
    if (length := common.size(target.container)) > common.LIMITS["max_container_name_length"]:
        raise Refusal(400, f"Container name length of {length} longer than 256")
    if (policy := request.headers.get("x-storage-policy", POLICY)).lower() != POLICY.lower():
        raise Refusal(400, f"Invalid X-Storage-Policy {policy!r}")
    if target.container_id in state.swift_containers.rows:
        update(request, target, is_owner)
        return 202, b"<html><h1>Accepted</h1><p>The request is accepted for processing.</p></html>"
    state.swift_containers.add(
        {"id": target.container_id, "account": target.account, "name": target.container}
        | {"headers": _headers(request, {}), "created_at": state.now, "updated_at": state.now}
    )
    return 201, None


def update(request: Request, target: Target, is_owner: bool) -> Reply:
    state = request.state
    row = find(state, target)
    headers = _headers(request, row["headers"])
    state.swift_containers.update(row, headers=headers, updated_at=state.now)
    return 204, None


def delete(request: Request, target: Target, is_owner: bool) -> Reply:
    state = request.state
    row = find(state, target)
    if state.swift_objects.where("container", row["id"]):
        raise Refusal(409, "")
    state.swift_containers.remove(row)
    return 204, None
