"""Drops what nobody needs any more: old events, and stacks that were deleted long ago."""

from sqlalchemy import delete, exists, func, select

from heatproof.model.stacks import Stack
from heatproof.store.store import Store
from heatproof.store.tables import documents, events, metadata, stacks

FRESH_S = 300.0  # A client that follows a stack has read an event by then.


def trim_events(store: Store, stack: Stack, most: int) -> bool:
    """Keeps the newest, the fresh ones and a running operation's. True if that is too many."""
    its = events.c.stack_id == stack.id
    newest_extra = select(events.c.id).where(its).order_by(events.c.id.desc()).offset(most).limit(1)
    with store.database.reading() as connection:
        if (last := connection.scalar(newest_extra)) is None:
            return False
    needed = events.c.at > store.now() - FRESH_S
    if stack.operation.running:
        needed |= events.c.operation >= stack.operation.number
    with store.database.writing() as connection:
        kept = connection.scalar(select(func.min(events.c.id)).where(its, needed))
        upto = last if kept is None else min(last, kept - 1)
        connection.execute(delete(events).where(its, events.c.id <= upto))
    return bool(upto < last)


def purge(store: Store, before: float, project_id: str | None = None) -> tuple[int, int]:
    """Of the stacks deleted before this time, how many it dropped and how many must stay.

    One stays while it is in doubt, or has a trust, an object or work for an engine left.
    """
    old = select(stacks.c.id).where(stacks.c.deleted_at <= before)
    if project_id:
        old = old.where(stacks.c.project_id == project_id)
    with store.database.reading() as connection:
        ids = connection.scalars(old).all()
    purged = sum(_purge_one(store, id) for id in ids)
    return purged, len(ids) - purged


def _purge_one(store: Store, id: str) -> bool:
    now, owned = store.now(), documents.c.owner == id
    settled = select(stacks.c.id).where(
        stacks.c.id == id,
        stacks.c.doubt_until <= now,
        stacks.c.wake_at.is_(None),
        stacks.c.lease_holder.is_(None) | (stacks.c.lease_until <= now),
        ~exists().where(owned, (documents.c.kind == "trust") | documents.c.due_at.is_not(None)),
    )
    with store.database.writing() as connection:
        if not connection.scalar(settled.with_for_update()):
            return False
        if any(row.alive for row in store.objects(id)):
            return False
        connection.execute(delete(documents).where(owned))
        for table in reversed(metadata.sorted_tables):
            if "stack_id" in table.c:
                connection.execute(delete(table).where(table.c.stack_id == id))
        connection.execute(delete(stacks).where(stacks.c.id == id))
    return True
