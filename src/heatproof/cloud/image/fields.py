"""The fields of an image that a request may set. Any other name is a property, holding text."""

from typing import Any

from heatproof.cloud import checks
from heatproof.cloud.web import Refusal, Request, not_implemented

FORMATS = ("disk_format", "container_format")
_DISKS = ("ami", "ari", "aki", "vhd", "vhdx", "vmdk", "raw", "qcow2", "vdi", "iso", "ploop")
_CONTAINERS = ("ami", "ari", "aki", "bare", "ovf", "ova", "docker", "compressed")
_READ_ONLY = (
    *("status", "size", "virtual_size", "checksum", "os_hash_algo", "os_hash_value", "stores"),
    *("created_at", "updated_at", "direct_url", "self", "file", "schema"),
)
_RESERVED = ("location", "deleted", "deleted_at")


def _boolean(value: Any) -> Any:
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
    "visibility": checks.one_of("community", "public", "private", "shared"),
    "disk_format": checks.one_of(None, *_DISKS),
    "container_format": checks.one_of(None, *_CONTAINERS),
    "protected": _boolean,
    "os_hidden": _boolean,
    "min_ram": _amount,
    "min_disk": _amount,
    "tags": lambda value: sorted(set(checks.array(checks.TEXT)(value))),
}
_PROPERTY = checks.text(65535)


def forbidden(rule: str) -> Refusal:
    return Refusal(403, f"You are not authorized to complete {rule} action.")


def require_writable(name: str) -> None:
    if name in _READ_ONLY:
        raise Refusal(403, f"Attribute '{name}' is read-only.")
    if name in _RESERVED or name.startswith("os_glance"):
        raise Refusal(403, f"Attribute '{name}' is reserved.")
    if name == "locations":
        raise not_implemented("image locations")
    if not 0 < len(name) <= 255:
        raise Refusal(400, "Custom property should not be greater than 255 characters.")


def checked(request: Request, name: str, value: Any) -> Any:
    require_writable(name)
    try:
        value = BASE.get(name, _PROPERTY)(value)
    except checks.Invalid as why:
        raise Refusal(400, f"Provided object does not match schema 'image': {why}") from None
    if (name, value) == ("visibility", "public") and not request.caller.is_admin:
        raise forbidden("publicize_image")
    return value
