"""Snapshots and backups. A snapshot depends on its volume, and a backup outlives it."""

from heatproof.cloud import checks
from heatproof.cloud.state import ZONE, State
from heatproof.cloud.tables import Row
from heatproof.cloud.volume import common, volumes
from heatproof.cloud.volume.common import find, invalid_volume
from heatproof.cloud.web import Caller, Refusal, Reply, Request, not_implemented

_FLAG = checks.nullable(checks.boolean)
_FIELDS = {**common.NAMING, "volume_id": checks.TEXT, "force": _FLAG, "metadata": common.METADATA}
_SNAPSHOT = checks.record(_FIELDS, required=["volume_id"])
_BACKUP = checks.record(
    _FIELDS
    | dict.fromkeys(("container", "snapshot_id", "availability_zone"), checks.OPTIONAL_TEXT)
    | {"incremental": _FLAG},
    required=["volume_id"],
)
_RESTORE = checks.nullable(
    checks.record(dict.fromkeys(("volume_id", "name"), checks.OPTIONAL_TEXT))
)
_SHOWN = ("id", "created_at", "updated_at", "name", "description", "volume_id", "status", "size")
_FILTERS = ("name", "status", "volume_id")


def _copy_of(volume: Row, fields: Row) -> Row:
    return {
        **common.naming(fields),
        **common.with_metadata(fields.get("metadata")),
        **{name: volume[name] for name in ("size", "bootable", "volume_image_metadata")},
        "volume_id": volume["id"],
    }


def _snapshot_view(request: Request, snapshot: Row) -> Row:
    progress = "0%" if snapshot["status"] == "creating" else "100%"
    return {name: snapshot[name] for name in (*_SHOWN, "metadata")} | {
        "os-extended-snapshot-attributes:project_id": snapshot["project_id"],
        "os-extended-snapshot-attributes:progress": progress,
    }


def take(state: State, caller: Caller, volume: Row, fields: Row, *, force: bool = True) -> Row:
    """A new snapshot. `fields` may give its name, description and metadata."""
    usable = ("available", "in-use") if force else ("available",)
    if volume["status"] not in usable:
        raise invalid_volume(
            f"Volume {volume['id']} status must be {', '.join(usable)}, but current status is: "
            f"{volume['status']}."
        )
    common.check_quota(state, caller.project_id, "snapshots", volume["size"])
    row = _copy_of(volume, fields) | {"volume_type_id": volume["volume_type_id"]}
    snapshot = common.insert(state, state.snapshots, caller, row)
    common.copy_data(state, volume, snapshot)
    common.work(state, snapshot, "creating", status="available")
    return snapshot


def create_snapshot(request: Request) -> Reply:
    state, caller = request.state, request.caller
    fields = checks.member(request.json(), "snapshot", _SNAPSHOT)
    volume = find(state.volumes, caller, fields["volume_id"])
    force = bool(fields.get("force")) or request.version >= 66
    snapshot = take(state, caller, volume, fields, force=force)
    return 202, {"snapshot": _snapshot_view(request, snapshot)}


def list_snapshots(request: Request) -> Reply:
    filters = (*_FILTERS, "metadata") if request.version >= 22 else _FILTERS
    return common.index(request, request.state.snapshots, filters, _snapshot_view)


def show_snapshot(request: Request, snapshot_id: str) -> Reply:
    snapshot = find(request.state.snapshots, request.caller, snapshot_id)
    return 200, {"snapshot": _snapshot_view(request, snapshot)}


def delete_snapshot(request: Request, snapshot_id: str) -> Reply:
    snapshot = find(request.state.snapshots, request.caller, snapshot_id)
    if snapshot["status"] not in ("available", "error"):
        raise Refusal(
            400,
            "Invalid snapshot: Snapshot status must be available or error and must not be part "
            "of a group.",
        )
    common.start_deleting(request.state, snapshot)
    return 202, None


def _backup_summary(request: Request, backup: Row) -> Row:
    return {"id": backup["id"], "name": backup["name"], "links": common.links_of(request, backup)}


def _backup_view(request: Request, backup: Row) -> Row:
    view = {name: backup[name] for name in (*_SHOWN, "container")} | {
        "links": common.links_of(request, backup),
        "availability_zone": ZONE,
        "fail_reason": None,
        "snapshot_id": None,
        "object_count": 0,
        "data_timestamp": backup["created_at"],
        "is_incremental": bool(backup["parent_id"]),
        "has_dependent_backups": bool(request.state.backups.where("parent_id", backup["id"])),
    }
    return view | ({"metadata": backup["metadata"]} if request.version >= 43 else {})


def create_backup(request: Request) -> Reply:
    state, caller = request.state, request.caller
    fields = checks.member(request.json(), "backup", _BACKUP)
    if fields.get("snapshot_id"):
        raise not_implemented("backups of snapshots")
    volume = find(state.volumes, caller, fields["volume_id"])
    if (status := volume["status"]) not in ("available", "in-use"):
        raise invalid_volume(
            "Volume to be backed up must be available or in-use, "
            f'but the current status is "{status}".'
        )
    if status == "in-use" and not fields.get("force"):
        raise invalid_volume("Backing up an in-use volume must use the force flag.")
    common.check_quota(state, caller.project_id, "backups", volume["size"])
    row = _copy_of(volume, fields) | {"container": fields.get("container"), "parent_id": None}
    if fields.get("incremental"):
        done = [
            b for b in state.backups.where("volume_id", volume["id"]) if b["status"] == "available"
        ]
        if not done:
            raise Refusal(400, "Invalid backup: No backups available to do an incremental backup.")
        row["parent_id"] = done[-1]["id"]
    backup = common.insert(state, state.backups, caller, row)
    common.work(state, volume, "backing-up", status=status)
    common.work(state, backup, "creating", status="available")
    return 202, {"backup": _backup_summary(request, backup)}


def list_backups(request: Request) -> Reply:
    return common.index(request, request.state.backups, _FILTERS, _backup_summary)


def detail_backups(request: Request) -> Reply:
    return common.index(request, request.state.backups, _FILTERS, _backup_view)


def show_backup(request: Request, backup_id: str) -> Reply:
    backup = find(request.state.backups, request.caller, backup_id)
    return 200, {"backup": _backup_view(request, backup)}


def delete_backup(request: Request, backup_id: str) -> Reply:
    backup = find(request.state.backups, request.caller, backup_id)
    if backup["status"] not in ("available", "error"):
        raise Refusal(400, "Invalid backup: Backup status must be available or error")
    if request.state.backups.where("parent_id", backup_id):
        raise Refusal(400, "Invalid backup: Incremental backups exist for this backup.")
    common.start_deleting(request.state, backup)
    return 202, None


def restore_backup(request: Request, backup_id: str) -> Reply:
    state, caller = request.state, request.caller
    fields = checks.member(request.json(), "restore", _RESTORE) or {}
    backup = find(state.backups, caller, backup_id)
    if backup["status"] != "available":
        raise Refusal(400, "Invalid backup: Backup status must be available")
    if fields.get("volume_id"):
        volume = find(state.volumes, caller, fields["volume_id"])
        if volume["status"] != "available":
            raise invalid_volume("Volume to be restored to must be available")
        if volume["size"] < backup["size"]:
            raise invalid_volume(
                f"volume size {volume['size']} is too small to restore backup "
                f"of size {backup['size']}."
            )
    else:
        name = fields.get("name") or f"restore_backup_{backup_id}"
        volume = volumes.make(state, caller, {"name": name, "size": backup["size"]})
    contents = {name: backup[name] for name in ("bootable", "volume_image_metadata")}
    common.work(state, volume, "restoring-backup", status="available", **contents)
    common.work(state, backup, "restoring", status="available")
    restore = {"backup_id": backup_id, "volume_id": volume["id"], "volume_name": volume["name"]}
    return 202, {"restore": restore}
