"""Compares a stack with the cloud. It takes no lease, and changes nothing there or in the store."""

import asyncio
from collections.abc import Coroutine, Mapping
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from heatproof.engine import repairs
from heatproof.engine.foresight import drain
from heatproof.engine.inspection import Inspection
from heatproof.engine.observer import Observer
from heatproof.engine.redaction import Redactor
from heatproof.engine.setting import Setting
from heatproof.model.errors import Busy, HeatproofError
from heatproof.model.objects import Object, Snapshot, State
from heatproof.model.stacks import Action, Operation, Stack
from heatproof.model.steps import Observe
from heatproof.model.values import Json
from heatproof.plan.context import Context, Interrupt, Phase, Situation
from heatproof.plan.drift import Kind, findings
from heatproof.plan.drift_words import readable
from heatproof.plan.facts import Facts
from heatproof.plan.preview import Note
from heatproof.plan.standing import no_choice
from heatproof.resources.heat.composite import Composite
from heatproof.resources.world import Noting, Refusal, Waiting
from heatproof.store import checks
from heatproof.store.store import Store

_PATIENCE_S = 30.0  # For an object that is between states.
_POLL_S = 1.0


class Difference(Struct):
    """`expected` and `found` mean something only if it is `changed` or `detached`, with a property.

    One of the kind `attached` was made by someone else, and `note` says what it is.
    """

    kind: Kind
    property: str | None = None
    expected: Json = None
    found: Json = None
    note: str = ""
    repairable: bool = True
    loses: str | None = None  # What changing it back destroys.
    in_the_way: bool = False  # It holds a port or volume that the template attaches elsewhere.


class Drifted(Struct):
    name: str  # A path, such as "web/0/server".
    type: str
    physical_id: str | None
    differences: list[Difference]


class Drift(Struct):
    checked_at: float
    operation: int  # The stack's last. A later one may have put things right.
    checked: int = 0  # How many resources were compared.
    resources: list[Drifted] = []  # Those that differ.
    unchecked: list[Note] = []  # Those that could not be compared, and why.
    not_repaired: str = ""  # Why the service left it alone, though the stack has opted in.


def last_check(store: Store, stack_id: str) -> Drift | None:
    """The latest that was recorded, as the service's schedule does."""
    return checks.last(store, stack_id, Drift)


async def check(setting: Setting, stack: Stack) -> Drift:
    """Raises `Busy` if an operation runs, or starts meanwhile. No secret is in the result."""
    store, last = setting.store, stack.operation
    if last.running:
        raise Busy(f"stack {stack.name} is busy: it is {last.status}")
    if stack.shown.action is Action.DELETE:
        raise HeatproofError(f"stack {stack.name} is {stack.shown.status}")
    comparison = _Comparison(setting, stack)
    await comparison.run()
    if store.stack(stack.id).operation.number != last.number:
        raise Busy(f"stack {stack.name} is busy: an operation began during the check")
    return comparison.result()


def _as_built(store: Store, stack: Stack, number: int) -> tuple[list[Object], set[str]]:
    """The ledger with what stands for the stack counted as chosen, and the resources in flux."""
    goal, rows = stack.committed_goal, store.objects(stack.id)
    if goal is None:
        rows = [
            replace(row, committed=Snapshot(row.properties, row.seen))
            if row.alive and row.seen is not None and not row.surplus
            else row
            for row in rows
        ]
    unfinished = set()
    if goal is not None and not repairs.is_at_its_goal(store, stack):
        unfinished = {
            row.resource
            for row in rows
            if (row.chosen_in > goal and (row.past or not row.committed))
            or (row.disturbed_in > goal and row.built_in < row.disturbed_in)
        }  # fmt: skip
    return [replace(row, chosen_in=number) if row.committed else row for row in rows], unfinished


def _never_made(setting: Setting, stack: Stack) -> list[Drifted]:
    """An import makes no row for a resource whose object Heat had lost."""
    if stack.origin is None or stack.shown_goal != stack.committed_goal:
        return []
    inspection = Inspection(setting, stack)
    rows = inspection.rows
    nested = [path for path in rows if isinstance(setting.catalogue[rows[path].type], Composite)]
    return [
        Drifted(path, node.kind.name, None, [Difference(Kind.DELETED, note="before the import")])
        for graph in filter(None, map(inspection.graph, ["", *nested]))
        for path, node in graph.nodes.items()
        if path not in rows
    ]


class _Comparison:
    def __init__(self, setting: Setting, stack: Stack) -> None:
        self._setting, self._stack, self._began_at = setting, stack, setting.now()
        number = stack.operation.number + 1
        rows, unfinished = _as_built(setting.store, stack, number)
        self._facts = Facts(setting.catalogue, rows)
        operation = Operation(
            number=number, action=Action.CHECK, goal=stack.committed_goal, started_at=self._began_at
        )
        graph = setting.graph(stack, setting.store.goal(stack.id, stack.shown_goal))
        situation = Situation(self._facts, operation, graph, stack, Phase.ACT)
        self._context = Context(situation, ("drift", ""), no_choice)
        self._rows = [
            row
            for row in self._facts.objects.values()
            if row.committed and row.id and row.state is not State.RETAINED
            if not isinstance(setting.catalogue[row.type], Composite)
        ]
        self._found: dict[str, list[Difference]] = {}
        self._unchecked = {
            row.key: "its update is unfinished" for row in self._rows if row.resource in unfinished
        }

    async def run(self) -> None:
        setting, facts = self._setting, self._facts
        requests: list[Coroutine[Any, Any, None]] = []
        observer = Observer(setting, facts, requests.append)
        rows, until = [row for row in self._rows if row.key not in self._unchecked], None
        while True:
            facts.now, moving = setting.now(), {}
            for row in rows:
                try:
                    self._found[row.key] = self._compare(facts.objects[row.key])
                except Interrupt as interrupt:
                    assert isinstance(interrupt.step, Observe)
                    observer.want(interrupt.step.read)
                except Noting as noting:  # An engine would record it, and ask again.
                    noted = facts.objects[row.key]
                    facts.put(replace(noted, data=noted.data | noting.data))
                    moving[row.key] = f"waiting for {noting.why}"
                except Waiting as waiting:
                    moving[row.key] = f"waiting for {waiting.why}"
                except Refusal as refusal:
                    self._unchecked[row.key] = str(refusal)
            rows = [r for r in rows if r.key not in self._found and r.key not in self._unchecked]
            if observer.busy:
                observer.start()
                await drain(requests)
                await setting.take_turn()
            elif moving and facts.now < (until := until or facts.now + _PATIENCE_S):
                await asyncio.sleep(_POLL_S)
                for key in moving:
                    facts.refresh(key)
            else:
                self._unchecked |= moving
                return

    def _compare(self, row: Object) -> list[Difference]:
        context = self._context
        found = findings(context.kind(row), row, context.about(row))
        return [
            Difference(
                f.kind, f.property, f.expected, f.found, f.note, not f.stuck, f.loses, f.in_the_way
            )
            for f in (readable(context, row, each) for each in found)
        ]

    def result(self) -> Drift:
        rows: Mapping[str, Object] = self._facts.objects
        redact = Redactor()
        redact.learn_goal(self._context.graph)
        for row in rows.values():
            redact.learn_row(self._context.kind(row), row)
        drifted: dict[str, Drifted] = {}
        for row in sorted(self._rows, key=lambda row: (row.resource, bool(row.owner))):
            main = rows.get(row.owner or "", row)
            for each in self._found.get(row.key, ()):
                id = redact.value(self._context.kind(main).physical_id(main))
                entry = drifted.setdefault(row.resource, Drifted(row.resource, main.type, id, []))
                each.expected, each.found = redact.value(each.expected), redact.value(each.found)
                each.note = redact(each.note)
                entry.differences.append(each)
        absent = _never_made(self._setting, self._stack)
        unchecked = {rows[key].resource: redact(why) for key, why in self._unchecked.items()}
        return Drift(
            self._began_at,
            self._stack.operation.number,
            len({row.resource for row in self._rows} - unchecked.keys()) + len(absent),
            sorted([*drifted.values(), *absent], key=lambda each: each.name),
            [Note(*each) for each in sorted(unchecked.items())],
        )
