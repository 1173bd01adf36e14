"""Each stack's last check for drift, and whose turn it is to make the next.

The document's `created_at` is when the latest check began. It lacks a result until one has ended.
"""

from collections.abc import Sequence
from typing import TypeVar

from sqlalchemy import exists, insert, select, update
from sqlalchemy.exc import IntegrityError

from heatproof.model.stacks import Event, Stack
from heatproof.store.documents import DRIFT
from heatproof.store.store import Store
from heatproof.store.tables import documents, stacks

Result = TypeVar("Result")
_IS_CHECK = documents.c.kind == DRIFT


def due(store: Store, every_s: float) -> list[str]:
    """The ids of the live stacks that nobody has begun to check for this long."""
    since = store.now() - every_s
    fresh = exists().where(_IS_CHECK, documents.c.id == stacks.c.id, documents.c.created_at > since)
    query = select(stacks.c.id).where(stacks.c.deleted_at.is_(None), ~fresh)
    with store.database.reading() as connection:
        return list(connection.scalars(query.order_by(stacks.c.created_at)))


def claim(store: Store, stack: Stack, every_s: float) -> bool:
    """True for only one of the engines that find the stack due."""
    now, its = store.now(), _IS_CHECK & (documents.c.id == stack.id)
    renew = update(documents).where(its, documents.c.created_at <= now - every_s)
    row = {"kind": DRIFT, "id": stack.id, "project_id": stack.place.project_id, "owner": stack.id}
    try:
        with store.database.writing() as connection:
            if not connection.execute(renew, {"created_at": now}).rowcount:
                blank = store.seal.close([])
                connection.execute(insert(documents), {**row, "created_at": now, "sealed": blank})
    except IntegrityError:
        return False
    return True


def last(store: Store, stack_id: str, type: type[Result]) -> Result | None:
    for results in store.documents.find(DRIFT, list[type], id=stack_id):  # type: ignore[valid-type]
        return results[0] if results else None
    return None


def record(store: Store, stack: Stack, result: object, told: Sequence[Event]) -> bool:
    """False, with nothing recorded, if the stack has changed since it was read."""
    if not store.tell(stack, told):
        return False
    if not store.documents.count(DRIFT, id=stack.id):
        claim(store, stack, float("inf"))
    return store.documents.put(DRIFT, stack.id, [result])
