"""QoS policies and their rules. They are checked and stored, and shape no traffic."""

from collections.abc import Iterator

from heatproof.cloud.checks import nullable
from heatproof.cloud.network import attributes as a
from heatproof.cloud.network import sharing
from heatproof.cloud.network.attributes import REQUIRED, Attribute
from heatproof.cloud.network.collection import Collection, insert, revise
from heatproof.cloud.state import State
from heatproof.cloud.tables import Row, public
from heatproof.cloud.web import Caller, Refusal

_RATE = Attribute(a.between(0), REQUIRED)
_BURST = Attribute(a.between(0), 0)
_DIRECTION = Attribute(a.choice("egress", "ingress"), "egress")
_MARKS = (0, *range(8, 42, 2), 44, 46, 48, 56)
RULE_TYPES = {
    "bandwidth_limit": {"max_kbps": _RATE, "max_burst_kbps": _BURST, "direction": _DIRECTION},
    "dscp_marking": {"dscp_mark": Attribute(lambda v: a.choice(*_MARKS)(a.integer(v)), REQUIRED)},
    "minimum_bandwidth": {"min_kbps": _RATE, "direction": _DIRECTION},
    "minimum_packet_rate": {
        "min_kpps": _RATE,
        "direction": Attribute(a.choice("any", "egress", "ingress"), "egress"),
    },
    "packet_rate_limit": {"max_kpps": _RATE, "max_burst_kpps": _BURST, "direction": _DIRECTION},
}


def default_policy_id(state: State, project_id: str) -> str | None:
    policies = state.qos_policies.where("project_id", project_id)
    return next((policy["id"] for policy in policies if policy["is_default"]), None)


def _users(state: State, policy: Row) -> Iterator[Row]:
    for table in (state.networks, state.ports, state.floatingips):
        for row in table.rows.values():
            if row["qos_policy_id"] == policy["id"]:  # A gateway's port stands for its router.
                yield row if row["project_id"] else state.routers.get(row["device_id"]) or row


def _in_use(policy: Row, user: Row) -> Refusal:
    message = f"QoS Policy {policy['id']} is used by {user['_kind'][:-1]} {user['id']}."
    return Refusal(409, message, "QosPolicyInUse")


def _check_default(state: State, policy: Row) -> None:
    other = default_policy_id(state, policy["project_id"])
    if policy["is_default"] and other not in (None, policy.get("id")):
        message = f"A default QoS policy exists for project {policy['project_id']}."
        raise Refusal(409, message, "QoSPolicyDefaultAlreadyExists")


def _create(state: State, caller: Caller, fields: Row) -> Row:
    _check_default(state, fields)
    return insert(state, state.qos_policies, fields, revision=0)


def _update(state: State, caller: Caller, policy: Row, changes: Row) -> None:
    _check_default(state, policy | changes)
    if policy["shared"] and changes.get("shared") is False:
        for user in _users(state, policy):
            if user["project_id"] not in sharing.chosen_projects(state, policy):
                raise _in_use(policy, user)
    revise(state, policy, changes)


def _delete(state: State, caller: Caller, policy: Row) -> None:
    if user := next(_users(state, policy), None):
        raise _in_use(policy, user)
    state.qos_rules.remove_where("qos_policy_id", policy["id"])
    state.qos_policies.remove(policy)


def _rule_view(state: State, rule: Row) -> Row:
    return {name: rule[name] for name in ("id", *RULE_TYPES[rule["type"]])}


def _view(state: State, policy: Row) -> Row:
    rules = [
        _rule_view(state, rule) | {"qos_policy_id": policy["id"], "type": rule["type"]}
        for rule in state.qos_rules.where("qos_policy_id", policy["id"])
    ]
    return {**public(policy), "rules": rules}


POLICIES = Collection(
    "policy",
    missing=("QosPolicyNotFound", "QoS policy {} could not be found."),
    attributes={
        "name": a.NAME,
        "description": a.NAME,
        "shared": Attribute(a.boolean, False),
        "is_default": Attribute(a.boolean, False),
    },
    read_only=("rules",),
    create=_create,
    update=_update,
    delete=_delete,
    view=_view,
    stored_in="qos_policies",
    borrowers=lambda state, policy: [user["project_id"] for user in _users(state, policy)],
    writer="manager",
)
POLICY_ID = Attribute(nullable(a.uuid), None, refers=POLICIES.find)


def _check_rule(state: State, rule: Row) -> None:
    """Against the policy's other rules. Counts as a change of the policy."""
    policy = state.qos_policies[rule["qos_policy_id"]]
    for other in state.qos_rules.where("qos_policy_id", policy["id"]):
        directions = (rule.get("direction"), other.get("direction"))
        if other is rule or (directions[0] != directions[1] and "any" not in directions):
            continue
        if other["type"] == rule["type"]:
            raise Refusal(
                409,
                f"Rule {rule['type']} conflicts with rule {other['id']} which already exists in "
                f"QoS Policy {policy['id']}.",
                "QoSRulesConflict",
            )
        both = rule | other
        for low, high in (("min_kbps", "max_kbps"), ("min_kpps", "max_kpps")):
            if low in both and high in both and both[low] > both[high]:
                message = (
                    f"In policy {policy['id']}, {low} {both[low]} exceeds {high} {both[high]}."
                )
                raise Refusal(409, message, "QoSRuleParameterConflict")
    revise(state, policy)


def _create_rule(state: State, caller: Caller, fields: Row) -> Row:
    _check_rule(state, fields)
    return state.qos_rules.add({"id": state.uuid(), **fields})


def _update_rule(state: State, caller: Caller, rule: Row, changes: Row) -> None:
    state.qos_rules.update(rule, changes)
    _check_rule(state, rule)


def _delete_rule(state: State, caller: Caller, rule: Row) -> None:
    state.qos_rules.remove(rule)
    revise(state, state.qos_policies[rule["qos_policy_id"]])


RULES = [
    Collection(
        f"{name}_rule",
        missing=("QosRuleNotFound", "QoS rule {} could not be found."),
        attributes=attributes,
        read_only=(),
        create=_create_rule,
        update=_update_rule,
        delete=_delete_rule,
        view=_rule_view,
        standard=("id",),
        stored_in="qos_rules",
        marks={"type": name},
        container=POLICIES,
        writer="manager",
    )
    for name, attributes in RULE_TYPES.items()
]
