"""Security groups, and rules both inline and on their own."""

import json
from collections.abc import Iterable
from ipaddress import ip_network

from heatproof.model.objects import Object
from heatproof.model.requests import Request
from heatproof.model.steps import Claim, Write
from heatproof.model.values import Json, Properties, is_known
from heatproof.resources.base import Mistakes, at_most_one, id_of, known, mark_text, without_mark
from heatproof.resources.collections import PORTS, RULES, SECURITY_GROUPS
from heatproof.resources.comparing import Pair, is_another_stacks
from heatproof.resources.neutron.base import NAME, NeutronType, ports_in_the_way
from heatproof.resources.world import Refusal, World
from heatproof.template.schema import UPDATE, Boolean, Integer, List, Map, Property, String

_RULE: dict[str, Property] = {
    "description": String(),
    "direction": String(default="ingress", allowed=("ingress", "egress")),
    "ethertype": String(default="IPv4", allowed=("IPv4", "IPv6")),
    "port_range_max": Integer(minimum=0, maximum=65535),
    "port_range_min": Integer(minimum=0, maximum=65535),
    "remote_ip_prefix": String(format="net_cidr"),
}
_DEFAULT_EGRESS = [{"direction": "egress", "ethertype": each} for each in ("IPv4", "IPv6")]
_PROTOCOL_NAMES = {
    "1": "icmp", "6": "tcp", "17": "udp", "33": "dccp", "47": "gre", "50": "esp", "51": "ah",
    "58": "ipv6-icmp", "icmpv6": "ipv6-icmp", "89": "ospf", "112": "vrrp", "132": "sctp",
    "136": "udplite", "any": None,
}  # fmt: skip


def _identity(rule: Json) -> str:
    """Two rules of a group with the same identity are duplicates to Neutron."""
    protocol = str(rule.get("protocol") or "any").lower()
    named = _PROTOCOL_NAMES.get(protocol, protocol)
    if named == "icmp" and rule["ethertype"] == "IPv6":
        named = "ipv6-icmp"
    prefix = rule.get("remote_ip_prefix") and ip_network(rule["remote_ip_prefix"], False)
    ports = [rule.get("port_range_min"), rule.get("port_range_max")]
    if ports == [1, 65535]:
        ports = [None, None]
    remote = str(prefix) if prefix and prefix.prefixlen else rule.get("remote_group_id")
    return json.dumps([rule["direction"], rule["ethertype"], named, *ports, remote])


def _inline_rules(properties: Properties, group_id: str | None) -> dict[str, Json]:
    rules = {}
    for given in properties.get("rules", ()):
        rule = {key: value for key, value in given.items() if value != ""}
        if rule.pop("remote_mode") == "remote_group_id":
            rule.pop("remote_ip_prefix", None)
            rule.setdefault("remote_group_id", group_id)
        else:
            rule.pop("remote_group_id", None)
        if "protocol" in rule:
            rule["protocol"] = rule["protocol"].lower()
        rules[_identity(rule)] = rule
    return rules


def _wanted_rules(properties: Properties, group_id: str) -> dict[str, Json]:
    """An egress rule in the template takes the place of the default ones."""
    rules = _inline_rules(properties, group_id)
    if all(rule["direction"] != "egress" for rule in rules.values()):
        rules |= {_identity(rule): rule for rule in _DEFAULT_EGRESS}
    return rules


def _add_rules(group_id: str, rules: list[Json]) -> Write:
    rules = [{**rule, "security_group_id": group_id} for rule in rules]
    request = Request("network", "POST", RULES.path, {RULES.listing: rules})
    return Write(request, f"add {len(rules)} rules to security group {group_id}")


def _remove_rule(rule: Json) -> Write:
    return Write(RULES.delete(rule["id"]), f"remove rule {rule['id']}")


def _in_words(rule: Json) -> str:
    direction, ethertype, protocol, low, high, remote = json.loads(_identity(rule))
    ports = "-".join(str(each) for each in dict.fromkeys((low, high)) if each is not None)
    words = [direction, ethertype, protocol or "any", ports]
    words += ["from" if direction == "ingress" else "to", remote or "anywhere"]
    return " ".join(filter(None, words))


class SecurityGroup(NeutronType):
    name = "OS::Neutron::SecurityGroup"
    collection = SECURITY_GROUPS
    properties = {
        "name": NAME,
        "description": String(on_change=UPDATE),
        "rules": List(
            Map(
                {
                    **_RULE,
                    "protocol": String(),
                    "remote_group_id": String(refers_to="security group"),
                    "remote_mode": String(
                        default="remote_ip_prefix", allowed=("remote_ip_prefix", "remote_group_id")
                    ),
                }
            ),
            default=[],
            on_change=UPDATE,
        ),
        "stateful": Boolean(on_change=UPDATE),
    }
    not_sent = ("rules",)
    cleared = {"stateful": True}
    set_after_create = ("description", "rules")

    def mistakes(self, properties: Properties) -> Mistakes:
        if properties.get("name") == "default":
            yield "name", "Neutron keeps the name 'default' for the project's own group"

    def update(self, row: Object, body: Json, world: World) -> Write | None:
        return super().update(row, body, world) or self._update_rules(row, body, world)

    def _update_rules(self, row: Object, body: Json, world: World) -> Write | None:
        """Adds before it removes, and leaves alone the rules that it did not make."""
        group_id = id_of(row)
        have = {_identity(rule): rule for rule in body["security_group_rules"]}
        wanted = _wanted_rules(row.properties, group_id)
        inline = _inline_rules(row.properties, group_id)
        earlier = [_wanted_rules(each, group_id) for each in row.past]
        made = {key for rules in earlier for key in rules} | set(map(_identity, _DEFAULT_EGRESS))
        # A cloud may give new groups no egress rules: put back only those that we took away.
        missing = [
            rule
            for key, rule in wanted.items()
            if key not in have and (key in inline or any(key not in each for each in earlier))
        ]
        if missing:
            return _add_rules(group_id, missing)
        for key, rule in have.items() if "rules" in row.changed else ():
            if world.ours(rule["id"]):
                continue
            described = (wanted.get(key) or {}).get("description", "")
            stale = key in inline and described != (rule.get("description") or "") and row.past
            if stale or (key in made and key not in wanted):
                return _remove_rule(rule)
        return None

    def learn(self, row: Object, body: Json, world: World) -> dict[str, Json]:
        """A cloud may give each new group rules of its own choice."""
        learnt, inline = super().learn(row, body, world), _inline_rules(row.properties, row.id)
        have = map(_identity, body["security_group_rules"])
        return learnt if row.seen else learnt | {"came_with": [k for k in have if k not in inline]}

    def compare(self, row: Object, body: Json, world: World) -> dict[str, Pair]:
        """Where the template lists rules, any that no stack has made is one too many."""
        group_id, inline = id_of(row), _inline_rules(row.properties, row.id)
        have = {_identity(rule): rule for rule in body["security_group_rules"]}
        came_with = row.data.get("came_with", [*filter(have.get, map(_identity, _DEFAULT_EGRESS))])
        wanted = _wanted_rules(row.properties, group_id)
        wanted = {key: rule for key, rule in wanted.items() if key in inline or key in came_with}
        missing = [rule for key, rule in wanted.items() if key not in have]
        extra = [
            rule
            for key, rule in have.items()
            if inline and key not in wanted and key not in came_with
            if not world.holders(Claim("rule of group", group_id, key))
            if without_mark(rule) is rule and not is_another_stacks(world, rule["id"])
        ]
        undo = _remove_rule(extra[0]) if extra else None
        pair = Pair(
            [_in_words(rule) for rule in wanted.values()],
            [_in_words(rule) for rule in (*(wanted[k] for k in wanted if k in have), *extra)],
            _add_rules(group_id, missing) if missing else undo,
        )
        return super().compare(row, body, world) | {"rules": pair}

    def wants(self, row: Object, body: Json, world: World) -> Iterable[Claim]:
        """A rule that moves the other way needs no claim: the group is updated before its rules."""
        rules = _inline_rules(row.properties, row.id) if row.id else {}
        return [Claim("rule of group", id_of(row), key) for key in rules]

    def blocker(self, row: Object, world: World) -> str | None:
        ports = world.search(PORTS, security_groups=id_of(row))
        return ports_in_the_way([port for port in ports if row.id in port["security_groups"]])


class SecurityGroupRule(NeutronType):
    """A rule's description cannot be changed, so one that has a description carries no mark.

    It is then known by its content, which is unique in its group and was absent beforehand.
    """

    name = "OS::Neutron::SecurityGroupRule"
    collection = RULES
    properties = {
        **_RULE,
        "security_group": String(required=True, refers_to="security group"),
        "protocol": String(default="tcp"),
        "remote_group": String(refers_to="security group"),
    }
    renamed = {"security_group": "security_group_id", "remote_group": "remote_group_id"}
    set_after_create = ()
    is_link = True

    def mistakes(self, properties: Properties) -> Mistakes:
        yield from at_most_one(properties, "remote_group", "remote_ip_prefix")
        low, high = properties.get("port_range_min"), properties.get("port_range_max")
        protocol = properties["protocol"]
        ranged = known(protocol) and "icmp" not in str(_PROTOCOL_NAMES.get(protocol, protocol))
        if ranged and isinstance(low, int) and isinstance(high, int) and high < low:
            yield "port_range_max", "port_range_max is below port_range_min"

    def _rule(self, properties: Properties) -> Properties:
        rule = {
            self.renamed.get(key, key): value for key, value in properties.items() if value != ""
        }
        if "protocol" in rule:
            rule["protocol"] = rule["protocol"].lower()
        return rule

    def _duplicates(self, row: Object, world: World) -> list[Json]:
        group = world.get(SECURITY_GROUPS, row.properties["security_group"])
        identity = _identity(self._rule(row.properties))
        rules = group["security_group_rules"] if group else ()
        return [rule for rule in rules if _identity(rule) == identity]

    def is_marked(self, row: Object) -> bool:
        return not row.properties.get("description")

    def create(self, row: Object, world: World) -> Write | None:
        if not self.is_marked(row) and (existing := self._duplicates(row, world)):
            raise Refusal(f"the group has this rule already, as {existing[0]['id']}")
        rule = {"description": mark_text(row), **self._rule(row.properties)}
        return Write(RULES.post(rule), "create the rule", creates=True)

    def find(self, row: Object, world: World) -> list[str]:
        if self.is_marked(row):
            return super().find(row, world)
        described = row.properties["description"]
        return [r["id"] for r in self._duplicates(row, world) if r["description"] == described]

    def claims(self, properties: Properties, id: str | None) -> Iterable[Claim]:
        if not is_known(properties):
            return []
        identity = _identity(self._rule(properties))
        return [Claim("rule of group", properties["security_group"], identity)]
