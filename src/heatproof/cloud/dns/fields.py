"""What a zone's and a record set's fields may hold."""

import ipaddress
import re
from collections.abc import Callable, Mapping
from typing import Any

from heatproof.cloud import checks
from heatproof.cloud.checks import Check, Invalid
from heatproof.cloud.tables import Row
from heatproof.cloud.web import Refusal, Request

_LABELS = r"(?:(?!-)[\w-]{1,63}(?<!-)\.)+"
_DOMAIN = rf"(?!.{{255}}){_LABELS}"
_SHORT = r"(?:0|[1-9]\d{0,3}|[1-5]\d{4}|6[0-4]\d{3}|65[0-4]\d\d|655[0-2]\d|6553[0-5])"
_QUOTED = r'"(?:[^"\n]|(?<=\\)"){0,253}"'
_FORMS = {
    **dict.fromkeys(("CNAME", "NS", "PTR"), _DOMAIN),
    "MX": rf"{_SHORT} \S*\.",
    "SRV": rf"{_SHORT} {_SHORT} {_SHORT} (?:\.|{_DOMAIN})",
    "TXT": rf'(?!")\S{{1,255}}(?<!")|{_QUOTED}|(?=.{{256}}){_QUOTED}(?: {_QUOTED})+',
    "SPF": r'(?!")\S+(?<!")|"(?:[^"\n]|(?<=\\)")*"',
    "SSHFP": r"[0-4] [0-2] (?:[0-9A-Fa-f]{10,40}|[0-9A-Fa-f]{64})",
    "CAA": r"[01] (?:issue|issuewild|iodef) .+",
    "CERT": rf"(?:[A-Z]+|\d+) {_SHORT} [A-Z0-9-]+ [\w+/=]+",
    "NAPTR": rf"{_SHORT} {_SHORT} \S+ \S+ \S+ (?:\.|{_DOMAIN})",
    "SOA": rf"{_DOMAIN} {_DOMAIN}(?: \d+){{5}}",
}
_ADDRESSES = {"A": ipaddress.IPv4Address, "AAAA": ipaddress.IPv6Address}
_NAMES = {"SRV": rf"(?:_[\w-]+\.){{2}}{_LABELS}", "NS": _DOMAIN}


def _matching(pattern: str, what: str) -> Check:
    def check(value: Any) -> Any:
        if not (isinstance(value, str) and re.fullmatch(pattern, value[:5000], re.ASCII)):
            raise Invalid(f"{value!r} is not {what}")
        return value

    return check


def _each(check: Check) -> Check:
    def check_list(value: Any) -> Any:
        if not isinstance(value, list):
            raise Invalid(f"{value!r} is not a valid list")
        return list(dict.fromkeys(map(check, value)))

    return check_list


def _ttl(value: Any) -> int | None:
    number = checks.whole_number(value)
    if value is not None and (number is None or not 0 <= number <= checks.MAX_INT):
        raise Invalid(f"{value!r} is not a valid TTL")
    return number


def _master(value: Any) -> str:
    try:
        host = re.sub(r"^([^:]*):\d{1,5}$|^\[(.*)\]:\d{1,5}$", r"\1\2", value)
        ipaddress.ip_address(host)
    except (TypeError, ValueError):
        raise Invalid(f"{value!r} is not an IP address, with or without a port") from None
    return host if value.endswith(":53") and host != value else str(value)


def _attributes(value: Any) -> Row:
    if not isinstance(value, dict):
        raise Invalid(f"{value!r} is not of type 'object'")
    return {checks.text(50)(key): checks.text(50)(each) for key, each in value.items()}


def record_of(kind: str) -> Check:
    if kind in _FORMS:
        return _matching(_FORMS[kind], f"a '{kind}' Record")

    def check(value: Any) -> Any:
        try:
            _ADDRESSES[kind](checks.TEXT(value))
        except ValueError:
            raise Invalid(f"{value!r} is not a '{kind}' Record") from None
        return value

    return check


def name_for(kind: str) -> Check:
    return _matching(_NAMES.get(kind, rf"(?!.{{255}})(?:\*\.)?{_LABELS}"), "a host name")


_COMMON: dict[str, Check] = {"description": checks.nullable(checks.text(160)), "ttl": _ttl}
ZONE = _COMMON | {
    "name": _matching(_DOMAIN, "a domain name"),
    "email": _matching(r"(?=[^@]+@[^@]+$)(?:[\w-]{1,63}[.@])+[\w-]{1,63}", "an email"),
    "type": checks.one_of("PRIMARY", "SECONDARY"),
    "masters": _each(_master),
    "attributes": _attributes,
}
RECORD_SET = _COMMON | {
    "name": checks.TEXT,
    "type": checks.one_of(*_FORMS, *_ADDRESSES),
    "records": _each(checks.text(5000)),
}


def invalid(why: object) -> Refusal:
    return Refusal(400, str(why), "invalid_object")


def checked(check: Callable[[Any], Any], value: Any) -> Any:
    try:
        return check(value)
    except Invalid as why:
        raise invalid(why) from None


def parse(request: Request, known: Mapping[str, Check], old: Row | None = None) -> Row:
    given = request.json("Invalid JSON")
    fixed = [key for key in ("name", "type") if old and given.get(key, old[key]) != old[key]]
    if unknown := [*(key for key in given if key not in known), *fixed]:
        message = f"Provided object does not match schema. Keys {unknown} are not valid"
        raise Refusal(400, message, "invalid_object")
    return {key: checked(known[key], value) for key, value in given.items()}
