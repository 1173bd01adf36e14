"""Snapshots. Each is a whole copy, but keeps its volume from being deleted, as in Cinder."""

from heatproof.cloud import checks, policy
from heatproof.cloud.state import State
from heatproof.cloud.tables import Row
from heatproof.cloud.volume import common, limits, listing, sources
from heatproof.cloud.volume.common import arguments, invalid_volume
from heatproof.cloud.web import Caller, Refusal, Reply, Request, Route

FIELDS = {**common.NAMING, "force": checks.nullable(checks.boolean), "metadata": common.METADATA}
SHOWN = ("id", "created_at", "updated_at", "name", "description", "volume_id", "status", "size")
_CREATE = arguments(FIELDS, volume_id=checks.OPTIONAL_TEXT)
_SEES_MORE = policy.rule("volume_extension:extended_snapshot_attributes", "reader")
_STATUS = common.status(
    *("error", "available", "creating", "deleting", "deleted", "updating", "error_deleting"),
    *("unmanaging", "backing-up", "restoring"),
)


def insert_copy(state: State, caller: Caller, kind: str, source: Row, fields: Row, row: Row) -> Row:
    """A new snapshot or backup, with the source's data."""
    limits.require_room(state, caller.project_id, kind, source["size"], row.get("volume_type_id"))
    row = row | common.naming(fields) | common.with_metadata(fields.get("metadata"))
    row |= sources.inherited(source) | {"size": source["size"]}
    copy = common.insert(state, state.tables[kind], caller, row)
    common.copy_data(state, source, copy)
    common.work(state, copy, "creating", status="available")
    return copy


def take(state: State, caller: Caller, volume: Row, fields: Row, *, force: bool = True) -> Row:
    """A new snapshot. `fields` may give its name, description and metadata."""
    usable = ("available", "in-use") if force else ("available",)
    if volume["status"] not in usable:
        raise invalid_volume(
            f"Volume {volume['id']} status must be {', '.join(usable)}, but current status is: "
            f"{volume['status']}."
        )
    row = {"volume_id": volume["id"], "volume_type_id": volume["volume_type_id"]}
    return insert_copy(state, caller, "snapshots", volume, fields, row)


def _summary(request: Request, snapshot: Row) -> Row:
    return {name: snapshot[name] for name in (*SHOWN, "metadata")}


def _view(request: Request, snapshot: Row) -> Row:
    view = _summary(request, snapshot) | common.since(
        request,
        (14, {"group_snapshot_id": None}),
        (41, {"user_id": snapshot["user_id"]}),
        (65, {"consumes_quota": True}),
    )
    if request.method == "GET" and request.allows(_SEES_MORE, snapshot):
        progress = "0%" if snapshot["status"] == "creating" else "100%"
        view["os-extended-snapshot-attributes:project_id"] = snapshot["project_id"]
        view["os-extended-snapshot-attributes:progress"] = progress
    return view


def _find(request: Request, snapshot_id: str) -> Row:
    return common.find(request.state.snapshots, request.caller, snapshot_id)


_TAKE = policy.rule("volume:create_snapshot", "member")


def create(request: Request) -> Reply:
    state, caller = request.state, request.caller
    fields = checks.member(request.json(), "snapshot", _CREATE)
    volume = common.find(state.volumes, caller, fields["volume_id"])
    request.enforce(_TAKE, volume)
    if request.version >= 66 and fields.get("force") is False:
        raise Refusal(400, "From microversion 3.66 on, 'force' is implied and cannot be false.")
    force = bool(fields.get("force")) or request.version >= 66
    return 202, {"snapshot": _view(request, take(state, caller, volume, fields, force=force))}


def index(request: Request) -> Reply:
    return listing.index(request, request.state.snapshots, _summary)


def detail(request: Request) -> Reply:
    return listing.index(request, request.state.snapshots, _view)


def show(request: Request, snapshot_id: str) -> Reply:
    return 200, {"snapshot": _view(request, _find(request, snapshot_id))}


def update(request: Request, snapshot_id: str) -> Reply:
    fields = checks.member(request.json(), "snapshot", arguments(common.NAMING))
    common.revise(request.state, _find(request, snapshot_id), **common.naming(fields))
    return show(request, snapshot_id)


def _force_delete(request: Request, snapshot: Row, fields: object = None) -> Reply:
    common.start_deleting(request.state, snapshot)
    return 202, None


def delete(request: Request, snapshot_id: str) -> Reply:
    snapshot = _find(request, snapshot_id)
    if snapshot["status"] not in ("available", "error"):
        raise Refusal(
            400,
            "Invalid snapshot: Snapshot status must be available or error and must not be part "
            "of a group.",
        )
    return _force_delete(request, snapshot)


_ACTIONS = common.admin_actions("snapshot", _STATUS, _force_delete)
_ACTIONS |= {"os-update_snapshot_status": None, "os-unmanage": None}


def act(request: Request, snapshot_id: str) -> Reply:
    return common.act(request, lambda: _find(request, snapshot_id), _ACTIONS)


_LIST = policy.rule("volume:get_all_snapshots", "reader")
ROUTES: list[Route] = [
    ("GET", "/v3/snapshots", index, _LIST),
    ("GET", "/v3/snapshots/detail", detail, _LIST),
    ("POST", "/v3/snapshots", create),
    ("GET", "/v3/snapshots/{id}", show, policy.rule("volume:get_snapshot", "reader")),
    ("PUT", "/v3/snapshots/{id}", update, policy.rule("volume:update_snapshot", "member")),
    ("DELETE", "/v3/snapshots/{id}", delete, policy.rule("volume:delete_snapshot", "member")),
    ("POST", "/v3/snapshots/{id}/action", act),
]
