"""Heat's custom constraints: those that can be judged here, and the names of the rest."""

import ipaddress
import json
import re
from collections.abc import Callable
from datetime import datetime

from heatproof.model.values import Json

_CLOUD = {
    "barbican": "container secret",
    "blazar": "reservation",
    "cinder": "backup qos_specs snapshot volume vtype",
    "designate": "zone",
    "glance": "image",
    "ironic": "node portgroup",
    "keystone": "domain group project region role service user",
    "magnum": "cluster_template",
    "manila": "share_network share_snapshot share_type",
    "mistral": "workflow",
    "neutron": "address_scope flow_classifier lbaas.listener lbaas.loadbalancer lbaas.pool "
    "lbaas.provider network port port_pair port_pair_group qos_policy router security_group "
    "segment subnet subnetpool taas.tap_flow taas.tap_service",
    "nova": "flavor host keypair network server",
    "octavia": "availabilityzone availabilityzoneprofile flavor flavorprofile l7policy listener "
    "loadbalancer pool",
    "trove": "flavor",
    "zaqar": "queue",
}
CLOUD_CONSTRAINTS = tuple(
    f"{service}.{kind}" for service, kinds in _CLOUD.items() for kind in kinds.split()
)

_MAC = re.compile(
    r"X{1,2}([:-])X{1,2}(\1X{1,2}){4}|X{1,4}([:.-])X{1,4}\3X{1,4}|X{5,6}[:-]X{5,6}|X{11,12}".replace(
        "X", "[0-9a-fA-F]"
    )
)
_LABEL = re.compile(r"(?!-)[a-zA-Z0-9-]{1,63}(?<!-)")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_DAYS = ("sun", "mon", "tue", "wed", "thu", "fri", "sat")
_CRON_FIELDS: tuple[tuple[int, int, tuple[str, ...]], ...] = (
    (0, 59, ()),
    (0, 23, ()),
    (1, 31, ("l",)),
    (1, 12, _MONTHS),
    (0, 7, _DAYS),
    (0, 59, ()),
    (1970, 2099, ()),
)


def _parses(parse: Callable[[str], object]) -> Callable[[str], bool]:
    def accepts(text: str) -> bool:
        parse(text)
        return True

    return accepts


def _cidr(text: str) -> bool:
    return "/" in text and bool(ipaddress.ip_network(text, strict=False))


def _dns_name(text: str) -> bool:
    if not text:
        return True
    labels = text.removesuffix(".").split(".")
    numeric_top = text.endswith(".") and len(labels) > 1 and labels[-1].isdigit()
    return len(text) <= 255 and not numeric_top and all(map(_LABEL.fullmatch, labels))


def _cron(text: str) -> bool:
    if re.fullmatch("|@(yearly|annually|monthly|weekly|daily|midnight|hourly)", text):
        return True
    fields = text.lower().split()
    for field, (least, most, words) in zip(fields, _CRON_FIELDS, strict=False):
        for part in field.split(","):
            match = re.fullmatch(r"(?:[*?]|(\w+)(?:-(\w+))?)(?:/0*[1-9]\d*|#[1-5])?", part)
            if match is None:
                return False
            ends = filter(None, match.groups())
            if not all(end in words or least <= int(end.removeprefix("l")) <= most for end in ends):
                return False
    return 5 <= len(fields) <= 7


def _timezone(text: str) -> bool:
    import zoneinfo

    return not text or bool(zoneinfo.ZoneInfo(text))


_address = _parses(ipaddress.ip_address)
_time = _parses(datetime.fromisoformat)
FORMATS: dict[str, tuple[str, Callable[[str], bool]]] = {
    "ip_addr": ("an IP address", _address),
    "net_cidr": ("a CIDR such as 10.0.0.0/24", _cidr),
    "ip_or_cidr": ("an IP address or a CIDR", lambda text: _cidr(text) or _address(text)),
    "mac_addr": ("a MAC address", lambda text: bool(_MAC.fullmatch(text))),
    "dns_name": ("a DNS name", _dns_name),
    "rel_dns_name": (
        "a DNS name with no final dot",
        lambda text: not text.endswith(".") and len(text) <= 252 and _dns_name(text),
    ),
    "dns_domain": (
        "a DNS name with a final dot",
        lambda text: not text or (text.endswith(".") and _dns_name(text)),
    ),
    "iso_8601": ("an ISO 8601 time", _time),
    # Whether it has passed is for the service to say: a stored goal must stay valid.
    "expiration": ("an ISO 8601 time", lambda text: not text or _time(text.strip())),
    "cron_expression": ("a cron expression", _cron),
    "timezone": ("a time zone such as Europe/Paris", _timezone),
    "json_string": ("JSON", lambda text: not text or _parses(json.loads)(text)),
    "test_constr": ("a string", lambda _: True),
}


def format_fault(name: str, value: Json) -> str | None:
    """What the value must be, if it is not that."""
    description, accepts = FORMATS[name]
    try:
        if isinstance(value, str) and accepts(value):
            return None
    except (ValueError, LookupError, OSError, RecursionError):
        pass
    return f"must be {description}"
