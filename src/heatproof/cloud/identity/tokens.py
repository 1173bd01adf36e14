"""Tokens, and the check that every other request passes."""

import re

from heatproof.cloud.identity import accounts, catalog, credentials, rules, validity
from heatproof.cloud.state import State, iso
from heatproof.cloud.tables import Row
from heatproof.cloud.web import Caller, Refusal, Reply, Request

_SERVICE_TYPES = {"volume": ("block-storage", "volumev3")}  # Where it is not the path's prefix.


def live(state: State, token_id: str) -> Row | None:
    token = state.tokens.get(token_id)
    return token if token and token["expires"] > state.now else None


def authenticate(request: Request) -> None:
    token = live(request.state, request.headers.get("x-auth-token", ""))
    if token is None or (token["credential_id"] and not _may_call(request, token)):
        raise accounts.unauthorized()
    request.token = token
    request.caller = Caller(token["user_id"], token["project_id"], "admin" in token["roles"])


def authorize(request: Request) -> None:
    """The other services want a token with a project. Each of their routes has its own rule."""
    authenticate(request)
    if not request.token["roles"]:
        raise accounts.unauthorized()
    if not request.caller.project_id:
        message = "Policy doesn't allow this to be performed without the scope of a project."
        raise Refusal(403, message, "PolicyNotAuthorized")


def _access_rules(state: State, token: Row) -> list[Row]:
    credential = state.application_credentials.get(token["credential_id"])
    return credentials.rules_of(state, credential) if credential else []


def _may_call(request: Request, token: Row) -> bool:
    """A rule's path may start at the service's own root, or at the cloud's."""
    access_rules = _access_rules(request.state, token)
    path = request.url.removeprefix(request.state.base_url)
    if not access_rules or (request.method, path) == ("GET", "/identity/v3/auth/tokens"):
        return True
    prefix, _, rest = path.lstrip("/").partition("/")
    return any(
        rule["method"] == request.method
        and rule["service"] in _SERVICE_TYPES.get(prefix, (prefix,))
        and (_matches(rule["path"], path) or _matches(rule["path"], f"/{rest}"))
        for rule in access_rules
    )


def _matches(pattern: str, path: str) -> bool:
    """`*` and `{name}` stand for a segment and `**` for anything.

    It tracks every place that the path can have reached, as a regular expression could take ages.
    """
    places = {0}
    for piece in re.split(r"(\*\*|\*|\{[^}]*\})", pattern):
        if piece == "**":
            places = set(range(min(places), len(path) + 1))
        elif piece == "*" or (piece[:1], piece[-1:]) == ("{", "}"):
            before, places = places, set()
            for at, letter in enumerate(path):
                if letter != "/" and (at in before or at in places):
                    places.add(at + 1)
        else:
            places = {at + len(piece) for at in places if path.startswith(piece, at)}
        if not places:
            return False
    return len(path) in places


def expire_all(state: State, project_id: str | None = None) -> None:
    for token in list(state.tokens.rows.values()):
        if project_id in (None, token["project_id"]):
            state.tokens.remove(token)


def issue(request: Request, fields: Row) -> Row:
    """Make a token for `user_id` by `methods`, with any scope. Returns the body of the reply."""
    return _describe(request, mint(request.state, fields))


def mint(state: State, fields: Row) -> Row:
    expires = state.now + state.settings.token_lifetime_s
    token: Row = validity.UNSCOPED | {"issued": state.now, "expires": expires} | fields
    token["roles"] = validity.roles_of(state, token)
    if token["project_id"]:
        token["project_domain_id"] = state.projects[token["project_id"]]["domain_id"]
    while (oldest := next(iter(state.tokens.rows), None)) and not live(state, oldest):
        state.tokens.remove(state.tokens[oldest])
    token |= {"id": state.hex_id() + state.hex_id(), "audit_id": state.hex_id()[:22]}
    return state.tokens.add(token)


def validate(request: Request) -> Reply:
    token = _subject(request, "check_token" if request.method == "HEAD" else "validate_token")
    will_enforce = "openstack-identity-access-rules" in request.headers
    if _access_rules(request.state, token) and not will_enforce:
        raise Refusal(404, "Failed to validate token")
    return 200, _describe(request, token)


def revoke(request: Request) -> Reply:
    """The tokens that were made from it go too."""
    table, token = request.state.tokens, _subject(request, "revoke_token")
    for other in list(table.rows.values()):
        if other is token or other.get("first_audit_id") == token["audit_id"]:
            table.remove(other)
    return 204, None


def _subject(request: Request, action: str) -> Row:
    token = live(request.state, request.headers.get("x-subject-token", ""))
    if token is None:
        raise Refusal(404, "Failed to validate token")
    rules.enforce(request, action, token={"user_id": token["user_id"]})
    return token


def _describe(request: Request, token: Row) -> Row:
    state = request.state
    request.reply_headers["X-Subject-Token"] = token["id"]
    user = accounts.named(state, state.users[token["user_id"]])
    body = {
        "methods": token["methods"],
        "user": {**user, "password_expires_at": None},
        "audit_ids": list(filter(None, (token["audit_id"], token.get("first_audit_id")))),
        "issued_at": f"{iso(token['issued'])}.000000Z",
        "expires_at": f"{iso(token['expires'])}.000000Z",
    }
    if token["project_id"]:
        body["project"] = accounts.named(state, state.projects[token["project_id"]])
        body["is_domain"] = False
    elif token["domain_id"]:
        body["domain"] = accounts.named(state, state.domains[token["domain_id"]])
    elif token["system_scope"]:
        body["system"] = {token["system_scope"]: True}
    if token["roles"]:
        found = filter(None, (accounts.by_name(state.roles, name) for name in token["roles"]))
        body["roles"] = [accounts.named(state, role) for role in found]
        if "nocatalog" not in request.query:
            body["catalog"] = catalog.of(state, token)
    if used := state.application_credentials.get(token["credential_id"]):
        shown = accounts.named(state, used) | {"restricted": not used["unrestricted"]}
        narrowed = _access_rules(state, token)
        body["application_credential"] = shown | ({"access_rules": narrowed} if narrowed else {})
    if trust := state.trusts.get(token["trust_id"]):
        body["OS-TRUST:trust"] = {
            "id": trust["id"],
            "impersonation": trust["impersonation"],
            **{party: {"id": trust[f"{party}_id"]} for party in ("trustor_user", "trustee_user")},
        }
    return {"token": body}
