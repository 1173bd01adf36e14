"""Suitable values for a template's parameters, from their names, types and constraints."""

import json
import re
from ipaddress import ip_network
from itertools import count, islice
from uuid import UUID

from heatproof.template.formats import FORMATS, format_fault
from tests.support.project import PUBLIC_KEY

PUBLIC_ADDRESS = "172.24.15.250"
_PLACEHOLDER = re.compile(
    r"^PUT |^ASSIGN |GOES_HERE|"
    r"^normal or |^<.*>$|CHANGE.?ME|YOUR[ _-]|REPLACE[ _-]?ME|^TODO|^x{4,}",
    re.I,
)
_BY_CONSTRAINT = {
    "glance.image": "cirros",
    "nova.flavor": "m1.small",
    "nova.keypair": "sample",
    "neutron.security_group": "default",
    "neutron.router": "router1",
    "keystone.project": "demo",
    "keystone.user": "demo",
}
_OUTSIDE = r"^(?!.*private).*(public|ext(?![a-z])|external|floating|fip|provider|pool)"
# The first that matches a parameter's name, in lower case and with underscores between its words.
_BY_NAME = (
    (r"(availability_?zone|^az$|_az$|^zone$|(server|instance|volume)_zone)", "nova"),
    (r"pub(lic)?_?(ssh_)?keys?$|key_value|ssh_pub|authorized_key", PUBLIC_KEY),
    (r"key_?(pair|name)|(^|ssh_|nova_|server_)key$", "sample"),
    (r"vnic_type", "normal"),
    (r"(user|group|role|project)_domain$", "Default"),
    (r"float.*_id$", "an-address"),
    (r"flavou?r|instance_type", "m1.small"),
    (r"image", "cirros"),
    (r"cidr|(net|subnet|ip)_(range|prefix|address)$|ip_prefix", "CIDR"),
    (r"volume_type", "__DEFAULT__"),
    (r"(dns|name_?servers?)(_?(name_?)?servers?|_ip|_list|_?\d)*$", "192.0.2.53"),
    (r"sec(urity)?_?gr(ou)?ps?(_ids?|_names?)?$|(^|_)sg$", "default"),
    (rf"({_OUTSIDE}).*subnet", "public-subnet"),
    (r"subnet(_id|_name|_uuid)?\d*$", "private-subnet"),
    (rf"({_OUTSIDE}).*net(work)?|floating_(ip_)?pool", "public"),
    (r"net(work)?s?(_id|_name|_uuid)?_?\d*$", "private"),
    (r"router(_id|_name)?$", "router1"),
    (r"float.*(ip|address)|^fip", PUBLIC_ADDRESS),
    (
        r"(^|_)(start|first|end|last)(_|$).*ip|(pool|range|ip|dhcp).*(start|end|first|last)$",
        "ADDRESS",
    ),
    (r"(^|_)(v?ip|gateway|gw|addr(ess)?)(_addr(ess)?)?(_?\d+)?$", "ADDRESS"),
    (r"timeout", "600"),
    (r"(^|_)port(_number)?$", "8080"),
    (r"size|count|number|num_|capacity|instances$", "1"),
    (r"url|endpoint", "http://192.0.2.1/"),
    (r"email", "owner@example.com"),
    (r"region(_name)?$", "RegionOne"),
    (r"zone|domain", "example.com."),
)
_FALLBACKS = (
    "Passw0rdPassw0rd",
    "Passw0rd",
    "Pass-w0rd",
    "example1",
    "example",
    "abc",
    "example.com",
    "1",
    "10.0.0.9",
)


def words_of(name):
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[-. ]", "_", name).lower()


def _constraints(definition):
    found = {k: v for each in definition.get("constraints") or () for k, v in each.items()}
    for ours, theirs in (
        ("allowed_values", "AllowedValues"),
        ("allowed_pattern", "AllowedPattern"),
    ):
        found |= {ours: definition[theirs]} if theirs in definition else {}
    for ours, theirs in (("length", "Length"), ("range", "Value")):
        ends = {end: definition.get(end.title() + theirs) for end in ("min", "max")}
        found |= {ours: ends} if any(ends.values()) else {}
    listed = [found, *(definition.get("constraints") or ())]
    return found | {
        "patterns": [each["allowed_pattern"] for each in listed if "allowed_pattern" in each]
    }


def _fits(text, constraints):
    length, custom = constraints.get("length") or {}, constraints.get("custom_constraint")
    return (
        int(length.get("min") or 0) <= len(text) <= int(length.get("max") or 9999)
        and all(re.fullmatch(pattern, text) for pattern in constraints["patterns"])
        and (not custom or custom not in FORMATS or not format_fault(custom, text))
    )


def _address(words, serials, near):
    """In the latest CIDR that the template has, if it names a part of a subnet."""
    for pattern, index in (("gateway|gw", 1), ("start|first", 10), ("end|last", -10)):
        if near and re.search(pattern, words):
            return str(near[index])
    return f"10.0.0.{next(serials)}"


def _guess(name, definition, serials, near):
    constraints, words = _constraints(definition), words_of(name)
    kind = str(definition.get("type") or definition.get("Type")).lower()
    text = next((value for pattern, value in _BY_NAME if re.search(pattern, words)), None)
    text = _BY_CONSTRAINT.get(custom := constraints.get("custom_constraint"), text)
    if custom in ("neutron.network", "nova.network", "neutron.subnet"):
        text = ("public" if re.search(_OUTSIDE, words) else "private") + "-subnet" * (
            "sub" in custom
        )
    if text in ("private", "private-subnet"):
        text = words  # It is made to suit the template.
    elif text == "CIDR" or custom == "net_cidr":
        text = f"10.{next(serials)}.0.0/24"
    elif text == "ADDRESS" or custom == "ip_addr":
        text = _address(words, serials, near)
    if allowed := constraints.get("allowed_values"):
        return text if text in allowed else str(allowed[0])
    if kind == "number":
        bounds, number = constraints.get("range") or {}, int(text) if str(text).isdecimal() else 1
        return str(min(max(number, int(bounds.get("min") or 0)), int(bounds.get("max") or 9999)))
    if kind in ("json", "boolean"):
        return "{}" if kind == "json" else "false"
    usual = words.replace("_", "-")
    choices = [*filter(None, [text]), usual, *_FALLBACKS, str(UUID(int=0xABC))]
    return next((each for each in choices if _fits(each, constraints)), usual)


def guess_parameters(template, stated):
    """For those with no value or a placeholder, and for zones. `stated` are the environments'."""
    serials, guesses, near = count(100), {}, None
    for name, definition in (
        template.get("parameters") or template.get("Parameters") or {}
    ).items():
        if not isinstance(definition, dict):
            continue
        value = stated.get(name, definition.get("default", definition.get("Default")))
        is_zone = value and re.search(_BY_NAME[0][0], words_of(name))
        is_key = re.search(_BY_NAME[1][0], words_of(name)) and "ssh-" in json.dumps(value)
        if value is None or is_zone or is_key or _PLACEHOLDER.search(str(value)):
            value = guesses[name] = _guess(name, definition, serials, near)
        if re.fullmatch(r"[\d.]+\.0/(1\d|2[0-7]|8)", str(value)):
            near = ip_network(value, strict=False)
    return guesses


_BY_COMPLAINT = {
    "EIP must be": PUBLIC_ADDRESS,
    "must be an IP address": "10.0.0.{}",
    "must be a CIDR": "10.{}.0.0/24",
    "must be a list": "[]",
    "true or false": "false",
    "number": "1",
}


def better_guesses(guesses, problems, lines_of):
    """For each guess that is used on, or just under, a line that is complained of."""
    better = {}
    for serial, problem in enumerate(problems, 150):
        value = next((v for k, v in _BY_COMPLAINT.items() if k in problem.message), None)
        if value and problem.span:
            lines = lines_of(problem.span.file)[problem.span.line - 1 :][:2]
            named = (name for line in lines for name in re.findall(r"\w+", line) if name in guesses)
            better |= dict.fromkeys(islice(named, 1), value.format(serial))
    return better
