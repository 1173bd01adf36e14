"""The two conditions under which what is stored may change.

A stack's record changes only if its `revision` is the one that the writer read. That is how a
cancel or a new goal, which need no lease, is ordered against a commit. The ledger changes only
under the current epoch of the stack's lease, so a replaced engine can record nothing.

Each condition is part of an update of the stack's row, and every transaction starts with one. The
row's lock then orders a stack's transactions, so its events and messages appear in order of id.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec.structs import asdict, replace
from sqlalchemy import Connection, bindparam, delete, func, insert, select, text, update
from sqlalchemy.exc import IntegrityError

from heatproof.model.goal import Goal
from heatproof.model.messages import Message
from heatproof.model.objects import Object
from heatproof.model.stacks import Event, Stack
from heatproof.store.database import Database
from heatproof.store.direct import directly
from heatproof.store.documents import DRIFT, SNAPSHOT, Documents
from heatproof.store.engines import Engines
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
_LONGEST_ALIAS = 255  # No id is longer, though a template may give any text as one.

_THIS_STACK = stacks.c.id == bindparam("stack")
_LEASE = select(stacks.c.lease_holder, stacks.c.lease_epoch, stacks.c.lease_until).where(
    _THIS_STACK
)
_CHANGE_STACK = update(stacks).where(_THIS_STACK)
_UNDER_LEASE = _CHANGE_STACK.where(stacks.c.lease_epoch == bindparam("epoch"))
_AT_REVISION = _CHANGE_STACK.where(stacks.c.revision == bindparam("expected"))
_UNINDEXED = _CHANGE_STACK.where(stacks.c.project_id.is_(None))
_UNRENEWED = _UNDER_LEASE.where(stacks.c.lease_until <= bindparam("until"))
_PUT_OBJECT = text(
    'INSERT INTO objects (stack_id, "key", sealed) VALUES (:stack_id, :key, :sealed) '
    'ON CONFLICT (stack_id, "key") DO UPDATE SET sealed = excluded.sealed'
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
    abandoned_at: float | None = None  # When that one last renewed it, if it never gave it back.


class Due(NamedTuple):
    stack_id: str
    project_id: str
    has_engine: bool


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
        "wake_at": 0.0 if stack.login else None,
    }


class Store(Reading):
    def __init__(
        self, database: Database, seal: Seal, presence: Presence, now: Callable[[], float]
    ) -> None:
        super().__init__(database, seal, now)
        self.presence = presence
        self.documents = Documents(database, seal, now)
        self.engines = Engines(self.documents, presence)
        self._name: str | None = None
        self._held: dict[str, int] = {}  # The epoch of each lease that is in use here.

    def index_older_stacks(self) -> None:
        """Format 0001 kept a stack's project, and the ids inside it, only under the seal."""
        for stack in self._stacks(select(stacks.c.sealed).where(stacks.c.project_id.is_(None))):
            with self.database.writing() as connection:
                columns = _columns(self.stack(stack.id))
                if connection.execute(_UNINDEXED, {"stack": stack.id, **columns}).rowcount:
                    rows = [row for row in self.objects(stack.id) if "id" in row.data]
                    rows = [replace(row, aliases=(row.data["id"],)) for row in rows]
                    changes = Changes({row.key: row for row in rows}, aliased=rows)
                    self._put_rows(connection, stack.id, changes)

    # Changing a stack, which takes no lease

    def add(self, stack: Stack, goal: Goal, event: Event) -> bool:
        """False if the name has been taken meanwhile."""
        values = {
            "id": stack.id,
            "name": stack.name,
            **_columns(stack),
            "created_at": stack.created_at,
            "revision": stack.revision,
            "doubt_until": 0,
            "lease_epoch": 0,
            "lease_until": 0,
        }
        try:
            with self.database.writing() as connection:
                connection.execute(insert(stacks), {**values, "sealed": self.seal.close(stack)})
                self._add_goal(connection, stack, goal)
                self._add_events(connection, stack.id, [event])
        except IntegrityError:
            return False
        return True

    def change(
        self, old: Stack, new: Stack, told: Sequence[Event], goal: Goal | None = None
    ) -> Stack | None:
        """None, with nothing written, if the stack has changed since `old` was read."""
        with self.database.writing() as connection:
            changed = self._change(connection, old, new)
            if changed:
                if goal is not None:
                    self._add_goal(connection, new, goal)
                self._add_events(connection, new.id, told)
        return changed

    def tell(self, stack: Stack, told: Sequence[Event]) -> bool:
        """Adds events, and wakes no engine. False if the stack has changed since it was read."""
        values = {"stack": stack.id, "expected": stack.revision, "revision": stack.revision}
        with self.database.writing() as connection:
            if is_current := bool(connection.execute(_AT_REVISION, values).rowcount):
                self._add_events(connection, stack.id, told)
        return is_current

    def _change(self, connection: Connection, old: Stack, new: Stack) -> Stack | None:
        new = replace(new, revision=old.revision + 1)
        values = {
            "stack": old.id,
            "expected": old.revision,
            "revision": new.revision,
            **_columns(new),
            "sealed": self.seal.close(new),
        }
        if not connection.execute(_AT_REVISION, values).rowcount:
            return None
        if new.operation.number != old.operation.number:
            past = {
                "stack_id": old.id,
                "number": old.operation.number,
                "sealed": self.seal.close(old.operation),
            }
            connection.execute(_ADD_OPERATION, past)
        if new.deleted:  # Goals hold secrets, and nothing can return to them now.
            connection.execute(delete(goals).where(goals.c.stack_id == old.id))
            shown = documents.c.kind.in_((SNAPSHOT, DRIFT)) & (documents.c.owner == old.id)
            connection.execute(delete(documents).where(shown))
        return new

    def _add_goal(self, connection: Connection, stack: Stack, goal: Goal) -> None:
        values = {
            "stack_id": stack.id,
            "number": stack.operation.goal,
            "sealed": self.seal.close(goal),
        }
        connection.execute(_ADD_GOAL, values)

    def _add_events(self, connection: Connection, stack_id: str, told: Iterable[Event]) -> None:
        if rows := [{**asdict(event), "stack_id": stack_id} for event in told]:
            for row in rows:
                del row["id"]
            directly(connection, _ADD_EVENT, rows)

    def post(self, stack_id: str, message: Message) -> int | None:
        """Returns the message's number, or None if the inbox is full."""
        counted = _CHANGE_STACK.values(mail=stacks.c.mail + 1, wake_at=0.0)
        waiting = select(func.count()).where(inbox.c.stack_id == stack_id)
        with self.database.writing() as connection:
            connection.execute(counted, {"stack": stack_id})
            if (connection.scalar(waiting) or 0) >= MOST_MESSAGES:
                return None
            values = {"stack_id": stack_id, "sealed": self.seal.close(message)}
            return int(connection.execute(insert(inbox).returning(inbox.c.id), values).one()[0])

    # A service's queue

    def due(self) -> list[Due]:
        """The stacks that want an engine, those that have waited longest first."""
        now, c = self.now(), stacks.c
        query = select(c.id, c.project_id, c.lease_holder, c.lease_until).where(c.wake_at <= now)
        with self.database.reading() as connection:
            rows = connection.execute(query.order_by(c.lease_until, c.created_at)).all()
        holders = {holder for *_, holder, until in rows if holder and now < until}
        alive = {holder for holder in holders if not self.presence.is_dead(holder)}
        return [
            Due(id, project_id, holder in alive and now < until and not self._is_stray(id, holder))
            for id, project_id, holder, until in rows
        ]

    def rest(self, stack_id: str, news: tuple[int, int], until: float | None) -> None:
        """Leaves the stack alone for a time or for good, unless there is more than this news."""
        unchanged = _AT_REVISION.where(stacks.c.mail == news[1])
        with self.database.writing() as connection:
            connection.execute(
                unchanged, {"stack": stack_id, "expected": news[0], "wake_at": until}
            )

    # The lease, and what takes it

    def _is_stray(self, stack_id: str, holder: str) -> bool:
        """Ours, and unused: the database went away as the lease was being taken or given back."""
        return holder == self._name and stack_id not in self._held

    def _may_be_at_work(self, stack_id: str, holder: str | None) -> bool:
        return not (
            holder is None or self._is_stray(stack_id, holder) or self.presence.is_dead(holder)
        )

    def _lease(self, stack_id: str) -> tuple[str | None, int, float]:
        with self.database.reading() as connection:
            rows = directly(connection, _LEASE, [{"stack": stack_id}]).fetchall()
        holder, epoch, until = rows[0] if rows else (None, 0, 0.0)
        return holder, epoch, until

    def has_engine(self, stack_id: str) -> bool:
        holder, _, until = self._lease(stack_id)
        return self.now() < until and self._may_be_at_work(stack_id, holder)

    def acquire(self, stack_id: str) -> Lease | None:
        """None while another engine is at work."""
        holder, epoch, until = self._lease(stack_id)
        alive = self._may_be_at_work(stack_id, holder)
        if alive and self.now() < until:
            return None
        with self.database.writing() as connection:
            now, self._name = self.now(), self.presence.announce()
            values = {
                "stack": stack_id,
                "epoch": epoch,
                "until": now if alive else until,
                "lease_holder": self._name,
                "lease_epoch": epoch + 1,
                "lease_until": now + LEASE_S,
            }
            if not directly(connection, _UNRENEWED, [values]).rowcount:
                return None
        self._held[stack_id] = epoch + 1
        abandoned_at = until - LEASE_S if holder not in (None, self._name) else None
        return Lease(stack_id, epoch + 1, now + LEASE_S, alive, abandoned_at)

    def release(self, lease: Lease) -> None:
        if self._held.get(lease.stack_id) == lease.epoch:
            del self._held[lease.stack_id]
        with self.database.writing() as connection:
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
        with self.database.writing() as connection:
            until, stack_id = self.now() + LEASE_S, lease.stack_id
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
                {"stack_id": stack_id, "key": key, "sealed": self.seal.close(row)}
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
            if len(alias) <= _LONGEST_ALIAS
        ]:
            directly(connection, _ADD_ALIAS, added)
        if changes.dropped:
            directly(connection, _DROP_OBJECT, keys[len(aliased) :])
        if changes.consumed:
            connection.execute(delete(inbox).where(inbox.c.id.in_(changes.consumed)))
