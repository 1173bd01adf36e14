"""The actions between a volume and images: upload, reimage, and the metadata from an image."""

from heatproof.cloud import checks, policy
from heatproof.cloud.image import fields as image_fields
from heatproof.cloud.image import images
from heatproof.cloud.image import rules as image_rules
from heatproof.cloud.image.content import Content
from heatproof.cloud.state import State, job
from heatproof.cloud.tables import Row
from heatproof.cloud.volume import attachments, common, formats, sources, types, views, volumes
from heatproof.cloud.volume.common import Action, arguments, invalid_volume, revise
from heatproof.cloud.web import Refusal, Reply, Request, not_implemented

_PUBLISH = policy.rule("volume_extension:volume_actions:upload_public", "admin")
_REIMAGE = policy.rule("volume:reimage", "member")
_REIMAGE_RESERVED = policy.rule("volume:reimage_reserved", "member")
_UPLOAD = arguments(
    {
        "force": checks.boolean,
        "disk_format": checks.one_of("raw", "vmdk", "vdi", "qcow2", "vhd", "vhdx", "ploop"),
        "container_format": checks.one_of(None, *image_fields.CONTAINERS),
        "visibility": checks.one_of(*image_fields.VISIBILITIES),
        "protected": checks.boolean,
    },
    image_name=checks.text(empty=False),
)


def _new_image(request: Request, volume: Row, fields: Row) -> Row:
    given = {
        "name": fields["image_name"],
        "disk_format": fields.get("disk_format", "raw"),
        "container_format": fields.get("container_format") or "bare",
    }
    if given["disk_format"] not in ("raw", "qcow2") or given["container_format"] == "compressed":
        raise not_implemented("uploading a volume other than as plain raw or qcow2")
    if request.version >= 1:
        given["visibility"] = fields.get("visibility", "private")
        given["protected"] = fields.get("protected", False)
    elif fields.keys() & {"visibility", "protected"}:
        raise common.invalid_input("visibility and protected need microversion 3.1.")
    if given.get("visibility") == "public":
        request.enforce(_PUBLISH, volume)
    for rule in (image_rules.ADD, image_rules.FOR_VISIBILITY.get(given.get("visibility", ""))):
        if rule:
            request.enforce(rule)
    kept = {
        name: value
        for name, value in (volume["volume_image_metadata"] or {}).items()
        if image_fields.is_property(name) and name not in ("image_id", "image_name")
    }
    return images.make(request.state, request.caller.project_id, kept | given, None)


def _upload(request: Request, volume: Row, fields: Row) -> Reply:
    state, size = request.state, volume["size"] * common.GIB
    if volume["status"] != "available":  # As by default in Cinder, `force` changes nothing.
        raise invalid_volume(f"Volume {volume['id']} status must be available")
    image = _new_image(request, volume, fields)
    with state.storage.reading("volumes", volume["id"]) as held, state.storage.scratch() as file:
        try:
            formats.convert(held, volume.get("_format", "raw"), file, image["disk_format"], size)
        except formats.Unsupported as what:
            raise not_implemented(str(what)) from None
        measured = Content.of(file).fields(image["disk_format"]) | {"virtual_size": size}
        state.storage.put("images", image["id"], file)
    images.revise(state, image, {"status": "saving"})
    state.later(finish_volume_upload, volume, image["id"], measured)
    common.work(state, volume, "uploading", status="available")
    reply = {name: volume[name] for name in ("id", "status", "size", "updated_at")}
    reply |= {name: image[name] for name in (*image_fields.FORMATS, "visibility", "protected")}
    return 202, {
        "os-volume_upload_image": reply
        | {
            "display_description": volume["description"],
            "volume_type": types.view(request, state.volume_types[volume["volume_type_id"]]),
            "image_id": image["id"],
            "image_name": image["name"],
        }
    }


@job
def finish_volume_upload(state: State, volume: Row, image_id: str, measured: Row) -> None:
    if image := state.images.get(image_id):
        images.revise(state, image, measured | {"status": "active"})


def _reimage(request: Request, volume: Row, fields: Row) -> Reply:
    state, status = request.state, volume["status"]
    request.enforce(_REIMAGE_RESERVED if status == "reserved" else _REIMAGE, volume)
    usable = ["available", "error", *(["reserved"] if fields.get("reimage_reserved") else [])]
    if status not in usable:
        raise invalid_volume(
            f"Volume {volume['id']} status must be {' or '.join(usable)}, but current status is "
            f"{status}."
        )
    if any(row["server_id"] for row in attachments.live(state, volume)):
        raise Refusal(409, f"Volume {volume['id']} is being given to a server.")
    wanted = {"imageRef": fields["image_id"], "size": volume["size"]}
    source = sources.choose(state, request.caller, wanted)
    assert source
    volumes.reimage(state, volume, source)
    common.work(state, volume, "downloading", status="available" if status == "error" else status)
    return 202, None


def _show_metadata(request: Request, volume: Row, fields: object) -> Reply:
    return 200, {"metadata": volume["volume_image_metadata"] or {}}


def _set_metadata(request: Request, volume: Row, fields: Row) -> Reply:
    merged = (volume["volume_image_metadata"] or {}) | fields["metadata"]
    revise(request.state, volume, volume_image_metadata=merged)
    return 200, {"metadata": merged}


def _unset_metadata(request: Request, volume: Row, fields: Row) -> Reply:
    kept = dict(volume["volume_image_metadata"] or ())
    if fields["key"] not in kept:
        raise Refusal(404, f"Volume {volume['id']} has no image metadata {fields['key']}.")
    del kept[fields["key"]]
    revise(request.state, volume, volume_image_metadata=kept)
    return 200, None


def _rule(name: str) -> policy.Rule:
    return policy.rule(f"volume_extension:{name}", "member")


ACTIONS = {
    "os-volume_upload_image": Action(_upload, _UPLOAD, _rule("volume_actions:upload_image")),
    "os-reimage": Action(
        _reimage, arguments({"reimage_reserved": checks.boolean}, image_id=checks.uuid), None, 68
    ),
    "os-show_image_metadata": Action(_show_metadata, checks.anything, views.SEES_IMAGE_METADATA),
    "os-set_image_metadata": Action(
        _set_metadata, arguments({}, metadata=checks.metadata), _rule("volume_image_metadata:set")
    ),
    "os-unset_image_metadata": Action(
        _unset_metadata, arguments({}, key=checks.TEXT), _rule("volume_image_metadata:remove")
    ),
}
