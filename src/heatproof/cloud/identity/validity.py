"""What a token is worth now, and what must go with a row that has gone."""

from heatproof.cloud.identity import accounts, grants, trusts, users
from heatproof.cloud.state import State
from heatproof.cloud.tables import Row
from heatproof.cloud.web import Refusal

# What a token rests on besides its user, when it rests on nothing.
UNSCOPED: Row = {
    **dict.fromkeys(("project_id", "credential_id", "trust_id", "ec2_id"), ""),
    **dict.fromkeys(("domain_id", "project_domain_id", "system_scope"), None),
}
_USER, _GROUP = {"user_id": "users"}, {"group_id": "groups"}
_DOMAIN, _PROJECT = {"domain_id": "domains"}, {"project_id": "projects"}
# For each kind, the fields that name a row without which it cannot be.
_NEEDS = {
    **dict.fromkeys(("projects", "users", "groups", "roles"), _DOMAIN),
    "memberships": _USER | _GROUP,
    "implications": {"prior_id": "roles", "implied_id": "roles"},
    "assignments": _USER | _GROUP | _DOMAIN | _PROJECT | {"role_id": "roles"},
    **dict.fromkeys(("application_credentials", "credentials"), _USER | _PROJECT),
    "access_rules": _USER,
    "trusts": _PROJECT
    | {"trustor_user_id": "users", "trustee_user_id": "users", "redelegated_trust_id": "trusts"},
    "regions": {"parent_region_id": "regions"},
    "endpoints": {"service_id": "catalog_services"},
    "tokens": _USER
    | _PROJECT
    | _DOMAIN
    | {"credential_id": "application_credentials", "trust_id": "trusts", "ec2_id": "credentials"},
}


def roles_of(state: State, token: Row) -> list[str]:
    """Their names. Raises the refusal of a login if the token can no longer be had."""
    user_id, project_id, domain_id = token["user_id"], token["project_id"], token["domain_id"]
    if (
        not users.is_enabled(state, state.users[user_id])
        or (project_id and not users.is_enabled(state, state.projects[project_id]))
        or (domain_id and not state.domains[domain_id]["enabled"])
    ):
        raise accounts.unauthorized()
    scope = {"project": project_id, "domain": domain_id, "system": token["system_scope"]}
    kind = next((kind for kind, target_id in scope.items() if target_id), None)
    if token["trust_id"]:
        role_ids = trusts.delegated_roles(state, state.trusts[token["trust_id"]])
    else:
        role_ids = grants.held(state, user_id, kind, scope[kind]) if kind else []
    if credential := state.application_credentials.get(token["credential_id"]):
        role_ids = [role["id"] for role in credential["roles"] if role["id"] in role_ids]
    rows = (state.roles[role_id] for role_id in role_ids if role_id in state.roles.rows)
    names = [row["name"] for row in rows if not row["domain_id"]]
    if kind and not names:
        raise accounts.unauthorized()
    return names


def restore(state: State) -> None:
    """Run after every change, so that a request need only look its token up."""
    for kind, needs in _NEEDS.items():
        table = state.tables[kind]
        for field, other in needs.items():
            there = state.tables[other].rows
            while lost := [
                r for r in table.rows.values() if r.get(field) and r[field] not in there
            ]:
                for row in lost:
                    table.remove(row)
    known: dict[tuple[str, ...], list[str] | None] = {}
    for token in list(state.tokens.rows.values()):
        basis = (token["user_id"], *(token[field] for field in UNSCOPED))
        if basis not in known:
            try:
                known[basis] = roles_of(state, token)
            except Refusal:
                known[basis] = None
        if known[basis] is None:
            state.tokens.remove(token)
        elif known[basis] != token["roles"]:
            state.tokens.update(token, roles=known[basis])
