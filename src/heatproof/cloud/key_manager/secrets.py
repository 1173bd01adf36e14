"""Secrets. A payload is kept in its row, in base64, and is as safe as the cloud's folder is."""

import base64
from datetime import UTC, datetime
from typing import Any

from heatproof.cloud import checks
from heatproof.cloud.key_manager import common
from heatproof.cloud.key_manager.common import SECRETS
from heatproof.cloud.state import State, iso
from heatproof.cloud.tables import Row
from heatproof.cloud.web import Refusal, Reply, Request

TEXT, BINARY = "text/plain", "application/octet-stream"
_LARGEST = 20_000
_TYPES = ("symmetric", "passphrase", "private", "public", "certificate", "opaque")
_FILTERS = {"name": "name", "alg": "algorithm", "mode": "mode", "bits": "bit_length"}


def _bits(value: Any) -> int:
    if type(value) is not int or not 1 <= value <= 32767:
        raise checks.Invalid(f"{value!r} is not an integer from 1 to 32767")
    return value


_FIELDS = {
    **dict.fromkeys(("algorithm", "mode", "expiration"), checks.TEXT),
    **dict.fromkeys(("name", "payload_content_type"), checks.nullable(checks.TEXT)),
    "bit_length": _bits,
    "secret_type": checks.one_of(*_TYPES),
    "payload_content_encoding": checks.one_of("base64"),
}


def description(state: State, given: Row) -> Row:
    """A secret's fields, from a request for one or from an order's `meta`."""
    fields = common.checked("Secret", given, _FIELDS)
    row = {key: fields.get(key) for key in ("algorithm", "mode", "bit_length")}
    row |= {"name": (fields.get("name") or "").strip() or None, "expiration": None}
    if text := fields.get("expiration", "").strip():
        try:
            when = datetime.fromisoformat(text)
            expires_at = (when if when.tzinfo else when.replace(tzinfo=UTC)).timestamp()
        except ValueError:
            raise common.invalid("Secret", "Invalid date for 'expiration'", "expiration") from None
        if expires_at <= state.now:
            raise common.invalid("Secret", "'expiration' is before current time", "expiration")
        row |= {"expiration": iso(expires_at), "_expires_at": expires_at}
    return row | {"secret_type": fields.get("secret_type", "opaque")}


def holding(data: bytes, content_type: str) -> Row:
    return {"content_types": {"default": content_type}, "_secret": base64.b64encode(data).decode()}


def _payload(data: bytes, content_type: str, encoding: str | None) -> Row:
    kind = content_type.partition(";")[0].strip().lower()
    if len(data) > _LARGEST:
        raise Refusal(413, "Provided information too large to process")
    if kind not in (TEXT, BINARY, "application/pkcs8", "application/pkix-cert"):
        raise common.invalid("Secret", "It is not a supported type", "payload_content_type")
    if not data:
        raise common.invalid("Secret", "If 'payload' specified, must be non empty", "payload")
    try:
        return holding(base64.b64decode(data) if encoding else data, kind)
    except ValueError:
        why = "Invalid payload for payload_content_encoding"
        raise common.invalid("Secret", why, "payload") from None


def create(request: Request) -> Reply:
    given = common.body_of(request)
    row = description(request.state, given)
    kind, encoding = given.get("payload_content_type"), given.get("payload_content_encoding")
    if "payload" in given or kind:
        if not (isinstance(given.get("payload"), str) and kind):
            why = "'payload' and 'payload_content_type' must be supplied together"
            raise common.invalid("Secret", why, "payload" if kind else "payload_content_type")
        row |= _payload(given["payload"].strip().encode(), kind, encoding)
        if bool(encoding) == (row["content_types"]["default"] == TEXT):
            why = "It does not suit the payload's type"
            raise common.invalid("Secret", why, "payload_content_encoding")
    return SECRETS.made(request, 201, row)[1]


def fill(request: Request, row_id: str) -> Reply:
    row, headers = SECRETS.find(request, row_id), request.headers
    if not headers.get("content-type", "").startswith((TEXT, BINARY)):
        raise Refusal(415, f"Unexpected content type. Expected content types are: {TEXT}, {BINARY}")
    if "_secret" in row:
        raise Refusal(409, "Secret already has data, cannot modify it.")
    payload = _payload(request.body, headers["content-type"], headers.get("content-encoding"))
    request.state.secrets.update(row, payload, updated=request.state.stamp())
    return 204, None


def index(request: Request) -> Reply:
    return SECRETS.listing(request, SECRETS.shown, _FILTERS | {"secret_type": "secret_type"})


def show(request: Request, row_id: str) -> Reply:
    return 200, SECRETS.shown(request.state, SECRETS.find(request, row_id))


def decrypt(request: Request, row_id: str) -> Reply:
    row = SECRETS.find(request, row_id)
    if "_secret" not in row:
        raise Refusal(404, "Not Found. Sorry but your secret has no payload.")
    kind = request.headers.get("accept", "*/*").partition(";")[0].replace("*/*", BINARY)
    if kind not in (TEXT, BINARY, row["content_types"]["default"]):
        raise Refusal(406, "The payload cannot be given in that type.")
    request.reply_headers["Content-Type"] = kind
    return 200, base64.b64decode(row["_secret"])
