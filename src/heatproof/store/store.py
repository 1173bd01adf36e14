"""The two conditions under which what is stored may change.

A stack's record changes only if its `revision` is the one that the writer read. That is how a
cancel or a new goal, which need no lease, is ordered against a commit. The ledger changes only
under the current epoch of the stack's lease, so a replaced engine can record nothing.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from msgspec.structs import asdict, replace
from sqlalchemy import Connection, bindparam, delete, func, insert, select, update
from sqlalchemy.dialects.sqlite import insert as upsert
from sqlalchemy.exc import IntegrityError

from heatproof.model.goal import Goal
from heatproof.model.messages import Message
from heatproof.model.objects import Object
from heatproof.model.stacks import Event, Stack
from heatproof.store.database import Database
from heatproof.store.direct import directly
from heatproof.store.documents import SNAPSHOT, Documents
from heatproof.store.errors import LeaseLost
from heatproof.store.presence import Presence
from heatproof.store.reading import Reading, live_name
from heatproof.store.sealing import Seal
from heatproof.store.tables import (
    aliases,
    documents,
    events,
    goals,
    inbox,
    objects,
    operations,
    stacks,
)

LEASE_S = 10.0
MOST_MESSAGES = 5000  # Waiting in one stack's inbox.

_THIS_STACK = stacks.c.id == bindparam("stack")
_LEASE = select(stacks.c.lease_holder, stacks.c.lease_epoch, stacks.c.lease_until).where(
    _THIS_STACK
)
_CHANGE_STACK = update(stacks).where(_THIS_STACK)
_UNDER_LEASE = _CHANGE_STACK.where(stacks.c.lease_epoch == bindparam("epoch"))
_AT_REVISION = _CHANGE_STACK.where(stacks.c.revision == bindparam("expected"))
_UNINDEXED = _CHANGE_STACK.where(stacks.c.project_id.is_(None))
_ADD_OBJECT = upsert(objects)
_PUT_OBJECT = _ADD_OBJECT.on_conflict_do_update(
    index_elements=["stack_id", "key"], set_={"sealed": _ADD_OBJECT.excluded.sealed}
)
_DROP_OBJECT = delete(objects).where(
    objects.c.stack_id == bindparam("stack"), objects.c.key == bindparam("row")
)
_DROP_ALIASES = delete(aliases).where(
    aliases.c.stack_id == bindparam("stack"), aliases.c.key == bindparam("row")
)
_ADD_ALIAS = insert(aliases)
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
    consumed: list[int] = field(default_factory=list)  # Numbers of messages.
    aliased: list[Object] = field(default_factory=list)  # Rows whose aliases are new.

    def __bool__(self) -> bool:
        return bool(self.rows or self.dropped or self.events or self.consumed)


def _columns(stack: Stack) -> dict[str, object]:
    """What a query needs to know of a record."""
    project_id = stack.place.project_id
    return {
        "project_id": project_id,
        "live_name": None if stack.deleted else live_name(project_id, stack.name),
        "deleted_at": stack.shown.ended_at or stack.shown.started_at if stack.deleted else None,
        "wake_at": 0.0 if stack.access else None,
    }


class Store(Reading):
    def __init__(
        self, database: Database, seal: Seal, presence: Presence, now: Callable[[], float]
    ) -> None:
        super().__init__(database, seal, now)
        self._presence = presence
        self.documents = Documents(database, seal, now)

    def index_older_stacks(self) -> None:
        """Format 0001 kept a stack's project, and the ids inside it, only under the seal."""
        for stack in self._stacks(select(stacks.c.sealed).where(stacks.c.project_id.is_(None))):
            with self._database.writing() as connection:
                columns = _columns(self.stack(stack.id))
                if connection.execute(_UNINDEXED, {"stack": stack.id, **columns}).rowcount:
                    rows = [row for row in self.objects(stack.id) if "id" in row.data]
                    rows = [replace(row, aliases=(row.data["id"],)) for row in rows]
                    changes = Changes({row.key: row for row in rows}, aliased=rows)
                    self._put_rows(connection, stack.id, changes)

    # Changing a stack, which takes no lease

    def add(self, stack: Stack, goal: Goal, event: Event, rows: Sequence[Object] = ()) -> bool:
        """False if the name has been taken meanwhile. `rows` are objects that it adopts."""
        values = {
            "id": stack.id,
            "name": stack.name,
            **_columns(stack),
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
                changes = Changes({row.key: row for row in rows}, aliased=list(rows))
                self._put_rows(connection, stack.id, changes)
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
            **_columns(new),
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
            shown = (documents.c.kind == SNAPSHOT) & (documents.c.owner == old.id)
            connection.execute(delete(documents).where(shown))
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

    def post(self, stack_id: str, message: Message) -> int | None:
        """Returns the message's number, or None if the inbox is full."""
        counted = _CHANGE_STACK.values(mail=stacks.c.mail + 1, wake_at=0.0)
        waiting = select(func.count()).where(inbox.c.stack_id == stack_id)
        with self._database.writing() as connection:
            connection.execute(counted, {"stack": stack_id})
            if (connection.scalar(waiting) or 0) >= MOST_MESSAGES:
                return None
            values = {"stack_id": stack_id, "sealed": self._seal.close(message)}
            return int(connection.execute(insert(inbox).returning(inbox.c.id), values).one()[0])

    # A service's queue

    def due(self) -> list[str]:
        """The stacks that want an engine and have none, those that have waited longest first."""
        now = self.now()
        query = select(stacks.c.id, stacks.c.lease_holder, stacks.c.lease_until)
        query = query.where(stacks.c.wake_at <= now).order_by(stacks.c.lease_until)
        with self._database.reading() as connection:
            rows = connection.execute(query).all()
        holders = {holder for _, holder, until in rows if holder and now < until}
        alive = {holder for holder in holders if not self._presence.is_dead(holder)}
        return [id for id, holder, until in rows if holder not in alive or until <= now]

    def rest(self, stack_id: str, news: tuple[int, int], until: float | None) -> None:
        """Leaves the stack alone for a time or for good, unless there is more than this news."""
        unchanged = _AT_REVISION.where(stacks.c.mail == news[1])
        with self._database.writing() as connection:
            connection.execute(
                unchanged, {"stack": stack_id, "expected": news[0], "wake_at": until}
            )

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
                self._put_rows(connection, stack_id, changes)
                self._add_events(connection, stack_id, changes.events)
        lease.until = until
        return changed

    def _put_rows(self, connection: Connection, stack_id: str, changes: Changes) -> None:
        if changes.rows:
            sealed = [
                {"stack_id": stack_id, "key": key, "sealed": self._seal.close(row)}
                for key, row in changes.rows.items()
            ]
            directly(connection, _PUT_OBJECT, sealed)
        aliased = {row.key: row for row in changes.aliased}
        if keys := [{"stack": stack_id, "row": key} for key in (*aliased, *changes.dropped)]:
            directly(connection, _DROP_ALIASES, keys)
        if added := [
            {"alias": alias, "stack_id": stack_id, "key": row.key, "type": row.type}
            for row in aliased.values()
            for alias in row.aliases
        ]:
            directly(connection, _ADD_ALIAS, added)
        if changes.dropped:
            directly(connection, _DROP_OBJECT, keys[len(aliased) :])
        if changes.consumed:
            connection.execute(delete(inbox).where(inbox.c.id.in_(changes.consumed)))
