"""Volumes: create, list, show, change and delete."""

from heatproof.cloud import checks, faults
from heatproof.cloud.checks import OPTIONAL_TEXT
from heatproof.cloud.image import images
from heatproof.cloud.state import ZONE, State, job
from heatproof.cloud.tables import Row
from heatproof.cloud.volume import common, types
from heatproof.cloud.volume.common import find, invalid_input, invalid_volume, revise
from heatproof.cloud.web import Caller, Refusal, Reply, Request, not_implemented

_DELETABLE = ("available", "error", "error_restoring", "error_extending", "error_managing")
_FILTERS = ("name", "status", "metadata", "bootable", "availability_zone", "size")
_SOURCES = ("imageRef", "snapshot_id", "source_volid", "backup_id")
_SHOWN = (
    *("id", "status", "size", "availability_zone", "created_at", "updated_at", "name"),
    *("description", "volume_type", "snapshot_id", "source_volid", "metadata", "user_id"),
    "multiattach",
)
_CREATE_FIELDS = {
    **common.NAMING,
    **dict.fromkeys((*_SOURCES, "image_id", "volume_type", "availability_zone"), OPTIONAL_TEXT),
    **dict.fromkeys(("consistencygroup_id", "group_id"), OPTIONAL_TEXT),
    "size": checks.nullable(checks.integer(1)),
    "metadata": common.METADATA,
    "multiattach": checks.nullable(checks.boolean),
}
_UPDATE_FIELDS = {**common.NAMING, "metadata": common.METADATA}


def view(request: Request, volume: Row) -> Row:
    result = {name: volume[name] for name in _SHOWN}
    result |= {
        "links": common.links_of(request, volume),
        "bootable": str(volume["bootable"]).lower(),
        "encrypted": False,
        "replication_status": None,
        "consistencygroup_id": None,
        "os-vol-tenant-attr:tenant_id": volume["project_id"],
        "attachments": [
            {name: row[name] for name in ("volume_id", "server_id", "device", "attached_at")}
            | {"id": volume["id"], "attachment_id": row["id"], "host_name": None}
            for row in request.state.volume_attachments.where("volume_id", volume["id"])
            if row["status"] == "attached"
        ],
    }
    if volume["volume_image_metadata"]:
        result["volume_image_metadata"] = volume["volume_image_metadata"]
    if volume["readonly"] is not None:
        result["metadata"] = volume["metadata"] | {"readonly": str(volume["readonly"])}
    for since, added in (
        (13, {"group_id": None}),
        (48, {"shared_targets": True, "service_uuid": None}),
        (63, {"volume_type_id": volume["volume_type_id"]}),
        (65, {"consumes_quota": True}),
    ):
        if request.version >= since:
            result |= added
    return result


def _summary(request: Request, volume: Row) -> Row:
    return {"id": volume["id"], "name": volume["name"], "links": common.links_of(request, volume)}


def image_fields(image: Row) -> Row:
    copied = ("checksum", "container_format", "disk_format", "min_disk", "min_ram", "size")
    metadata = {"image_id": image["id"], "image_name": image["name"]}
    metadata |= {name: str(image[name]) for name in copied}
    return {"bootable": True, "volume_image_metadata": images.properties(image) | metadata}


def reimage(state: State, volume: Row, image: Row) -> None:
    """Replace what the volume holds. No guest may be using it."""
    common.copy_data(state, image, volume)
    revise(state, volume, **image_fields(image))


def _image(state: State, caller: Caller, reference: str, size: int | None) -> Row:
    found = [
        row
        for row in state.images.rows.values()
        if reference in (row["id"], row["name"]) and images.get(state, caller, row["id"])
    ]
    if not found:
        raise Refusal(400, "Invalid image identifier or unable to access requested image.")
    if len(found) > 1:
        raise Refusal(
            409, f"Multiple matches found for '{reference}', use an ID to be more specific."
        )
    [image] = found
    if image["status"] != "active":
        raise invalid_input(f"Image {image['id']} is not active.")
    if size is not None and size < image["min_disk"]:
        raise invalid_input(
            f"Volume size {size}GB cannot be smaller than the image minDisk size "
            f"{image['min_disk']}GB."
        )
    return image


def _source(state: State, caller: Caller, fields: Row) -> tuple[Row | None, int | None, Row]:
    """What the volume is made from, its size, and the fields that it inherits."""
    if image_ref := fields.get("imageRef"):
        image = _image(state, caller, image_ref, fields.get("size"))
        return image, None, image_fields(image)
    if fields.get("snapshot_id"):
        source = find(state.snapshots, caller, fields["snapshot_id"])
        label, usable = "snapshot", ["available"]
    elif fields.get("source_volid"):
        source = find(state.volumes, caller, fields["source_volid"])
        label, usable = "volume", ["available", "in-use"]
    elif fields.get("backup_id"):
        source = find(state.backups, caller, fields["backup_id"])
        label, usable = "backup", ["available"]
    else:
        return None, None, {}
    if source["status"] not in usable:
        raise Refusal(
            400,
            f"Invalid {label}: Originating {label} status must be one of "
            f"'{', '.join(usable)}' values",
        )
    if (fields.get("size") or source["size"]) < source["size"]:
        raise invalid_input(
            f"Volume size '{fields['size']}'GB cannot be smaller than the {label} size "
            f"{source['size']}GB. They must be >= original {label} size."
        )
    inherited = ("bootable", "volume_image_metadata", "volume_type_id")
    return source, source["size"], {name: source[name] for name in inherited if name in source}


def make(state: State, caller: Caller, fields: Row) -> Row:
    if sum(bool(fields.get(name)) for name in _SOURCES) > 1:
        raise invalid_input("May specify only one of backup, imageRef, snapshot, source volume")
    source, source_size, inherited = _source(state, caller, fields)
    size = fields.get("size") or source_size
    if size is None:
        raise Refusal(400, common.INCORRECT)
    inherited_type = inherited.pop("volume_type_id", types.DEFAULT)
    volume_type = types.find(state, fields.get("volume_type") or inherited_type)
    if (zone := fields.get("availability_zone") or ZONE) != ZONE:
        raise Refusal(400, f"Availability zone '{zone}' is invalid.")
    common.check_quota(state, caller.project_id, "volumes", size)
    row = {
        **common.naming(fields),
        **common.with_metadata(fields.get("metadata")),
        **types.fields_of(volume_type),
        "size": size,
        "availability_zone": ZONE,
        "snapshot_id": fields.get("snapshot_id"),
        "source_volid": fields.get("source_volid"),
        "bootable": False,
        "readonly": None,
        "volume_image_metadata": None,
        "_format": "raw",
    }
    volume = common.insert(state, state.volumes, caller, row)
    if source:
        common.copy_data(state, source, volume)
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
    return 202, {"volume": view(request, make(request.state, request.caller, fields))}


def index(request: Request) -> Reply:
    return common.index(request, request.state.volumes, _FILTERS, _summary)


def detail(request: Request) -> Reply:
    return common.index(request, request.state.volumes, _FILTERS, view)


def show(request: Request, volume_id: str) -> Reply:
    return 200, {"volume": view(request, find(request.state.volumes, request.caller, volume_id))}


def update(request: Request, volume_id: str) -> Reply:
    check = checks.record(_UPDATE_FIELDS, extra=request.version < 53)
    fields = checks.member(request.json(), "volume", check)
    volume = find(request.state.volumes, request.caller, volume_id)
    metadata = common.with_metadata(fields["metadata"]) if "metadata" in fields else {}
    revise(request.state, volume, **common.naming(fields), **metadata)
    return show(request, volume_id)


def destroy(state: State, volume: Row, *, cascade: bool = False, force: bool = False) -> None:
    snapshots = list(state.snapshots.where("volume_id", volume["id"]))
    if not (force or volume["status"] in _DELETABLE) or (snapshots and not cascade):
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
        request.require_admin("volume:force_delete")
    destroy(request.state, volume, cascade=request.flag("cascade"), force=force)
    return 202, None


def show_metadata(request: Request, volume_id: str) -> Reply:
    return 200, {"metadata": find(request.state.volumes, request.caller, volume_id)["metadata"]}


def write_metadata(request: Request, volume_id: str) -> Reply:
    """PUT replaces, and POST adds."""
    given = checks.member(request.json(), "metadata", checks.metadata)
    volume = find(request.state.volumes, request.caller, volume_id)
    kept = volume["metadata"] if request.method == "POST" else {}
    revise(request.state, volume, **common.with_metadata(kept | given))
    return show_metadata(request, volume_id)


def delete_metadata(request: Request, volume_id: str, key: str) -> Reply:
    volume = find(request.state.volumes, request.caller, volume_id)
    if key not in volume["metadata"]:
        raise Refusal(404, f"Volume {volume_id} has no metadata with key {key}.")
    kept = {name: value for name, value in volume["metadata"].items() if name != key}
    revise(request.state, volume, **common.with_metadata(kept))
    return 200, None
