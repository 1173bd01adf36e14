"""Images. All are public, and stand for 4 KiB of zeros."""

import hashlib

from heatproof.cloud import paging
from heatproof.cloud.state import State
from heatproof.cloud.tables import Row, public
from heatproof.cloud.web import Refusal, Reply, Request

_CONTENT = bytes(4096)
_PAGE = 25


def add(state: State, name: str, owner: str) -> Row:
    image_id = state.uuid()
    return state.images.add(
        {
            "id": image_id,
            "name": name,
            "owner": owner,
            "status": "active",
            "visibility": "public",
            "disk_format": "raw",
            "container_format": "bare",
            "size": len(_CONTENT),
            "virtual_size": len(_CONTENT),
            "checksum": hashlib.md5(_CONTENT, usedforsecurity=False).hexdigest(),
            "os_hash_algo": "sha512",
            "os_hash_value": hashlib.sha512(_CONTENT).hexdigest(),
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
        }
    )


def _find(state: State, image_id: str, status: int) -> Row:
    image = state.images.get(image_id)
    if image is None:
        raise Refusal(status, f"No image found with ID {image_id}")
    return image


def _matches(image: Row, name: str, wanted: str) -> bool:
    if name in (*paging.PARAMETERS, "member_status") or (name, wanted) == ("visibility", "all"):
        return True
    if name == "tag":
        return wanted in image["tags"]
    if isinstance(image.get(name), bool):
        return str(image[name]).lower() == wanted.lower()
    choices = wanted[3:].split(",") if wanted.startswith("in:") else [wanted]
    return name in image and str(image[name]) in choices


def index(request: Request) -> Reply:
    state = request.state
    found = [
        image
        for image in state.images.rows.values()
        if all(_matches(image, name, values[-1]) for name, values in request.query.items())
    ]
    page, following = paging.newest_first(request, found, lambda m: _find(state, m, 400), _PAGE)
    body = {
        "images": [public(image) for image in page],
        "first": "/v2/images",
        "schema": "/v2/schemas/images",
    }
    return 200, {**body, "next": f"/v2/images?{following}"} if following else body


def show(request: Request, image_id: str) -> Reply:
    return 200, public(_find(request.state, image_id, 404))
