"""Nova's policy rules."""

from heatproof.cloud import policy
from heatproof.cloud.tables import Row
from heatproof.cloud.web import Request


def rule(name: str, role: str) -> policy.Rule:
    return policy.rule(f"os_compute_api:{name}", role)


def enforce_for(request: Request, own_rule: policy.Rule, **owner: str) -> None:
    """By default only an admin passes when the `user_id` or `project_id` is not the caller's."""
    is_own = all(getattr(request.caller, name) == value for name, value in owner.items())
    target: Row = dict(owner)
    request.enforce(own_rule if is_own else own_rule._replace(role="admin"), target)
