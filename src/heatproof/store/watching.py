"""Questions for a watcher that asks often. None of them opens a sealed record."""

from typing import NamedTuple

from sqlalchemy import bindparam, func, select

from heatproof.model.stacks import Event
from heatproof.store.direct import directly
from heatproof.store.store import Store
from heatproof.store.tables import events, stacks

_LAST_EVENT = select(func.max(events.c.id)).where(events.c.stack_id == stacks.c.id)
_PULSE = select(stacks.c.project_id, stacks.c.revision, _LAST_EVENT.scalar_subquery()).where(
    stacks.c.id == bindparam("stack")
)


class Pulse(NamedTuple):
    project_id: str
    revision: int
    last_event: int


def pulse(store: Store, stack_id: str) -> Pulse | None:
    with store.database.reading() as connection:
        rows = directly(connection, _PULSE, [{"stack": stack_id}]).fetchall()
    return Pulse(rows[0][0], rows[0][1], rows[0][2] or 0) if rows else None


def revisions(store: Store, project_id: str | None) -> list[tuple[str, int]]:
    """Of each live stack, by name. With no project, everybody's."""
    query = select(stacks.c.id, stacks.c.revision).where(stacks.c.live_name.is_not(None))
    if project_id is not None:
        query = query.where(stacks.c.project_id == project_id)
    with store.database.reading() as connection:
        return [(id, number) for id, number in connection.execute(query.order_by(stacks.c.name))]


def newest_events(
    store: Store,
    stack_id: str,
    most: int,
    *,
    after: int = 0,
    before: int | None = None,
    operation: int | None = None,
) -> list[Event]:
    """Oldest first."""
    query = select(*(events.c[name] for name in Event.__struct_fields__))
    query = query.where(events.c.stack_id == stack_id, events.c.id > after)
    if before is not None:
        query = query.where(events.c.id < before)
    if operation is not None:
        query = query.where(events.c.operation == operation)
    with store.database.reading() as connection:
        rows = connection.execute(query.order_by(events.c.id.desc()).limit(most)).all()
    return [Event(**dict(zip(Event.__struct_fields__, row, strict=True))) for row in rows[::-1]]
