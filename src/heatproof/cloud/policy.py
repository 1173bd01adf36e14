"""Who may do what: OpenStack's rules, by their own names, and a policy file's in their place.

A default needs only a role, because every handler hides other projects' objects by itself. So a
policy file can give or take an action, but cannot open one project to another. oslo.policy reads
the file's rules, and is imported only if there are any.
"""

import re
from collections import defaultdict
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

from heatproof.cloud.tables import Row

COMPLAINT = "Policy doesn't allow {} to be performed."
MOST_RULES = 5000
NOBODY = " "  # No role can have this name.

Test = Callable[[Row, Row], bool]  # Takes the token and the target.


class Rule(NamedTuple):
    name: str
    role: str  # The role that the default needs. Empty for none.
    complaint: str = COMPLAINT
    unless: Test | None = None  # Who passes the default without that role.


_RULES: dict[str, Rule] = {}


def rule(name: str, role: str, complaint: str = COMPLAINT, unless: Test | None = None) -> Rule:
    """Declare a rule, at import, so that a policy file may name it."""
    made = Rule(name, role, complaint, unless)
    assert _RULES.setdefault(name, made) == made, name
    return made


def allows(overrides: dict[str, str], rule: Rule, token: Row, target: Row | None) -> bool:
    if rule.name not in overrides:
        return _allows_by_default(rule, token, target or {})
    credentials = _credentials(token)
    subject = {name: credentials[name] for name in _OWN} | (target or {})
    subject["tenant_id"] = subject["project_id"]
    return bool(_enforcer(tuple(overrides.items())).enforce(rule.name, subject, credentials))


_OWN = ("user_id", "project_id", "domain_id")


def _credentials(token: Row) -> Row:
    """What the left side of a check can name."""
    found = {name: token.get(name) or None for name in (*_OWN, "project_domain_id", "system_scope")}
    project = {"domain": {"id": found["project_domain_id"]}}
    return found | {
        "tenant_id": found["project_id"],
        "roles": token["roles"],
        "is_admin": "admin" in token["roles"],
        "token": {"domain": {"id": found["domain_id"]}, "project": project},
    }


def _allows_by_default(rule: Rule, token: Row, target: Row) -> bool:
    if not rule.role or rule.role in token["roles"]:
        return True
    return rule.unless is not None and rule.unless(token, target)


class _Default(NamedTuple):
    """A default, in the form of a check that a file's rule can use."""

    rule: Rule

    def __call__(self, target: Row, credentials: Row, enforcer: object) -> bool:
        return _allows_by_default(self.rule, credentials, target)


# What the services' own sample files build on.
_MEMBER = "role:member and project_id:%(project_id)s"
_READER = "role:reader and project_id:%(project_id)s"
_BASICS = {
    **dict.fromkeys(
        ("context_is_admin", "admin_api", "admin_only", "admin_required"), "role:admin"
    ),
    "admin_or_owner": "role:admin or project_id:%(project_id)s or user_id:%(target.user.id)s",
    "owner": "user_id:%(user_id)s",
    **dict.fromkeys(("service_role", "service_api"), "role:service"),
    **dict.fromkeys(("service_or_admin", "admin_or_service_api"), "role:admin or role:service"),
    "project_member_api": _MEMBER,
    "project_reader_api": _READER,
    "project_member_or_admin": f"role:admin or ({_MEMBER})",
    "project_reader_or_admin": f"role:admin or ({_READER})",
}


@lru_cache(maxsize=2)
def _enforcer(overrides: tuple[tuple[str, str], ...]) -> Any:
    from oslo_config import cfg
    from oslo_policy import policy

    rules: Any = policy.Rules.from_dict(_BASICS | dict(overrides))
    rules.update({name: _Default(each) for name, each in _RULES.items() if name not in rules})
    return policy.Enforcer(cfg.ConfigOpts(), rules=rules, use_conf=False)


def checked(rules: Any) -> dict[str, str]:
    """The rules of a policy file. Raises ValueError unless each of them will be honoured."""
    if not isinstance(rules, dict) or not all(isinstance(text, str) for text in rules.values()):
        raise ValueError("A policy maps the name of each rule to a string.")
    if len(rules) > MOST_RULES:
        raise ValueError(f"A policy may have at most {MOST_RULES} rules.")
    known = _RULES.keys() | _BASICS.keys() | rules.keys()
    used = {name: _rules_used(name, text) for name, text in rules.items()}
    for name in rules:
        if missing := sorted(used[name] - known):
            raise ValueError(f"Rule {name!r} uses the rule {missing[0]!r}, which is not defined.")
        if name not in _RULES and not any(name in others for others in used.values()):
            raise ValueError(f"The local cloud has no rule {name!r}, and no other rule uses it.")
    try:
        is_sound = not rules or _enforcer(tuple(rules.items())).check_rules()
    except RecursionError:
        is_sound = False
    if not is_sound:
        raise ValueError("The policy's rules use each other in a circle, or nest too deeply.")
    return rules


def _rules_used(name: str, text: str) -> set[str]:
    from oslo_policy import policy

    words = [word.strip("()") for word in text.split()]
    words = [word for word in words if word.lower() not in ("and", "or", "not", "")]
    if any(word.startswith(("http:", "https:")) for word in words):
        raise ValueError(f"Rule {name!r} asks another server, which the local cloud never does.")
    if any(word.startswith("field:") for word in words):
        raise ValueError(f"Rule {name!r} has a `field:` check, which the local cloud lacks.")
    # oslo.policy reads what it cannot parse as "nobody".
    try:
        parsed = str(policy.Rules.from_dict({name: text})[name])
    except RecursionError:
        parsed = "!"
    if not all(map(_is_check, words)) or (parsed == "!" and text.strip("() ") != "!"):
        raise ValueError(f"Rule {name!r} cannot be read: {text[:200]}")
    return {word.removeprefix("rule:") for word in words if word.startswith("rule:")}


def _is_check(word: str) -> bool:
    """Try it, since oslo.policy finds some mistakes only when a request meets them."""
    from oslo_policy import policy

    if word in ("@", "!") or word.startswith("rule:"):
        return True
    if ":" not in word or "%" in re.sub(r"%\([^()]+\)s", "", word):
        return False
    token = dict.fromkeys(_OWN, "id") | {"roles": ["role"]}
    try:
        check: Any = policy.Rules.from_dict({"": word})[""]
        check(defaultdict(str), _credentials(token), None)
    except (SyntaxError, TypeError, ValueError, RecursionError, MemoryError):
        return False
    return True
