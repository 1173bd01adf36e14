"""Security groups and their rules."""

from typing import Any

from heatproof.cloud.checks import Invalid, nullable, whole_number
from heatproof.cloud.network import attributes as a
from heatproof.cloud.network.address_groups import ADDRESS_GROUPS
from heatproof.cloud.network.attributes import REQUIRED, Attribute
from heatproof.cloud.network.collection import Collection, check_quota, insert, revise
from heatproof.cloud.state import State
from heatproof.cloud.tables import Row, public
from heatproof.cloud.web import Caller, Refusal

_PROTOCOLS = {
    **{"ah": 51, "dccp": 33, "egp": 8, "esp": 50, "gre": 47, "hopopt": 0, "icmp": 1, "igmp": 2},
    **{"ip": 0, "ipip": 4, "ipv6-encap": 41, "ipv6-frag": 44, "ipv6-icmp": 58, "icmpv6": 58},
    **{"ipv6-nonxt": 59, "ipv6-opts": 60, "ipv6-route": 43, "ospf": 89, "pgm": 113, "rsvp": 46},
    **{"sctp": 132, "tcp": 6, "udp": 17, "udplite": 136, "vrrp": 112},
}
_WITH_PORTS = (6, 17, 33, 132, 136)
_ICMP = (1, 58)
_IPV6_ONLY = (41, 43, 44, 58, 59, 60)
_REMOTES = ("remote_ip_prefix", "remote_group_id", "remote_address_group_id")
_OPEN_RULE: Row = dict.fromkeys(
    ("description", "protocol", "port_range_min", "port_range_max", *_REMOTES)
)


def default_group(state: State, project_id: str) -> Row:
    """The project's default group, made on first use."""
    if group := state.security_groups.first("_default_of", project_id):
        return group
    fields = {"name": "default", "description": "Default security group", "stateful": True}
    group = _add_group(state, fields | {"project_id": project_id, "_default_of": project_id})
    _add_open_rules(state, group, direction="ingress", remote_group_id=group["id"])
    return group


def before_listing(state: State, caller: Caller, filters: dict[str, list[str]]) -> None:
    """A list holds the default group of the project that it is about."""
    named = filters.get("project_id") or filters.get("tenant_id") or [caller.project_id]
    project_id = named[0] if caller.is_admin else caller.project_id
    if project_id == caller.project_id or project_id in state.projects.rows:
        default_group(state, project_id)


def _add_group(state: State, fields: Row) -> Row:
    group = insert(state, state.security_groups, {"_default_of": "", "shared": False, **fields})
    _add_open_rules(state, group, direction="egress")
    return group


def _add_open_rules(state: State, group: Row, **fields: str) -> None:
    owner = {"project_id": group["project_id"], "security_group_id": group["id"]}
    for ethertype in ("IPv4", "IPv6"):
        _add_rule(state, group, {**_OPEN_RULE, **owner, **fields, "ethertype": ethertype})


def _create_group(state: State, caller: Caller, fields: Row) -> Row:
    _check_name(fields)
    default_group(state, fields["project_id"])
    check_quota(state, "security_group_rule", fields["project_id"], more=2)
    return _add_group(state, fields)


def _check_name(fields: Row) -> None:
    if fields.get("name", "").lower() == "default":
        message = "Default security group already exists."
        raise Refusal(409, message, "SecurityGroupDefaultAlreadyExists")


def _check_unused(state: State, group: Row) -> None:
    if state.ports.where("security_groups", group["id"]):
        raise Refusal(409, f"Security Group {group['id']} in use.", "SecurityGroupInUse")


def _update_group(state: State, caller: Caller, group: Row, changes: Row) -> None:
    if group["_default_of"] and "name" in changes:
        message = "Updating default security group not allowed."
        raise Refusal(409, message, "SecurityGroupCannotUpdateDefault")
    _check_name(changes)
    if changes.get("stateful", group["stateful"]) != group["stateful"]:
        _check_unused(state, group)
    revise(state, group, changes)


def _delete_group(state: State, caller: Caller, group: Row) -> None:
    _check_unused(state, group)
    if group["_default_of"] and not caller.is_admin:
        message = "Insufficient rights for removing default security group."
        raise Refusal(409, message, "SecurityGroupCannotRemoveDefault")
    state.security_group_rules.remove_where("security_group_id", group["id"])
    state.security_group_rules.remove_where("remote_group_id", group["id"])
    state.security_groups.remove(group)


def _borrowers(state: State, group: Row) -> list[str]:
    return [port["project_id"] for port in state.ports.where("security_groups", group["id"])]


def _group_view(state: State, group: Row) -> Row:
    rules = state.security_group_rules.where("security_group_id", group["id"])
    return {**public(group), "security_group_rules": [public(rule) for rule in rules]}


SECURITY_GROUPS = Collection(
    "security_group",
    missing=("SecurityGroupNotFound", "Security group {} does not exist"),
    attributes={"name": a.NAME, "description": a.NAME, "stateful": a.ENABLED},
    read_only=("shared", "security_group_rules"),
    create=_create_group,
    update=_update_group,
    delete=_delete_group,
    view=_group_view,
    borrowers=_borrowers,
)


def _protocol(value: Any) -> str | None:
    name = str(value).lower()
    if value is None or name == "any":
        return None
    if name in _PROTOCOLS or whole_number(name) in range(256):
        return name
    raise Refusal(
        400,
        f"Security group rule protocol {value} not supported. Only protocol values "
        f"{(None, 'any', *_PROTOCOLS)} and integer representations [0 to 255] are supported.",
        "SecurityGroupRuleInvalidProtocol",
    )


def _bad_port(value: Any) -> Refusal:
    return Refusal(400, f"Invalid value for port {value}", "SecurityGroupInvalidPortValue")


def _port(value: Any) -> int:
    number = whole_number(value)
    if number is None or not 0 <= number <= 65535:
        raise _bad_port(value)
    return number


def _prefix(value: Any) -> str:
    try:
        block = a.block(a.string(value))
    except (ValueError, Invalid):
        raise Refusal(400, f"Invalid CIDR {value} given as IP prefix.", "InvalidCIDR") from None
    return f"{a.address(value.partition('/')[0])}/{block.prefixlen}"


def _ethertype(value: Any) -> Any:
    known = {"ipv4": "IPv4", "ipv6": "IPv6"}
    return a.choice("IPv4", "IPv6")(known.get(str(value).lower(), value))


def _number(rule: Row) -> int | None:
    return _PROTOCOLS.get(rule["protocol"], whole_number(rule["protocol"]))


def _check_ports(rule: Row) -> None:
    low, high, number = rule["port_range_min"], rule["port_range_max"], _number(rule)
    if low is None and high is None:
        return
    if number is None:
        message = "Must also specify protocol if port range is given."
        raise Refusal(400, message, "SecurityGroupProtocolRequiredWithPorts")
    if number in _WITH_PORTS:
        if 0 in (low, high):
            raise _bad_port(0)
        if low is None or high is None or low > high:
            message = "For TCP/UDP protocols, port_range_min must be <= port_range_max"
            raise Refusal(400, message, "SecurityGroupInvalidPortRange")
    elif number in _ICMP:
        for label, value in (("type (port_range_min)", low), ("code (port_range_max)", high)):
            if value is not None and value > 255:
                message = f"Invalid value for ICMP {label} {value}. It must be 0 to 255."
                raise Refusal(400, message, "SecurityGroupInvalidIcmpValue")
        if low is None:
            raise Refusal(
                400,
                f"ICMP code (port-range-max) {high} is provided but ICMP type (port-range-min) "
                "is missing.",
                "SecurityGroupMissingIcmpType",
            )
    else:
        raise Refusal(
            400,
            f"Ports cannot be specified for protocol {number}. Ports are only supported for "
            "DCCP, SCTP, TCP, UDP, UDPLITE.",
            "SecurityGroupInvalidProtocolForPort",
        )


def _check_rule(rule: Row) -> None:
    _check_ports(rule)
    prefix, ethertype = rule["remote_ip_prefix"], rule["ethertype"]
    if prefix and (":" in prefix) != (ethertype == "IPv6"):
        message = f"Conflicting value ethertype {ethertype} for CIDR {prefix}"
        raise Refusal(400, message, "SecurityGroupRuleParameterConflict")
    if ethertype == "IPv4" and _number(rule) in _IPV6_ONLY:
        message = f"Invalid ethertype IPv4 for protocol {rule['protocol']}."
        raise Refusal(400, message, "SecurityGroupEthertypeConflictWithProtocol")
    if sum(bool(rule[name]) for name in _REMOTES) > 1:
        message = f"Only one of {' or '.join(_REMOTES)} may be provided."
        raise Refusal(400, message, "SecurityGroupMultipleRemoteEntites")


def _normalized(rule: Row) -> Row:
    rule = dict(rule)
    if rule["ethertype"] == "IPv6" and _number(rule) in _ICMP:
        rule["protocol"] = "58" if rule["protocol"].isdigit() else "ipv6-icmp"
    if (rule["port_range_min"], rule["port_range_max"]) == (1, 65535):
        rule["port_range_min"] = rule["port_range_max"] = None
    return rule


def _identity(rule: Row) -> str:
    """Equal for two rules that Neutron counts as the same."""
    prefix = None if rule["remote_ip_prefix"] in ("0.0.0.0/0", "::/0") else rule["remote_ip_prefix"]
    parts = ("security_group_id", "direction", "ethertype", "port_range_min", "port_range_max")
    remote_id = rule["remote_group_id"] or rule["remote_address_group_id"]
    return repr([*(rule[part] for part in parts), _number(rule), prefix, remote_id])


def check_bulk(rules: list[Row]) -> None:
    if len({rule["security_group_id"] for rule in rules}) > 1:
        message = "Only allowed to update rules for one security profile at a time"
        raise Refusal(400, message, "SecurityGroupNotSingleGroupRules")
    if len({_identity(_normalized(rule)) for rule in rules}) < len(rules):
        message = "Duplicate Security Group Rule in POST."
        raise Refusal(409, message, "DuplicateSecurityGroupRuleInPost")


def _add_rule(state: State, group: Row, rule: Row) -> Row:
    prefix = rule["remote_ip_prefix"]
    derived = {
        "normalized_cidr": prefix and str(a.block(prefix)),
        "belongs_to_default_sg": bool(group["_default_of"]),
        "_identity": _identity(rule),
    }
    return insert(state, state.security_group_rules, rule | derived, revision=0)


def _create_rule(state: State, caller: Caller, fields: Row) -> Row:
    group = state.security_groups[fields["security_group_id"]]
    _check_rule(fields)
    rule = _normalized(fields)
    if twin := state.security_group_rules.first("_identity", _identity(rule)):
        message = f"Security group rule already exists. Rule id is {twin['id']}."
        raise Refusal(409, message, "SecurityGroupRuleExists")
    revise(state, group)
    return _add_rule(state, group, rule)


def _delete_rule(state: State, caller: Caller, rule: Row) -> None:
    state.security_group_rules.remove(rule)
    revise(state, state.security_groups[rule["security_group_id"]])


RULES = Collection(
    "security_group_rule",
    missing=("SecurityGroupRuleNotFound", "Security group rule {} does not exist"),
    attributes={
        "description": a.NAME,
        "security_group_id": Attribute(a.string, REQUIRED),
        "direction": Attribute(a.choice("ingress", "egress"), REQUIRED),
        "ethertype": Attribute(_ethertype, "IPv4"),
        "protocol": Attribute(_protocol, None),
        "port_range_min": Attribute(nullable(_port), None),
        "port_range_max": Attribute(nullable(_port), None),
        "remote_ip_prefix": Attribute(nullable(_prefix), None),
        "remote_group_id": Attribute(nullable(a.string), None, refers=SECURITY_GROUPS.find),
        "remote_address_group_id": Attribute(nullable(a.string), None, refers=ADDRESS_GROUPS.find),
    },
    read_only=("normalized_cidr", "belongs_to_default_sg"),
    create=_create_rule,
    update=None,
    delete=_delete_rule,
    container=SECURITY_GROUPS,
)
