"""The fields of an image that a request may set. Any other name is a property, holding text."""

from collections.abc import Sized
from typing import Any

from heatproof.cloud import checks
from heatproof.cloud.web import Refusal, Request, not_implemented

FORMATS = ("disk_format", "container_format")
DISKS = ("ami", "ari", "aki", "vhd", "vhdx", "vmdk", "raw", "qcow2", "vdi", "iso", "ploop")
CONTAINERS = ("ami", "ari", "aki", "bare", "ovf", "ova", "docker", "compressed")
VISIBILITIES = ("community", "public", "private", "shared")
ANSWERS = ("pending", "accepted", "rejected")
MOST = 128  # Tags, properties or members of one image.
_READ_ONLY = (
    *("status", "size", "virtual_size", "checksum", "os_hash_algo", "os_hash_value", "stores"),
    *("created_at", "updated_at", "direct_url", "self", "file", "schema"),
)
_RESERVED = ("location", "deleted", "deleted_at")


def boolean(value: Any) -> Any:
    if type(value) is not bool:
        raise checks.Invalid(f"{value!r} is not of type 'boolean'")
    return value


def _amount(value: Any) -> Any:
    if type(value) is not int:
        raise checks.Invalid(f"{value!r} is not of type 'integer'")
    return checks.integer()(value)


BASE: dict[str, checks.Check] = {
    "id": checks.uuid,
    "name": checks.OPTIONAL_TEXT,
    "owner": checks.OPTIONAL_TEXT,
    "visibility": checks.one_of(*VISIBILITIES),
    "disk_format": checks.one_of(None, *DISKS),
    "container_format": checks.one_of(None, *CONTAINERS),
    "protected": boolean,
    "os_hidden": boolean,
    "min_ram": _amount,
    "min_disk": _amount,
    "tags": lambda value: sorted(set(checks.array(checks.TEXT)(value))),
}
_PROPERTY = checks.text(65535)


def _is_reserved(name: str) -> bool:
    return name in _RESERVED or name.startswith("os_glance")


def is_property(name: str) -> bool:
    return not (name in BASE or name in (*_READ_ONLY, "locations") or _is_reserved(name))


def require_writable(name: str) -> None:
    if name in _READ_ONLY:
        raise Refusal(403, f"Attribute '{name}' is read-only.")
    if _is_reserved(name):
        raise Refusal(403, f"Attribute '{name}' is reserved.")
    if name == "locations":
        raise not_implemented("image locations")
    if not 0 < len(name) <= 255:
        raise Refusal(400, "Custom property should not be greater than 255 characters.")


def checked(name: str, value: Any) -> Any:
    require_writable(name)
    try:
        return BASE.get(name, _PROPERTY)(value)
    except checks.Invalid as why:
        raise Refusal(400, f"Provided object does not match schema 'image': {why}") from None


def require_room(what: str, wanted: Sized, before: Sized = ()) -> None:
    if len(wanted) > max(MOST, len(before)):
        raise Refusal(
            413, f"An image has a limit on its {what}. Attempted: {len(wanted)}, Maximum: {MOST}"
        )


def require_type(request: Request, *allowed: str) -> str:
    given = request.headers.get("content-type", "").partition(";")[0].strip()
    if given not in allowed:
        raise Refusal(415, f"The request's Content-Type must be {' or '.join(allowed)}.")
    return given
