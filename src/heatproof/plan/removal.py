"""Deletes an object: in the clean-up, or early because it is in the way."""

from contextlib import suppress

from msgspec.structs import replace

from heatproof.model.objects import Object, State
from heatproof.model.requests import Outcome
from heatproof.model.steps import Observe, Record, Send, Step
from heatproof.plan.context import Context, Interrupt, View
from heatproof.plan.doubt import await_intent, give_up
from heatproof.plan.facts import Facts
from heatproof.plan.guards import Harm, check
from heatproof.plan.ordering import untangle
from heatproof.plan.writes import send
from heatproof.resources.world import Obstacle, Refusal


def with_status(row: Object, status: str, now: float, reason: str = "") -> Object:
    return replace(row, status=status, status_at=now, reason=reason)


def remove(context: Context, row: Object, why: str = "") -> Step:
    """The next step towards the row being gone or retained. Its users must be gone already."""
    kind, now = context.kind(row), context.facts.now

    def gone(note: str | None = None) -> Record:
        return Record(
            with_status(replace(row, state=State.GONE), "DELETE_COMPLETE", now, note or "")
        )

    with context.about(row) as world:
        await_intent(context, row)
        if row.state is State.CREATING:
            return give_up(context, row)
        if row.id is None and row.intent and (write := kind.undo_groundwork(row, world)):
            return send(context, row, write)
        if row.id is None or row.external or _has_heir(context, row):
            return Record(replace(row, state=State.GONE))
        check(context, row, Harm.DELETE)
        if context.retained(row):
            retained = replace(row, state=State.RETAINED)
            return Record(with_status(retained, "DELETE_SKIPPED", now, "retained in the cloud"))
        if row.status != "DELETE_IN_PROGRESS":
            # An object that the engine added has no events of its own.
            note = (
                f"{why} (its {row.type.rpartition(':')[2].lower()} {row.id})"
                if why and row.owner
                else None
            )
            return Record(with_status(row, "DELETE_IN_PROGRESS", now, why), note)
        body = kind.read(row, world)
        if body is None:
            if row.state is State.PRESENT and (write := kind.undo_links(row, world)):
                return send(context, row, write)
            return gone(kind.await_gone(row, world))
        try:
            write = kind.delete(row, body, world)
        except Obstacle as obstacle:
            early = f"deleted early: {obstacle.why}; this cannot be undone"
            return remove(context, obstacle.row, "" if context.operation.committed else early)
        if write is None:
            return gone()
        _name_blocker(context, row, world)
        return send(context, row, write)


def distrust_early_read(context: Context, row: Object, step: Step) -> Step:
    """A read ahead of a delete may be hours old at its turn. All that it can justify is the delete.

    The cloud refuses that if things have changed. Any other conclusion needs a new read.
    """
    was_read = context.kind(row).is_read_ahead_of_delete and row.status != "DELETE_IN_PROGRESS"
    if not (was_read and isinstance(step, Record)):
        return step
    with suppress(Refusal):
        try:
            following = remove(context, step.row) if step.row.alive else None
        except Interrupt as interrupt:
            following = interrupt.step
        is_own_write = isinstance(following, Send) and following.row.key == row.key
        if is_own_write or isinstance(following, Observe):
            return step
    return Record(step.row, step.note, afresh=True)


def _has_heir(context: Context, row: Object) -> bool:
    """Whether another row stands for the same thing, as after a link's resource is renamed."""
    return any(
        other.id and other.type == row.type and not context.leaving(other)
        for other in context.facts.rows(("id", row.id))
        if other.key != row.key and not other.external
    )


def _name_blocker(context: Context, row: Object, world: View) -> None:
    intent = row.intent
    if intent is None or intent.operation != context.operation.number or intent.outcome is None:
        return
    tries = {Outcome.REFUSED: 1, Outcome.BUSY: 3, Outcome.CONFLICT: 5}.get(intent.outcome)
    persists = tries and intent.tries[intent.outcome] >= tries
    if persists and (blocker := context.kind(row).blocker(row, world)):
        raise Refusal(f"could not {intent.does}: {blocker}")


def refuse_if_used(context: Context, row: Object) -> None:
    """In the clean-up: nothing that the committed goal uses is taken from under it."""
    if (
        row.id is None
        or row.external
        or row.surplus
        or context.retained(row)
        or _has_heir(context, row)
    ):
        return
    for user in context.facts.rows(("needs", row.id)):
        if user.committed and user.alive and context.uses(user, row):
            raise Refusal(f"{row.id} is no longer in the template, but {user.resource} uses it")
        goes_along = context.kind(row).takes_users_along and user.state is State.RETAINED
        if goes_along and context.uses(user, row) and not context.kind(user).is_link:
            raise Refusal(f"{user.resource} is to be retained, and cannot outlive {row.id}")


def deletion_order(facts: Facts, doomed: dict[str, Object]) -> dict[str, list[str]]:
    """For each of these objects, the others that have to go first."""
    by_id: dict[str | None, list[str]] = {}
    for key, row in doomed.items():
        by_id.setdefault(row.id, []).append(key)
    users: dict[str, dict[str, bool]] = {key: {} for key in doomed}
    for key, row in doomed.items():
        for used in row.after:
            if used in doomed:
                users[used][key] = False
        for id in facts.needs(row):
            for used in by_id.get(id, ()):
                users[used][key] = True
    # Some clouds keep an image for as long as a server runs from it.
    if rebuilt := [key for key, row in doomed.items() if row.restored_in]:
        for key in (key for key, row in doomed.items() if row.snapshot):
            users[key] |= dict.fromkeys(rebuilt, True)
    _nest(doomed, users)
    edges = {key: [user for user in each if user != key] for key, each in users.items()}
    # Edges from different goals can form a cycle. The oldest that only a template asked for gives.
    untangle(edges, lambda used, user: (users[used][user], doomed[user].chosen_in))
    return edges


def _nest(doomed: dict[str, Object], users: dict[str, dict[str, bool]]) -> None:
    """What is inside a nested stack goes after the stack's users, and before the stack."""
    by_path: dict[str, list[str]] = {}
    for key, row in doomed.items():
        by_path.setdefault(row.resource, []).append(key)
    inside = sorted(
        (row for row in doomed.values() if row.ancestors), key=lambda row: len(row.ancestors)
    )
    pairs = [(row.key, outer) for row in inside for outer in by_path.get(row.ancestors[-1], ())]
    for key, outer in pairs:
        users[key] = dict.fromkeys(users[outer], False) | users[key]
    for key, outer in pairs:
        users[outer].setdefault(key, False)


def early_removals(context: Context, row: Object, why: str) -> list[Object]:
    """The row and all that uses it, users first. Refuses if the goal keeps any of them."""
    found: dict[str, Object] = {}

    def visit(used: Object, path: tuple[str, ...]) -> None:
        if context.retained(used):
            raise Refusal(f"{why}, but {used.resource} is to be retained")
        check(context, used, Harm.DELETE, why)
        for user in context.facts.rows(("needs", used.id)) if used.id else ():
            kind = context.kind(user)
            if not user.alive or user.state is State.PLANNED or user.key in (*path, *found):
                continue
            if context.kind(used).detachable and not kind.is_link:
                continue
            if kind.is_link or context.leaving(user):
                visit(user, (*path, user.key))
            elif context.uses(user, used):
                raise Refusal(f"{why}, but {user.resource} still uses {used.resource} ({used.id})")
        found[used.key] = used

    visit(row, (row.key,))
    return list(found.values())


def evict(context: Context, row: Object, why: str) -> Step:
    first = early_removals(context, row, why)[0]
    final = "" if context.kind(first).is_link else "; this cannot be undone"
    return remove(context, first, f"deleted early: {why}{final}")
