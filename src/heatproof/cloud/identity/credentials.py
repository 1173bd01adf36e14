"""Application credentials."""

from datetime import UTC, datetime

from heatproof.cloud import checks
from heatproof.cloud.identity import accounts
from heatproof.cloud.state import iso
from heatproof.cloud.tables import Row, public
from heatproof.cloud.web import Refusal, Reply, Request, not_implemented

KIND = "application_credentials"
_ROLE = checks.record({"id": checks.TEXT, "name": checks.TEXT})
_CREDENTIAL = checks.record(
    {
        "name": checks.text(empty=False),
        **dict.fromkeys(("description", "secret", "expires_at"), checks.OPTIONAL_TEXT),
        "unrestricted": checks.nullable(checks.boolean),
        "roles": checks.nullable(checks.array(_ROLE)),
        "access_rules": checks.anything,
    },
    required=["name"],
    extra=True,
)


def not_found(credential_id: str) -> Refusal:
    return Refusal(404, f"Could not find Application Credential: {credential_id}.")


def create(request: Request, user_id: str) -> Reply:
    state, caller = request.state, request.caller
    if user_id != caller.user_id or not caller.project_id:
        raise Refusal(403, "Cannot create an application credential for another user.")
    _refuse_restricted(request)
    fields = checks.member(request.json(), "application_credential", _CREDENTIAL)
    if fields.get("access_rules"):
        raise not_implemented("access rules")
    name = fields["name"]
    if any(row["name"] == name for row in state.application_credentials.where("user_id", user_id)):
        raise accounts.duplicate(KIND[:-1], f"Duplicate entry found with name {name}")
    expires = _expiry(fields["expires_at"], state.now) if fields.get("expires_at") else None
    secret = fields.get("secret") or state.hex_id() + state.hex_id()
    names = [_role_name(request, role) for role in fields.get("roles") or ()]
    roles = accounts.roles_named(state, accounts.with_implied(names or request.token["roles"]))
    row = state.application_credentials.add(
        {
            "id": state.hex_id(),
            "name": name,
            "description": fields.get("description"),
            "user_id": user_id,
            "project_id": caller.project_id,
            "system": None,
            "expires_at": None if expires is None else f"{iso(expires)}.000000",
            "unrestricted": bool(fields.get("unrestricted")),
            "roles": [public(role) for role in roles],
            "_expires": expires,
            "_secret": accounts.digest(state, secret),
        }
    )
    return 201, {"application_credential": {**accounts.view(request, KIND, row), "secret": secret}}


def index(request: Request, user_id: str) -> Reply:
    accounts.require(request, f"list_{KIND}", unless=user_id == request.caller.user_id)
    rows = request.state.application_credentials.where("user_id", user_id)
    return accounts.listing(request, KIND, rows)


def show(request: Request, user_id: str, credential_id: str) -> Reply:
    row = _find(request, "get", user_id, credential_id)
    return 200, {"application_credential": accounts.view(request, KIND, row)}


def delete(request: Request, user_id: str, credential_id: str) -> Reply:
    state = request.state
    _refuse_restricted(request)
    state.application_credentials.remove(_find(request, "delete", user_id, credential_id))
    for token in list(state.tokens.where("user_id", user_id)):
        if token["credential_id"] == credential_id:
            state.tokens.remove(token)
    return 204, None


def _find(request: Request, verb: str, user_id: str, credential_id: str) -> Row:
    own = user_id == request.caller.user_id
    accounts.require(request, f"{verb}_application_credential", unless=own)
    row = request.state.application_credentials.get(credential_id)
    if row is None or row["user_id"] != user_id:
        raise not_found(credential_id)
    return row


def _refuse_restricted(request: Request) -> None:
    used = request.state.application_credentials.get(request.token["credential_id"])
    if used and not used["unrestricted"]:
        raise Refusal(
            403,
            "Using method 'application_credential' is not allowed for managing additional "
            "application credentials.",
        )


def _role_name(request: Request, wanted: Row) -> str:
    roles = request.state.roles
    role = roles.first("name", wanted.get("name", "")) or accounts.find(roles, wanted.get("id", ""))
    if role["name"] not in request.token["roles"]:
        raise Refusal(
            400, f"Invalid application credential: role {role['id']} is not assigned to the user."
        )
    return str(role["name"])


def _expiry(text: str, now: float) -> float:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise Refusal(400, "Timestamp not in expected format.") from None
    expires = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    if expires <= now:
        raise Refusal(400, "The 'expires_at' must not be before now.")
    return expires
