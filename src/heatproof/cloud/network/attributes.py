"""Neutron's way to declare and validate the attributes of a resource."""

import ipaddress
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from heatproof.cloud.checks import MAX_INT, Check, Invalid, is_uuid, whole_number
from heatproof.cloud.network.errors import invalid_input
from heatproof.cloud.state import State
from heatproof.cloud.tables import Row
from heatproof.cloud.web import Caller, Refusal

Address = ipaddress.IPv4Address | ipaddress.IPv6Address
Block = ipaddress.IPv4Network | ipaddress.IPv6Network

REQUIRED: Any = object()
UNSET: Any = object()  # Left out of the fields; the resource works it out.

_MAC = re.compile(r"[0-9a-fA-F]{2}([:-][0-9a-fA-F]{2}){5}")
_LABEL = re.compile(r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?")


@dataclass(frozen=True, slots=True)
class Attribute:
    check: Check
    default: Any = UNSET
    put: bool = True
    post: bool = True
    role: str = ""  # If it has a rule of its own, who may set it to anything but the default.
    put_role: str = ""  # If an update needs another.
    parts: Mapping[str, str] = field(default_factory=dict)  # Likewise for the keys inside it.
    refers: Callable[[State, Caller, str], Row] | None = None  # Finds what it is the id of.


@lru_cache(maxsize=4096)
def address(text: str) -> Address:
    if "%" in text:
        raise ValueError("an address takes no scope")
    return ipaddress.ip_address(text)


@lru_cache(maxsize=1024)
def block(text: str) -> Block:
    address(text.partition("/")[0])
    return ipaddress.ip_network(text, strict=False)


def string(value: Any) -> Any:
    if not isinstance(value, str):
        raise Invalid(f"'{value}' is not a valid string")
    if len(value) > 255:
        raise Invalid(f"'{value}' exceeds maximum length of 255")
    return value


def not_blank(value: Any) -> Any:
    if not string(value).strip():
        raise Invalid(f"'{value}' Blank strings are not permitted")
    return value


def boolean(value: Any) -> bool:
    word = str(value).lower()
    if word in ("true", "t", "1", "on", "y", "yes"):
        return True
    if word in ("false", "f", "0", "off", "n", "no"):
        return False
    raise invalid_input(f"'{value}' cannot be converted to boolean")


def integer(value: Any) -> int:
    number = whole_number(value)
    if number is None:
        raise invalid_input(f"'{value}' is not an integer")
    return number


def between(lowest: int, highest: int = MAX_INT) -> Check:
    def check(value: Any) -> int:
        number = integer(value)
        if not lowest <= number <= highest:
            raise Invalid(f"'{value}' is not between '{lowest}' and '{highest}'")
        return number

    return check


def uuid(value: Any) -> Any:
    if not is_uuid(value):
        raise Invalid(f"'{value}' is not a valid UUID")
    return value


def ip(value: Any) -> str:
    try:
        return str(address(string(value)))
    except (ValueError, Invalid):
        raise Invalid(f"'{value}' is not a valid IP address") from None


def cidr(value: Any) -> str:
    try:
        if "/" in string(value):
            return str(block(value))
    except (ValueError, Invalid):
        pass
    raise Invalid(f"'{value}' is not a valid IP subnet")


def ip_or_cidr(value: Any) -> Any:
    (cidr if "/" in string(value) else ip)(value)
    return value


def mac(value: Any) -> str:
    if not isinstance(value, str) or not _MAC.fullmatch(value):
        raise Invalid(f"'{value}' is not a valid MAC address")
    return value.lower().replace("-", ":")


def dns_name(value: Any) -> str:
    name: str = string(value).lower()
    if name and not all(_LABEL.fullmatch(label) for label in name.removesuffix(".").split(".")):
        raise Invalid(f"'{name}' not in valid DNS format")
    return name


def dns_domain(value: Any) -> str:
    if string(value) and not value.endswith("."):
        raise Invalid(f"'{value}' is not a FQDN")
    return dns_name(value)


def no_such(what: str, kind: str) -> Check:
    """A reference to a kind of object of which this cloud has none."""

    def check(value: Any) -> None:
        if value is not None:
            raise Refusal(404, f"{what} {string(value)} could not be found.", kind)

    return check


def choice(*choices: Any) -> Check:
    def check(value: Any) -> Any:
        if value not in choices:
            raise Invalid(f"{value} is not in valid_values")
        return value

    return check


def items(item: Check) -> Check:
    """A list without repeats. None is the empty list."""

    def check(value: Any) -> list[Any]:
        if value is None:
            return []
        if not isinstance(value, list):
            raise Invalid(f"'{value}' is not a list")
        result = [item(entry) for entry in value]
        if len(set(map(repr, result))) < len(result):
            raise Invalid(f"Duplicate items in the list: '{value}'")
        return result

    return check


def mapping(required: dict[str, Check], optional: dict[str, Check] | None = None) -> Check:
    known = {**required, **(optional or {})}

    def check(value: Any) -> Row:
        if not isinstance(value, dict):
            raise Invalid(f"'{value}' is not a dictionary")
        if not required.keys() <= value.keys() <= known.keys():
            raise Invalid(
                "Validation of dictionary's keys failed. "
                f"Expected keys: {list(known)} Provided keys: {list(value)}"
            )
        return {name: inner(value[name]) for name, inner in known.items() if name in value}

    return check


def read(name: str, value: Any, check: Check) -> Any:
    try:
        return check(value)
    except Invalid as why:
        raise Refusal(400, f"Invalid input for {name}. Reason: {why}.") from None


def required(name: str, body: Row, check: Check) -> Any:
    if name not in body:
        raise invalid_input(f"The request body must contain '{name}'")
    return read(name, body[name], check)


def member(name: str, body: Row) -> Row:
    found = body.get(name)
    if not isinstance(found, dict):
        raise Refusal(400, f"Unable to find '{name}' in request body")
    return found


NAME = Attribute(string, "")
ENABLED = Attribute(boolean, True)
IP_VERSION = Attribute(lambda value: choice(4, 6)(integer(value)), REQUIRED, put=False)
_ZONE = no_such("AvailabilityZone", "AvailabilityZoneNotFound")
ZONE_HINTS = Attribute(items(lambda zone: _ZONE(string(zone))), [], put=False)
ROUTES = items(mapping({"destination": cidr, "nexthop": ip}))
