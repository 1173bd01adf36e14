"""Backups, which outlive their volume. An incremental one is stored whole, but pins its parent."""

from heatproof.cloud import checks, policy
from heatproof.cloud.state import ZONE, State
from heatproof.cloud.tables import Row
from heatproof.cloud.volume import common, listing, snapshots, sources, views, volumes
from heatproof.cloud.volume.common import arguments, find, invalid_volume
from heatproof.cloud.web import Refusal, Reply, Request, Route

_CREATE = arguments(
    snapshots.FIELDS
    | dict.fromkeys(("container", "snapshot_id", "availability_zone"), checks.OPTIONAL_TEXT)
    | {"incremental": checks.nullable(checks.boolean)},
    volume_id=checks.TEXT,
)
_UPDATE = arguments({**common.NAMING, "metadata": common.METADATA})
_RESTORE = checks.nullable(arguments(dict.fromkeys(("volume_id", "name"), checks.OPTIONAL_TEXT)))
_SEES_PROJECT = policy.rule("backup:backup_project_attribute", "admin")
_UNNAMED = "restore_backup_"


def _invalid(reason: str) -> Refusal:
    return Refusal(400, f"Invalid backup: {reason}")


def _find(request: Request, backup_id: str) -> Row:
    return find(request.state.backups, request.caller, backup_id)


def _view(request: Request, backup: Row) -> Row:
    view = {name: backup[name] for name in (*snapshots.SHOWN, "container")} | {
        "links": common.links_of(request, backup),
        "availability_zone": ZONE,
        "fail_reason": None,
        "snapshot_id": backup.get("snapshot_id"),
        "object_count": 0,
        "data_timestamp": backup.get("data_timestamp") or backup["created_at"],
        "is_incremental": bool(backup["parent_id"]),
        "has_dependent_backups": bool(request.state.backups.where("parent_id", backup["id"])),
    }
    if request.allows(_SEES_PROJECT, backup):
        project = {"os-backup-project-attr:project_id": backup["project_id"]}
        view |= common.since(request, (18, project), (56, {"user_id": backup["user_id"]}))
    return view | common.since(request, (43, {"metadata": backup["metadata"]}))


def _source(request: Request, volume: Row, fields: Row) -> Row:
    if fields.get("snapshot_id"):
        snapshot = find(request.state.snapshots, request.caller, fields["snapshot_id"])
        if snapshot["volume_id"] != volume["id"]:
            raise invalid_volume(f"Snapshot {snapshot['id']} is not of volume {volume['id']}.")
        if snapshot["status"] != "available":
            raise Refusal(400, "Invalid snapshot: Snapshot to be backed up must be available.")
        return snapshot
    if (status := volume["status"]) not in ("available", "in-use"):
        raise invalid_volume(
            "Volume to be backed up must be available or in-use, "
            f'but the current status is "{status}".'
        )
    if status == "in-use" and not fields.get("force"):
        raise invalid_volume("Backing up an in-use volume must use the force flag.")
    return volume


def _parent(request: Request, volume: Row) -> Row:
    done = [
        row
        for row in request.state.backups.where("volume_id", volume["id"])
        if row["status"] == "available" and row["project_id"] == request.caller.project_id
    ]
    if not done:
        raise _invalid("No backups available to do an incremental backup.")
    return max(done, key=lambda row: row["_serial"])


def create(request: Request) -> Reply:
    state, caller = request.state, request.caller
    fields = checks.member(request.json(), "backup", _CREATE)
    volume = find(state.volumes, caller, fields["volume_id"])
    source = _source(request, volume, fields)
    if (zone := fields.get("availability_zone") or ZONE) != ZONE:
        raise Refusal(400, f"Availability zone '{zone}' is invalid.")
    row = {
        "volume_id": volume["id"],
        "container": fields.get("container"),
        "parent_id": _parent(request, volume)["id"] if fields.get("incremental") else None,
        "snapshot_id": None if source is volume else source["id"],
        "data_timestamp": None if source is volume else source["created_at"],
        "_volume": {name: volume[name] for name in ("name", "description", "metadata")},
    }
    common.work(state, source, "backing-up", status=source["status"])
    backup = snapshots.insert_copy(state, caller, "backups", source, fields, row)
    return 202, {"backup": views.summary(request, backup)}


def index(request: Request) -> Reply:
    return listing.index(request, request.state.backups, views.summary)


def detail(request: Request) -> Reply:
    return listing.index(request, request.state.backups, _view)


def show(request: Request, backup_id: str) -> Reply:
    return 200, {"backup": _view(request, _find(request, backup_id))}


def update(request: Request, backup_id: str) -> Reply:
    request.require_version(9)
    fields, backup = checks.member(request.json(), "backup", _UPDATE), _find(request, backup_id)
    if "metadata" in fields and request.version < 43:
        raise common.invalid_input("A backup's metadata needs microversion 3.43.")
    metadata = common.with_metadata(fields["metadata"]) if "metadata" in fields else {}
    common.revise(request.state, backup, **common.naming(fields), **metadata)
    return 200, {"backup": views.summary(request, backup)}


def _force_delete(request: Request, backup: Row, fields: object = None) -> Reply:
    if request.state.backups.where("parent_id", backup["id"]):
        raise _invalid("Incremental backups exist for this backup.")
    common.start_deleting(request.state, backup)
    return 202, None


def delete(request: Request, backup_id: str) -> Reply:
    backup = _find(request, backup_id)
    if backup["status"] not in ("available", "error"):
        raise _invalid("Backup status must be available or error")
    return _force_delete(request, backup)


def _restore_into(state: State, backup: Row, volume: Row) -> None:
    """The volume gets the original's metadata, and its name too unless it has one of its own."""
    original = backup.get("_volume", {})
    changes = sources.inherited(backup)
    changes |= common.with_metadata(original.get("metadata") or volume["metadata"])
    if original.get("name") and (volume["name"] or _UNNAMED).startswith(_UNNAMED):
        changes |= common.naming(original)
    common.copy_data(state, backup, volume)
    common.work(state, volume, "restoring-backup", status="available", **changes)
    common.work(state, backup, "restoring", status="available")


def restore(request: Request, backup_id: str) -> Reply:
    state, caller = request.state, request.caller
    fields = checks.member(request.json(), "restore", _RESTORE) or {}
    backup = _find(request, backup_id)
    if backup["status"] != "available":
        raise _invalid("Backup status must be available")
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
        name = fields.get("name") or _UNNAMED + backup_id
        volume = volumes.make(state, caller, {"name": name, "size": backup["size"]})
    _restore_into(state, backup, volume)
    reply = {"backup_id": backup_id, "volume_id": volume["id"], "volume_name": volume["name"]}
    return 202, {"restore": reply}


_ACTIONS = common.admin_actions("backup", common.status("available", "error"), _force_delete)


def act(request: Request, backup_id: str) -> Reply:
    return common.act(request, lambda: _find(request, backup_id), _ACTIONS)


_LIST = policy.rule("backup:get_all", "reader")
ROUTES: list[Route] = [
    ("GET", "/v3/backups", index, _LIST),
    ("GET", "/v3/backups/detail", detail, _LIST),
    ("POST", "/v3/backups", create, policy.rule("backup:create", "member")),
    ("GET", "/v3/backups/{id}", show, policy.rule("backup:get", "reader")),
    ("PUT", "/v3/backups/{id}", update, policy.rule("backup:update", "member")),
    ("DELETE", "/v3/backups/{id}", delete, policy.rule("backup:delete", "member")),
    ("POST", "/v3/backups/{id}/restore", restore, policy.rule("backup:restore", "member")),
    ("POST", "/v3/backups/{id}/action", act),
]
