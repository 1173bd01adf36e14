"""Cinder's view of the attachments that Nova makes."""

from heatproof.cloud import paging
from heatproof.cloud.tables import Row
from heatproof.cloud.web import Refusal, Reply, Request, not_implemented

_SINCE = 27
_FILTERS = {"volume_id": "volume_id", "instance_id": "server_id", "status": "status"}


def _summary(row: Row) -> Row:
    return {name: row[name] for name in ("id", "status", "volume_id")} | {
        "instance": row["server_id"]
    }


def _find(request: Request, attachment_id: str) -> Row:
    request.require_version(_SINCE)
    row = request.state.volume_attachments.get(attachment_id)
    if row is None or row["status"] == "detached" or not request.caller.owns(row):
        raise Refusal(
            404,
            f"Volume attachment could not be found with filter: attachment_id = {attachment_id}.",
        )
    return row


def index(request: Request) -> Reply:
    request.require_version(_SINCE)
    caller, table = request.caller, request.state.volume_attachments
    everyone = caller.is_admin and request.flag("all_tenants")
    volume_id = request.param("volume_id")
    rows = [
        row
        for row in (table.where("volume_id", volume_id) if volume_id else table.rows.values())
        if row["status"] != "detached"
        and (everyone or row["project_id"] == caller.project_id)
        and all(request.param(name) in (None, row[field]) for name, field in _FILTERS.items())
    ]
    page, _ = paging.newest_first(request, rows, lambda marker: _find(request, marker))
    return 200, {"attachments": [_summary(row) for row in page]}


def show(request: Request, attachment_id: str) -> Reply:
    row = _find(request, attachment_id)
    details = {"attached_at": row["attached_at"] or "", "detached_at": "", "attach_mode": "rw"}
    return 200, {"attachment": _summary(row) | details | {"connection_info": None}}


def delete(request: Request, attachment_id: str) -> Reply:
    row = _find(request, attachment_id)
    if row["status"] == "attached":
        raise Refusal(
            409,
            f"ConflictNovaUsingAttachment: Detach volume from instance {row['server_id']} using "
            "the Compute API",
        )
    raise not_implemented("deleting an attachment that Nova is still making")
