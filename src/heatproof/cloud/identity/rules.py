"""Keystone's default policy. As there, the role `admin` on anything makes an admin of everything.

A target has Keystone's keys, such as `target.user.domain_id`, so its policy files work unchanged.
"""

from heatproof.cloud import policy
from heatproof.cloud.policy import Test
from heatproof.cloud.tables import Row, public
from heatproof.cloud.web import Refusal, Request

COMPLAINT = "You are not authorized to perform the requested action: {}."
_MANAGED_ROLES = ("manager", "member", "reader")
_RULES: dict[str, tuple[policy.Rule, bool]] = {}


def allows(request: Request, action: str, **objects: Row | None) -> bool:
    rule, takes_domain_scope = _RULES[action]
    if request.token["domain_id"] and not takes_domain_scope:
        return False
    target: Row = {}
    for kind in ("user", "project", "domain"):  # Unless they are set, they are the caller's own.
        target[f"{kind}_id"] = (objects.get(kind) or {}).get("id", "(none)")
    target["target.domain_id"] = request.token["domain_id"]
    for kind, row in objects.items():
        target |= {f"target.{kind}.{field}": value for field, value in public(row or {}).items()}
    return request.allows(rule, target)


def enforce(request: Request, action: str, **objects: Row | None) -> None:
    if not allows(request, action, **objects):
        raise Refusal(403, COMPLAINT.format(f"identity:{action}"))


def _is_system_reader(token: Row, target: Row) -> bool:
    return bool(token["system_scope"]) and "reader" in token["roles"]


def _has(role: str) -> Test:
    return lambda token, target: role in token["roles"]


def _own(field: str, key: str) -> Test:
    return lambda token, target: bool(token[field]) and token[field] == target.get(f"target.{key}")


def _user(key: str = "user.id") -> Test:
    return _own("user_id", key)


def _in_domain(role: str) -> Test:
    """The caller has this role on the domain of everything in the target, other than a role."""

    def test(token: Row, target: Row) -> bool:
        keys = ("user.domain_id", "group.domain_id", "project.domain_id", "domain.id")
        found = [target[f"target.{key}"] for key in keys if f"target.{key}" in target]
        is_inside = bool(token["domain_id"] and found)
        return is_inside and role in token["roles"] and all(d == token["domain_id"] for d in found)

    return test


def _all(*tests: Test) -> Test:
    return lambda token, target: all(test(token, target) for test in tests)


def _is_managed_role(token: Row, target: Row) -> bool:
    return target.get("target.role.name") in _MANAGED_ROLES


def _is_home(token: Row, target: Row) -> bool:
    home = token["domain_id"] or token["project_domain_id"]
    return bool(home) and home == target.get("target.domain.id")


def _declare(actions: str, *others: Test, role: str = "admin", domain_scope: bool = True) -> None:
    def unless(token: Row, target: Row) -> bool:
        return any(test(token, target) for test in others)

    for action in actions.split():
        _RULES[action] = policy.rule(f"identity:{action}", role, COMPLAINT, unless), domain_scope


def _declare_global(actions: str, *others: Test, role: str = "admin") -> None:
    _declare(actions, *others, role=role, domain_scope=False)


def _changes(*kinds: str) -> str:
    return " ".join(f"{verb}_{kind}" for kind in kinds for verb in ("create", "update", "delete"))


_READER, _MANAGER = _in_domain("reader"), _in_domain("manager")
_SYSTEM, _SCOPED_TO_DOMAIN = _is_system_reader, _own("domain_id", "domain_id")
_OWNER = _user("credential.user_id")
_TRUSTOR, _TRUSTEE = _user("trust.trustor_user_id"), _user("trust.trustee_user_id")

_declare("get_auth_catalog get_auth_projects get_auth_domains get_auth_system", role="")
_declare("get_region list_regions", role="")
_declare_global(_changes("domain", "region", "service", "endpoint", "role", "domain_role"))
_declare_global("create_implied_role delete_implied_role")
_declare_global("get_service list_services get_endpoint list_endpoints list_trusts", _SYSTEM)
_declare_global("get_domain_role list_domain_roles list_role_inference_rules", _SYSTEM)
_declare_global("get_implied_role check_implied_role list_implied_roles", _SYSTEM)
for _actor in ("user", "group"):
    _declare_global(f"create_system_grant_for_{_actor} revoke_system_grant_for_{_actor}")
    _declare_global(f"check_system_grant_for_{_actor} list_system_grants_for_{_actor}", _SYSTEM)

_declare("get_domain", _SYSTEM, _is_home)
_declare("list_domains list_projects list_users list_groups", _SYSTEM, _READER)
_declare("list_role_assignments list_role_assignments_for_tree", _SYSTEM, _READER)
_declare("get_group list_users_in_group check_user_in_group", _SYSTEM, _READER)
_declare("check_grant list_grants", _SYSTEM, _READER)
_declare("get_user list_user_projects list_groups_for_user", _SYSTEM, _READER, _user())
_declare(
    "get_project list_project_tags get_project_tag",
    *(_SYSTEM, _READER, _own("project_id", "project.id")),
)
_declare(_changes("user", "group", "project"), _MANAGER)
_declare("add_user_to_group remove_user_from_group", _MANAGER)
_declare("create_project_tag delete_project_tag update_project_tags delete_project_tags", _MANAGER)
_declare("create_grant revoke_grant", _all(_MANAGER, _is_managed_role))
_declare("get_role", _SYSTEM, _all(_has("manager"), _is_managed_role))
_declare("list_roles", _SYSTEM, _all(_has("manager"), _SCOPED_TO_DOMAIN))

_declare("validate_token", _SYSTEM, _has("service"), _user("token.user_id"))
_declare("check_token", _SYSTEM, _user("token.user_id"))
_declare("revoke_token", _user("token.user_id"))
_declare("revoke_tokens_for_user", _user())
_declare("ec2tokens_validate", _has("service"))

_declare_global("create_application_credential", _user(), role=policy.NOBODY)
_declare_global("get_application_credential list_application_credentials", _SYSTEM, _user())
_declare_global("delete_application_credential", _user())
_declare_global("get_access_rule list_access_rules", _SYSTEM, _user(), role=policy.NOBODY)
_declare_global("delete_access_rule", _all(_SYSTEM, _has("admin")), _user(), role=policy.NOBODY)
_declare("get_credential list_credentials", _SYSTEM, _OWNER)
_declare(_changes("credential"), _OWNER)
_declare_global("ec2_get_credential ec2_list_credentials", _SYSTEM, _OWNER)
_declare_global("ec2_create_credential ec2_delete_credential", _all(_has("member"), _OWNER))

_declare_global("create_trust", _TRUSTOR, role=policy.NOBODY)
_declare_global("delete_trust", _TRUSTOR)
_declare_global("list_trusts_for_trustor", _SYSTEM, _TRUSTOR)
_declare_global("list_trusts_for_trustee", _SYSTEM, _TRUSTEE)
_declare_global("get_trust list_roles_for_trust get_role_for_trust", _SYSTEM, _TRUSTOR, _TRUSTEE)
