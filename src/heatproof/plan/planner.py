"""Divides a phase into decisions, one per resource, object and output, and keeps them current.

What `Planner.plans` holds after `advance` is a function of the operation, the ledger and the
observations alone: a new planner given the same facts arrives at the same steps. An old one gets
there with less work, by making again only the decisions whose inputs have changed.
"""

import heapq
import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple, TypeVar

from msgspec.structs import replace

from heatproof.model.objects import Object, State
from heatproof.model.requests import Read
from heatproof.model.stacks import Action, Output
from heatproof.model.steps import BLOCKED, Fail, Observe, Record, Step
from heatproof.plan import hooks
from heatproof.plan.acting import act, acting_order
from heatproof.plan.batches import await_turn, join
from heatproof.plan.building import build, converge
from heatproof.plan.choice import choose
from heatproof.plan.context import Context, Interrupt, Phase, Situation
from heatproof.plan.doubt import look_for, sweep
from heatproof.plan.facts import DOUBTFUL, SURPLUS, Task
from heatproof.plan.guards import Barred, check_staying
from heatproof.plan.metadata import follow_scope
from heatproof.plan.removal import deletion_order, distrust_early_read, refuse_if_used, remove
from heatproof.plan.scope import Scope
from heatproof.resources.world import Refusal, Waiting
from heatproof.template.expressions import EvaluationError

Value = TypeVar("Value")


class Plan(NamedTuple):
    steps: Sequence[Step]
    reads: Sequence[Read]  # The observations that it rests on.


class Planner:
    def __init__(self, situation: Situation) -> None:
        self.situation = situation
        self.plans: dict[Task, Plan] = {}
        self.outputs: dict[str, Output] = {}
        self.decisions = 0
        self._facts = facts = situation.facts
        self._queue: list[tuple[tuple[float, ...], Task]] = []
        self._queued: set[Task] = set()
        self._resume_at: dict[Task, int] = {}
        self._first: dict[str, list[str]] = {}  # For each object, those whose turn comes before.
        if situation.phase is Phase.CLEAN:
            self._first = deletion_order(facts, situation.doomed())
        elif situation.phase is Phase.ACT:
            self._first = acting_order(facts, situation.operation)
        facts.forget_readers()
        if situation.phase is Phase.BUILD:
            facts.dirty.update((("resource", name), None) for name in situation.roots)
            template = situation.graph.template
            if template and situation.operation.committed:
                facts.dirty.update((("output", name), None) for name in template.outputs)
        for key in facts.objects:
            self.add_object(key)

    def add_object(self, key: str) -> None:
        self._facts.dirty["object", key] = None

    def advance(self, most: float = math.inf) -> list[Task]:
        """Makes again each decision whose inputs have changed, and returns their tasks.

        If it stops at `most` decisions, `is_behind` says so.
        """
        facts, queue, queued, decided = self._facts, self._queue, self._queued, {}
        while self.is_behind and most > 0:
            for task in facts.dirty:
                if task not in queued:
                    queued.add(task)
                    heapq.heappush(queue, (self._rank(task), task))
            facts.dirty.clear()
            _, task = heapq.heappop(queue)
            queued.remove(task)
            self._decide(task)
            decided[task] = task
            most -= 1
        return list(decided)

    @property
    def is_behind(self) -> bool:
        return bool(self._facts.dirty or self._queue)

    def _rank(self, task: Task) -> tuple[float, ...]:
        """Dependency order, so that each decision is made once in an `advance`."""
        kind, name = task
        if kind not in ("resource", "inside"):
            return (math.inf,)
        outer = self.situation.opened.get(name.rpartition("/")[0])
        node = (outer.graph if outer else self.situation.graph).nodes.get(name)
        rank = node.rank if node else ()
        return (*rank, math.inf) if kind == "inside" else rank

    def _decide(self, task: Task) -> None:
        self.decisions += 1
        self._facts.reader = task
        self._facts.watch(("floor", task))
        context = Context(self.situation, task, choose)
        kind, name = task
        result: list[Step] | tuple[str, ...]
        held_back = False
        try:
            decide = {
                "resource": self._resource,
                "inside": self._inside,
                "object": self._object,
                "output": self._output,
            }
            if kind == "resource" and self.situation.operation.stopping:
                held_back = not self._may_go_on(name)
            result = decide[kind](context, name)
        except Interrupt as interrupt:
            result = [interrupt.step]
        except Barred as barred:
            result = [self._barred(task, barred)]
        except Refusal as refusal:
            result = [self._refused(context, str(refusal))]
        finally:
            self._facts.reader = None
        built = result if isinstance(result, tuple) else None
        if kind == "resource":
            if isinstance(result, list) and held_back:
                result = [step for step in result if _changes_nothing(step)]
            self._publish(self.situation.built, ("built", name), built)
            if self._publish(self.situation.opened, ("opened", name), context.opens):
                inside = context.opens.graph.names if context.opens else ()
                self._facts.dirty.update((("resource", each), None) for each in inside)
                self._facts.dirty["inside", name] = None
        elif kind == "inside":
            self._publish(self.situation.built, ("built", f"{name}/"), built)
        self.plans[task] = Plan(() if isinstance(result, tuple) else result, list(context.reads))

    def _publish(self, table: dict[str, Value], cell: tuple[str, str], value: Value | None) -> bool:
        if table.get(cell[1]) == value:
            return False
        table.pop(cell[1], None)
        if value is not None:
            table[cell[1]] = value
        self._facts.changed(cell)
        return True

    def _all(self, task: Task, items: Sequence[str], done: Callable[[str], object]) -> bool:
        """Starts where it stopped last time, so that waiting for many is not quadratic."""
        start = self._resume_at.get(task, 0)
        for offset in range(len(items)):
            index = (start + offset) % len(items)
            if not done(items[index]):
                self._resume_at[task] = index
                return False
        return True

    def _resource(self, context: Context, name: str) -> list[Step] | tuple[str, ...]:
        situation = self.situation
        outer_name = name.rpartition("/")[0]
        outer = situation.opened_as(outer_name) if outer_name else None
        node = (outer.graph if outer else situation.graph).nodes.get(name)
        if node is None or name in situation.operation.failures:
            return []
        if not self._all(context.task, node.after, situation.built_as):
            return []
        if not all(map(situation.built_as, node.routes_above)):
            return []
        if outer and (step := await_turn(context, node, self._facts.objects[outer.key])):
            return [step]
        if pause := hooks.around_build(context, node, "pre"):
            return [pause]
        after = tuple(situation.built[each][0] for each in node.after)
        routes = tuple(situation.built[each][0] for each in node.routes_above)
        result = build(context, node, (after or (outer.after if outer else ())) + routes)
        if not isinstance(result, tuple):
            return result
        row = self._facts.objects[result[0]]
        last = join(context, node, row) or hooks.around_build(context, node, "post")
        return [last] if last else result

    def _inside(self, context: Context, name: str) -> list[Step] | tuple[str, ...]:
        """Counts as built, under the composite's path and a slash, once all inside it is."""
        opened = self.situation.opened_as(name)
        return (
            (opened.key,)
            if opened and self._all(context.task, opened.graph.names, self.situation.built_as)
            else []
        )

    def _may_go_on(self, resource: str) -> bool:
        """While stopping: what has begun finishes, and so does the move of a link."""
        facts, number = self._facts, self.situation.operation.number
        rows = facts.rows(("resource", resource))
        chosen = [row for row in rows if row.chosen_in == number]
        under_way = any(row.status.endswith("IN_PROGRESS") for row in chosen)
        if under_way and any(map(self._has_begun, chosen)):
            return True
        rows += facts.rows(("under", resource))
        near = [
            other for row in rows for id in facts.needs(row) for other in facts.rows(("id", id))
        ]
        for row in chosen if under_way else ():
            for claim in self.situation.kind(row).claims(row.properties, row.id):
                near += facts.holders(claim)
        return any(each.disturbed_in == number for each in (*rows, *near))

    def _has_begun(self, row: Object) -> bool:
        """A row alone does not count, since it may be newer than a cancel that was not yet seen."""
        kind, number = self.situation.kind(row), self.situation.operation.number
        if kind.collection is None and not kind.is_link:
            return True
        made = row.born_in == number and row.id is not None
        return made or (row.intent is not None and row.intent.operation == number)

    def _object(self, context: Context, key: str) -> list[Step]:
        row, phase = self._facts.row(key), self.situation.phase
        steps = [step] if (step := sweep(context, row)) else []
        if not row.alive or key in context.operation.undeletable:
            return steps
        try:
            deletes = phase is Phase.CLEAN or (phase is Phase.SWEEP and row.snapshot)
            if row.surplus or (deletes and context.leaving(row) and not row.committed):
                step = self._delete(context, row)
            elif phase is Phase.ACT:
                step = self._act(context, row)
            elif phase is Phase.SWEEP:
                step = self._mend(context, row)
            elif (step := look_for(context, row)) is None:
                check_staying(context, row)
                self._read_ahead(context, row)
                step = follow_scope(context, row) if phase is Phase.BUILD else None
        except Interrupt as interrupt:
            step = interrupt.step
        return [*steps, step] if step else steps

    def _delete(self, context: Context, row: Object) -> Step | None:
        facts = self._facts
        users = self._first.get(row.key, ())
        if not self._all(context.task, users, lambda key: not facts.row(key).alive):
            is_at_rest = row.status.endswith("COMPLETE") and not row.in_doubt(facts.now)
            if is_at_rest and context.kind(row).is_read_ahead_of_delete:
                _read_early(context, row)
            return None
        for twin in facts.rows(SURPLUS):
            if (
                twin.alive
                and row.id in facts.needs(twin)
                and twin.key not in context.operation.undeletable
            ):
                return BLOCKED
        if self.situation.phase is Phase.CLEAN:
            refuse_if_used(context, row)
        if pause := hooks.around_delete(context, row, "pre"):
            return pause
        step = distrust_early_read(context, row, remove(context, row))
        is_last = isinstance(step, Record) and step.row.status == "DELETE_COMPLETE"
        return (hooks.around_delete(context, row, "post") if is_last else None) or step

    def _act(self, context: Context, row: Object) -> Step | None:
        facts, number = self._facts, context.operation.number
        if row.key not in self._first or row.acted_in == number:
            return None
        first = self._first[row.key]
        is_due = self._all(context.task, first, lambda key: facts.row(key).acted_in == number)
        return act(context, row, is_due)

    def _read_ahead(self, context: Context, row: Object) -> None:
        """Has every object read at once, and not each when its turn comes."""
        wanted = (
            row.resource.partition("/")[0] in context.graph.nodes
            and self.situation.phase is Phase.BUILD
        )
        operation = context.operation
        if wanted and operation.covers(row.resource) and row.chosen_in != operation.number:
            _read_early(context, row)

    def _mend(self, context: Context, row: Object) -> Step | None:
        """After a complete operation: restores the links that a late request may have undone."""
        facts, kind, operation = self._facts, context.kind(row), context.operation
        operation = operation if operation.covers(row.resource) else self.situation.stack.shown
        if not row.committed or row.external or not operation.status.endswith("COMPLETE"):
            return None
        if operation.action is Action.SUSPEND:
            return None
        claims = list(kind.claims(row.properties, row.id))
        sharing = [each for claim in claims for each in facts.holders(claim)]
        sharing += [each for id in facts.needs(row) for each in facts.rows(("id", id))]
        sharing += facts.rows(("resource", row.resource))
        for id in (row.id, *facts.needs(row), *(claim.scope for claim in claims)):
            sharing += facts.rows(("doubted", id))
        # A late delete can hit what has the same ends or name, which is the same when made again.
        remade = kind.is_link or kind.id_is_name
        if not any(each.in_doubt(facts.now) for each in sharing) or not (row.id or remade):
            return None
        with context.about(row) as world:
            if row.id and not row.writing and kind.read(row, world) is None:
                blank = replace(row, state=State.PLANNED, id=None, intent=None)
                return Record(blank) if remade else None
        return converge(context, row)

    def _output(self, context: Context, name: str) -> list[Step]:
        situation = self.situation
        graph = situation.graph
        assert graph.template is not None
        self.outputs.pop(name, None)
        if not self._all(context.task, situation.roots, situation.built_as):
            return []
        expression = graph.template.outputs[name].value
        try:
            value = expression.evaluate(Scope(context, graph, live=True))
            self.outputs[name] = Output(value, expression.is_secret(graph.is_secret))
        except (EvaluationError, Refusal) as error:
            self.outputs[name] = Output(error=str(error))
        return []

    def _barred(self, task: Task, barred: Barred) -> Fail:
        """The guarded resource fails first, and then whatever has begun and cannot go on."""
        if barred.resource not in self.situation.operation.failures:
            return Fail(barred.resource, None, str(barred), barred.kind)
        row = self._facts.objects[task[1]] if task[0] == "object" else None
        resource = row.resource if row else task[1]
        reason = str(barred) if resource == barred.resource else f"{barred.resource}: {barred}"
        return Fail(resource, row.key if row else None, reason, barred.kind)

    def _refused(self, context: Context, reason: str) -> Step:
        """A twin of ours may be the cause, so look for twins before taking no for an answer."""
        facts, (kind, name) = self._facts, context.task
        row = facts.objects[name] if kind == "object" else None
        for doubtful in facts.rows(DOUBTFUL):
            if step := sweep(context, doubtful):
                return step
        twins = [each for each in facts.rows(SURPLUS) if each.alive]
        if not (row and row.surplus) and any(
            t.key not in context.operation.undeletable for t in twins
        ):
            return BLOCKED
        return Fail(row.resource, row.key, reason) if row else Fail(name, None, reason)


def _read_early(context: Context, row: Object) -> None:
    if row.id:
        with suppress(Refusal, Waiting):
            context.kind(row).read(row, context.about(None))


def _changes_nothing(step: Step) -> bool:
    if isinstance(step, Record):
        return not step.row.status.endswith("IN_PROGRESS")
    return isinstance(step, Observe)
