"""Takes one resource from its choice to being built."""

import uuid
from collections.abc import Callable

from msgspec.structs import replace

from heatproof.model.objects import Object, State
from heatproof.model.requests import Outcome
from heatproof.model.stacks import Action
from heatproof.model.steps import Record, Reserve, Send, Step, Wait
from heatproof.model.values import Properties
from heatproof.plan import adopting, copies, importing, mending
from heatproof.plan.choice import choose, differences
from heatproof.plan.context import Choice, Context, Interrupt, Opened, Part, View
from heatproof.plan.doubt import await_intent, look_for
from heatproof.plan.exclusion import clear_way, make_room
from heatproof.plan.graph import Node
from heatproof.plan.metadata import metadata_of
from heatproof.plan.nesting import identity_of
from heatproof.plan.removal import with_status
from heatproof.plan.writes import send
from heatproof.resources.heat.composite import Composite
from heatproof.resources.world import Refusal

_MOST_OBJECTS = 8  # For one resource in one operation, if they keep vanishing.
_AT_REST = {f"{action}_COMPLETE" for action in Action} - {"DELETE_COMPLETE"}


def build(context: Context, node: Node, after: tuple[str, ...]) -> list[Step] | tuple[str, ...]:
    """The next steps or, once it is built, the keys of its objects."""
    imports = importing.is_on(context)
    if imports and (result := importing.never_made(context, node)):
        return result
    try:
        context.forecasts[node.name] = choice = choose(context, node)
    except Refusal:
        if imports and importing.lacks_an_end(context, node):
            return [importing.stand_in(context, node)]
        raise
    row = choice.row
    if row is None:
        if imports and choice.rejected:
            return [importing.gone(choice.rejected)]
        return [_reserve(context, node, choice, after)]
    if choice.inner and row.chosen_in == context.operation.number:
        context.opens = Opened(choice.inner, row.key, after)
    if (chosen := _as_chosen(context, node, choice, row, after)) != row:
        return [Record(chosen, f"not undone: {choice.reason}" if choice.reason else None)]
    parts = importing.present_parts(context, row, choice.parts) if imports else choice.parts
    if _adopts(context):  # One at a time, and one with an address of its own before any other.
        parts = sorted(parts, key=lambda part: -len(str(part.want.get("fixed_ips"))))
        parts = [part for part in parts if part.row is None][:1] or parts
    steps = [step for part in parts if (step := _caught(_build_part, context, row, part))]
    if steps:
        return steps
    ids = [part.row.id if part.row else None for part in choice.parts]
    wired = {} if row.external else node.kind.wire(choice.want, ids)
    step = _retarget(row, wired | choice.wiring)
    if (
        isinstance(node.kind, Composite)
        and row.id
        and not step
        and not context.situation.built_as(node.name + "/")
    ):
        return _await_inside(context, node.kind, row)
    step = step or converge(context, row)
    if isinstance(step, Send) and step.row.key == row.key and row.status.endswith("COMPLETE"):
        # Nothing in the template changed, but the cloud differs.
        busy = with_status(step.row, "UPDATE_IN_PROGRESS", context.facts.now, step.write.does)
        step = Send(busy, step.write)
    return [step] if step else choice.keys


def _adopts(context: Context) -> bool:
    return context.operation.action is Action.ADOPT


def _await_inside(context: Context, kind: Composite, row: Object) -> list[Step]:
    timeout_s = kind.timeout_s(row.properties)
    if not timeout_s or context.operation.stopping or not row.status.endswith("IN_PROGRESS"):
        return []
    until = max(row.status_at, context.operation.started_at) + timeout_s
    if context.facts.now >= until:
        raise Refusal(f"the nested stack timed out after {timeout_s / 60:g} minutes")
    context.facts.watch(("floor", row.key))
    return [Wait(row.key, "the resources inside it", until)]


def _caught(decide: Callable[..., Step | None], *arguments: object) -> Step | None:
    try:
        return decide(*arguments)
    except Interrupt as interrupt:
        return interrupt.step


def _blank(context: Context, resource: str, type: str, want: Properties) -> Object:
    number = context.operation.number
    rows = context.facts.rows(("resource", resource))
    vanished = [
        row
        for row in rows
        if row.born_in == number and row.id and row.type == type and row.properties == want
    ]
    if len(vanished) >= _MOST_OBJECTS + sum(
        row.built_in == number and bool(row.owner) for row in vanished
    ):
        raise Refusal(f"it was made {len(vanished)} times, and did not stay in the cloud")
    extras = tuple(key for key in context.facts.catalogue[type].set_after_create if want.get(key))
    return Object(
        key="",
        mark="",
        serial=0,
        default_name="",
        resource=resource,
        type=type,
        properties=want,
        changed=extras,
        born_in=number,
        chosen_in=number,
    )


def _reserve(context: Context, node: Node, choice: Choice, after: tuple[str, ...]) -> Reserve:
    definition = node.definition
    row = replace(
        _blank(context, node.name, node.kind.name, choice.want),
        names=choice.names,
        after=after,
        secret=node.secret,
        deletion_policy=definition.deletion_policy,
        hooks=definition.hooks,
        metadata=metadata_of(context, node),
    )
    if definition.external_id:
        if node.kind.collection is None and not node.kind.may_be_external:
            raise Refusal(f"{node.kind.name} makes no object that external_id could name")
        row = replace(row, external=True, id=definition.external_id, state=State.PRESENT)
    elif isinstance(node.kind, Composite):
        id = identity_of(node).id
        row = replace(row, data={"id": id})
        if node.kind.renews_id and choice.rejected:
            renewed = uuid.uuid5(uuid.UUID(id), f"{choice.rejected.key}/{row.born_in}")
            row = replace(row, data={"id": str(renewed), "path_id": id})
    elif node.kind.uses_metadata:
        row = replace(row, data={"metadata": row.metadata})
    if _adopts(context):
        row = row if row.external else adopting.take_up(context, node, choice, row)
        return Reserve(with_status(row, "ADOPT_IN_PROGRESS", context.facts.now))
    reason = f"replaces {choice.rejected.id}: {choice.reason}" if choice.rejected else ""
    return Reserve(with_status(row, "CREATE_IN_PROGRESS", context.facts.now, reason))


def _as_chosen(
    context: Context, node: Node, choice: Choice, row: Object, after: tuple[str, ...]
) -> Object:
    """Choosing an object rewrites its edges."""
    chosen = replace(
        row,
        chosen_in=context.operation.number,
        after=after,
        names=choice.names,
        secret=node.secret,
        deletion_policy=node.definition.deletion_policy,
        hooks=node.definition.hooks,
        metadata=metadata_of(context, node),
        state=State.PRESENT if row.state is State.RETAINED else row.state,
    )
    at_rest = row.status in _AT_REST
    status = "CREATE_IN_PROGRESS" if row.seen is None else "UPDATE_IN_PROGRESS"
    status = "ADOPT_IN_PROGRESS" if _adopts(context) else status
    if row.status != status and (choice.changes or not at_rest):
        reason = f"{', '.join(choice.changes)} changed" if choice.changes else ""
        return replace(with_status(chosen, status, context.facts.now, reason), built_in=0)
    return chosen


def _retarget(row: Object, want: Properties) -> Record | None:
    if row.properties == want:
        return None
    if row.state is State.PLANNED:
        return Record(replace(row, properties=want))
    past = (*(each for each in row.past if each != row.properties), row.properties)
    changed = tuple(dict.fromkeys([*row.changed, *differences(row.properties, want)]))
    return Record(replace(row, properties=want, past=past, changed=changed, built_in=0))


def _build_part(context: Context, owner: Object, part: Part) -> Step | None:
    row, number = part.row, context.operation.number
    if row is None:
        blank = _blank(context, owner.resource, part.type, part.want)
        if _adopts(context) and context.kind(blank).retainable:  # Any other went with its stack.
            blank = adopting.take_up_part(context, owner, part, blank)
        return Reserve(replace(blank, owner=owner.key, after=owner.after, secret=owner.secret))
    state = State.PRESENT if row.state is State.RETAINED else row.state
    chosen = replace(row, chosen_in=number, owner=owner.key, after=owner.after, state=state)
    if chosen != row:
        return Record(chosen)
    intent = row.intent
    forbidden = row.id is None and intent and intent.outcome is Outcome.FORBIDDEN
    if forbidden and intent and (row.committed or intent.operation == number):
        return None  # The main object's own service is left to make it.
    return _retarget(row, part.want) or converge(context, row)


def converge(context: Context, row: Object) -> Step | None:
    """The next step towards the object being as its row says, or None if it is."""
    try:
        with context.about(row) as world:
            await_intent(context, row)
            return _update(context, row, world) if row.id else _create(context, row, world)
    except Refusal:
        twins = [each for each in context.facts.rows(("resource", row.resource)) if each.surplus]
        if row.id and row.seen is None and any(each.mark == row.mark for each in twins):
            return Record(replace(row, surplus=True), "its twin spoilt it, so it is made again")
        raise


def _create(context: Context, row: Object, world: View) -> Step:
    kind = context.kind(row)
    if (
        step := look_for(context, row)
        or clear_way(context, row, None, world)
        or make_room(context, row)
    ):
        return step
    if write := kind.create(row, world):
        return send(context, row, write)
    return Record(replace(row, state=State.PRESENT, id=kind.created_id(row, None)))


def _update(context: Context, row: Object, world: View) -> Step | None:
    kind, number = context.kind(row), context.operation.number
    body = kind.read(row, world)
    if body is None:
        raise Refusal(f"{row.id} is not in the cloud")
    if not row.external and not (_adopts(context) and kind.retainable):
        kind.await_rest(row, body, world)
        if failure := kind.failure(row, body):
            if write := kind.repair(row, body, world):
                return send(context, row, write)
            touched = row.past or row.disturbed_in > (context.operation.goal or 0)
            if not world.rolling_back or not row.committed or touched:
                raise Refusal(failure)
            # It failed by itself, which is why the update replaced it. The rollback goes on.
            as_found = replace(row, built_in=number, lasting=failure)
            return None if row.built_in == number else Record(as_found, f"not undone: {failure}")
        if step := clear_way(context, row, body, world) or make_room(context, row):
            return step
        if step := copies.begin_restore(context, row):
            return step
        drifted = mending.to_mend(context, row, body, world)
        if step := mending.take_on(context, row, drifted):
            return step
        # What others have done goes first, unless it may be left from the row's own past.
        undo = next((each.undo for each in drifted if each.undo), None)
        write = (None if row.past else undo) or kind.update(row, body, world) or undo
        if write := write or copies.restore(context, row, body, world):
            return send(context, row, write)
    if row.built_in == number:
        return None
    data = row.data if row.external else {**row.data, **kind.learn(row, body, world)}
    built = replace(row, built_in=number, seen=body, data=data, intent=None)
    if row.adopting:
        built = adopting.as_named(built, body)
    if row.status.endswith("IN_PROGRESS"):
        built = with_status(built, row.status.replace("IN_PROGRESS", "COMPLETE"), context.facts.now)
    return Record(built)
