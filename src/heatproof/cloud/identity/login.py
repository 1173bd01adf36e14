"""Logging in: the proofs of who the user is, and the scope that they ask for."""

from heatproof.cloud import checks
from heatproof.cloud.identity import accounts, credentials, grants, tokens, trusts, users
from heatproof.cloud.identity.accounts import unauthorized
from heatproof.cloud.state import State
from heatproof.cloud.tables import Row, Table
from heatproof.cloud.web import Refusal, Reply, Request

_TRUST = "OS-TRUST:trust"
_TEXT = accounts.LONG_TEXT
_ID_OR_NAME = {"id": _TEXT, "name": _TEXT}
_DOMAIN = checks.record(_ID_OR_NAME, extra=True)
_IN_DOMAIN = {**_ID_OR_NAME, "domain": _DOMAIN}
_USER = checks.record({**_IN_DOMAIN, "password": _TEXT}, extra=True)
_BY_ID = checks.record({"id": _TEXT}, required=["id"], extra=True)
_IDENTITY = checks.record(
    {
        "methods": checks.array(_TEXT, shortest=1),
        "password": checks.record({"user": _USER}, required=["user"], extra=True),
        "token": _BY_ID,
        "application_credential": checks.record(
            {**_ID_OR_NAME, "secret": _TEXT, "user": _USER}, required=["secret"], extra=True
        ),
    },
    required=["methods"],
    extra=True,
)
_SCOPE = checks.record(
    {
        "project": checks.record(_IN_DOMAIN, extra=True),
        "domain": _DOMAIN,
        "system": checks.record({"all": checks.one_of(True)}, required=["all"]),
        "unscoped": checks.anything,
        _TRUST: _BY_ID,
    },
    extra=True,
)
_AUTH = checks.record(
    {"identity": _IDENTITY, "scope": lambda v: _SCOPE({v: {}} if v == "unscoped" else v)},
    required=["identity"],
    extra=True,
)


def log_in(request: Request) -> Reply:
    state = request.state
    auth = checks.member(request.json(), "auth", _AUTH)
    identity, scope = auth["identity"], auth.get("scope")
    if scope is not None and len(scope) != 1:
        raise Refusal(400, f"Expecting to find project, domain, {_TRUST} or unscoped in scope.")
    methods = list(dict.fromkeys(identity["methods"]))
    token: Row = {"expires": state.now + state.settings.token_lifetime_s}
    for method in methods:
        if method not in _METHODS:
            raise Refusal(401, "Attempted to authenticate with an unsupported method.")
        if method not in identity:
            raise Refusal(400, f"Expecting to find {method} in identity.")
        proven = _METHODS[method](state, identity[method], scope)
        if token.get("user_id", proven["user_id"]) != proven["user_id"]:
            raise unauthorized()
        token |= proven
    token["methods"] = list(dict.fromkeys([*methods, *token.get("methods", ())]))
    if "credential_id" not in token:
        token |= _scoped(state, token, scope)
    return 201, tokens.issue(request, token)


def _named(state: State, table: Table, reference: Row) -> Row:
    """What a login names by id, or by name and, unless it is one, domain."""
    kind = table.kind.removesuffix("s")
    if "id" in reference:
        row = table.get(reference["id"])
    elif "name" not in reference:
        raise Refusal(400, f"Expecting to find id or name in {kind}.")
    elif table is state.domains:
        row = accounts.by_name(table, reference["name"])
    elif not reference.get("domain"):
        raise Refusal(400, f"Expecting to find domain in {kind}.")
    else:
        domain = _named(state, state.domains, reference["domain"])
        row = accounts.by_name(table, reference["name"], domain["id"])
    if row is None or not row["enabled"]:
        raise unauthorized()
    return row


def _by_password(state: State, proof: Row, scope: Row | None) -> Row:
    user = _named(state, state.users, proof["user"])
    if not accounts.secret_matches(user, proof["user"].get("password", "")):
        raise unauthorized()
    return {"user_id": user["id"]}


def _by_token(state: State, proof: Row, scope: Row | None) -> Row:
    token = tokens.live(state, proof["id"])
    if token is None:
        raise Refusal(404, "Failed to validate token")
    if token["trust_id"] or accounts.is_delegated(token):
        raise accounts.forbidden("Using a delegated token to create another token is not allowed.")
    if token["system_scope"] and scope and scope.keys() & {"project", "domain"}:
        raise accounts.forbidden("A system-scoped token cannot take a project or domain as scope.")
    kept = {name: token[name] for name in ("user_id", "expires", "methods")}
    return kept | {"first_audit_id": token.get("first_audit_id") or token["audit_id"]}


def _by_credential(state: State, proof: Row, scope: Row | None) -> Row:
    if "id" in proof:
        row = state.application_credentials.get(proof["id"])
        if row is None:
            raise credentials.not_found(proof["id"])
    else:
        user = _named(state, state.users, proof.get("user", {}))
        owned = state.application_credentials.where("user_id", user["id"])
        row = next((row for row in owned if row["name"] == proof.get("name")), None)
    if row is None or not accounts.secret_matches(row, proof["secret"]):
        raise unauthorized()
    expires = min(state.now + state.settings.token_lifetime_s, row["_expires"] or float("inf"))
    if expires <= state.now:
        raise unauthorized()
    if scope:
        raise Refusal(
            401,
            "Error authenticating with application credential: "
            "Application credentials cannot request a scope.",
        )
    ids = {"user_id": row["user_id"], "project_id": row["project_id"], "credential_id": row["id"]}
    return ids | {"expires": expires}


_METHODS = {"password": _by_password, "token": _by_token, "application_credential": _by_credential}


def _scoped(state: State, token: Row, scope: Row | None) -> Row:
    if scope is None:
        home = state.projects.get(state.users[token["user_id"]].get("default_project_id") or "")
        is_open = home and users.is_enabled(state, home)
        if home and is_open and grants.held(state, token["user_id"], "project", home["id"]):
            return {"project_id": home["id"]}
        return {}
    [(kind, reference)] = scope.items()
    if kind in ("project", "domain"):
        return {f"{kind}_id": _named(state, state.tables[f"{kind}s"], reference)["id"]}
    if kind == _TRUST:
        return _use_trust(state, token, reference["id"])
    return {"system_scope": grants.SYSTEM} if kind == "system" else {}


def _use_trust(state: State, token: Row, trust_id: str) -> Row:
    trust = trusts.usable(state, trust_id)
    if trust is None:
        raise unauthorized()
    if trust["trustee_user_id"] != token["user_id"]:
        raise Refusal(403, "User is not a trustee.")
    trusts.delegated_roles(state, trust)
    if trust["remaining_uses"]:
        state.trusts.update(trust, remaining_uses=trust["remaining_uses"] - 1)
    return {
        "trust_id": trust_id,
        "user_id": trust["trustor_user_id" if trust["impersonation"] else "trustee_user_id"],
        "project_id": trust["project_id"] or "",
        "expires": min(token["expires"], trust["_expires"] or float("inf")),
    }
