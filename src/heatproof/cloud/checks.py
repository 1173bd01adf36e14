"""Validation of request bodies, with the wording of the services that use JSON Schema.

A check takes a value and returns it, converted if need be, or raises `Invalid`.
"""

import ipaddress
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from heatproof.cloud.tables import Row
from heatproof.cloud.web import Refusal

Check = Callable[[Any], Any]

_UUID = re.compile(r"[0-9a-fA-F]{8}(-?[0-9a-fA-F]{4}){3}-?[0-9a-fA-F]{12}")
_DIGITS = re.compile(r"-?[0-9]{1,18}")
_TRUE = ("True", "TRUE", "true", "1", "ON", "On", "on", "YES", "Yes", "yes")
_FALSE = ("False", "FALSE", "false", "0", "OFF", "Off", "off", "NO", "No", "no")
MAX_INT = 2**31 - 1


class Invalid(Exception):
    """The argument says why."""


def is_uuid(value: Any) -> bool:
    return isinstance(value, str) and _UUID.fullmatch(value) is not None


def whole_number(value: Any) -> int | None:
    if type(value) is int:
        return value
    return int(value) if isinstance(value, str) and _DIGITS.fullmatch(value) else None


def anything(value: Any) -> Any:
    return value


def _of_type(value: Any, kind: type, name: str) -> None:
    if not isinstance(value, kind):
        raise Invalid(f"{value!r} is not of type '{name}'")


def text(longest: int = 255, *, empty: bool = True, pattern: str | None = None) -> Check:
    matches = re.compile(pattern).search if pattern else None

    def check(value: Any) -> Any:
        _of_type(value, str, "string")
        if not value and not empty:
            raise Invalid("'' should be non-empty")
        if len(value) > longest:
            raise Invalid(f"{value!r} is too long")
        if matches and not matches(value):
            raise Invalid(f"{value!r} does not match {pattern!r}")
        return value

    return check


def integer(lowest: int = 0, highest: int = MAX_INT) -> Check:
    def check(value: Any) -> int:
        number = whole_number(value)
        if number is None:
            _of_type(value, str, "integer', 'string")
            raise Invalid(f"{value!r} does not match '^[0-9]+$'")
        if number < lowest:
            raise Invalid(f"{number} is less than the minimum of {lowest}")
        if number > highest:
            raise Invalid(f"{number} is greater than the maximum of {highest}")
        return number

    return check


def boolean(value: Any) -> bool:
    if value is True or value in _TRUE:
        return True
    if value is False or value in _FALSE:
        return False
    raise Invalid(f"{value!r} is not of type 'boolean'")


def uuid(value: Any) -> Any:
    if not is_uuid(value):
        raise Invalid(f"{value!r} is not a 'uuid'")
    return value


def ip_address(value: Any) -> str:
    _of_type(value, str, "string")
    try:
        return str(ipaddress.ip_address(value))
    except ValueError:
        raise Invalid(f"{value!r} is not valid under any of the given schemas") from None


def one_of(*choices: Any) -> Check:
    def check(value: Any) -> Any:
        if value not in choices:
            raise Invalid(f"{value!r} is not one of {list(choices)}")
        return value

    return check


def nullable(inner: Check) -> Check:
    return lambda value: None if value is None else inner(value)


def array(item: Check, shortest: int = 0, longest: int = MAX_INT) -> Check:
    def check(value: Any) -> list[Any]:
        _of_type(value, list, "array")
        if not shortest <= len(value) <= longest:
            raise Invalid(f"{value!r} is too {'short' if len(value) < shortest else 'long'}")
        return [item(entry) for entry in value]

    return check


def record(
    fields: Mapping[str, Check], required: Iterable[str] = (), *, extra: bool = False
) -> Check:
    """An object with these fields. With `extra`, others are dropped instead of refused."""

    def check(value: Any) -> Row:
        _of_type(value, dict, "object")
        for name in required:
            if name not in value:
                raise Invalid(f"{name!r} is a required property")
        result = {}
        for name, entry in value.items():
            if name in fields:
                result[name] = checked(name, entry, fields[name])
            elif not extra:
                raise Invalid(f"Additional properties are not allowed ({name!r} was unexpected)")
        return result

    return check


_METADATA_KEY = text(pattern=r"^[a-zA-Z0-9-_:. /]{1,255}$")
TEXT = text()
OPTIONAL_TEXT = nullable(TEXT)


def metadata(value: Any) -> Row:
    _of_type(value, dict, "object")
    return {_METADATA_KEY(key): checked(key, entry, TEXT) for key, entry in value.items()}


def checked(name: str, value: Any, check: Check) -> Any:
    try:
        return check(value)
    except Invalid as why:
        raise Refusal(
            400, f"Invalid input for field/attribute {name}. Value: {value}. {why}"
        ) from None


def member(body: Row, name: str, check: Check) -> Any:
    """The checked value of a member that the body must have."""
    if name not in body:
        raise Refusal(400, f"'{name}' is a required property")
    return checked(name, body[name], check)
