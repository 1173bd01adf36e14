"""Everything that is stored, and the two conditions under which it may change.

A stack's record changes only if its `revision` is the one that the writer read. That is how a
cancel or a new goal, which need no lease, is ordered against a commit. The ledger changes only
under the current epoch of the stack's lease, so a replaced engine can record nothing.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from msgspec.structs import asdict, replace
from sqlalchemy import Connection, Select, bindparam, delete, func, insert, select, update
from sqlalchemy.dialects.sqlite import insert as upsert
from sqlalchemy.exc import IntegrityError

from heatproof.model.goal import Goal
from heatproof.model.objects import Object
from heatproof.model.stacks import Event, Stack
from heatproof.store.database import Database
from heatproof.store.direct import directly
from heatproof.store.errors import LeaseLost, StoreError
from heatproof.store.presence import Presence
from heatproof.store.sealing import Seal
from heatproof.store.tables import events, goals, objects, operations, stacks

LEASE_S = 10.0

_THIS_STACK = stacks.c.id == bindparam("stack")
_REVISION = select(stacks.c.revision).where(_THIS_STACK)
_STACK = select(stacks.c.sealed).where(_THIS_STACK)
_LEASE = select(stacks.c.lease_holder, stacks.c.lease_epoch, stacks.c.lease_until).where(
    _THIS_STACK
)
_CHANGE_STACK = update(stacks).where(_THIS_STACK)
_UNDER_LEASE = _CHANGE_STACK.where(stacks.c.lease_epoch == bindparam("epoch"))
_AT_REVISION = _CHANGE_STACK.where(stacks.c.revision == bindparam("expected"))
_GOAL = select(goals.c.sealed).where(
    goals.c.stack_id == bindparam("stack"), goals.c.number == bindparam("goal")
)
_OBJECTS = select(objects.c.sealed).where(objects.c.stack_id == bindparam("stack"))
_ADD_OBJECT = upsert(objects)
_PUT_OBJECT = _ADD_OBJECT.on_conflict_do_update(
    index_elements=["stack_id", "key"], set_={"sealed": _ADD_OBJECT.excluded.sealed}
)
_DROP_OBJECT = delete(objects).where(
    objects.c.stack_id == bindparam("stack"), objects.c.key == bindparam("row")
)
_ADD_EVENT, _ADD_GOAL, _ADD_OPERATION = insert(events), insert(goals), insert(operations)


@dataclass
class Lease:
    stack_id: str
    epoch: int
    until: float
    contested: bool  # The engine that had it before may still be alive.


@dataclass
class Changes:
    """What one transaction adds to the ledger and the events."""

    rows: dict[str, Object] = field(default_factory=dict)
    dropped: list[str] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.rows or self.dropped or self.events)


class Store:
    def __init__(
        self, database: Database, seal: Seal, presence: Presence, now: Callable[[], float]
    ) -> None:
        self._database, self._seal, self._presence = database, seal, presence
        self.now = now

    # Reading

    def stack(self, stack_id: str) -> Stack:
        with self._database.reading() as connection:
            return self._seal.open(
                connection.execute(_STACK, {"stack": stack_id}).scalar_one(), Stack
            )

    def revision(self, stack_id: str) -> int:
        with self._database.reading() as connection:
            return int(directly(connection, _REVISION, [{"stack": stack_id}]).fetchall()[0][0])

    def find(self, name: str, *, or_deleted: bool = False) -> Stack | None:
        query = select(stacks.c.sealed).where(
            (stacks.c.name if or_deleted else stacks.c.live_name) == name
        )
        found = self._stacks(
            query.order_by(stacks.c.live_name.is_(None), stacks.c.created_at.desc()).limit(1)
        )
        return found[0] if found else None

    def live_stacks(self) -> list[Stack]:
        query = select(stacks.c.sealed).where(stacks.c.live_name.is_not(None))
        return self._stacks(query.order_by(stacks.c.name))

    def stacks_in_doubt(self) -> list[Stack]:
        """Deleted ones too."""
        query = select(stacks.c.sealed).where(stacks.c.doubt_until > self.now())
        return self._stacks(query.order_by(stacks.c.created_at))

    def _stacks(self, query: Select[bytes]) -> list[Stack]:
        with self._database.reading() as connection:
            return [self._seal.open(sealed, Stack) for sealed in connection.scalars(query).all()]

    def goal(self, stack_id: str, number: int | None) -> Goal | None:
        if number is None:
            return None
        with self._database.reading() as connection:
            sealed = connection.execute(_GOAL, {"stack": stack_id, "goal": number}).scalar()
        if sealed is None:  # Goals go with their stack.
            raise StoreError("the stack was deleted meanwhile; run the command again")
        return self._seal.open(sealed, Goal)

    def objects(self, stack_id: str) -> list[Object]:
        with self._database.reading() as connection:
            rows = connection.scalars(_OBJECTS, {"stack": stack_id}).all()
        return sorted(
            (self._seal.open(sealed, Object) for sealed in rows),
            key=lambda row: (row.serial, row.key),
        )

    def events(self, stack_id: str, after: int = 0) -> list[Event]:
        columns = [events.c[name] for name in Event.__struct_fields__]
        query = select(*columns).where(events.c.stack_id == stack_id, events.c.id > after)
        with self._database.reading() as connection:
            return [
                Event(**row) for row in connection.execute(query.order_by(events.c.id)).mappings()
            ]

    def last_event_id(self, stack_id: str) -> int:
        with self._database.reading() as connection:
            return (
                connection.scalar(
                    select(func.max(events.c.id)).where(events.c.stack_id == stack_id)
                )
                or 0
            )

    # Changing a stack, which takes no lease

    def add(self, stack: Stack, goal: Goal, event: Event) -> bool:
        """False if the name has been taken meanwhile."""
        values = {
            "id": stack.id,
            "name": stack.name,
            "live_name": stack.name,
            "created_at": stack.created_at,
            "revision": stack.revision,
            "doubt_until": 0,
            "lease_epoch": 0,
            "lease_until": 0,
            "sealed": self._seal.close(stack),
        }
        try:
            with self._database.writing() as connection:
                connection.execute(insert(stacks), values)
                self._add_goal(connection, stack, goal)
                self._add_events(connection, stack.id, [event])
        except IntegrityError:
            return False
        return True

    def change(
        self, old: Stack, new: Stack, told: Sequence[Event], goal: Goal | None = None
    ) -> Stack | None:
        """None, with nothing written, if the stack has changed since `old` was read."""
        with self._database.writing() as connection:
            changed = self._change(connection, old, new)
            if changed:
                if goal is not None:
                    self._add_goal(connection, new, goal)
                self._add_events(connection, new.id, told)
        return changed

    def _change(self, connection: Connection, old: Stack, new: Stack) -> Stack | None:
        new = replace(new, revision=old.revision + 1)
        values = {
            "stack": old.id,
            "expected": old.revision,
            "revision": new.revision,
            "live_name": None if new.deleted else new.name,
            "sealed": self._seal.close(new),
        }
        if not connection.execute(_AT_REVISION, values).rowcount:
            return None
        if new.operation.number != old.operation.number:
            past = {
                "stack_id": old.id,
                "number": old.operation.number,
                "sealed": self._seal.close(old.operation),
            }
            connection.execute(_ADD_OPERATION, past)
        if new.deleted:  # Goals hold secrets, and nothing can return to them now.
            connection.execute(delete(goals).where(goals.c.stack_id == old.id))
        return new

    def _add_goal(self, connection: Connection, stack: Stack, goal: Goal) -> None:
        values = {
            "stack_id": stack.id,
            "number": stack.operation.goal,
            "sealed": self._seal.close(goal),
        }
        connection.execute(_ADD_GOAL, values)

    def _add_events(self, connection: Connection, stack_id: str, told: Iterable[Event]) -> None:
        if rows := [{**asdict(event), "id": None, "stack_id": stack_id} for event in told]:
            directly(connection, _ADD_EVENT, rows)

    # The lease, and what takes it

    def has_engine(self, stack_id: str) -> bool:
        with self._database.reading() as connection:
            holder, _, until = connection.execute(_LEASE, {"stack": stack_id}).one()
        return holder is not None and self.now() < until and not self._presence.is_dead(holder)

    def acquire(self, stack_id: str) -> Lease | None:
        """None while another engine is at work."""
        if self.has_engine(stack_id):
            return None
        with self._database.writing() as connection:
            holder, epoch, until = connection.execute(_LEASE, {"stack": stack_id}).one()
            now = self.now()
            alive = holder is not None and not self._presence.is_dead(holder)
            if alive and now < until:
                return None
            values = {
                "lease_holder": self._presence.announce(),
                "lease_epoch": epoch + 1,
                "lease_until": now + LEASE_S,
            }
            connection.execute(_CHANGE_STACK, {"stack": stack_id, **values})
        return Lease(stack_id, epoch + 1, now + LEASE_S, contested=alive)

    def release(self, lease: Lease) -> None:
        with self._database.writing() as connection:
            connection.execute(
                _UNDER_LEASE, {"stack": lease.stack_id, "epoch": lease.epoch, "lease_holder": None}
            )

    def save(
        self,
        lease: Lease,
        changes: Changes,
        doubt_until: float,
        stack: tuple[Stack, Stack] | None = None,
    ) -> Stack | None:
        """Commits the changes and renews the lease. Raises `LeaseLost`.

        With `stack`, as (old, new), it is all or nothing, and None says that it was nothing.
        """
        until, stack_id = self.now() + LEASE_S, lease.stack_id
        with self._database.writing() as connection:
            values = {
                "stack": stack_id,
                "epoch": lease.epoch,
                "lease_until": until,
                "doubt_until": doubt_until,
            }
            if not directly(connection, _UNDER_LEASE, [values]).rowcount:
                raise LeaseLost("another engine has taken the stack over")
            changed = stack and self._change(connection, *stack)
            if stack is None or changed:
                if changes.rows:
                    sealed = [
                        {"stack_id": stack_id, "key": key, "sealed": self._seal.close(row)}
                        for key, row in changes.rows.items()
                    ]
                    directly(connection, _PUT_OBJECT, sealed)
                if changes.dropped:
                    connection.execute(
                        _DROP_OBJECT, [{"stack": stack_id, "row": key} for key in changes.dropped]
                    )
                self._add_events(connection, stack_id, changes.events)
        lease.until = until
        return changed
