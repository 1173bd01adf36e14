"""The questions that can be put to the store. None takes a lease or a lock."""

import base64
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import ColumnElement, Select, bindparam, func, select, text

from heatproof.model.goal import Goal
from heatproof.model.messages import Message
from heatproof.model.objects import Object
from heatproof.model.recent import Recent
from heatproof.model.stacks import Event, Operation, Stack
from heatproof.store.database import Database
from heatproof.store.direct import directly
from heatproof.store.errors import DeletedMeanwhile, StoreError
from heatproof.store.sealing import Record, Seal
from heatproof.store.tables import aliases, events, goals, inbox, objects, operations, stacks

_THIS_STACK = stacks.c.id == bindparam("stack")
_REVISION = select(stacks.c.revision, stacks.c.mail).where(_THIS_STACK)
_STACK = select(stacks.c.sealed).where(_THIS_STACK)
_GOAL = select(goals.c.sealed).where(
    goals.c.stack_id == bindparam("stack"), goals.c.number == bindparam("goal")
)
_ITS_EVENT = events.c.stack_id == bindparam("stack")
_EVENTS = text(
    f"SELECT {', '.join(Event.__struct_fields__)} FROM events "
    "WHERE stack_id = :stack AND id > :after ORDER BY id LIMIT :most"
)
_EVENT_SPAN = select(
    *(select(end(events.c.id)).where(_ITS_EVENT).scalar_subquery() for end in (func.min, func.max))
)
_NO_LIMIT = 2**31 - 1
_ALIASED = select(objects.c.stack_id, objects.c.key, objects.c.sealed).join(
    aliases, (objects.c.stack_id == aliases.c.stack_id) & (objects.c.key == aliases.c.key)
)
_BY_ALIAS = _ALIASED.where(aliases.c.alias == bindparam("alias"))
_OBJECTS = select(objects.c.sealed).where(objects.c.stack_id == bindparam("stack"))


class Found(NamedTuple):
    stack_id: str
    row: Object


def live_name(project_id: str, name: str) -> str:
    return f"{project_id}/{name}"


def _listed(project_id: str | None, or_deleted: bool, also: str = "") -> list[ColumnElement[bool]]:
    conditions = [] if project_id is None else [stacks.c.project_id == project_id]
    live: ColumnElement[bool] = stacks.c.live_name.is_not(None)
    if also:
        live |= stacks.c.id == also
    return conditions if or_deleted else [*conditions, live]


class Reading:
    def __init__(self, database: Database, seal: Seal, now: Callable[[], float]) -> None:
        self.database, self.seal = database, seal
        self.now = now
        # A client that waits for a large stack has its record read many times a second.
        self._opened = Recent[tuple[bytes, Stack]](most_weight=500_000)

    def stack(self, stack_id: str) -> Stack:
        if (stack := self.stack_by_id(stack_id)) is None:
            raise StoreError("the stack was purged meanwhile")
        return stack

    def stack_by_id(self, stack_id: str) -> Stack | None:
        with self.database.reading() as connection:
            rows = directly(connection, _STACK, [{"stack": stack_id}]).fetchall()
        if not rows:
            return None
        sealed, known = rows[0][0], self._opened.get(stack_id)
        if known is None or known[0] != sealed:
            known = sealed, self.seal.open(sealed, Stack)
            self._opened.put(stack_id, known, 1500 + len(sealed))
        return known[1]

    def news(self, stack_id: str) -> tuple[int, int]:
        """The record's revision, and how many messages the stack has ever had."""
        with self.database.reading() as connection:
            revision, mail = directly(connection, _REVISION, [{"stack": stack_id}]).fetchall()[0]
        return revision, mail

    def find_in(self, project_id: str, name: str) -> Stack | None:
        query = select(stacks.c.sealed).where(stacks.c.live_name == live_name(project_id, name))
        return next(iter(self._stacks(query)), None)

    def named(self, name: str) -> list[Stack]:
        """The live stacks of this name, in any project."""
        query = select(stacks.c.sealed).where(
            stacks.c.name == name, stacks.c.live_name.is_not(None)
        )
        return self._stacks(query.order_by(stacks.c.created_at))

    def find(self, name: str, *, or_deleted: bool = False) -> Stack | None:
        """By name or id. A name that several projects use is refused."""
        if len(found := self.named(name)) > 1:
            ids = ", ".join(f"{each.id} ({each.place.project_name})" for each in found[:10])
            raise StoreError(f"several projects have a stack named {name}; give its id: {ids}")
        query = select(stacks.c.sealed).where((stacks.c.name == name) | (stacks.c.id == name))
        found = found or self._stacks(query.order_by(stacks.c.created_at.desc()).limit(1))
        return found[0] if found and (or_deleted or not found[0].deleted) else None

    def stacks_of(self, project_id: str | None) -> list[Stack]:
        """The live ones, newest first. With no project, everybody's."""
        query = select(stacks.c.sealed).order_by(stacks.c.created_at.desc())
        return self._stacks(query.where(*_listed(project_id, or_deleted=False)))

    def stack_ids(self, project_id: str | None, *, or_deleted: bool, also: str = "") -> list[str]:
        """Oldest first. With no project, everybody's. `also` is an id that may be a deleted one."""
        query = select(stacks.c.id).where(*_listed(project_id, or_deleted, also))
        with self.database.reading() as connection:
            return list(connection.scalars(query.order_by(stacks.c.created_at, stacks.c.id)))

    def stacks_by_id(self, ids: Sequence[str]) -> list[Stack]:
        """In the same order, without any that has been purged."""
        query = select(stacks.c.sealed).where(stacks.c.id.in_(ids))
        found = {stack.id: stack for stack in self._stacks(query)}
        return [found[id] for id in ids if id in found]

    def count_stacks(self, project_id: str) -> int:
        live = (stacks.c.project_id == project_id) & stacks.c.deleted_at.is_(None)
        with self.database.reading() as connection:
            return connection.scalar(select(func.count()).where(live)) or 0

    def doubt_until(self, stack_id: str) -> float:
        with self.database.reading() as connection:
            return (
                connection.scalar(select(stacks.c.doubt_until).where(stacks.c.id == stack_id)) or 0
            )

    def aliased(self, alias: str) -> list[Found]:
        """The rows that have this among their `aliases`, in any project."""
        with self.database.reading() as connection:
            return self._found(directly(connection, _BY_ALIAS, [{"alias": alias}]).fetchall())

    def aliased_of(self, project_id: str, types: list[str]) -> list[Found]:
        """A project's rows of these types that have any alias."""
        in_project = select(stacks.c.id).where(stacks.c.project_id == project_id)
        query = _ALIASED.where(aliases.c.type.in_(types), aliases.c.stack_id.in_(in_project))
        with self.database.reading() as connection:
            return self._found(connection.execute(query).all())

    def _found(self, rows: Iterable[Sequence[Any]]) -> list[Found]:
        distinct = {(id, key): sealed for id, key, sealed in rows}
        return [Found(id, self.seal.open(sealed, Object)) for (id, _), sealed in distinct.items()]

    def object(self, stack_id: str, key: str) -> Object | None:
        with self.database.reading() as connection:
            sealed = connection.scalar(_OBJECTS.where(objects.c.key == key), {"stack": stack_id})
        return None if sealed is None else self.seal.open(sealed, Object)

    def messages(self, stack_id: str) -> list[tuple[int, Message]]:
        query = select(inbox.c.id, inbox.c.sealed).where(inbox.c.stack_id == stack_id)
        kind: Any = Message
        with self.database.reading() as connection:
            rows = connection.execute(query.order_by(inbox.c.id)).all()
        return [(number, self.seal.open(sealed, kind)) for number, sealed in rows]

    def is_waiting(self, message_number: int) -> bool:
        with self.database.reading() as connection:
            return bool(connection.scalar(select(inbox.c.id).where(inbox.c.id == message_number)))

    def live_stacks(self) -> list[Stack]:
        query = select(stacks.c.sealed).where(stacks.c.live_name.is_not(None))
        return self._stacks(query.order_by(stacks.c.name))

    def stacks_in_doubt(self) -> list[Stack]:
        """Deleted ones too."""
        query = select(stacks.c.sealed).where(stacks.c.doubt_until > self.now())
        return self._stacks(query.order_by(stacks.c.created_at))

    def _stacks(self, query: Select[bytes]) -> list[Stack]:
        with self.database.reading() as connection:
            return [self.seal.open(sealed, Stack) for sealed in connection.scalars(query).all()]

    def goal(self, stack_id: str, number: int | None) -> Goal | None:
        if number is None:
            return None
        with self.database.reading() as connection:
            sealed = connection.execute(_GOAL, {"stack": stack_id, "goal": number}).scalar()
        if sealed is None:  # Goals go with their stack.
            raise DeletedMeanwhile("the stack was deleted meanwhile; run the command again")
        return self.seal.open(sealed, Goal)

    def operation(self, stack_id: str, number: int) -> Operation:
        """An earlier one, as it was when the next began."""
        this = (operations.c.stack_id == stack_id) & (operations.c.number == number)
        with self.database.reading() as connection:
            sealed = connection.execute(select(operations.c.sealed).where(this)).scalar_one()
        return self.seal.open(sealed, Operation)

    def operations(self, stack_id: str) -> list[Operation]:
        """All the earlier ones, oldest first."""
        query = select(operations.c.sealed).where(operations.c.stack_id == stack_id)
        with self.database.reading() as connection:
            rows = connection.scalars(query.order_by(operations.c.number)).all()
        return [self.seal.open(sealed, Operation) for sealed in rows]

    def vouch(self, record: Any) -> str:
        """For a user to keep. They can neither read nor change it."""
        return base64.b64encode(self.seal.close(record)).decode()

    def vouched(self, text: Any, type: type[Record]) -> Record | None:
        try:
            return self.seal.open(base64.b64decode(str(text)), type)
        except (StoreError, ValueError, msgspec.DecodeError):
            return None

    def objects(self, stack_id: str) -> list[Object]:
        with self.database.reading() as connection:
            rows = connection.scalars(_OBJECTS, {"stack": stack_id}).all()
        return sorted(
            (self.seal.open(sealed, Object) for sealed in rows),
            key=lambda row: (row.serial, row.key),
        )

    def events(self, stack_id: str, after: int = 0, most: int = _NO_LIMIT) -> list[Event]:
        values = {"stack": stack_id, "after": after, "most": most}
        with self.database.reading() as connection:
            rows = directly(connection, _EVENTS, [values]).fetchall()
        return [Event(**dict(zip(Event.__struct_fields__, row, strict=True))) for row in rows]

    def event_span(self, stack_id: str) -> tuple[int, int]:
        """The ids of the stack's oldest and newest event, or zeros."""
        with self.database.reading() as connection:
            [(first, last)] = directly(connection, _EVENT_SPAN, [{"stack": stack_id}]).fetchall()
        return first or 0, last or 0

    def last_event_id(self, stack_id: str) -> int:
        return self.event_span(stack_id)[1]
