"""Upload and download."""

import re
from pathlib import Path

from heatproof.cloud import checks
from heatproof.cloud.image import fields, images, rules
from heatproof.cloud.image.content import Content
from heatproof.cloud.tables import Row
from heatproof.cloud.web import Refusal, Reply, Request, not_implemented

_RANGE = re.compile(r"bytes=([0-9]{0,18})-([0-9]{0,18})")


def received(request: Request) -> Content:
    fields.require_type(request, "application/octet-stream")
    content = request.content or Content(request.body)
    promised = request.headers.get("x-openstack-image-size")
    if promised is not None and checks.whole_number(promised) != content.size:
        raise Refusal(400, f"The data has {content.size} bytes, and not the {promised} promised.")
    return content


def flaw(image: Row, content: Content) -> str | None:
    return content.flaw(image["disk_format"]) if image["container_format"] == "bare" else None


def require_queued(image: Row, becoming: str) -> None:
    if (status := image["status"]) != "queued":
        raise Refusal(409, f"Image status transition from {status} to {becoming} is not allowed")


def upload(request: Request, image_id: str) -> Reply:
    state, content = request.state, received(request)
    image = images.find_own(request, image_id, rules.UPLOAD)
    if request.headers.get("x-image-meta-store"):
        raise not_implemented("a choice of stores")
    measured = content.fields(image["disk_format"])
    is_repair = images.is_lost(state, image) and image["os_hash_value"] == measured["os_hash_value"]
    if not is_repair:
        require_queued(image, "saving")
    if not all(image[name] for name in fields.FORMATS):
        raise Refusal(
            400, "Properties disk_format, container_format must be set prior to saving data."
        )
    if reason := flaw(image, content):
        raise Refusal(415, reason)
    state.storage.put("images", image_id, content.file)
    if not is_repair:
        images.revise(state, image, measured | {"status": "active"})
    return 204, None


def _span(asked: str, size: int) -> range:
    if "," in asked:
        raise Refusal(400, "Ask for one range at a time.")
    match = _RANGE.fullmatch(asked)
    first, last = match.groups() if match else ("", "")
    if first:
        span = range(int(first), min(int(last) + 1, size) if last else size)
    else:
        span = range(max(0, size - int(last or 0)), size)
    if not span:
        raise Refusal(416, f"Invalid Range header for an image of {size} bytes.")
    return span


def download(request: Request, image_id: str) -> Reply:
    state, image = request.state, images.find(request, image_id, rules.DOWNLOAD)
    if image["status"] == "deactivated" and not request.caller.is_admin:
        raise Refusal(403, f"Image {image_id} is deactivated, so its data cannot be downloaded.")
    if image["status"] not in images.WITH_DATA:
        return 204, None
    images.require_data(state, image, 410)
    data = state.storage.get("images", image_id) or images.ZEROS[: image["size"]]
    span = _span(request.headers["range"], image["size"]) if "range" in request.headers else None
    request.reply_headers["Content-MD5"] = image["checksum"]
    if span is None or isinstance(data, Path):  # Whatever sends a file cuts the range out of it.
        return 200, data
    request.reply_headers["Content-Range"] = f"bytes {span[0]}-{span[-1]}/{image['size']}"
    return 206, data[span.start : span.stop]
