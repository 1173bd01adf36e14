"""How an object in the cloud differs from its row.

A type gives the values that it can read in `compare`. For any other property its `update` is asked
what it would write had that property just changed, so a type with no code for drift is covered too.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum

from msgspec.json import encode
from msgspec.structs import replace

from heatproof.model.objects import Object
from heatproof.model.stacks import Repair
from heatproof.model.steps import Write
from heatproof.model.values import Json
from heatproof.plan.context import View
from heatproof.resources.base import ResourceType
from heatproof.resources.comparing import EMPTY, Pair, loosely
from heatproof.resources.world import Refusal
from heatproof.template.schema import FORBID, UPDATE

NOT_READ = "(something else)"  # In place of a value that is only known to differ.


class Kind(StrEnum):
    CHANGED = "changed"
    DELETED = "deleted"
    DETACHED = "detached"
    ATTACHED = "attached"  # By someone else.
    FAILED = "failed"


@dataclass(frozen=True)
class Finding:
    kind: Kind
    property: str | None = None
    expected: Json = None
    found: Json = None
    note: str = ""
    undo: Write | None = None
    loses: str | None = None  # What putting it back destroys.
    stuck: bool = False  # Nothing puts it back.
    in_the_way: bool = False

    def is_mended_by(self, repair: Repair) -> bool:
        if self.kind is Kind.ATTACHED:
            return repair is Repair.ASKED or (self.in_the_way and repair is Repair.CONVERGE)
        return not self.stuck and (not self.loses or repair in (Repair.ASKED, Repair.CONVERGE))


def findings(kind: ResourceType, row: Object, world: View) -> list[Finding]:
    """Raises `Waiting` while the object is between states."""
    body = kind.read(row, world)
    if body is None:
        cut = kind.is_link and kind.collection is None
        note = "it is external, and is only read" if row.external else ""
        return [Finding(Kind.DETACHED if cut else Kind.DELETED, note=note, stuck=row.external)]
    if row.external:
        return []
    kind.await_rest(row, body, world)
    if failure := kind.failure(row, body):
        return [Finding(Kind.FAILED, note=failure, stuck=not kind.replace_if_failed)]
    return differences(kind, row, body, world)


def differences(kind: ResourceType, row: Object, body: Json, world: View) -> list[Finding]:
    """Of an object that is there, at rest and sound."""
    probe = _Probe(kind, replace(row, past=(), changed=(), intent=None), body, world)
    pairs = kind.compare(probe.row, body, world)
    found = [probe.judged(key, pair) for key, pair in pairs.items() if pair.expected != pair.found]
    found += probe.unexplained(found)
    found += probe.others([key for key in probe.keys if key not in pairs], found)
    return found + [
        Finding(Kind.ATTACHED, s.property, note=s.what, undo=s.undo, in_the_way=s.in_the_way)
        for s in kind.strays(probe.row, body, world)
    ]


class _Probe:
    """Learns from the writes that a type's `update` names. None of them is sent."""

    def __init__(self, kind: ResourceType, row: Object, body: Json, world: View) -> None:
        self.kind, self.row, self.body, self.world = kind, row, body, world
        self.keys = [
            key
            for key, declared in (kind.properties or {}).items()
            if row.properties.get(key) not in EMPTY
            if declared.on_change is UPDATE and not declared.secret
        ]
        self.pending = self._write(body)  # Links are compared every time.

    def _write(self, body: Json, *changed: str) -> Write | None:
        try:
            return self.kind.update(replace(self.row, changed=changed), body, self.world)
        except Refusal:
            return None  # The other end of a link has gone or is taken, and its own row tells.

    def _is_pending(self, write: Write | None) -> bool:
        return bool(write and self.pending and write.request == self.pending.request)

    def judged(self, key: str, pair: Pair) -> Finding:
        """What was changed in place is changed back so, even where an update would replace it."""
        kind, row, body = self.kind, self.row, self.body
        values = Kind.DETACHED if pair.is_link else Kind.CHANGED, key, pair.expected, pair.found
        if pair.undo:
            return Finding(*values, undo=pair.undo, loses=pair.undo.loses)
        write = self._write(body, key)
        is_forbidden = kind.effect(key, row.properties, body) is FORBID
        if is_forbidden and (write is None or self._is_pending(write)):
            return Finding(*values, note=kind.why_forbidden(key, row.properties, body), stuck=True)
        with suppress(Refusal):
            if kind.update(replace(row, changed=(key,)), body, self.world) is None:
                return Finding(*values, note="only a new object would have it again", stuck=True)
        losses = kind.update_loses(row, row.properties, [key])
        return Finding(*values, loses=next(iter(losses), write.loses if write else None))

    def unexplained(self, found: list[Finding]) -> list[Finding]:
        """A write that is due though no property has changed, unless one of these is its cause."""
        if (write := self.pending) is None:
            return []
        sent = [write.subject, *write.request.path.split("/"), write.request.body]
        asking = [key for key in self.keys if mentions(self.row.properties[key], sent)]
        for each in (each for each in found if each.property and not each.stuck):
            its = each.undo or self._write(self.body, str(each.property))
            if each.kind is Kind.DETACHED or each.property in asking or self._is_pending(its):
                return []
        return [self._finding(next(iter(self._blamed(asking or self.keys, asking)), None), write)]

    def others(self, keys: list[str], found: list[Finding]) -> list[Finding]:
        """A type may send one and the same write for several properties."""
        writes: dict[bytes, tuple[Write, list[str]]] = {}
        for key in keys:
            write = self._write(self.body, key)
            if write and not self._is_pending(write) and not self._is_blind(key, write):
                writes.setdefault(encode(write.request), (write, []))[1].append(key)
        due = (self._write(self.body, each.property) for each in found if each.property)
        explained = {encode(write.request) for write in due if write}
        return [
            self._finding(key, write)
            for request, (write, suspects) in writes.items()
            for key in self._blamed(suspects, [] if request in explained else suspects)
        ]

    def _is_blind(self, key: str, write: Write) -> bool:
        """Whether it is written whatever the cloud has, as a password is."""
        if key not in write.settles or _field(self.body, key) != NOT_READ:
            return False
        earlier = self.row.seen and self._write(self.row.seen, key)
        return self.row.seen is None or bool(earlier and earlier.request == write.request)

    def _blamed(self, keys: list[str], otherwise: list[str]) -> list[str]:
        shown = {key: _field(self.body, key) for key in keys}
        given = self.row.properties
        unlike = [key for key in keys if loosely(given[key], shown[key]).found != given[key]]
        moved = [key for key in unlike if shown[key] != _field(self.row.seen, key)]
        return moved or [key for key in unlike if key in otherwise] or otherwise

    def _finding(self, key: str | None, write: Write) -> Finding:
        is_link = write.subject or (self.kind.is_link and key is None)
        what, note = Kind.DETACHED if is_link else Kind.CHANGED, f"a repair has to {write.does}"
        if key is None:
            return Finding(what, note=note, loses=write.loses)
        expected, shown = self.row.properties[key], self.kind.unmarked(self.row, self.body)
        found = _field(shown, key)
        if found == NOT_READ:  # The cloud may know it by another name.
            carrying = (name for name, value in _fields(write.request.body) if value == expected)
            found = _field(shown, next(carrying, key))
        if found in (NOT_READ, expected):
            return Finding(what, key, expected, NOT_READ, note, loses=write.loses)
        return Finding(what, key, expected, found, loses=write.loses)


def _fields(body: Json) -> Iterator[tuple[str, Json]]:
    """The outermost first."""
    maps = [body] if isinstance(body, dict) else []
    for each in maps:
        yield from each.items()
        maps += [value for value in each.values() if isinstance(value, dict)]


def _field(body: Json, name: str) -> Json:
    return next((value for each, value in _fields(body) if each == name), NOT_READ)


def _leaves(value: Json) -> Iterator[Json]:
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _leaves(each)
    else:
        yield value


def mentions(value: Json, other: Json) -> bool:
    """Whether the two have a text in common."""
    texts = {each for each in _leaves(value) if each and isinstance(each, str)}
    return any(each in texts for each in _leaves(other) if isinstance(each, str))
