"""Trusts: a user lets another act with some of their roles on a project."""

from collections.abc import Iterator

from heatproof.cloud import checks
from heatproof.cloud.identity import accounts, grants, roles, rules, users
from heatproof.cloud.identity.accounts import FLAG, ID
from heatproof.cloud.state import State
from heatproof.cloud.tables import Row
from heatproof.cloud.web import Refusal, Reply, Request

DEEPEST = 3
_PARTIES = ("trustor_user_id", "trustee_user_id")
_FIELDS = {
    **dict.fromkeys(_PARTIES, ID),
    **dict.fromkeys(("project_id", "redelegated_trust_id"), checks.nullable(ID)),
    "impersonation": FLAG,
    "allow_redelegation": checks.nullable(FLAG),
    "redelegation_count": checks.nullable(checks.integer()),
    "remaining_uses": checks.nullable(checks.integer(1)),
    "expires_at": checks.OPTIONAL_TEXT,
    "roles": roles.REFERENCES,
}
_TRUST = checks.record(_FIELDS, [*_PARTIES, "impersonation"], extra=True)


def usable(state: State, trust_id: str) -> Row | None:
    row = state.trusts.get(trust_id)
    is_over = row and (row["remaining_uses"] == 0 or (row["_expires"] or float("inf")) < state.now)
    return None if is_over else row


def _chain(state: State, row: Row) -> Iterator[Row]:
    """A trust, then those that it was redelegated from."""
    yield row
    while row["redelegated_trust_id"]:
        row = state.trusts[row["redelegated_trust_id"]]
        yield row


def delegated_roles(state: State, row: Row) -> list[str]:
    """Their ids. A trust gives nothing once its first trustor has lost any of them."""
    chain = list(_chain(state, row))
    if not all(users.is_enabled(state, state.users[t[party]]) for t in chain for party in _PARTIES):
        raise Refusal(403, "One of the trust agents is disabled or deleted")
    if not row["project_id"]:
        return []
    role_ids = roles.with_implied(state, row["_roles"])
    held = grants.held(state, chain[-1]["trustor_user_id"], "project", row["project_id"])
    if not set(role_ids) <= set(held):
        raise Refusal(403, "Trustee has no delegated roles.")
    return role_ids


def _enforce(request: Request, action: str, trust: Row | None) -> None:
    rules.enforce(request, action, trust=trust)
    if accounts.is_delegated(request.token):
        raise accounts.forbidden("Delegated tokens cannot manage trusts.")


def _find(request: Request, action: str, trust_id: str) -> Row:
    row = usable(request.state, trust_id)
    if row is None:
        raise accounts.not_found("trust", trust_id)
    _enforce(request, action, row)
    return row


def _view(request: Request, row: Row) -> Row:
    return accounts.view(request, "OS-TRUST/trusts", row)


def _role_views(request: Request, row: Row) -> list[Row]:
    found = filter(None, map(request.state.roles.get, row["_roles"]))
    return [roles.ROLES.view(request, role) for role in found]


def _whole_view(request: Request, row: Row) -> Row:
    shown = _view(request, row)
    links = {"self": f"{shown['links']['self']}/roles", "next": None, "previous": None}
    return {"trust": shown | {"roles": _role_views(request, row), "roles_links": links}}


def _depth(fields: Row, parent: Row | None) -> int:
    """How many more times the new trust may be passed on."""
    asked: int | None = fields.get("redelegation_count")
    if not fields.get("allow_redelegation") or asked == 0:
        return 0
    most = parent["redelegation_count"] - 1 if parent else DEEPEST
    if asked and (asked > most or (parent and asked != most)):
        raise Refusal(403, f"Requested redelegation depth of {asked} is not the allowed {most}")
    if fields.get("remaining_uses"):
        raise Refusal(400, "remaining_uses must not be set if redelegation is allowed")
    return asked or most


def _check_redelegation(parent: Row, row: Row) -> None:
    outlasts = parent["_expires"] and row["_expires"] > parent["_expires"]
    for is_wrong, why in (
        (not parent["redelegation_count"], "Remaining redelegation depth of 0 is out of range"),
        (row["remaining_uses"], '"remaining_uses" must not be set in order to redelegate a trust'),
        (outlasts, "Requested expiration time is more than redelegated trust can provide"),
        (set(row["_roles"]) - set(parent["_roles"]), "Some roles are not in the redelegated trust"),
        (row["project_id"] != parent["project_id"], "A redelegated trust keeps its project"),
        (row["impersonation"] > parent["impersonation"], "Impersonation is not allowed"),
    ):
        if is_wrong:
            raise Refusal(403, why)


def create(request: Request) -> Reply:
    state = request.state
    _enforce(request, "create_trust", accounts.given(request, "trust"))
    fields = checks.member(request.json(), "trust", _TRUST)
    project_id, parent = fields.get("project_id"), state.trusts.get(request.token["trust_id"])
    if project_id and not fields.get("roles"):
        raise accounts.forbidden("At least one role should be specified")
    if fields["trustor_user_id"] != request.caller.user_id:
        raise accounts.forbidden("The authenticated user should match the trustor")
    accounts.find(state.users, fields["trustee_user_id"])
    role_ids = [roles.referred_to(state, reference)["id"] for reference in fields.get("roles", ())]
    held = []
    if project_id:
        accounts.find(state.projects, project_id)
        first = list(_chain(state, parent))[-1] if parent else fields
        held = grants.held(state, first["trustor_user_id"], "project", project_id)
    if missing := [role_id for role_id in role_ids if role_id not in held]:
        raise accounts.not_found("role", missing[0])
    expires = accounts.expiry(fields.get("expires_at"), state.now) or (parent or {}).get("_expires")
    row = {
        "id": state.hex_id(),
        **{n: fields.get(n) for n in (*_PARTIES, "project_id", "impersonation", "remaining_uses")},
        "redelegated_trust_id": parent and parent["id"],
        "redelegation_count": _depth(fields, parent),
        "expires_at": accounts.stamp(expires, "Z"),
        "deleted_at": None,
        "_expires": expires,
        "_roles": list(dict.fromkeys(role_ids)),
        "_extra": accounts.extras(request, "trust", _FIELDS),
    }
    if parent:
        _check_redelegation(parent, row)
    same = (*_PARTIES, "project_id", "impersonation", "expires_at")
    if expires and any(all(t[n] == row[n] for n in same) for t in state.trusts.rows.values()):
        raise accounts.duplicate("trust", "Duplicate entry")
    return 201, _whole_view(request, state.trusts.add(row))


def index(request: Request) -> Reply:
    rows = list(request.state.trusts.rows.values())
    if party := next((party for party in _PARTIES if request.param(party)), None):
        user_id = request.param(party)
        _enforce(request, f"list_trusts_for_{party.removesuffix('_user_id')}", {party: user_id})
        rows = [row for row in rows if row[party] == user_id]
    else:
        _enforce(request, "list_trusts", None)
    return accounts.listing(request, "trusts", [_view(request, row) for row in rows])


def show(request: Request, trust_id: str) -> Reply:
    return 200, _whole_view(request, _find(request, "get_trust", trust_id))


def delete(request: Request, trust_id: str) -> Reply:
    request.state.trusts.remove(_find(request, "delete_trust", trust_id))
    return 204, None


def list_roles(request: Request, trust_id: str) -> Reply:
    row = _find(request, "list_roles_for_trust", trust_id)
    return accounts.listing(request, "roles", _role_views(request, row))


def show_role(request: Request, trust_id: str, role_id: str) -> Reply:
    if role_id not in _find(request, "get_role_for_trust", trust_id)["_roles"]:
        raise accounts.not_found("role", role_id)
    return 200, {"role": roles.ROLES.view(request, accounts.find(request.state.roles, role_id))}
