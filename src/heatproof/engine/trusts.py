"""Trusts, each recorded before it is asked for and deleted when no stack uses it."""

import uuid
from collections.abc import Sequence
from contextlib import suppress

from msgspec import Struct
from msgspec.structs import replace

from heatproof.model.stacks import Access, Stack
from heatproof.openstack.errors import LoginFailed, Unreachable
from heatproof.openstack.keystone import Identity, Keystone
from heatproof.store.store import Store

_KIND = "trust"
_SETTLED_S = 180.0  # By then the request that wanted it has stored its stack, or never will.


class Record(Struct, frozen=True):
    mark: str
    stack_id: str
    made_at: float
    trust_id: str | None = None
    was_used: bool = False


class Trusts:
    """With no `roles`, a trust carries all of the user's."""

    def __init__(self, store: Store, keystone: Keystone, roles: Sequence[str] = ()) -> None:
        self._store, self._keystone, self._roles = store, keystone, roles

    async def access_for(self, user: Identity, stack: Stack) -> Access:
        """One user's work never goes on under another's trust."""
        token, earlier, documents = user.token, stack.access, self._store.documents
        is_theirs = (
            earlier and earlier.user_id == token.user_id and {*earlier.roles} <= {*user.roles}
        )
        if earlier and is_theirs and await self.is_honoured(earlier):
            return replace(earlier, token=token.value)
        record = Record(uuid.uuid4().hex, stack.id, now := self._store.now())
        documents.add(_KIND, record.mark, record, token.project_id, stack.id, now + _SETTLED_S)
        roles = tuple(self._roles or user.roles)
        trust_id = await self._keystone.create_trust(user, roles, record.mark)
        if trust_id:
            documents.put(_KIND, record.mark, replace(record, trust_id=trust_id), now + _SETTLED_S)
        else:
            documents.remove(_KIND, record.mark)
        return Access(token.user_id, trust_id, token.value, roles)

    async def is_honoured(self, access: Access) -> bool:
        try:
            return bool(access.trust_id and await self._keystone.use_trust(access.trust_id))
        except LoginFailed:
            return False

    async def tidy_after(self, stack: Stack) -> None:
        for record in self._store.documents.find(_KIND, Record, owner=stack.id):
            await self._tidy(record)

    async def tidy_due(self) -> None:
        for record in self._store.documents.due(_KIND, Record):
            await self._tidy(record)

    async def _tidy(self, record: Record) -> None:
        store, now = self._store, self._store.now()
        stack = store.stack_by_id(record.stack_id)
        is_stacks = bool(
            stack and stack.access and stack.access.trust_id == (record.trust_id or "")
        )
        if stack and is_stacks and not (stack.deleted and store.doubt_until(stack.id) <= now):
            if not record.was_used:
                store.documents.put(_KIND, record.mark, replace(record, was_used=True))
            return
        if not (is_stacks or record.was_used) and now < record.made_at + _SETTLED_S:
            return
        with suppress(Unreachable):
            ids = (
                [record.trust_id]
                if record.trust_id
                else await self._keystone.find_trusts(record.mark)
            )
            if all([await self._keystone.delete_trust(id) for id in ids]):
                store.documents.remove(_KIND, record.mark)
                return
        store.documents.put(_KIND, record.mark, record, now + _SETTLED_S)
