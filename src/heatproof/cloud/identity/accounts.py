"""What Keystone's handlers share: look-ups, secrets, times and the form of replies."""

import hashlib
import hmac
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from typing import Any

from heatproof.cloud import checks, paging
from heatproof.cloud.identity import rules
from heatproof.cloud.state import State
from heatproof.cloud.tables import Row, Table, public
from heatproof.cloud.web import Refusal, Reply, Request

DEFAULT_DOMAIN = "default"
ID = checks.text(64, empty=False)
LONG_TEXT = checks.text(65535)
_LAST_MOMENT = datetime(9999, 12, 31, 23, 59, 59, tzinfo=UTC).timestamp()
_MATCHES: dict[str, Callable[[str, str], bool]] = {
    "": str.__eq__,
    **dict.fromkeys(("__contains", "__icontains"), str.__contains__),
    **dict.fromkeys(("__startswith", "__istartswith"), str.startswith),
    **dict.fromkeys(("__endswith", "__iendswith"), str.endswith),
}


def _flag(value: Any) -> bool:
    if not isinstance(value, bool):
        raise checks.Invalid(f"{value!r} is not of type 'boolean'")
    return value


FLAG: checks.Check = _flag


def digest(state: State, secret: str) -> str:
    """A salted hash. It is a fast one, since simulations log in thousands of times a second."""
    salt = state.hex_id()
    return f"{salt}${hashlib.sha256((salt + secret).encode()).hexdigest()}"


def secret_matches(row: Row, secret: str) -> bool:
    salt, _, expected = row["_secret"].partition("$")
    return hmac.compare_digest(hashlib.sha256((salt + secret).encode()).hexdigest(), expected)


def unauthorized() -> Refusal:
    return Refusal(401, "The request you have made requires authentication.")


def forbidden(why: str) -> Refusal:
    return Refusal(403, rules.COMPLAINT.format(why.removesuffix(".")))


def duplicate(kind: str, what: str) -> Refusal:
    return Refusal(409, f"Conflict occurred attempting to store {kind} - {what}.")


def not_found(kind: str, row_id: str) -> Refusal:
    return Refusal(404, f"Could not find {kind}: {row_id}.")


def find(table: Table, row_id: str) -> Row:
    row = table.get(row_id)
    if row is None:
        raise not_found(table.kind.removeprefix("catalog_").removesuffix("s"), row_id)
    return row


def permitted(request: Request, action: str, **ids: str) -> list[Row]:
    """Rows by kind and id. Only a caller who may act on any of them learns that one is missing."""
    tables = {kind: request.state.tables[f"{kind}s"] for kind in ids}
    rows = {kind: tables[kind].get(ids[kind]) for kind in ids}
    rules.enforce(request, action, **(rows if all(rows.values()) else {}))
    return [find(tables[kind], ids[kind]) for kind in ids]


def by_name(table: Table, name: str, domain_id: str | None = None) -> Row | None:
    rows = table.where("_name", name.lower())
    return next((row for row in rows if row.get("domain_id") == domain_id), None)


def is_delegated(token: Row) -> bool:
    """Whether it came from a credential that stands in for the user's own."""
    return bool(token["credential_id"] or token["ec2_id"])


def given(request: Request, kind: str) -> Row:
    """The body's object before it is checked, for policy to read."""
    fields = request.json().get(kind)
    return {key: value for key, value in fields.items() if key} if isinstance(fields, dict) else {}


def extras(request: Request, kind: str, known: Iterable[str]) -> Row:
    """Keystone stores the attributes that it does not know."""
    left_out = {*known, "id", "links", "original_password"}
    return {key: value for key, value in given(request, kind).items() if key not in left_out}


def expiry(text: str | None, now: float) -> float | None:
    if text is None:
        return None
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise Refusal(400, "Timestamp not in expected format.") from None
    expires = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    if expires <= now:
        raise Refusal(400, "The 'expires_at' must not be before now.")
    return min(expires, _LAST_MOMENT)


def stamp(epoch_s: float | None, ending: str = "") -> str | None:
    if epoch_s is None:
        return None
    return datetime.fromtimestamp(epoch_s, UTC).strftime("%Y-%m-%dT%H:%M:%S.%f") + ending


def named(state: State, row: Row) -> Row:
    """Its id and name, and those of its domain."""
    shown = {"id": row["id"], "name": row["name"]}
    if row.get("domain_id"):
        shown["domain"] = named(state, state.domains[row["domain_id"]])
    return shown


def url(request: Request, path: str) -> str:
    return f"{request.state.base_url}/identity/v3/{path}"


def view(request: Request, path: str, row: Row) -> Row:
    links = {"self": url(request, f"{path}/{row['id']}")}
    shown: Row = row.get("_extra", {}) | public(row) | {"links": links}
    return shown


def is_on(request: Request, name: str) -> bool:
    value = request.param(name)
    return value is not None and value.lower() not in ("0", "f", "false", "off", "n", "no")


def filtered(request: Request, rows: Iterable[Row], *fields: str) -> list[Row]:
    found = list(rows)
    for field in fields:
        if field == "enabled" and field in request.query:
            found = [row for row in found if row[field] == is_on(request, field)]
            continue
        for ending, matches in _MATCHES.items():
            if (wanted := request.param(field + ending)) is not None:
                found = [r for r in found if matches(str(r[field] or "").lower(), wanted.lower())]
    return found


def listing(request: Request, name: str, views: list[Row]) -> Reply:
    links = {"self": request.url, "next": None, "previous": None}
    limit, marker = paging.number_param(request, "limit", 0), request.param("marker")
    if (limit or marker) and all("id" in each for each in views):
        views = sorted((v for v in views if v["id"] > (marker or "")), key=lambda v: v["id"])
        if limit and len(views) > limit:
            views = views[:limit]
            links["next"] = f"{request.url}?{request.query_with(marker=views[-1]['id'])}"
    return 200, {name: views, "links": links}
