"""The JSON schemas from which some clients build their commands and check their requests."""

from typing import Any

from heatproof.cloud.image import fields
from heatproof.cloud.tables import Row
from heatproof.cloud.web import Refusal, Reply, Request, not_implemented

_UUID = "^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$"
_STATUSES = (
    *("queued", "saving", "uploading", "importing", "active", "deactivated"),
    *("killed", "deleted", "pending_delete"),
)


def _field(kind: str, description: str, **more: Any) -> Row:
    """A kind that ends in "?" may be null."""
    kinds = ["null", kind[:-1]] if kind.endswith("?") else kind
    return {"type": kinds, "description": description, **more}


def _fixed(kind: str, description: str, **more: Any) -> Row:
    return _field(kind, description, readOnly=True, **more)


def _links(**relations: str) -> list[Row]:
    return [{"rel": relation, "href": f"{{{field}}}"} for relation, field in relations.items()]


_IMAGE = {
    "name": "image",
    "properties": {
        "id": _field("string", "The image's id", pattern=_UUID),
        "name": _field("string?", "A name, which need not be unique", maxLength=255),
        "owner": _field("string?", "The project that owns it", maxLength=255),
        "status": _fixed("string", "Where it is in its life", enum=_STATUSES),
        "visibility": _field("string", "Who may use it", enum=fields.VISIBILITIES),
        "protected": _field("boolean", "Whether deleting it is refused"),
        "os_hidden": _field("boolean", "Whether lists leave it out unless asked"),
        "disk_format": _field("string?", "The disk's format", enum=(None, *fields.DISKS)),
        "container_format": _field(
            "string?", "What the disk is wrapped in", enum=(None, *fields.CONTAINERS)
        ),
        "min_ram": _field("integer", "The least memory that it boots with, in MiB"),
        "min_disk": _field("integer", "The smallest disk that it boots from, in GiB"),
        "tags": _field("array", "Labels", items={"type": "string", "maxLength": 255}),
        "size": _fixed("integer?", "The size of the data, in bytes"),
        "virtual_size": _fixed("integer?", "The size of the disk, in bytes"),
        "checksum": _fixed("string?", "The MD5 of the data", maxLength=32),
        "os_hash_algo": _fixed("string?", "The algorithm of os_hash_value", maxLength=64),
        "os_hash_value": _fixed("string?", "A secure hash of the data", maxLength=128),
        "created_at": _fixed("string", "When it was created"),
        "updated_at": _fixed("string", "When it last changed"),
        "self": _fixed("string", "The path of the image"),
        "file": _fixed("string", "The path of its data"),
        "schema": _fixed("string", "The path of this schema"),
    },
    "additionalProperties": {"type": "string"},
    "links": _links(self="self", enclosure="file", describedby="schema"),
}
_MEMBER = {
    "name": "member",
    "properties": {
        "member_id": _field("string", "The project that the image is offered to"),
        "image_id": _field("string", "The image's id", pattern=_UUID),
        "status": _field("string", "The project's answer", enum=fields.ANSWERS),
        "created_at": _field("string", "When the image was offered"),
        "updated_at": _field("string", "When the answer last changed"),
        "schema": _fixed("string", "The path of this schema"),
    },
}


def _collection(name: str, item: Row) -> Row:
    paths = {path: {"type": "string"} for path in ("first", "next", "schema")}
    return {
        "name": name,
        "properties": {name: {"type": "array", "items": item}, **paths},
        "links": _links(first="first", next="next", describedby="schema"),
    }


_SCHEMAS = {
    "image": _IMAGE,
    "images": _collection("images", _IMAGE),
    "member": _MEMBER,
    "members": _collection("members", _MEMBER),
}


def show(request: Request, name: str) -> Reply:
    if name not in _SCHEMAS:
        raise Refusal(404, not_implemented(f"the schema {name}").message)
    return 200, _SCHEMAS[name]
