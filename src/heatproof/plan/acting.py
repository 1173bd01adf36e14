"""Suspends, resumes, checks or snapshots a stack's objects as they stand. Nothing is chosen."""

from msgspec.structs import replace

from heatproof.model.objects import Object
from heatproof.model.stacks import Action, Operation
from heatproof.model.steps import Record, Reserve, Step
from heatproof.plan.building import converge
from heatproof.plan.context import Context
from heatproof.plan.copies import blank_copy, copies_of
from heatproof.plan.doubt import await_intent
from heatproof.plan.facts import Facts
from heatproof.plan.mending import refuse_if_drifted
from heatproof.plan.removal import deletion_order, with_status
from heatproof.plan.standing import shown_rows
from heatproof.plan.writes import send
from heatproof.resources.world import Refusal


def acting_order(facts: Facts, operation: Operation) -> dict[str, list[str]]:
    """For each object to act on, the others that have to be done first."""
    shown = shown_rows(facts.objects.values()).values()
    rows = {row.key: row for row in shown if row.id and operation.covers(row.resource)}
    users = deletion_order(facts, rows)
    if operation.action is Action.SUSPEND:
        return users
    first: dict[str, list[str]] = {key: [] for key in rows}
    for used, keys in users.items():
        for key in keys:
            if rows[used].resource in rows[key].ancestors:
                first[used].append(key)  # A nested stack is done when all in it is.
            elif operation.action is Action.RESUME:
                first[key].append(used)
    return first


def _copy(context: Context, row: Object, type: str, original_id: str) -> Step | None:
    number = context.operation.number
    for copy in copies_of(context, row, number):
        if copy.properties["of"] == original_id:
            return converge(context, copy)
    return Reserve(blank_copy(row, type, original_id, number))


def act(context: Context, row: Object, may_finish: bool) -> Step | None:
    kind, operation, now = context.kind(row), context.operation, context.facts.now
    action, under_way = operation.action, f"{operation.action}_IN_PROGRESS"
    if row.status != under_way:
        holds_others = bool(context.facts.rows(("under", row.resource)))
        may_start = (may_finish or holds_others) and (
            action is Action.CHECK or not operation.stopping
        )
        return Record(with_status(row, under_way, now)) if may_start else None
    if not may_finish:
        return None
    with context.about(row) as world:
        await_intent(context, row)
        body = kind.read(row, world)
        if body is None:
            raise Refusal(f"{row.id} is not in the cloud")
        may_touch = action is Action.CHECK or not row.external
        if may_touch and (write := kind.act(action, row, body, world)):
            return send(context, row, write)
        if may_touch and action is Action.SNAPSHOT:
            for type, original_id in kind.copies(row, body):
                if step := _copy(context, row, type, original_id):
                    return step
    if action is Action.CHECK:
        refuse_if_drifted(context, row)
    unhealthy = "" if action is Action.CHECK else row.unhealthy
    done = replace(row, acted_in=operation.number, unhealthy=unhealthy, intent=None)
    return Record(with_status(done, f"{action}_COMPLETE", now))
