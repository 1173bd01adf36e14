"""Images: who sees them, and their way from `queued` to `active` to gone.

Properties live apart from the other fields, in `_properties`, so that no name can clash with the
table's bookkeeping.
"""

import io
from pathlib import Path
from typing import Any

from heatproof.cloud import paging
from heatproof.cloud.image import fields
from heatproof.cloud.image.content import Content
from heatproof.cloud.state import State
from heatproof.cloud.tables import Row, public
from heatproof.cloud.web import Caller, Refusal, Reply, Request, not_implemented

_PAGE = 25
_PATCH = "application/openstack-images-v2.1-json-patch"
_SEED = Content(bytes(4096)).fields("raw") | {
    "status": "active",
    "visibility": "public",
    "disk_format": "raw",
    "container_format": "bare",
}


def _insert(state: State, given: Row) -> Row:
    image_id = given.get("id") or state.uuid()
    return state.images.add(
        {
            "id": image_id,
            **dict.fromkeys(("name", *fields.FORMATS, "size", "virtual_size", "checksum")),
            **dict.fromkeys(("os_hash_algo", "os_hash_value")),
            "status": "queued",
            "visibility": "shared",
            "os_hidden": False,
            "protected": False,
            "min_ram": 0,
            "min_disk": 0,
            "tags": [],
            "created_at": f"{state.stamp()}Z",
            "updated_at": f"{state.stamp()}Z",
            "self": f"/v2/images/{image_id}",
            "file": f"/v2/images/{image_id}/file",
            "schema": "/v2/schemas/image",
            **given,
        }
    )


def add(state: State, name: str, owner: str) -> Row:
    """A public image of 4 KiB of zeros."""
    return _insert(state, {**_SEED, "name": name, "owner": owner})


def make(state: State, owner: str, given: Row, data: bytes | Path | None) -> Row:
    """An active image with this data, or with None a queued one, which `fill` completes.

    `given` holds fields and properties together, unchecked, as a request would.
    """
    base = {name: value for name, value in given.items() if name in fields.BASE}
    held = {name: value for name, value in given.items() if name not in fields.BASE}
    formats = {"disk_format": "raw", "container_format": "bare"}
    image = _insert(state, formats | base | {"owner": owner, "_properties": held})
    if data is not None:
        fill(state, image, data)
    return image


def fill(state: State, image: Row, data: bytes | Path) -> None:
    """Store a copy of the data, and make the image active."""
    with data.open("rb") if isinstance(data, Path) else io.BytesIO(data) as file:
        measured = Content.of(file).fields(image["disk_format"])
        state.storage.put("images", image["id"], file)
    _revise(state, image, measured | {"status": "active"})


def properties(image: Row) -> Row:
    return dict(image.get("_properties", ()))


def _view(image: Row) -> Row:
    return properties(image) | public(image)


def _owns(caller: Caller, image: Row) -> bool:
    return caller.is_admin or image["owner"] == caller.project_id


def get(state: State, caller: Caller, image_id: str) -> Row | None:
    """The image, if this caller may use it."""
    image = state.images.get(image_id)
    if image and (image["visibility"] in ("public", "community") or _owns(caller, image)):
        return image
    return None


def _find(request: Request, image_id: str, status: int = 404) -> Row:
    image = get(request.state, request.caller, image_id)
    if image is None:
        raise Refusal(status, f"No image found with ID {image_id}")
    return image


def _find_own(request: Request, image_id: str, rule: str) -> Row:
    image = _find(request, image_id)
    if not _owns(request.caller, image):
        raise fields.forbidden(rule)
    return image


def _revise(state: State, image: Row, changes: Row) -> None:
    state.images.update(image, changes, updated_at=f"{state.stamp()}Z")


def _matches(view: Row, name: str, wanted: str) -> bool:
    if name in (*paging.PARAMETERS, "member_status") or (name, wanted) == ("visibility", "all"):
        return True
    if name in ("created_at", "updated_at", "size_min", "size_max"):
        raise not_implemented(f"filtering images by {name}")
    if name == "tag":
        return wanted in view["tags"]
    if isinstance(view.get(name), bool):
        return str(view[name]).lower() == wanted.lower()
    choices = wanted[3:].split(",") if wanted.startswith("in:") else [wanted]
    return name in view and str(view[name]) in choices


def _listed(request: Request, image: Row) -> bool:
    """Hidden images, and other projects' community images, are listed only when asked for."""
    if image["visibility"] == "community" and image["owner"] != request.caller.project_id:
        wanted = "visibility" in request.query
    else:
        wanted = image["visibility"] == "public" or _owns(request.caller, image)
    view, query = _view(image), {"os_hidden": ["false"], **request.query}
    return wanted and all(_matches(view, name, value) for name in query for value in query[name])


def index(request: Request) -> Reply:
    found = [image for image in request.state.images.rows.values() if _listed(request, image)]
    page, following = paging.newest_first(request, found, lambda m: _find(request, m, 400), _PAGE)
    body = {
        "images": [_view(image) for image in page],
        "first": "/v2/images",
        "schema": "/v2/schemas/images",
    }
    return 200, {**body, "next": f"/v2/images?{following}"} if following else body


def show(request: Request, image_id: str) -> Reply:
    return 200, _view(_find(request, image_id))


def create(request: Request) -> Reply:
    state, caller = request.state, request.caller
    given = {name: fields.checked(request, name, value) for name, value in request.json().items()}
    if given.setdefault("owner", caller.project_id) != caller.project_id and not caller.is_admin:
        raise fields.forbidden("add_image")
    image_id = given.get("id", "")
    if state.images.get(image_id) or state.deleted_images.get(image_id):
        raise Refusal(409, f"Image with identifier {image_id} already exists!")
    base = {name: given.pop(name) for name in fields.BASE if name in given}
    image = _insert(state, base | {"_properties": given})
    request.reply_headers["Location"] = f"{request.url}/{image['id']}"
    return 201, _view(image)


def _require_type(request: Request, wanted: str) -> None:
    if request.headers.get("content-type", "").partition(";")[0].strip() != wanted:
        raise Refusal(415, f"The request's Content-Type must be {wanted}.")


def _read_change(change: Any) -> tuple[str, str]:
    """The operation, and the name of the field."""
    if not isinstance(change, dict) or change.get("op") not in ("add", "remove", "replace"):
        raise Refusal(400, "Each operation must be one of the following: add, remove, replace.")
    if change["op"] != "remove" and "value" not in change:
        raise Refusal(400, f'Operation "{change["op"]}" requires a member named "value".')
    path = change.get("path")
    if not isinstance(path, str) or not path.startswith("/") or path.count("/") > 1:
        raise Refusal(400, f"Invalid JSON pointer for this resource: {path!r}")
    return change["op"], path[1:].replace("~1", "/").replace("~0", "~")


def _apply(request: Request, image: Row, change: Any) -> None:
    operation, name = _read_change(change)
    fields.require_writable(name)
    if name == "id":
        raise Refusal(403, "Attribute 'id' is read-only.")
    held = properties(image)
    if name not in fields.BASE:
        if operation != "add" and name not in held:
            raise Refusal(409, f"Property {name} does not exist.")
        if operation == "remove":
            del held[name]
        else:
            held[name] = fields.checked(request, name, change["value"])
        _revise(request.state, image, {"_properties": held})
    elif operation == "remove":
        raise Refusal(403, f"Property {name} may not be removed.")
    elif name == "owner" and not request.caller.is_admin:
        raise Refusal(403, "Owner can't be updated by non admin.")
    elif name in fields.FORMATS and image["status"] != "queued":
        raise Refusal(403, f"Attribute {name} can be only replaced for a queued image.")
    else:
        _revise(request.state, image, {name: fields.checked(request, name, change["value"])})


def update(request: Request, image_id: str) -> Reply:
    _require_type(request, _PATCH)
    changes = request.json_of(list, "Request body must be a JSON array of operation objects.")
    image = _find_own(request, image_id, "modify_image")
    for change in changes:
        _apply(request, image, change)
    return 200, _view(image)


def upload(request: Request, image_id: str) -> Reply:
    _require_type(request, "application/octet-stream")
    image = _find_own(request, image_id, "upload_image")
    if image["status"] != "queued":
        raise Refusal(409, "Image status transition from active to saving is not allowed")
    if not all(image[name] for name in fields.FORMATS):
        raise Refusal(
            400, "Properties disk_format, container_format must be set prior to saving data."
        )
    content, disk_format = request.content or Content(request.body), image["disk_format"]
    if image["container_format"] == "bare" and content.is_qcow2 != (disk_format == "qcow2"):
        raise Refusal(415, f"The image's data is not in its disk_format, {disk_format}.")
    request.state.storage.put("images", image_id, content.file)
    _revise(request.state, image, content.fields(disk_format) | {"status": "active"})
    return 204, None


def download(request: Request, image_id: str) -> Reply:
    _find(request, image_id)
    raise not_implemented("downloading images, since it keeps only their sizes and checksums")


def add_tag(request: Request, image_id: str, tag: str) -> Reply:
    image = _find_own(request, image_id, "modify_image")
    _revise(request.state, image, {"tags": fields.checked(request, "tags", [*image["tags"], tag])})
    return 204, None


def remove_tag(request: Request, image_id: str, tag: str) -> Reply:
    image = _find_own(request, image_id, "modify_image")
    if tag not in image["tags"]:
        raise Refusal(404, f"Tag {tag} is not on image {image_id}.")
    _revise(request.state, image, {"tags": [other for other in image["tags"] if other != tag]})
    return 204, None


def delete(request: Request, image_id: str) -> Reply:
    image = _find_own(request, image_id, "delete_image")
    if image["protected"]:
        raise Refusal(403, f"Image {image_id} is protected and cannot be deleted.")
    request.state.images.remove(image)
    request.state.deleted_images.add({"id": image_id})  # An id is never used twice.
    return 204, None
