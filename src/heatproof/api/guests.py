"""Tells a guest by the keys in a ledger row, and says what those keys reach."""

import hmac

from heatproof.api.call import Call, Caller, Guest
from heatproof.api.policy import STACK_USER, Credentials
from heatproof.resources.heat import signals
from heatproof.store.reading import Found


def same(given: str, expected: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), expected.encode())


def holder_of(call: Call, access_key: str) -> Found | None:
    for found in call.service.store.aliased(access_key):
        if found.row.alive and found.row.data.get(signals.ACCESS_KEY) == access_key:
            return found
    return None


def by_token(call: Call, token: str) -> Caller | None:
    access_key = token.removeprefix(signals.TOKEN_PREFIX).partition(".")[0]
    found = holder_of(call, access_key) if token.isascii() and token.isprintable() else None
    return caller_for(call, found) if found and same(token, signals.token_of(found.row)) else None


def caller_for(call: Call, found: Found) -> Caller:
    project_id = call.service.store.stack(found.stack_id).place.project_id
    guest = Guest(found.stack_id, (found.row.resource,), found.row)
    return Caller(Credentials("", project_id, (STACK_USER,)), guest=guest)
