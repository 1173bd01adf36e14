"""Writes with an unknown outcome: finding what a create made, and finding its twins."""

from msgspec.structs import replace

from heatproof.model.objects import DOUBT_S, Object, State
from heatproof.model.steps import BLOCKED, Record, Step
from heatproof.plan.context import Context, Interrupt
from heatproof.plan.facts import SWEEPS
from heatproof.resources.world import Refusal, Waiting

# How long an unanswered request is given to show, before it is sent again or contradicted.
GRACE_S = 3.0
UNMARKED_WINDOW_S = 120.0


def await_intent(context: Context, row: Object) -> None:
    """Holds back every step about the row while its last write may still be on its way."""
    intent, now = row.intent, context.facts.now
    if intent is None:
        return
    context.facts.watch(row.key)
    if row.writing:
        raise Interrupt(BLOCKED)
    if intent.operation != context.operation.number:
        until = row.contested_until
        if intent.outcome and intent.outcome.in_doubt and row.state is not State.CREATING:
            until = max(until, intent.ended_at + GRACE_S)
        if now < until:
            raise Waiting(f"the outcome of the request to {intent.does}", until=until)


def look_for(context: Context, row: Object) -> Record | None:
    """Records the id of the object that an unanswered create made, if it shows."""
    if row.state is not State.CREATING or row.writing:
        return None
    ids = _unclaimed(context, row)
    if not ids:
        return None
    found = replace(row, state=State.PRESENT, id=ids[0], intent=None, contested_until=0.0)
    return Record(found, None if row.owner else "found it after an unanswered request")


def give_up(context: Context, row: Object) -> Record:
    """Ends a create that is no longer wanted. If it shows later after all, a sweep deletes it."""
    if adoption := look_for(context, row):
        return adoption
    if row.intent and context.facts.now < (until := row.intent.ended_at + GRACE_S):
        raise Waiting(f"the outcome of the request to {row.intent.does}", until=until)
    return Record(replace(row, state=State.GONE))


def sweep(context: Context, row: Object) -> Step | None:
    """Gives a twin a row of its own, so that it is deleted like anything else."""
    facts, marked = context.facts, context.kind(row).is_marked(row)
    if not row.create_in_doubt or not row.in_doubt(facts.now) or row.state is State.CREATING:
        return None
    if not marked and not _may_have_unmarked_twin(context, row):
        return None
    try:
        ids = _unclaimed(context, row)
    except Refusal:
        return None  # Doubt never holds up an operation. The next sweep asks again.
    except Interrupt as interrupt:
        return interrupt.step
    for id in ids:
        if (key := f"{row.mark}/{id}") not in facts.objects:
            twin = Object(
                key=key,
                mark=row.mark,
                serial=row.serial,
                resource=row.resource,
                type=row.type,
                default_name=row.default_name,
                owner=row.owner,
                surplus=True,
                state=State.PRESENT,
                id=id,
                properties=row.properties,
                past=row.past,
                secret=row.secret,
                after=row.after,
                data={
                    k: v
                    for k, v in row.data.items()
                    if k not in ("nova_volumes", "going", "staying")
                },
            )
            return Record(twin, f"a late request made {id}, which is not wanted")
    return None


def _may_have_unmarked_twin(context: Context, row: Object) -> bool:
    """Without a mark, a look-alike counts as ours only while our request could have made it."""
    recent = context.facts.now < row.doubt_until - DOUBT_S + UNMARKED_WINDOW_S
    unanswered = (
        row.id is None or row.data.get("resent") or context.kind(row).derived_id(row.properties)
    )
    return bool(context.operation.running and recent and unanswered)


def _unclaimed(context: Context, row: Object) -> list[str]:
    facts, kind = context.facts, context.kind(row)
    if not kind.is_marked(row) and not kind.derived_id(row.properties):
        siblings = facts.rows(("type", row.type))
        if any(each.writing and each.state is State.CREATING for each in siblings):
            raise Interrupt(BLOCKED)  # What it is making may look just like ours.
    with context.about(row, SWEEPS) as world:
        ids = kind.find(row, world)

    def taken(id: str) -> bool:
        rows = [each for each in facts.rows(("id", id)) if each.id]
        is_spent = kind.is_marked(row) and not kind.id_is_name  # A name can be had again.
        return any(each.state is not State.GONE or is_spent for each in rows)

    def being_made(id: str) -> bool:
        return any(
            each.state is State.CREATING and each.key != row.key for each in facts.rows(("id", id))
        )

    if row.state is State.CREATING and kind.derived_id(row.properties):
        return ids
    return [id for id in ids if not taken(id) and not being_made(id)]
