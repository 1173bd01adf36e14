"""What the bodies that create, update and rebuild a server may hold, at each microversion."""

import base64
from functools import cache
from typing import Any

from heatproof.cloud import checks
from heatproof.cloud.compute import common
from heatproof.cloud.web import not_implemented

_LABEL = "[a-zA-Z0-9]([a-zA-Z0-9-]{0,61}[a-zA-Z0-9])?"
_SINCE = {"description": 19, "tags": 52, "trusted_image_certificates": 63, "hostname": 90}


def _base64(value: Any) -> Any:
    try:
        base64.b64decode(checks.text(65535)(value))
    except ValueError:
        raise checks.Invalid(f"{value!r} is not a 'base64'") from None
    return value


def _ids(value: Any) -> Any:
    return checks.array(checks.uuid)(value if isinstance(value, list) else [value])


def _group(value: Any) -> Any:
    return checks.array(checks.uuid, 1, 1)(_ids(value))[0]


def _address(family: int) -> checks.Check:
    def check(value: Any) -> str:
        if (":" in (address := checks.ip_address(value))) != (family == 6):
            raise checks.Invalid(f"{value!r} is not a 'ipv{family}'")
        return address

    return check


def _certificates(value: Any) -> None:
    if checks.nullable(checks.array(checks.TEXT, 1, 50))(value):
        raise not_implemented("trusted image certificates")


# Nova's default filters read no others.
HINTS = checks.record({"group": _group, "same_host": _ids, "different_host": _ids}, extra=True)
_FILE = checks.record({"path": checks.TEXT, "contents": _base64}, ["path", "contents"])
_NETWORK = {
    "uuid": checks.TEXT,
    "port": checks.nullable(checks.uuid),
    "fixed_ip": checks.ip_address,
    "tag": common.TAG,
}


def _editable(version: int) -> dict[str, checks.Check]:
    hostname = "[a-zA-Z0-9][a-zA-Z0-9._-]*" if version >= 94 else _LABEL
    return {
        "name": common.NAME,
        "description": checks.OPTIONAL_TEXT,
        "hostname": checks.text(empty=False, pattern=rf"^{hostname}\Z"),
        "accessIPv4": _address(4),
        "accessIPv6": _address(6),
        "OS-DCF:diskConfig": checks.one_of("AUTO", "MANUAL"),
    }


def _buildable(version: int) -> dict[str, checks.Check]:
    return _editable(version) | {
        "adminPass": checks.TEXT,
        "metadata": checks.metadata,
        "trusted_image_certificates": _certificates,
        **({"personality": checks.array(_FILE)} if version < 57 else {}),
    }


@cache
def to_update(version: int) -> checks.Check:
    return common.versioned(_editable(version), _SINCE, version)


@cache
def to_rebuild(version: int) -> checks.Check:
    known = _buildable(version) | {
        "imageRef": checks.uuid,
        "preserve_ephemeral": checks.boolean,
        "key_name": checks.nullable(common.NAME),
        "user_data": checks.nullable(_base64),
    }
    since = _SINCE | {"key_name": 54, "user_data": 57}
    return common.versioned(known, since, version, ("imageRef",))


@cache
def to_create(version: int) -> checks.Check:
    listed = checks.array(common.versioned(_NETWORK, {"tag": 32 if version < 37 else 42}, version))
    known = _buildable(version) | {
        "imageRef": lambda value: value if value == "" else checks.uuid(value),
        "flavorRef": common.reference,
        "networks": lambda v: v if version >= 37 and v in ("auto", "none") else listed(v),
        "availability_zone": common.NAME,
        "block_device_mapping": checks.array(checks.anything),
        "block_device_mapping_v2": checks.array(checks.anything),
        "config_drive": checks.boolean,
        "host": common.NAME,
        "hypervisor_hostname": common.NAME,
        "key_name": common.NAME,
        "min_count": checks.integer(1),
        "max_count": checks.integer(1),
        "return_reservation_id": checks.boolean,
        "security_groups": checks.array(checks.record({"name": common.NAME})),
        "user_data": _base64,
        "tags": common.TAGS,
    }
    since = _SINCE | {"host": 74, "hypervisor_hostname": 74}
    required = ("name", "flavorRef", *(["networks"] if version >= 37 else []))
    return common.versioned(known, since, version, required)
