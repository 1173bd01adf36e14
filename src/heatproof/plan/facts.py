"""The planner's inputs, the ledger and the observations, with a record of who has read what.

Each input lives in a *cell*. A decision that reads a cell is made again when the cell changes and
not otherwise, which keeps the planning work of a whole operation linear in the size of the stack.

Observations are ordered by a counter, the *tick*, taken when their request began. Raising a row's
*floor* to the current tick says that nothing read earlier may be used to decide about that row.
"""

from collections.abc import Hashable, Iterable, Mapping
from typing import NamedTuple, TypeAlias

from heatproof.model.objects import Object, State
from heatproof.model.requests import Read, Reply
from heatproof.model.steps import Claim
from heatproof.resources.base import ResourceType

Cell: TypeAlias = Hashable
Task: TypeAlias = tuple[str, str]  # ("resource", name), ("object", key) or ("output", name).

DOUBTFUL, SURPLUS, DELETIONS = ("doubtful",), ("surplus",), ("deletions",)
SWEEPS = "sweeps"  # The floor of every look for twins.


class Observation(NamedTuple):
    tick: int
    reply: Reply


class _Derived(NamedTuple):
    claims: list[Claim]
    needs: list[str]


class Facts:
    def __init__(self, catalogue: Mapping[str, ResourceType], objects: Iterable[Object]) -> None:
        self.catalogue = catalogue
        self.objects: dict[str, Object] = {}
        self.observations: dict[Read, Observation] = {}
        self.now = 0.0
        self.tick = 0
        self.floors: dict[Hashable, int] = {}
        self.touched: dict[str, int] = {}  # The same, by id, for what a row's write can affect.
        self.last_deletion_at = float("-inf")

        self.reader: Task | None = None
        self.dirty: dict[Task, None] = {}
        self._readers: dict[Cell, dict[Task, None]] = {}
        self._index: dict[Cell, dict[str, None]] = {}
        self._cells: dict[str, list[Cell]] = {}
        self._derived: dict[str, _Derived] = {}
        for row in sorted(objects, key=lambda row: row.serial):
            self.put(row)

    def watch(self, cell: Cell) -> None:
        if self.reader is not None:
            self._readers.setdefault(cell, {})[self.reader] = None

    def changed(self, cell: Cell) -> None:
        if readers := self._readers.pop(cell, None):
            self.dirty.update(readers)

    def forget_readers(self) -> None:
        self._readers.clear()
        self.dirty.clear()

    # The ledger

    def row(self, key: str) -> Object:
        self.watch(key)
        return self.objects[key]

    def rows(self, cell: Cell) -> list[Object]:
        """By DOUBTFUL, SURPLUS, or one of the pairs that `_cells_of` gives."""
        self.watch(cell)
        return [self.objects[key] for key in self._index.get(cell, ())]

    def holders(self, claim: Claim) -> list[Object]:
        rows = self.rows(("claim", claim.kind, claim.scope))
        return [row for row in rows if any(map(claim.collides, self._derived[row.key].claims))]

    def needs(self, row: Object) -> list[str]:
        """What the object uses, or may still use from before an update."""
        return self._derived[row.key].needs

    def put(self, row: Object) -> None:
        old = self.objects.get(row.key)
        self.objects[row.key] = row
        if old is None or _shape(old) != _shape(row):
            self._derived[row.key] = self._derive(row)
        before, after = self._cells.get(row.key, []), self._cells_of(row)
        self._cells[row.key] = after
        if before != after:
            for cell in before:
                if cell not in after:
                    del self._index[cell][row.key]
                    self.changed(cell)
            for cell in after:
                self._index.setdefault(cell, {})[row.key] = None
        for cell in (row.key, *after):
            self.changed(cell)
        if old and old.state is State.DELETING and row.state is State.GONE:
            self.last_deletion_at = self.now
            self.changed(DELETIONS)

    def _derive(self, row: Object) -> _Derived:
        kind, claims, needs = self.catalogue[row.type], list[Claim](), list[str]()
        if not row.external:
            for properties in (row.properties, *row.past):
                claims += kind.claims(properties, row.id)
                needs += kind.needs(properties, row.seen)
            if row.seen:
                claims += kind.acquired(row.seen)
        return _Derived(claims, list(dict.fromkeys(needs)))

    def _cells_of(self, row: Object) -> list[Cell]:
        claims, needs = self._derived[row.key]
        cells: list[Cell] = [("resource", row.resource), ("type", row.type)]
        cells += [("under", each) for each in row.ancestors]
        if id := row.id or self.catalogue[row.type].derived_id(row.properties):
            cells.append(("id", id))
        cells += [("needs", each) for each in needs]
        cells += [("doubted", each) for each in row.doubted]
        cells += dict.fromkeys(("claim", claim.kind, claim.scope) for claim in claims)
        if row.create_in_doubt:
            cells.append(DOUBTFUL)
        if row.surplus:
            cells.append(SURPLUS)
        return cells

    # Observations

    def next_tick(self) -> int:
        self.tick += 1
        return self.tick

    def observe(self, read: Read, tick: int, reply: Reply) -> None:
        old = self.observations.get(read)
        if old is None or tick >= old.tick:
            self.observations[read] = Observation(tick, reply)
            if old is None or (old.reply.outcome, old.reply.body) != (reply.outcome, reply.body):
                self.changed(read)
        self.changed(("arrival", read))

    def refresh(self, subject: Hashable) -> int:
        """Makes all that has been read so far too old for a row, a task or the sweeps."""
        self.floors[subject] = tick = self.next_tick()
        self.changed(("floor", subject))
        if isinstance(subject, str) and (row := self.objects.get(subject)):
            for id in filter(None, (row.id, *self.needs(row))):
                self.touched[id] = tick
        return tick


def _shape(row: Object) -> object:
    return row.properties, row.past, row.id, row.seen
