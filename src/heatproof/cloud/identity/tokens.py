"""Logging in, the catalog, and the check that every other request passes."""

import hashlib
from functools import lru_cache

from heatproof.cloud import checks
from heatproof.cloud.identity import accounts, credentials
from heatproof.cloud.state import State, iso
from heatproof.cloud.tables import Row, Table
from heatproof.cloud.web import Caller, Refusal, Reply, Request

REGION = "RegionOne"
_ENDPOINTS = (
    ("identity", "keystone", "/identity/v3"),
    ("image", "glance", "/image"),
    ("compute", "nova", "/compute/v2.1"),
    ("network", "neutron", "/network"),
    ("placement", "placement", "/placement"),
    ("block-storage", "cinder", "/volume/v3"),
)

_TEXT = checks.text(4096)
_ID_OR_NAME = {"id": _TEXT, "name": _TEXT}
_IN_DOMAIN = {**_ID_OR_NAME, "domain": checks.record(_ID_OR_NAME, extra=True)}
_USER = checks.record({**_IN_DOMAIN, "password": _TEXT}, extra=True)
_IDENTITY = checks.record(
    {
        "methods": checks.array(_TEXT, shortest=1),
        "password": checks.record({"user": _USER}, required=["user"], extra=True),
        "token": checks.record({"id": _TEXT}, required=["id"], extra=True),
        "application_credential": checks.record(
            {**_ID_OR_NAME, "secret": _TEXT, "user": _USER}, required=["secret"], extra=True
        ),
    },
    required=["methods"],
    extra=True,
)
_SCOPE = checks.record({"project": checks.record(_IN_DOMAIN, extra=True)}, extra=True)
_AUTH = checks.record(
    {"identity": _IDENTITY, "scope": lambda value: value if value == "unscoped" else _SCOPE(value)},
    required=["identity"],
    extra=True,
)


def _unauthorized() -> Refusal:
    return Refusal(401, "The request you have made requires authentication.")


def _live(state: State, token_id: str) -> Row | None:
    token = state.tokens.get(token_id)
    return token if token and token["expires"] > state.now else None


def authenticate(request: Request) -> None:
    token = _live(request.state, request.headers.get("x-auth-token", ""))
    if token is None:
        raise _unauthorized()
    request.token = token
    request.caller = Caller(token["user_id"], token["project_id"], "admin" in token["roles"])


def authorize(request: Request) -> None:
    """The default policy of the other services: readers read and members write."""
    authenticate(request)
    if not request.caller.project_id:
        raise _unauthorized()
    needed = "reader" if request.method in ("GET", "HEAD") else "member"
    if needed not in request.token["roles"]:
        message = f"Policy doesn't allow this to be performed without the {needed} role."
        raise Refusal(403, message, "PolicyNotAuthorized")


def expire_all(state: State, project_id: str | None = None) -> None:
    for token in list(state.tokens.rows.values()):
        if project_id in (None, token["project_id"]):
            state.tokens.remove(token)


def issue(request: Request) -> Reply:
    state = request.state
    auth = checks.member(request.json(), "auth", _AUTH)
    method = auth["identity"]["methods"][0]
    if method not in _METHODS:
        raise Refusal(401, "Attempted to authenticate with an unsupported method.")
    if method not in auth["identity"]:
        raise Refusal(400, f"Expecting to find {method} in identity.")
    token: Row = {
        "methods": [method],
        "issued": state.now,
        "expires": state.now + state.settings.token_lifetime_s,
        "credential_id": "",
    }
    token |= _METHODS[method](state, auth["identity"][method])
    if not token["credential_id"]:
        token |= _scope(state, state.users[token["user_id"]], auth.get("scope"))
    elif "scope" in auth:
        raise Refusal(
            401,
            "Error authenticating with application credential: "
            "Application credentials cannot request a scope.",
        )
    while (oldest := next(iter(state.tokens.rows), None)) and not _live(state, oldest):
        state.tokens.remove(state.tokens[oldest])
    token |= {"id": state.hex_id() + state.hex_id(), "audit_id": state.hex_id()[:22]}
    return 201, _describe(request, state.tokens.add(token))


def validate(request: Request) -> Reply:
    return 200, _describe(request, _subject(request, "validate_token"))


def revoke(request: Request) -> Reply:
    request.state.tokens.remove(_subject(request, "revoke_token"))
    return 204, None


def show_catalog(request: Request) -> Reply:
    return 200, {"catalog": _catalog(request.state.base_url), "links": {"self": request.url}}


def _subject(request: Request, action: str) -> Row:
    token = _live(request.state, request.headers.get("x-subject-token", ""))
    if token is None:
        raise Refusal(404, "Failed to validate token")
    accounts.require(request, action, unless=token["user_id"] == request.caller.user_id)
    return token


def _named(table: Table, reference: Row) -> Row:
    """The user or project that a login names by id, or by name and domain."""
    kind = table.kind.removesuffix("s")
    if "id" in reference:
        row = table.get(reference["id"])
    elif "name" not in reference:
        raise Refusal(400, f"Expecting to find id or name in {kind}.")
    elif not (domain := reference.get("domain")):
        raise Refusal(400, f"Expecting to find domain in {kind}.")
    elif (domain.get("id") or domain.get("name", "").lower()) != "default":
        row = None
    else:
        row = table.first("name", reference["name"])
    if row is None or not row["enabled"]:
        raise _unauthorized()
    return row


def _by_password(state: State, proof: Row) -> Row:
    user = _named(state.users, proof["user"])
    if not accounts.secret_matches(user, proof["user"].get("password", "")):
        raise _unauthorized()
    return {"user_id": user["id"]}


def _by_token(state: State, proof: Row) -> Row:
    token = _live(state, proof["id"])
    if token is None:
        raise Refusal(404, "Failed to validate token")
    if token["credential_id"]:
        raise Refusal(403, "A token made from an application credential cannot make another.")
    methods = list(dict.fromkeys(["token", *token["methods"]]))
    return {"user_id": token["user_id"], "expires": token["expires"], "methods": methods}


def _by_credential(state: State, proof: Row) -> Row:
    if "id" in proof:
        row = state.application_credentials.get(proof["id"])
        if row is None:
            raise credentials.not_found(proof["id"])
    else:
        user = _named(state.users, proof.get("user", {}))
        owned = state.application_credentials.where("user_id", user["id"])
        row = next((row for row in owned if row["name"] == proof.get("name")), None)
    if row is None or not accounts.secret_matches(row, proof["secret"]):
        raise _unauthorized()
    expires = min(state.now + state.settings.token_lifetime_s, row["_expires"] or float("inf"))
    if expires <= state.now:
        raise _unauthorized()
    return {
        "user_id": row["user_id"],
        "project_id": row["project_id"],
        "roles": [role["name"] for role in row["roles"]],
        "credential_id": row["id"],
        "expires": expires,
    }


_METHODS = {"password": _by_password, "token": _by_token, "application_credential": _by_credential}


def _scope(state: State, user: Row, scope: Row | str | None) -> Row:
    if isinstance(scope, dict):
        if "project" not in scope:  # Nobody has a role on a domain or on the system.
            raise _unauthorized()
        project_id = _named(state.projects, scope["project"])["id"]
    else:
        project_id = (scope is None and user.get("default_project_id")) or ""
    roles = accounts.role_names(state, user["id"], project_id)
    if not roles and isinstance(scope, dict):
        raise _unauthorized()
    return {"project_id": project_id if roles else "", "roles": roles}


def _describe(request: Request, token: Row) -> Row:
    state = request.state
    request.reply_headers["X-Subject-Token"] = token["id"]

    def named(row: Row) -> Row:
        return {"id": row["id"], "name": row["name"]}

    user = named(state.users[token["user_id"]])
    body = {
        "methods": token["methods"],
        "user": {**user, "domain": accounts.DOMAIN, "password_expires_at": None},
        "audit_ids": [token["audit_id"]],
        "issued_at": f"{iso(token['issued'])}.000000Z",
        "expires_at": f"{iso(token['expires'])}.000000Z",
    }
    if token["project_id"]:
        body["project"] = {**named(state.projects[token["project_id"]]), "domain": accounts.DOMAIN}
        body["is_domain"] = False
        body["roles"] = [named(role) for role in accounts.roles_named(state, token["roles"])]
        if "nocatalog" not in request.query:
            body["catalog"] = _catalog(state.base_url)
    if used := state.application_credentials.get(token["credential_id"]):
        body["application_credential"] = {**named(used), "restricted": not used["unrestricted"]}
    return {"token": body}


@lru_cache(maxsize=8)
def _catalog(base_url: str) -> list[Row]:
    def stable_id(text: str) -> str:
        return hashlib.sha256(text.encode()).hexdigest()[:32]

    return [
        {
            "id": stable_id(kind),
            "type": kind,
            "name": name,
            "endpoints": [
                {"id": stable_id(kind + interface), "interface": interface, "url": base_url + path}
                | {"region": REGION, "region_id": REGION}
                for interface in ("public", "internal", "admin")
            ],
        }
        for kind, name, path in _ENDPOINTS
    ]
