"""Users, and groups of them."""

from heatproof.cloud import checks
from heatproof.cloud.identity import accounts, collection
from heatproof.cloud.identity.accounts import DEFAULT_DOMAIN, FLAG, LONG_TEXT
from heatproof.cloud.identity.collection import DESCRIPTION, OPTIONAL_ID, Collection
from heatproof.cloud.state import State
from heatproof.cloud.tables import Row
from heatproof.cloud.web import Refusal, Reply, Request, not_implemented

_SWITCHES = (
    *("ignore_change_password_upon_first_use", "ignore_password_expiry", "ignore_user_inactivity"),
    *("ignore_lockout_failure_attempts", "lock_password", "multi_factor_auth_enabled"),
)
_OPTIONS = checks.record(
    {
        **dict.fromkeys(_SWITCHES, checks.nullable(FLAG)),
        "multi_factor_auth_rules": checks.nullable(checks.array(checks.array(checks.TEXT))),
    }
)
_PASSWORDS = ("original_password", "password")
_CHANGE = checks.record(dict.fromkeys(_PASSWORDS, LONG_TEXT), _PASSWORDS)


def is_enabled(state: State, row: Row | None) -> bool:
    """Whether a user or project exists, and neither it nor its domain is disabled."""
    return bool(row and row["enabled"] and state.domains[row["domain_id"]]["enabled"])


def _settle(state: State, row: Row, old: Row | None) -> None:
    options = row["options"]
    if options.get("multi_factor_auth_rules") and options.get("multi_factor_auth_enabled", True):
        raise not_implemented("multi-factor authentication")
    if row.get("default_project_id") in state.domains.rows:
        raise Refusal(400, "User's default project ID cannot be a domain ID.")
    if "password" in row:
        password = row.pop("password")
        row["_secret"] = accounts.digest(state, password) if password else ""
        state.tokens.remove_where("user_id", row["id"])


def _present(request: Request, shown: Row) -> Row:
    if not shown.get("default_project_id"):
        shown.pop("default_project_id", None)
    return shown


def _select(request: Request, rows: list[Row]) -> list[Row]:
    """No password expires, and no user is federated."""
    asks = ("password_expires_at", "idp_id", "protocol_id", "unique_id")
    return [] if any(name in request.query for name in asks) else rows


USERS = Collection(
    "user",
    {
        "name": collection.name(255),
        **dict.fromkeys(("description", "email", "password"), DESCRIPTION),
        **dict.fromkeys(("domain_id", "default_project_id"), OPTIONAL_ID),
        "enabled": FLAG,
        "options": _OPTIONS,
    },
    {"domain_id": DEFAULT_DOMAIN, "enabled": True, "password_expires_at": None}
    | {"options": {}, "_secret": ""},
    filters=("name", "enabled", "domain_id"),
    settle=_settle,
    present=_present,
    select=_select,
)
GROUPS = Collection(
    "group",
    {"name": collection.name(64), "description": DESCRIPTION, "domain_id": OPTIONAL_ID},
    {"domain_id": DEFAULT_DOMAIN, "description": ""},
    filters=("name", "domain_id"),
)


def change_password(request: Request, user_id: str) -> Reply:
    """It needs no token: the old password is the proof."""
    state, fields = request.state, checks.member(request.json(), "user", _CHANGE)
    user = state.users.get(user_id) or {}
    if not (is_enabled(state, user) and accounts.secret_matches(user, fields["original_password"])):
        raise accounts.unauthorized()
    if user["options"].get("lock_password"):
        raise Refusal(400, "You cannot change your password at this time.")
    state.users.update(user, _secret=accounts.digest(state, fields["password"]))
    state.tokens.remove_where("user_id", user_id)
    return 204, None


def revoke_tokens(request: Request, user_id: str) -> Reply:
    accounts.permitted(request, "revoke_tokens_for_user", user=user_id)
    request.state.tokens.remove_where("user_id", user_id)
    return 204, None


def list_groups(request: Request, user_id: str) -> Reply:
    state = request.state
    accounts.permitted(request, "list_groups_for_user", user=user_id)
    rows = [state.groups[row["group_id"]] for row in state.memberships.where("user_id", user_id)]
    return GROUPS.listing(request, _within_scope(request, rows))


def list_members(request: Request, group_id: str) -> Reply:
    state = request.state
    accounts.permitted(request, "list_users_in_group", group=group_id)
    rows = [state.users[row["user_id"]] for row in state.memberships.where("group_id", group_id)]
    return USERS.listing(request, _within_scope(request, rows))


def _within_scope(request: Request, rows: list[Row]) -> list[Row]:
    return [row for row in rows if request.token["domain_id"] in (None, row["domain_id"])]


def add_member(request: Request, group_id: str, user_id: str) -> Reply:
    accounts.permitted(request, "add_user_to_group", group=group_id, user=user_id)
    row = {"id": f"{group_id} {user_id}", "group_id": group_id, "user_id": user_id}
    request.state.memberships.put(row)
    return 204, None


def _membership(request: Request, action: str, group_id: str, user_id: str) -> Row:
    accounts.permitted(request, action, group=group_id, user=user_id)
    row = request.state.memberships.get(f"{group_id} {user_id}")
    if row is None:
        raise Refusal(404, f"User '{user_id}' not found in group '{group_id}'")
    return row


def check_member(request: Request, *ids: str) -> Reply:
    _membership(request, "check_user_in_group", *ids)
    return 204, None


def remove_member(request: Request, *ids: str) -> Reply:
    request.state.memberships.remove(_membership(request, "remove_user_from_group", *ids))
    return 204, None
