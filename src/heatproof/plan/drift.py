"""How an object in the cloud differs from its row, and the steps of a repair that lead back.

A type gives the values that it can read in `compare`. For any other property its `update` is asked
what it would write had that property just changed, so a type with no code for drift is covered too.
A repair only adds the drifted properties to `Object.changed`, and the update does the rest.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum

from msgspec.structs import replace

from heatproof.model.objects import Object, State
from heatproof.model.stacks import DRIFTED, Repair
from heatproof.model.steps import Record, Write
from heatproof.model.values import Json
from heatproof.plan.context import Context, View
from heatproof.plan.graph import Node
from heatproof.plan.guards import Harm, check, check_restriction
from heatproof.plan.removal import with_status
from heatproof.resources.base import ResourceType
from heatproof.resources.comparing import EMPTY, Pair
from heatproof.resources.world import Refusal, Waiting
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
    row = replace(row, past=(), changed=(), intent=None)
    pairs = kind.compare(row, body, world)
    found = [
        _changed(kind, row, body, world, key, pair)
        for key, pair in pairs.items()
        if pair.expected != pair.found
    ]
    try:
        pending = kind.update(row, body, world)  # Links are compared every time.
        if pending and all(each.stuck or each.undo for each in found):
            found.append(_from_write(kind, row, body, _cause(kind, row, pending), pending))
    except Refusal:
        pending = None  # The other end of a link has gone or is taken, and its own row tells.
    for key in _set_and_updatable(kind, row):
        write = None if key in pairs else _would_write(kind, row, body, world, key)
        if write and write != pending and not _is_blind(kind, row, body, world, key, write):
            found.append(_from_write(kind, row, body, key, write))
    return found + [
        Finding(Kind.ATTACHED, s.property, note=s.what, undo=s.undo, in_the_way=s.in_the_way)
        for s in kind.strays(row, body, world)
    ]


def _changed(
    kind: ResourceType, row: Object, body: Json, world: View, key: str, pair: Pair
) -> Finding:
    """What was changed in place is changed back in place, even if an update would replace it."""
    what = Kind.DETACHED if pair.is_link else Kind.CHANGED
    values = what, key, pair.expected, pair.found
    if pair.undo:
        return Finding(*values, undo=pair.undo, loses=pair.undo.loses)
    try:
        write = kind.update(replace(row, changed=(key,)), body, world)
    except Refusal:
        return Finding(*values)
    if write:
        losses = kind.update_loses(row, row.properties, [key])
        return Finding(*values, loses=next(iter(losses), write.loses))
    if kind.effect(key, row.properties, body) is FORBID:
        return Finding(*values, note=kind.why_forbidden(key, row.properties, body), stuck=True)
    return Finding(*values, note="only a new object would have it again", stuck=True)


def _set_and_updatable(kind: ResourceType, row: Object) -> Iterator[str]:
    for key, declared in (kind.properties or {}).items():
        is_set = row.properties.get(key) not in EMPTY
        if is_set and declared.on_change is UPDATE and not declared.secret:
            yield key


def _would_write(
    kind: ResourceType, row: Object, body: Json, world: View, key: str
) -> Write | None:
    try:
        return kind.update(replace(row, changed=(key,)), body, world)
    except Refusal:
        return None


def _is_blind(
    kind: ResourceType, row: Object, body: Json, world: View, key: str, write: Write
) -> bool:
    """Whether it is written whatever the cloud has, as a password is."""
    if key not in write.settles or key in body:
        return False
    return row.seen is None or _would_write(kind, row, row.seen, world, key) == write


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


def _cause(kind: ResourceType, row: Object, write: Write) -> str | None:
    """The property that asks for a link."""
    sent = [write.subject, *write.request.path.split("/"), write.request.body]
    keys = _set_and_updatable(kind, row)
    return next((key for key in keys if mentions(row.properties[key], sent)), None)


def _from_write(
    kind: ResourceType, row: Object, body: Json, key: str | None, write: Write
) -> Finding:
    what = Kind.DETACHED if write.subject or (kind.is_link and key is None) else Kind.CHANGED
    note = f"a repair has to {write.does}"
    if key is None:
        return Finding(what, note=note, loses=write.loses)
    expected, found = row.properties[key], kind.unmarked(row, body).get(key, NOT_READ)
    if found in (NOT_READ, expected):
        return Finding(what, key, expected, NOT_READ, note, loses=write.loses)
    return Finding(what, key, expected, found, loses=write.loses)


# In an operation


def to_mend(context: Context, row: Object, body: Json, world: View) -> list[Finding]:
    """The differences that this operation is to put right. What it has made itself has none."""
    operation = context.operation
    is_older = row.seen is not None and row.born_in != operation.number
    if operation.repair is None or not is_older or row.external:
        return []
    kind = context.kind(row)
    found = [f for f in differences(kind, row, body, world) if f.is_mended_by(operation.repair)]
    if found and isinstance(node := context.locate(row.resource), Node):
        check_restriction(node, "update")
    keys = [each.property for each in found if each.property and each.loses]
    if loss := keys and kind.update_erases(row.properties, keys):
        check(context, row, Harm.ERASE, loss)
    return found


def take_on(context: Context, row: Object, found: list[Finding]) -> Record | None:
    """Each property once in an operation, since the cloud may read it back in other words."""
    number = context.operation.number
    drifted = (each.property for each in found if each.property and not each.undo)
    keys = [key for key in drifted if key not in row.changed and row.mended.get(key) != number]
    if not keys:
        return None
    mended = {key: each for key, each in row.mended.items() if each == number}
    row = replace(
        row, changed=(*row.changed, *keys), mended=mended | dict.fromkeys(keys, number), built_in=0
    )
    why = f"{', '.join(keys)}{DRIFTED}"
    if row.owner or row.status.endswith("IN_PROGRESS"):
        return Record(row, f"its {context.kind(row).noun}'s {why}" if row.owner else why)
    return Record(with_status(row, "UPDATE_IN_PROGRESS", context.facts.now, why))


def refuse_if_drifted(context: Context, row: Object) -> None:
    """For a check. It looks at the objects that the engine has added to the resource too."""
    beside = context.facts.rows(("resource", row.resource))
    words: list[str] = []
    for each in (row, *(part for part in beside if part.owner == row.key)):
        if each.committed and each.state is State.PRESENT:
            kind = context.kind(each)
            with context.about(each) as world:
                found = findings(kind, each, world)
            its = f"its {kind.noun}" if each.owner else "it"
            words += [one.property or ("a link" if one.note else its) for one in found]
    if words:
        raise Refusal(f"{', '.join(dict.fromkeys(words))}{DRIFTED}")


def foreseen(context: Context, row: Object) -> list[Finding]:
    """For a plan: what a repair will find when the object's turn comes."""
    kind, world = context.kind(row), context.about(row)
    try:
        body = row.id and kind.read(row, world)
        sound = row.id and body is not None and not kind.failure(row, body)
        return to_mend(context, row, body, world) if sound else []
    except Waiting:
        return []
