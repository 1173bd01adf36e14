"""Tells a guest by what a ledger row holds, and says what its credentials reach."""

import hmac

from heatproof.api.call import Call, Caller, Guest
from heatproof.api.policy import STACK_USER, Credentials
from heatproof.openstack.keystone import Identity
from heatproof.plan.standing import shown_rows
from heatproof.resources.aws import iam
from heatproof.resources.heat import signals
from heatproof.resources.heat.deployments import server_alias
from heatproof.resources.heat.stack_users import StackUser
from heatproof.store.reading import Found
from heatproof.store.store import Store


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
    store = call.service.store
    project_id = store.stack(found.stack_id).place.project_id
    return Caller(Credentials("", project_id, (STACK_USER,)), guest=_guest(store, found))


def stack_user(call: Call, identity: Identity) -> Caller:
    """One that no row stands for reaches nothing."""
    store, token, guest = call.service.store, identity.token, Guest("", ())
    for stack_id, row in store.aliased(token.user_id):
        owner = store.object(stack_id, row.owner or "") if row.type == StackUser.name else None
        if owner and owner.alive and row.alive:
            guest = _guest(store, Found(stack_id, owner))
    return Caller(Credentials(token.user_id, token.project_id, (STACK_USER,)), guest=guest)


def _guest(store: Store, found: Found) -> Guest:
    stack_id, own = found
    if own.type == iam.AccessKey.name:
        paths = iam.allowed_to(own, shown_rows(store.objects(stack_id)))
        return Guest(stack_id, tuple(paths))
    is_server = own.id and "software_config_transport" in own.properties
    deployed = store.aliased(server_alias(own.id or "")) if is_server else []
    rows = [row for id, row in deployed if id == stack_id and row.alive]
    # Of two that are the same resource, a signal is for the one that waits for it.
    rows.sort(key=lambda row: (row.data["run"]["status"] != "IN_PROGRESS", -row.serial))
    return Guest(stack_id, tuple(row.resource for row in (own, *rows)), (own, *rows))
