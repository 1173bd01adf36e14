"""An alarm's actions: the trust that they run under, and the calls that a new state makes."""

from urllib.parse import urlsplit

from heatproof.cloud.identity import accounts, tokens
from heatproof.cloud.state import State
from heatproof.cloud.tables import Row
from heatproof.cloud.web import Refusal, Request

BY_STATE = {
    "ok": "ok_actions",
    "alarm": "alarm_actions",
    "insufficient data": "insufficient_data_actions",
}
_CALLED = ("http", "https", "trust+http", "trust+https")
_FOR_ADMINS = ("log", "test")
_SCHEMES = (*_CALLED, *_FOR_ADMINS, "zaqar", "trust+zaqar", "trust+heat")


def check(request: Request, action: str) -> None:
    try:
        url = urlsplit(action)
    except ValueError:
        raise Refusal(400, f"Unable to parse action {action}") from None
    if url.scheme not in _SCHEMES:
        raise Refusal(400, f"Unsupported action {action}")
    if url.scheme in _FOR_ADMINS and not request.caller.is_admin:
        raise Refusal(401, f"You are not authorized to create action: {action}")
    if url.scheme.startswith("trust+") and "@" in url.netloc:
        raise Refusal(400, "trust URL cannot contain a trust ID.")


def trust_for(request: Request, alarm: Row, old: Row | None) -> str | None:
    """The id of the trust that the alarm needs, if it needs one. It keeps the one it has."""
    state, token = request.state, request.token
    urls = (url for field in BY_STATE.values() for url in alarm[field])
    if not any(urlsplit(url).scheme.startswith("trust+") for url in urls):
        drop_trust(state, old or {})
        return None
    if old and old["_trust_id"] in state.trusts.rows:
        return str(old["_trust_id"])
    if accounts.is_delegated(token):
        raise accounts.forbidden("Delegated tokens cannot manage trusts.")
    roles = (accounts.by_name(state.roles, name) for name in token["roles"])
    trust = {
        "id": state.hex_id(),
        # Aodh has no user of its own here to be the trustee.
        **dict.fromkeys(("trustor_user_id", "trustee_user_id"), token["user_id"]),
        **dict.fromkeys(("remaining_uses", "expires_at", "deleted_at", "_expires")),
        "project_id": token["project_id"],
        "impersonation": True,
        "redelegated_trust_id": token["trust_id"] or None,
        "redelegation_count": 0,
        "_roles": [role["id"] for role in roles if role],
        "_extra": {},
    }
    return str(state.trusts.add(trust)["id"])


def drop_trust(state: State, alarm: Row) -> None:
    if trust := state.trusts.get(alarm.get("_trust_id") or ""):
        state.trusts.remove(trust)
        for token in [row for row in state.tokens.rows.values() if row["trust_id"] == trust["id"]]:
            state.tokens.remove(token)


def notify(state: State, alarm: Row, previous: str) -> None:
    """Queues the calls for the state that the alarm is now in."""
    if not alarm["enabled"] or (previous == alarm["state"] and not alarm["repeat_actions"]):
        return
    body = {
        "alarm_name": alarm["name"],
        "alarm_id": alarm["id"],
        "severity": alarm["severity"],
        "previous": previous,
        "current": alarm["state"],
        "reason": alarm["state_reason"],
        "reason_data": {"type": alarm["type"]},
    }
    for url in alarm[BY_STATE[alarm["state"]]]:
        scheme, headers = urlsplit(url).scheme, {"X-OpenStack-Request-Id": f"req-{state.uuid()}"}
        if scheme not in _CALLED:
            continue
        if scheme.startswith("trust+"):
            if (token := _token(state, alarm)) is None:
                continue
            url, headers["X-Auth-Token"] = url.partition("+")[2], token
        state.alarm_actions.add(
            {"id": state.hex_id(), "url": url, "headers": headers, "body": body}
        )


def _token(state: State, alarm: Row) -> str | None:
    """None if the trust, or its user's right to give it, has gone."""
    if (trust := state.trusts.get(alarm["_trust_id"])) is None:
        return None
    fields = {"user_id": trust["trustor_user_id"], "project_id": trust["project_id"]}
    try:
        return str(
            tokens.mint(state, fields | {"trust_id": trust["id"], "methods": ["token"]})["id"]
        )
    except Refusal:
        return None
