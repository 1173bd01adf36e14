"""Volumes: create, list, show, change and delete.

A new volume gets its data at once, so its source may go at any time after the reply.
"""

from heatproof.cloud import checks, faults, policy
from heatproof.cloud.checks import OPTIONAL_TEXT
from heatproof.cloud.state import ZONE, State, job
from heatproof.cloud.tables import Row
from heatproof.cloud.volume import common, limits, listing, sources, types, views
from heatproof.cloud.volume.common import find, invalid_volume, revise
from heatproof.cloud.web import Caller, Refusal, Reply, Request, Route, not_implemented

MULTIATTACH = policy.rule("volume:multiattach", "member")
_FROM_IMAGE = policy.rule("volume:create_from_image", "member")
_FORCE_DELETE = policy.rule("volume:force_delete", "admin")
_DELETABLE = ("available", "error", "error_restoring", "error_extending", "error_managing")
_CREATE_FIELDS = {
    **common.NAMING,
    **dict.fromkeys((*sources.NAMES, "image_id", "volume_type"), OPTIONAL_TEXT),
    **dict.fromkeys(("availability_zone", "consistencygroup_id", "group_id"), OPTIONAL_TEXT),
    "size": checks.nullable(checks.integer(1)),
    "metadata": common.METADATA,
    "multiattach": checks.nullable(checks.boolean),
}
_UPDATE_FIELDS = {**common.NAMING, "metadata": common.METADATA}


def reimage(state: State, volume: Row, source: Row) -> None:
    """Replace what the volume holds by an image or a snapshot. No guest may be using it."""
    common.copy_data(state, source, volume)
    revise(state, volume, **sources.inherited(source))


def make(state: State, caller: Caller, fields: Row) -> Row:
    source = sources.choose(state, caller, fields)
    kind = source and source["_kind"]
    size = fields.get("size") or (source["size"] if source and kind != "images" else None)
    if size is None:
        raise Refusal(400, common.INCORRECT)
    if fields.get("volume_type"):
        volume_type = types.find(state, fields["volume_type"], caller)
    elif source and "volume_type_id" in source:
        volume_type = types.find(state, source["volume_type_id"])
    else:
        volume_type = types.default(state, caller.project_id)
    if (zone := fields.get("availability_zone") or ZONE) != ZONE:
        raise Refusal(400, f"Availability zone '{zone}' is invalid.")
    limits.require_room(state, caller.project_id, "volumes", size, volume_type["id"])
    row = {
        **common.naming(fields),
        **common.with_metadata(fields.get("metadata")),
        **types.fields_of(volume_type),
        "size": size,
        "availability_zone": ZONE,
        "snapshot_id": source["id"] if source and kind == "snapshots" else None,
        "source_volid": fields.get("source_volid"),
        "bootable": False,
        "readonly": None,
        "volume_image_metadata": None,
        "_format": "raw",
    }
    volume = common.insert(state, state.volumes, caller, row)
    if source:
        common.copy_data(state, source, volume)
    inherited = sources.inherited(source) if source else {}
    if source and (restored := source.get("_volume", {}).get("metadata")):  # From a backup.
        inherited |= common.with_metadata(restored)
    state.later(finish_volume, volume, inherited)
    return volume


@job
def finish_volume(state: State, volume: Row, inherited: Row) -> None:
    if volume["status"] != "creating":
        return
    if failure := faults.for_work(state, "fail-volume", volume["project_id"]):
        revise(state, volume, status="error", failure=failure)
    else:
        revise(state, volume, status="available", **inherited)


def create(request: Request) -> Reply:
    state, caller = request.state, request.caller
    check = checks.record(_CREATE_FIELDS, extra=request.version < 53)
    fields = checks.member(request.json(), "volume", check)
    if fields.get("multiattach"):
        raise Refusal(
            400,
            "multiattach parameter has been removed. The default behavior is to use multiattach "
            "enabled volume types.",
        )
    if fields.get("consistencygroup_id") or fields.get("group_id"):
        raise not_implemented("volume groups")
    if request.version < 47:
        fields.pop("backup_id", None)
    fields["imageRef"] = fields.get("imageRef") or fields.get("image_id")
    if fields["imageRef"]:
        request.enforce(_FROM_IMAGE)
    volume = make(state, caller, fields)
    if volume["multiattach"] and not request.allows(MULTIATTACH):
        state.storage.remove("volumes", volume["id"])  # The refusal undoes only the row.
        request.enforce(MULTIATTACH)
    return 202, {"volume": views.basic(request, volume)}


def index(request: Request) -> Reply:
    return listing.index(request, request.state.volumes, views.summary)


def detail(request: Request) -> Reply:
    return listing.index(request, request.state.volumes, views.detail)


def summarize(request: Request) -> Reply:
    request.require_version(12)
    rows = listing.matching(request.state.volumes.rows.values(), listing.owned(request, {}))
    values: dict[str, list[str]] = {}
    for key, value in sorted({pair for row in rows for pair in row["metadata"].items()}):
        values.setdefault(key, []).append(value)
    totals = {"total_count": len(rows), "total_size": sum(row["size"] for row in rows)}
    return 200, {"volume-summary": totals | common.since(request, (36, {"metadata": values}))}


def show(request: Request, volume_id: str) -> Reply:
    volume = find(request.state.volumes, request.caller, volume_id)
    return 200, {"volume": views.detail(request, volume)}


def update(request: Request, volume_id: str) -> Reply:
    check = checks.record(_UPDATE_FIELDS, extra=request.version < 53)
    fields = checks.member(request.json(), "volume", check)
    volume = find(request.state.volumes, request.caller, volume_id)
    if volume["status"] == "maintenance":
        raise invalid_volume("The volume cannot be updated during maintenance.")
    metadata = common.with_metadata(fields["metadata"]) if "metadata" in fields else {}
    revise(request.state, volume, **common.naming(fields), **metadata)
    return 200, {"volume": views.basic(request, volume)}


def destroy(state: State, volume: Row, *, cascade: bool = False, force: bool = False) -> None:
    snapshots = list(state.snapshots.where("volume_id", volume["id"]))
    is_pinned = any(
        not cascade or (row["project_id"] != volume["project_id"] and not force)
        for row in snapshots
    )
    if is_pinned or not (force or volume["status"] in _DELETABLE):
        raise invalid_volume(
            f"Volume status must be {' or '.join(_DELETABLE)} and must not be migrating, "
            "attached, belong to a group, have snapshots, awaiting a transfer, or be "
            "disassociated from snapshots after volume transfer."
        )
    if not force and any(s["status"] not in ("available", "error", "deleting") for s in snapshots):
        raise invalid_volume("Failed to update snapshot.")
    for row in (*snapshots, volume):
        common.start_deleting(state, row)


def delete(request: Request, volume_id: str) -> Reply:
    volume = find(request.state.volumes, request.caller, volume_id)
    if force := request.version >= 23 and request.flag("force"):
        request.enforce(_FORCE_DELETE, volume)
    destroy(request.state, volume, cascade=request.flag("cascade"), force=force)
    return 202, None


_LIST = policy.rule("volume:get_all", "reader")
UPDATE = policy.rule("volume:update", "member")
ROUTES: list[Route] = [
    ("GET", "/v3/volumes", index, _LIST),
    ("GET", "/v3/volumes/detail", detail, _LIST),
    ("GET", "/v3/volumes/summary", summarize, _LIST),
    ("POST", "/v3/volumes", create, policy.rule("volume:create", "member")),
    ("GET", "/v3/volumes/{id}", show, policy.rule("volume:get", "reader")),
    ("PUT", "/v3/volumes/{id}", update, UPDATE),
    ("DELETE", "/v3/volumes/{id}", delete, policy.rule("volume:delete", "member")),
]
