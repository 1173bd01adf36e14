"""Heat's policy rules, by its names and with its defaults, and a policy file's in their place."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import Any

import yaml

from heatproof.model.errors import BadInput

STACK_USER = "heat_stack_user"


@dataclass(frozen=True)
class Credentials:
    user_id: str
    project_id: str
    roles: tuple[str, ...]
    is_admin_project: bool = True


_OWN = "project_id:%(project_id)s"
_MEMBER, _READER = f"role:member and {_OWN}", f"role:reader and {_OWN}"
_ANYONE, _NOBODY, _ADMIN = "@", "!", f"role:admin and {_OWN}"
_READER_OR_GUEST = f"({_READER}) or (role:{STACK_USER} and {_OWN})"
_MEMBER_OR_GUEST = f"({_MEMBER}) or (role:{STACK_USER} and {_OWN})"
_GROUPS = {
    _MEMBER: {
        "stacks": "abandon create delete export generate_template update update_patch "
        "preview_update preview_update_patch validate_template snapshot delete_snapshot "
        "restore_snapshot",
        "actions": "action snapshot suspend resume cancel_update cancel_without_rollback",
        "resource": "mark_unhealthy",
        "software_configs": "create delete",
        "software_deployments": "create update delete",
        "cloudformation": "CreateStack DeleteStack UpdateStack CancelUpdateStack",
    },
    _READER: {
        "stacks": "detail index list_resource_types list_template_versions preview "
        "list_template_functions resource_schema show template environment files show_snapshot "
        "list_snapshots list_outputs show_output",
        "actions": "check",
        "events": "index show",
        "resource": "index show",
        "build_info": "build_info",
        "software_configs": "index show",
        "software_deployments": "index show",
        "cloudformation": "ListStacks DescribeStacks DescribeStackEvents ValidateTemplate "
        "GetTemplate EstimateTemplateCost DescribeStackResources",
    },
    _READER_OR_GUEST: {
        "stacks": "lookup",
        "resource": "metadata signal",
        "software_deployments": "metadata",
        "cloudformation": "DescribeStackResource ListStackResources",
    },
    _ADMIN: {"service": "index"},
    _NOBODY: {"stacks": "global_index", "software_configs": "global_index"},
    "rule:stacks:update_patch": {"stacks": "update_no_change"},
}
_ADMINS_TYPES = (
    *("OS::Nova::Flavor", "OS::Nova::HostAggregate", "OS::Nova::Quota", "OS::Keystone::*"),
    *("OS::Cinder::EncryptedVolumeType", "OS::Cinder::VolumeType", "OS::Cinder::Quota"),
    *("OS::Cinder::QoSSpecs", "OS::Cinder::QoSAssociation", "OS::Manila::ShareType"),
    *(
        "OS::Neutron::Quota",
        "OS::Neutron::ProviderNet",
        "OS::Neutron::QoS*",
        "OS::Neutron::Segment",
    ),
    *("OS::Octavia::Quota", "OS::Octavia::Flavor*", "OS::Octavia::AvailabilityZone*"),
    "OS::Blazar::Host",
)
DEFAULTS = {
    "context_is_admin": "role:admin and is_admin_project:True",
    "project_admin": "role:admin",
    "deny_stack_user": f"not role:{STACK_USER}",
    "deny_everybody": _NOBODY,
    "allow_everybody": _ANYONE,
    **{
        f"{group}:{action}": check
        for check, groups in _GROUPS.items()
        for group, actions in groups.items()
        for action in actions.split()
    },
    **{f"resource_types:{name}": "rule:project_admin" for name in _ADMINS_TYPES},
}
_RULE_USED = re.compile(r"rule:([^\s()]+)")


class Policy:
    """Verdicts are remembered, so that oslo.policy is seldom asked."""

    def __init__(self, overrides: Mapping[str, str]) -> None:
        self._rules = {**DEFAULTS, **overrides}
        self._verdicts: dict[tuple[str, Credentials, str], bool] = {}

    @cached_property
    def _enforce(self) -> Callable[..., Any]:
        from oslo_config import cfg
        from oslo_policy import policy

        rules = policy.Rules.from_dict(self._rules)
        enforcer = policy.Enforcer(cfg.ConfigOpts(), rules=rules, use_conf=False)
        if not enforcer.check_rules():
            raise BadInput("the policy's rules use each other in a circle")
        return enforcer.enforce

    def allows(self, rule: str, who: Credentials, project_id: str) -> bool:
        if (verdict := self._verdicts.get((rule, who, project_id))) is None:
            if len(self._verdicts) > 10_000:
                self._verdicts.clear()
            credentials = {**vars(who), "roles": list(who.roles), "tenant": who.project_id}
            verdict = bool(self._enforce(rule, {"project_id": project_id}, credentials))
            self._verdicts[rule, who, project_id] = verdict
        return verdict

    def allows_type(self, type: str, who: Credentials) -> bool:
        """A rule with the type's very name wins over one with a pattern."""
        name = f"resource_types:{type}"
        patterns = (each for each in self._rules if each[-1] == "*" and fnmatchcase(name, each))
        rule = name if name in self._rules else max(patterns, key=len, default=None)
        return rule is None or self.allows(rule, who, who.project_id)


def read_policy(path: str) -> Policy:
    try:
        rules = (yaml.safe_load(Path(path).read_text()) if path else None) or {}
    except (OSError, ValueError, yaml.YAMLError) as error:
        raise BadInput(f"cannot read the policy file {path}: {error}") from None
    if not isinstance(rules, dict) or not all(
        isinstance(v, str) for v in [*rules, *rules.values()]
    ):
        raise BadInput(f"{path}: a policy maps the name of each rule to a string")
    used = {name for text in rules.values() for name in _RULE_USED.findall(text)}
    if undefined := used - rules.keys() - DEFAULTS.keys():
        raise BadInput(f"{path}: the rule {min(undefined)!r} is used, and not defined")
    for name in rules.keys() - DEFAULTS.keys() - used:
        if not name.startswith("resource_types:"):
            raise BadInput(f"{path}: there is no rule {name!r}, and no other rule uses it")
    policy = Policy(rules)
    policy.allows("deny_everybody", Credentials("", "", ()), "")  # Any fault shows at the start.
    return policy
