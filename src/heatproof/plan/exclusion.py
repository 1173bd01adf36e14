"""Gets other objects to let go of the links, keys and quota that an object needs."""

from msgspec.structs import replace

from heatproof.model.objects import Object, State
from heatproof.model.requests import Outcome
from heatproof.model.steps import BLOCKED, Claim, Record, Step, Write
from heatproof.model.values import Json
from heatproof.plan.context import Context, Phase, View
from heatproof.plan.doubt import await_intent, give_up
from heatproof.plan.graph import Node
from heatproof.plan.removal import early_removals, evict, remove
from heatproof.plan.writes import send, stands
from heatproof.resources.world import Refusal


def clear_way(context: Context, row: Object, body: Json, world: View) -> Step | None:
    for claim in context.kind(row).wants(row, body, world):
        for holder in context.facts.holders(claim):
            if holder.key == row.key or not holder.alive or holder.state is State.PLANNED:
                continue
            if row.id and (holder.id, holder.type) == (row.id, row.type):
                continue  # This row has inherited it.
            if step := _take(context, row, claim, holder):
                return step
    return None


def _take(context: Context, row: Object, claim: Claim, holder: Object) -> Step | None:
    kind = context.kind(holder)
    if holder.surplus:
        return None if holder.key in context.operation.undeletable else BLOCKED
    why = f"{row.resource} needs the {claim}"
    with context.about(holder) as world:
        await_intent(context, holder)
        if holder.state is State.DELETING:
            return remove(context, holder)
        if holder.state is State.CREATING:
            return give_up(context, holder) if context.leaving(holder) else None
        body = kind.read(holder, world)
        if body is None:
            # Its id may be about to stand for our object, so its row must not outlive this.
            return remove(context, holder) if context.leaving(holder) else None
        if is_same_thing(context, row, holder) and context.leaving(holder):
            return Record(replace(row, state=State.PRESENT, id=holder.id, data=holder.data))
        release = kind.release(holder, claim, body, world)
        if release is None:
            return None
        if not context.leaving(holder):
            if keeps(context, holder, claim):
                return None  # The goal asks for it twice. The cloud will say whether that can be.
            if not isinstance(release, Write) and not kind.is_link:
                raise Refusal(f"{why}, which {holder.resource} has and cannot give up")
        return (
            send(context, holder, release)
            if isinstance(release, Write)
            else evict(context, holder, why)
        )


def is_same_thing(context: Context, row: Object, holder: Object) -> bool:
    """Whether the holder is the very link or keypair that the row describes, under another name."""
    kind = context.kind(row)
    identified = kind.is_link or kind.derived_id(row.properties) is not None
    return (
        identified
        and row.id is None
        and (row.type, row.properties) == (holder.type, holder.properties)
    )


def keeps(context: Context, holder: Object, claim: Claim) -> bool:
    """Whether an object that the goal keeps will go on holding the claim."""
    want = holder.properties
    if context.situation.phase is Phase.BUILD and not context.situation.built_as(holder.resource):
        if not isinstance(node := context.locate(holder.resource), Node):
            return True
        choice = context.forecast(node)
        want = next((part.want for part in choice.parts if part.row == holder), choice.want)
        if not holder.owner:
            ids = [part.row.id if part.row else None for part in choice.parts]
            want = context.kind(holder).wire(want, ids)
    return context.kind(holder).keeps(holder, claim, want)


def make_room(context: Context, row: Object) -> Step | None:
    """Over quota, deletes early an object that no rollback is going to want."""
    intent, operation = row.intent, context.operation
    refused = (
        intent and intent.outcome is Outcome.OVER_QUOTA and intent.operation == operation.number
    )
    if not intent or not refused or not stands(context, intent):
        return None
    why = f"{row.resource} is over quota"
    for other in context.facts.rows(("type", row.type)):
        if not other.alive or other.id is None or other.external or other.surplus:
            continue
        removed = not operation.rollback_on_failure and not context.locate(other.resource)
        if (removed or not other.committed) and context.leaving(other):
            try:
                early_removals(context, other, why)
            except Refusal:
                continue
            return evict(context, other, why)
    return None
