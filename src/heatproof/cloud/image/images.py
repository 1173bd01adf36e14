"""Images as the other services use them, and who may see and change them.

Properties live apart from the other fields, in `_properties`, so that no name can clash with the
table's bookkeeping. `_members` maps each project that the image is shared with to its answer.
"""

import io
from pathlib import Path

from heatproof.cloud.image import fields, rules
from heatproof.cloud.image.content import Content
from heatproof.cloud.policy import Rule
from heatproof.cloud.state import State
from heatproof.cloud.tables import Row, public
from heatproof.cloud.web import Caller, Refusal, Request

WITH_DATA = ("active", "deactivated")
ZEROS = bytes(4096)  # What an image with no stored data stands for.
_SEED = Content(ZEROS).fields("raw") | {
    "status": "active",
    "visibility": "public",
    "disk_format": "raw",
    "container_format": "bare",
}


def insert(state: State, given: Row) -> Row:
    """`given` holds fields and properties together, as a request does."""
    image_id = given.get("id") or state.uuid()
    return state.images.add(
        {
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
            **{name: value for name, value in given.items() if name in fields.BASE},
            "id": image_id,
            "_properties": {name: v for name, v in given.items() if name not in fields.BASE},
        }
    )


def add(state: State, name: str, owner: str) -> Row:
    """A public image of 4 KiB of zeros."""
    image = insert(state, {"name": name, "owner": owner})
    state.images.update(image, _SEED)
    return image


def make(state: State, owner: str, given: Row, data: bytes | Path | None) -> Row:
    """An active image with this data, or with None a queued one, which `fill` completes.

    `given` holds fields and properties together, and is not checked.
    """
    formats = {"disk_format": "raw", "container_format": "bare"}
    image = insert(state, formats | given | {"owner": owner})
    if data is not None:
        fill(state, image, data)
    return image


def fill(state: State, image: Row, data: bytes | Path) -> None:
    """Store a copy of the data, and make the image active."""
    with data.open("rb") if isinstance(data, Path) else io.BytesIO(data) as file:
        measured = Content.of(file).fields(image["disk_format"])
        state.storage.put("images", image["id"], file)
    revise(state, image, measured | {"status": "active"})


def is_lost(state: State, image: Row) -> bool:
    """Format 1 kept only the size and checksums of an upload."""
    return (
        image["status"] in WITH_DATA
        and image["size"] > 0
        and image["checksum"] != _SEED["checksum"]
        and state.storage.get("images", image["id"]) is None
    )


def require_data(state: State, image: Row, status: int) -> None:
    if is_lost(state, image):
        raise Refusal(
            status,
            f"The data of image {image['id']} is lost: older versions of the local cloud kept "
            "only its checksums. Upload the same data to it again.",
        )


def revise(state: State, image: Row, changes: Row) -> None:
    state.images.update(image, changes, updated_at=f"{state.stamp()}Z")


def remove(state: State, image: Row) -> None:
    state.images.remove(image)
    state.image_tasks.remove_where("image_id", image["id"])
    state.deleted_images.add({"id": image["id"]})  # An id is never used twice.


def properties(image: Row) -> Row:
    return dict(image.get("_properties", ()))


def members(image: Row) -> Row:
    return dict(image.get("_members", ()))


def view(image: Row) -> Row:
    return properties(image) | public(image)


def owns(caller: Caller, image: Row) -> bool:
    return caller.is_admin or image["owner"] == caller.project_id


def membership(caller: Caller, image: Row) -> str | None:
    """The caller's answer to the offer of this image, if there is one."""
    member = members(image).get(caller.project_id) if image["visibility"] == "shared" else None
    return member["status"] if member else None


def get(state: State, caller: Caller, image_id: str) -> Row | None:
    """The image, if this caller may use it."""
    image = state.images.get(image_id)
    if image is None:
        return None
    is_open = image["visibility"] in ("public", "community")
    return image if is_open or owns(caller, image) or membership(caller, image) else None


def target(request: Request, image: Row) -> Row | None:
    """The image as a policy file's rules know it."""
    if not request.state.settings.policy:
        return None
    member_id = request.caller.project_id if membership(request.caller, image) else None
    return view(image) | {"project_id": image["owner"], "member_id": member_id}


def find(request: Request, image_id: str, rule: Rule = rules.GET) -> Row:
    """Whoever may neither do this nor see the image is told that it does not exist."""
    image = get(request.state, request.caller, image_id)
    subject = image and target(request, image)
    if image is None or not (request.allows(rule, subject) or request.allows(rules.GET, subject)):
        raise Refusal(404, f"No image found with ID {image_id}")
    request.enforce(rule, subject)
    return image


def find_own(request: Request, image_id: str, rule: Rule) -> Row:
    image = find(request, image_id, rule)
    if not owns(request.caller, image):
        raise forbidden(rule)
    return image


def forbidden(rule: Rule) -> Refusal:
    return Refusal(403, rules.COMPLAINT.format(rule.name))
