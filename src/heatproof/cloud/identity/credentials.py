"""Application credentials, and the access rules that narrow them."""

from heatproof.cloud import checks
from heatproof.cloud.identity import accounts, collection, roles
from heatproof.cloud.state import State
from heatproof.cloud.tables import Row, Table
from heatproof.cloud.web import Refusal, Reply, Request

KIND = "application_credential"
_CALL = {
    "service": accounts.ID,
    "method": checks.one_of("POST", "GET", "HEAD", "PATCH", "PUT", "DELETE"),
    "path": checks.text(225, pattern="^/"),
}
_CREDENTIAL = checks.record(
    {
        "name": collection.name(255),
        **dict.fromkeys(("description", "secret", "expires_at"), collection.DESCRIPTION),
        "unrestricted": checks.nullable(checks.boolean),
        "roles": checks.nullable(roles.REFERENCES),
        "access_rules": checks.nullable(checks.array(checks.record({"id": accounts.ID, **_CALL}))),
    },
    required=["name"],
    extra=True,
)


def not_found(credential_id: str) -> Refusal:
    return accounts.not_found("Application Credential", credential_id)


def rules_of(state: State, credential: Row) -> list[Row]:
    rows = (state.access_rules[rule_id] for rule_id in credential["_access_rules"])
    return [{field: row[field] for field in ("id", *_CALL)} for row in rows]


def _view(request: Request, row: Row) -> Row:
    shown = accounts.view(request, f"users/{row['user_id']}/{KIND}s", row)
    return shown | ({"access_rules": found} if (found := rules_of(request.state, row)) else {})


def _enforce(request: Request, action: str, user_id: str) -> None:
    accounts.permitted(request, action, user=user_id)
    if request.token["trust_id"] or request.token["ec2_id"]:
        raise Refusal(403, "Cannot manage application credentials with a delegated token.")
    used = request.state.application_credentials.get(request.token["credential_id"])
    if used and not used["unrestricted"] and action in (f"create_{KIND}", f"delete_{KIND}"):
        raise Refusal(
            403,
            "Using method 'application_credential' is not allowed for managing additional "
            "application credentials.",
        )


def _owned(table: Table, user_id: str, row_id: str) -> Row:
    row = table.get(row_id)
    if row is None or row["user_id"] != user_id:
        raise accounts.not_found(table.kind[:-1].replace("_", " ").title(), row_id)
    return row


def _roles(request: Request, references: list[Row]) -> list[Row]:
    state, names = request.state, request.token["roles"]
    references = references or [accounts.by_name(state.roles, name) or {} for name in names]
    wanted = (roles.referred_to(state, reference)["id"] for reference in references)
    rows = [state.roles[role_id] for role_id in roles.with_implied(state, wanted)]
    if any(row["domain_id"] or row["name"] not in names for row in rows):
        why = "Cannot create an application credential with unassigned role"
        raise Refusal(400, f"Invalid application credential: {why}")
    return [{"id": row["id"], "name": row["name"], "domain_id": None} for row in rows]


def _rule(state: State, user_id: str, wanted: Row) -> Row:
    """Credentials share a rule, and it outlives them."""
    if "id" in wanted:
        return _owned(state.access_rules, user_id, wanted["id"])
    checks.checked("access_rules", wanted, checks.record(_CALL, _CALL))
    rows = state.access_rules.where("user_id", user_id)
    same = next((row for row in rows if wanted.items() <= row.items()), None)
    return same or state.access_rules.add({"id": state.hex_id(), "user_id": user_id, **wanted})


def create(request: Request, user_id: str) -> Reply:
    state, caller = request.state, request.caller
    _enforce(request, f"create_{KIND}", user_id)
    if user_id != caller.user_id or not caller.project_id:
        raise Refusal(403, "Cannot create an application credential for another user.")
    fields = checks.member(request.json(), KIND, _CREDENTIAL)
    name = fields["name"]
    if any(row["name"] == name for row in state.application_credentials.where("user_id", user_id)):
        raise accounts.duplicate(KIND, f"Duplicate entry found with name {name}")
    expires = accounts.expiry(fields.get("expires_at") or None, state.now)
    secret = fields.get("secret") or state.hex_id() + state.hex_id()
    rule_ids = [_rule(state, user_id, rule)["id"] for rule in fields.get("access_rules") or ()]
    row = state.application_credentials.add(
        {
            "id": state.hex_id(),
            "name": name,
            "description": fields.get("description"),
            "user_id": user_id,
            "project_id": caller.project_id,
            "system": None,
            "expires_at": accounts.stamp(expires),
            "unrestricted": bool(fields.get("unrestricted")),
            "roles": _roles(request, fields.get("roles")),
            "_access_rules": list(dict.fromkeys(rule_ids)),
            "_expires": expires,
            "_secret": accounts.digest(state, secret),
        }
    )
    return 201, {KIND: {**_view(request, row), "secret": secret}}


def index(request: Request, user_id: str) -> Reply:
    _enforce(request, f"list_{KIND}s", user_id)
    rows = request.state.application_credentials.where("user_id", user_id)
    views = [_view(request, row) for row in accounts.filtered(request, rows, "name")]
    return accounts.listing(request, f"{KIND}s", views)


def show(request: Request, user_id: str, credential_id: str) -> Reply:
    _enforce(request, f"get_{KIND}", user_id)
    row = _owned(request.state.application_credentials, user_id, credential_id)
    return 200, {KIND: _view(request, row)}


def delete(request: Request, user_id: str, credential_id: str) -> Reply:
    _enforce(request, f"delete_{KIND}", user_id)
    table = request.state.application_credentials
    table.remove(_owned(table, user_id, credential_id))
    return 204, None


def _rule_view(request: Request, row: Row) -> Row:
    shown = accounts.view(request, f"users/{row['user_id']}/access_rules", row)
    del shown["user_id"]
    return shown


def list_rules(request: Request, user_id: str) -> Reply:
    _enforce(request, "list_access_rules", user_id)
    rows = accounts.filtered(request, request.state.access_rules.where("user_id", user_id), *_CALL)
    return accounts.listing(request, "access_rules", [_rule_view(request, row) for row in rows])


def show_rule(request: Request, user_id: str, rule_id: str) -> Reply:
    _enforce(request, "get_access_rule", user_id)
    row = _owned(request.state.access_rules, user_id, rule_id)
    return 200, {"access_rule": _rule_view(request, row)}


def delete_rule(request: Request, user_id: str, rule_id: str) -> Reply:
    state = request.state
    _enforce(request, "delete_access_rule", user_id)
    row = _owned(state.access_rules, user_id, rule_id)
    users_of_it = state.application_credentials.where("user_id", user_id)
    if any(rule_id in credential["_access_rules"] for credential in users_of_it):
        raise Refusal(403, "May not delete access rule in use")
    state.access_rules.remove(row)
    return 204, None
