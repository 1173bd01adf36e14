"""Stored credentials, the EC2 keys among them, and tokens for calls signed with those keys."""

import hashlib
import json
from datetime import UTC, datetime
from typing import Any

from heatproof.cloud import checks
from heatproof.cloud.identity import accounts, rules, signatures, tokens
from heatproof.cloud.identity.accounts import ID, LONG_TEXT
from heatproof.cloud.identity.collection import OPTIONAL_ID, Collection
from heatproof.cloud.state import State
from heatproof.cloud.tables import Row
from heatproof.cloud.web import Handler, Refusal, Reply, Request, Route, not_implemented

SIGNATURE_LIFETIME_S = 15 * 60
_KEYS = checks.record({"access": LONG_TEXT, "secret": LONG_TEXT}, ["access"], extra=True)


def _id_of(access: str) -> str:
    return hashlib.sha256(access.encode(errors="replace")).hexdigest()


def _keys(blob: str) -> Row:
    try:
        given = json.loads(blob)
        keys: Row = _KEYS(given)
        json.dumps(keys, ensure_ascii=False).encode()  # Refuses half of a surrogate pair.
    except (ValueError, RecursionError, checks.Invalid, Refusal):
        raise Refusal(400, "Invalid blob in credential") from None
    if any(given.get(name) for name in ("trust_id", "app_cred_id", "access_token_id")):
        raise not_implemented("EC2 credentials that rest on a trust or another credential")
    return keys


def _settle(state: State, row: Row, old: Row | None) -> None:
    accounts.find(state.users, row["user_id"])
    if old and (row["user_id"], row["type"]) != (old["user_id"], old["type"]):
        raise not_implemented("changing the user or type of a credential")
    if row["project_id"]:
        accounts.find(state.projects, row["project_id"])
    if row["type"] == "ec2":
        if not row["project_id"]:
            raise Refusal(400, "'project_id' is a required property")
        row_id = _id_of(_keys(row["blob"])["access"])
        if not old and row_id in state.credentials.rows:
            raise accounts.duplicate("credential", "Duplicate entry")
        row["id"] = old["id"] if old else row_id


CREDENTIALS = Collection(
    "credential",
    {"blob": LONG_TEXT, "type": checks.TEXT, "user_id": ID, "project_id": OPTIONAL_ID},
    {"project_id": None},
    filters=("user_id", "type"),
    required=("blob", "type", "user_id"),
    settle=_settle,
)


def _index(request: Request) -> Reply:
    rules.enforce(request, "list_credentials", credential={"user_id": request.caller.user_id})
    rows = () if _is_delegated(request) else request.state.credentials.rows.values()
    shown = (row for row in rows if rules.allows(request, "get_credential", credential=row))
    return CREDENTIALS.listing(request, shown)


def _key_view(request: Request, row: Row) -> Row:
    keys = _keys(row["blob"])
    link = accounts.url(request, f"users/{row['user_id']}/credentials/OS-EC2/{keys['access']}")
    owner = {"user_id": row["user_id"], "tenant_id": row["project_id"], "trust_id": None}
    return {"secret": None} | keys | owner | {"links": {"self": link}}


def _enforce(request: Request, action: str, user_id: str) -> None:
    rules.enforce(request, action, credential={"user_id": user_id}, user={"id": user_id})
    accounts.find(request.state.users, user_id)


def _key(request: Request, action: str, user_id: str, access: str) -> Row:
    _enforce(request, action, user_id)
    row = request.state.credentials.get(_id_of(access))
    if row is None or row["user_id"] != user_id:
        raise accounts.not_found("credential", _id_of(access))
    return row


def _list_keys(request: Request, user_id: str) -> Reply:
    _enforce(request, "ec2_list_credentials", user_id)
    rows = request.state.credentials.where("user_id", user_id)
    views = [_key_view(request, row) for row in rows if row["type"] == "ec2"]
    return accounts.listing(request, "credentials", views)


def _create_key(request: Request, user_id: str) -> Reply:
    state = request.state
    _enforce(request, "ec2_create_credential", user_id)
    project_id = checks.member(request.json(), "tenant_id", ID)
    blob = json.dumps({"access": state.hex_id(), "secret": state.hex_id(), "trust_id": None})
    fields = {"type": "ec2", "blob": blob, "user_id": user_id, "project_id": project_id}
    return 201, {"credential": _key_view(request, CREDENTIALS.add(state, fields))}


def _show_key(request: Request, *ids: str) -> Reply:
    return 200, {"credential": _key_view(request, _key(request, "ec2_get_credential", *ids))}


def _delete_key(request: Request, *ids: str) -> Reply:
    request.state.credentials.remove(_key(request, "ec2_delete_credential", *ids))
    return 204, None


def _texts(value: Any) -> Row:
    checks.record({}, extra=True)(value)
    return {name: str(entry) for name, entry in value.items()}


_WORDS = ("access", "signature", "verb", "host", "path", "body_hash")
_CALL = checks.record(
    dict.fromkeys(_WORDS, checks.nullable(LONG_TEXT)) | {"params": _texts, "headers": _texts},
    extra=True,
)


def _check_age(call: Row, now: float) -> None:
    params, headers = call["params"], {k.lower(): v for k, v in call["headers"].items()}
    if text := params.get("Timestamp") or headers.get("x-amz-date") or params.get("X-Amz-Date"):
        try:
            moment = datetime.fromisoformat(text)
        except ValueError:
            raise Refusal(401, "Credential timestamp is invalid") from None
        if now > moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() + SIGNATURE_LIFETIME_S:
            raise Refusal(401, "Credential is expired")


def _issue_token(request: Request) -> Reply:
    rules.enforce(request, "ec2tokens_validate")
    body = request.json()
    given = body.get("credentials") or body.get("credential") or body.get("ec2Credentials") or {}
    call = {"params": {}, "headers": {}} | checks.checked("credentials", given, _CALL)
    call |= {word: call.get(word) or "" for word in _WORDS}
    if not call["access"]:
        raise accounts.unauthorized()
    row = request.state.credentials.get(_id_of(call["access"]))
    if row is None:
        raise Refusal(404, "EC2 access key not found.")
    secret = _keys(row["blob"]).get("secret")
    if not (secret and signatures.is_signed_with(secret, call)):
        raise accounts.unauthorized()
    _check_age(call, request.state.now)
    owner = {"user_id": row["user_id"], "project_id": row["project_id"], "ec2_id": row["id"]}
    return 200, tokens.issue(request, owner | {"methods": ["ec2credential"]})


def _is_delegated(request: Request) -> bool:
    return bool(request.token["trust_id"]) or accounts.is_delegated(request.token)


def _in_person(handler: Handler) -> Handler:
    """A key has all of its user's roles, which a delegate must not get."""

    def serve(request: Request, *ids: str) -> Reply:
        if _is_delegated(request):
            raise accounts.forbidden("Delegated tokens cannot access credentials directly")
        return handler(request, *ids)

    return serve


_OF_USER = "/users/{user}/credentials/OS-EC2"
_GUARDED: list[Route] = [
    *(route for route in CREDENTIALS.routes() if route[:2] != ("GET", "/credentials")),
    ("GET", _OF_USER, _list_keys),
    ("POST", _OF_USER, _create_key),
    ("GET", _OF_USER + "/{access}", _show_key),
    ("DELETE", _OF_USER + "/{access}", _delete_key),
]
ROUTES: list[Route] = [
    *((route[0], route[1], _in_person(route[2])) for route in _GUARDED),
    ("GET", "/credentials", _index),
    ("POST", "/ec2tokens", _issue_token),
]
