"""Holds a group's members back until the batch before theirs is done."""

from heatproof.model.objects import Object
from heatproof.model.steps import BLOCKED, Record, Step, Wait
from heatproof.plan.context import Context
from heatproof.plan.graph import Node
from heatproof.plan.removal import early_removals, evict, with_status
from heatproof.resources.heat.composite import Composite
from heatproof.resources.world import Refusal


def await_turn(context: Context, node: Node, group: Object) -> Step | None:
    batch, facts, operation = (
        node.graph.batch_before.get(node.name),
        context.facts,
        context.operation,
    )
    if batch is None or operation.committed:
        return None
    if any(row.chosen_in == operation.number for row in facts.rows(("resource", node.name))):
        return None
    members = [node.graph.prefix + name for name in batch.members]
    if not all(map(context.situation.built_as, members)):
        return BLOCKED
    rows = [
        row
        for name in members
        for cell in ("resource", "under")
        for row in facts.rows((cell, name))
    ]
    why = f"the rolling update of {group.resource} has replaced it"
    # The newest first and a server's own ports last, so that no port has to be detached.
    for row in (
        sorted(rows, key=lambda row: (bool(row.owner), -row.serial)) if batch.rolling else ()
    ):
        if row.alive and not row.surplus and context.leaving(row):
            try:
                early_removals(context, row, why)
            except Refusal:
                continue  # Something outside the batch still uses it, so it waits for the clean-up.
            return evict(context, row, why)
    ended_at = max(row.status_at for row in rows)
    if ended_at >= operation.started_at and facts.now < ended_at + batch.pause_s:
        facts.watch(("floor", group.key))
        return Wait(group.key, "the pause between batches", ended_at + batch.pause_s)
    return None


def join(context: Context, node: Node, row: Object) -> Step | None:
    """Heat's clients expect every nested stack of a rolled group to end as updated."""
    is_new = row.status == "CREATE_COMPLETE" and row.born_in == context.operation.number
    if is_new and node.name in node.graph.stand_ins and isinstance(node.kind, Composite):
        why = "it joins the group in a rolling update"
        return Record(with_status(row, "UPDATE_COMPLETE", context.facts.now, why))
    return None
