"""An image's record: create, show, change and delete."""

from typing import Any

from heatproof.cloud.image import fields, images, imports, rules
from heatproof.cloud.tables import Row
from heatproof.cloud.web import Refusal, Reply, Request

_PATCH = "application/openstack-images-v2.1-json-patch"
_OLD_PATCH = "application/openstack-images-v2.0-json-patch"
_OPERATIONS = ("add", "remove", "replace")


def _enforce_visibility(request: Request, image: Row) -> None:
    if rule := rules.FOR_VISIBILITY.get(image["visibility"]):
        request.enforce(rule, images.target(request, image))


def show(request: Request, image_id: str) -> Reply:
    return 200, images.view(images.find(request, image_id))


def create(request: Request) -> Reply:
    state, caller = request.state, request.caller
    given = {name: fields.checked(name, value) for name, value in request.json().items()}
    if given.setdefault("owner", caller.project_id) != caller.project_id and not caller.is_admin:
        raise images.forbidden(rules.ADD)
    request.enforce(rules.ADD, {"visibility": "shared", **given, "project_id": given["owner"]})
    image_id = given.get("id", "")
    if state.images.get(image_id) or state.deleted_images.get(image_id):
        raise Refusal(409, f"Image with identifier {image_id} already exists!")
    image = images.insert(state, given)
    _enforce_visibility(request, image)
    fields.require_room("tags", image["tags"])
    fields.require_room("properties", images.properties(image))
    request.reply_headers |= {
        "Location": f"{request.url}/{image['id']}",
        "OpenStack-image-import-methods": ",".join(imports.METHODS),
    }
    return 201, images.view(image)


def _from_old_form(change: Any) -> Any:
    """It names the path under the operation: `{"add": "/name", "value": "a"}`."""
    named = [name for name in _OPERATIONS if name in change] if isinstance(change, dict) else []
    return change | {"op": named[0], "path": change[named[0]]} if len(named) == 1 else None


def _read_change(change: Any) -> tuple[str, str]:
    """The operation, and the name of the field."""
    if not isinstance(change, dict) or change.get("op") not in _OPERATIONS:
        raise Refusal(400, "Each operation must be one of the following: add, remove, replace.")
    if change["op"] != "remove" and "value" not in change:
        raise Refusal(400, f'Operation "{change["op"]}" requires a member named "value".')
    path = change.get("path")
    if isinstance(path, str) and path.startswith("/locations/"):
        path = "/locations"
    if not isinstance(path, str) or not path.startswith("/") or path.count("/") > 1:
        raise Refusal(400, f"Invalid JSON pointer for this resource: {path!r}")
    return change["op"], path[1:].replace("~1", "/").replace("~0", "~").strip()


def _apply(request: Request, image: Row, change: Any) -> None:
    operation, name = _read_change(change)
    fields.require_writable(name)
    if name == "id":
        raise Refusal(403, "Attribute 'id' is read-only.")
    held = images.properties(image)
    if name not in fields.BASE:
        if operation != "add" and name not in held:
            raise Refusal(409, f"Property {name} does not exist.")
        if operation == "remove":
            del held[name]
        else:
            held[name] = fields.checked(name, change["value"])
        images.revise(request.state, image, {"_properties": held})
    elif operation == "remove":
        raise Refusal(403, f"Property {name} may not be removed.")
    elif name == "owner" and not request.caller.is_admin:
        raise Refusal(403, "Owner can't be updated by non admin.")
    elif name in fields.FORMATS and image["status"] not in ("queued", "uploading"):
        raise Refusal(403, f"Attribute {name} can be only replaced for a queued image.")
    else:
        images.revise(request.state, image, {name: fields.checked(name, change["value"])})
        if name == "visibility":
            _enforce_visibility(request, image)


def update(request: Request, image_id: str) -> Reply:
    is_old = fields.require_type(request, _PATCH, _OLD_PATCH) == _OLD_PATCH
    changes = request.json_of(list, "Request body must be a JSON array of operation objects.")
    image = images.find_own(request, image_id, rules.MODIFY)
    tags, properties = image["tags"], images.properties(image)
    for change in changes:
        _apply(request, image, _from_old_form(change) if is_old else change)
    fields.require_room("tags", image["tags"], tags)
    fields.require_room("properties", images.properties(image), properties)
    return 200, images.view(image)


def add_tag(request: Request, image_id: str, tag: str) -> Reply:
    image = images.find_own(request, image_id, rules.MODIFY)
    tags = fields.checked("tags", [*image["tags"], tag])
    fields.require_room("tags", tags, image["tags"])
    images.revise(request.state, image, {"tags": tags})
    return 204, None


def remove_tag(request: Request, image_id: str, tag: str) -> Reply:
    image = images.find_own(request, image_id, rules.MODIFY)
    if tag not in image["tags"]:
        raise Refusal(404, f"Tag {tag} is not on image {image_id}.")
    images.revise(request.state, image, {"tags": [each for each in image["tags"] if each != tag]})
    return 204, None


def _switch(request: Request, image: Row, status: str) -> Reply:
    if request.body:
        raise Refusal(400, "A body is not expected with this request.")
    if image["status"] not in images.WITH_DATA:
        raise Refusal(403, f"An image in status '{image['status']}' cannot become {status}.")
    if image["status"] != status:
        images.revise(request.state, image, {"status": status})
    return 204, None


def deactivate(request: Request, image_id: str) -> Reply:
    return _switch(request, images.find_own(request, image_id, rules.DEACTIVATE), "deactivated")


def reactivate(request: Request, image_id: str) -> Reply:
    return _switch(request, images.find_own(request, image_id, rules.REACTIVATE), "active")


def delete(request: Request, image_id: str) -> Reply:
    image = images.find_own(request, image_id, rules.DELETE)
    if image["protected"]:
        raise Refusal(403, f"Image {image_id} is protected and cannot be deleted.")
    images.remove(request.state, image)
    return 204, None
