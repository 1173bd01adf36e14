"""L7 policies and their rules."""

import re

from heatproof.cloud import checks
from heatproof.cloud.balancer.balancers import INLINE
from heatproof.cloud.balancer.common import (
    DESCRIBED,
    OWNER,
    REQUIRED,
    RULE_COMMON,
    Resource,
    ids,
    provider_of,
    unsupported_by,
)
from heatproof.cloud.balancer.handlers import operating, put_inside
from heatproof.cloud.balancer.listeners import LISTENERS, check_pool
from heatproof.cloud.state import State
from heatproof.cloud.tables import Row
from heatproof.cloud.web import Refusal, Request

_TARGETS = {
    "REDIRECT_TO_POOL": "redirect_pool_id",
    "REDIRECT_TO_URL": "redirect_url",
    "REDIRECT_PREFIX": "redirect_prefix",
}
_URL = (checks.text(pattern=r"^https?://[^\s/]+\S*$"), None)
_MOST_RULES = 50
_TYPES = ("HOST_NAME", "PATH", "FILE_TYPE", "HEADER", "COOKIE")
_COMPARISONS = ("REGEX", "EQUAL_TO", "STARTS_WITH", "ENDS_WITH", "CONTAINS")
_ONE_LINE = checks.text(pattern=r"^[^\r\n]*$")
_HEADER_NAME = re.compile(r"[a-zA-Z0-9!#$%&'*+,.^_`|~-]+")
_HEADER_VALUE = re.compile(r'[!-~]+|"[\t -~]*"')


def _place_policy(request: Request, row: Row) -> None:
    del row["rules"]
    put_inside(row, listener := LISTENERS.find(request, row["listener_id"]))
    if listener["protocol"] not in ("HTTP", "TERMINATED_HTTPS"):
        why = f"L7 policies on a {listener['protocol']} listener"
        raise unsupported_by(provider_of(request.state, row), why)


def _check_policy(request: Request, row: Row, given: Row) -> None:
    """An action comes with its target, and a target alone implies the action."""
    target = _TARGETS.get(given.get("action", ""))
    if target and not given.get(target):
        raise Refusal(400, f"Invalid L7 Policy arguments: {target} must not be None")
    if "action" not in given:
        row["action"] = next((a for a, f in _TARGETS.items() if given.get(f)), row["action"])
    row |= {field: None for action, field in _TARGETS.items() if action != row["action"]}
    redirects = row["redirect_url"] or row["redirect_prefix"]
    row["redirect_http_code"] = (row["redirect_http_code"] or 302) if redirects else None
    if row["redirect_pool_id"]:
        state = request.state
        check_pool(state, state.lb_listeners[row["listener_id"]], row["redirect_pool_id"])


POLICIES = Resource(
    "L7Policy",
    "l7policy",
    "lb_policies",
    fixed={**OWNER, "listener_id": (checks.uuid, REQUIRED), "rules": INLINE},
    changeable={
        **DESCRIBED,
        "action": (checks.one_of("REJECT", *_TARGETS), REQUIRED),
        "position": (checks.integer(1), checks.MAX_INT),
        "redirect_pool_id": (checks.uuid, None),
        **dict.fromkeys(("redirect_url", "redirect_prefix"), _URL),
        "redirect_http_code": (checks.one_of(301, 302, 303, 307, 308), None),
    },
    place=_place_policy,
    check=_check_policy,
    related=lambda state, row: (
        operating(row) | {"rules": ids(state.lb_rules.where("_parent_id", row["id"]))}
    ),
)


def _mistake(rule: Row) -> str | None:
    if not rule["value"]:
        return "L7 rule type requires a value"
    if rule["type"] in ("HEADER", "COOKIE") and not _HEADER_NAME.fullmatch(rule["key"] or ""):
        return "L7 rule type requires a valid key"
    if rule["compare_type"] == "REGEX":
        try:
            re.compile(rule["value"])
        except (re.error, OverflowError, RecursionError) as error:
            return f"Unable to parse regular expression: {error}"
        return None
    if rule["type"] == "FILE_TYPE" and rule["compare_type"] != "EQUAL_TO":
        return "invalid comparison type for rule type"
    return None if _HEADER_VALUE.fullmatch(rule["value"]) else "Invalid characters in the value"


def _check_rule(request: Request, row: Row, given: Row) -> None:
    if mistake := _mistake(row):
        raise Refusal(400, f"Error parsing L7Rule: {mistake}")


def _refuse_more(state: State, row: Row) -> None:
    if len(state.lb_rules.where("_parent_id", row["_parent_id"])) >= _MOST_RULES:
        raise Refusal(409, f"Too many rules on L7 policy {row['_parent_id']}")


RULES = Resource(
    "L7Rule",
    "rule",
    "lb_rules",
    fixed=OWNER,
    changeable={
        **RULE_COMMON,
        "type": (checks.one_of(*_TYPES), REQUIRED),
        "compare_type": (checks.one_of(*_COMPARISONS), REQUIRED),
        "key": (_ONE_LINE, None),
        "value": (_ONE_LINE, REQUIRED),
        "invert": (checks.boolean, False),
    },
    place=lambda request, row: put_inside(row, POLICIES.find(request, row["_parent_id"])),
    check=_check_rule,
    refuse_twin=_refuse_more,
    related=lambda state, row: operating(row),
)
