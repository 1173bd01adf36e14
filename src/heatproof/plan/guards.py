"""What an operation may not do to an object, although its goal calls for it.

Three things forbid: the environment's `restricted_actions`, the stack's protection, and the saved
plan that the operation came from. `check` asks all three, and is called when an object is chosen,
when one turns out to be leaving, and once more just before the step itself.
"""

from collections.abc import Iterable, Sequence
from enum import StrEnum

from heatproof.model.objects import Object, State
from heatproof.model.stacks import Action, FailureKind, Repair, Reviewed, Stack, within
from heatproof.model.values import is_known
from heatproof.plan.context import Choice, Context, Phase
from heatproof.plan.graph import Node
from heatproof.resources.heat.composite import Composite
from heatproof.resources.world import Refusal, Waiting


class Harm(StrEnum):
    """Each completes "it would be ..."."""

    DELETE = "deleted"
    REPLACE = "replaced"
    ERASE = "erased"
    LASTING = "changed for good"


class Barred(Refusal):
    """Nothing was tried, so the resource keeps its status."""

    def __init__(self, kind: FailureKind, resource: str, reason: str) -> None:
        super().__init__(reason)
        self.kind, self.resource = kind, resource


def is_protected(stack: Stack, row: Object, rows: Iterable[Object]) -> bool:
    """It is committed, or it stood when protection was asked for. `rows` are its resource's.

    So what a later operation makes can go again until its commit, and a cancel still restores.
    """
    since = stack.protected_since(row.resource)
    if since is None or row.owner or not _can_be_lost(row):
        return False
    stood = row.seen is not None and row.created_at <= since
    return bool(row.committed) or (stood and not any(each.committed for each in rows))


def _can_be_lost(row: Object) -> bool:
    is_ours = not (row.external or row.surplus or row.snapshot or row.adopting)
    return is_ours and row.id is not None and row.state is State.PRESENT


def _is_named(reviewed: Reviewed, row: Object, harm: Harm) -> bool:
    if harm in (Harm.ERASE, Harm.LASTING):
        return within(row.resource, reviewed.lasting)
    return row.key in reviewed.leaving or within(row.resource, reviewed.uncertain)


def is_guarded(context: Context) -> bool:
    return bool(context.situation.stack.protected or context.operation.reviewed)


def check(context: Context, row: Object, harm: Harm, why: str = "") -> None:
    """Raises `Barred`, unless the object has gone already and there is nothing left to lose."""
    if not is_guarded(context) or not _can_be_lost(row):
        return
    stack, operation = context.situation.stack, context.operation
    undoes = harm is Harm.ERASE and operation.action is Action.ROLLBACK
    rows = context.facts.rows(("resource", row.resource))
    if harm is not Harm.LASTING and not undoes and is_protected(stack, row, rows):
        kind, rule = FailureKind.PROTECTED, "it is protected"
    elif (
        operation.reviewed
        and row.born_in < operation.number
        and not _is_named(operation.reviewed, row, harm)
    ):
        kind, rule = FailureKind.UNPLANNED, "the saved plan does not say so"
        if operation.repair is Repair.UNATTENDED:
            rule = "an unattended repair destroys nothing"
    else:
        return
    try:
        if context.kind(row).read(row, context.about(row)) is None:
            return
    except Waiting:
        pass
    because = f" ({why})" if why else ""
    raise Barred(kind, row.resource, f"it would be {harm}{because}, and {rule}")


def check_restriction(node: Node, verb: str | None) -> None:
    if verb in node.definition.restricted_actions:  # Heat's clients match these words.
        raise Barred(FailureKind.RESTRICTED, node.name, f"{verb} is restricted for resource.")


def check_choice(context: Context, node: Node, choice: Choice, rows: Sequence[Object]) -> None:
    action, restricted = context.operation.action, node.definition.restricted_actions
    if restricted and action is not Action.ROLLBACK and is_known(choice.want):
        retyped = any(r.committed and not r.owner and r.type != node.kind.name for r in rows)
        verb = "replace" if choice.rejected or retyped else "update" if choice.changes else None
        check_restriction(node, verb)
    if not is_guarded(context):
        return
    for row in rows:
        if row is not choice.row and not row.owner:
            why = "its type changed" if row.type != node.kind.name else choice.reason
            check(context, row, Harm.REPLACE, why)
    if (kept := choice.row) and kept.id and choice.body is not None:
        if loss := node.kind.update_erases(choice.want, choice.changes):
            check(context, kept, Harm.ERASE, loss)
        is_due = action is Action.RESTORE and kept.restored_in != context.operation.number
        if is_due and node.kind.copies(kept, choice.body):
            check(context, kept, Harm.ERASE, "the restore overwrites its data")


def check_staying(context: Context, row: Object) -> None:
    """While building: stops as soon as it is sure that the goal has no use for the object.

    It makes no forecast, since one for each object would not be linear.
    """
    operation, situation = context.operation, context.situation
    if not is_guarded(context) or situation.phase is not Phase.BUILD:
        return
    if operation.stopping or not operation.covers(row.resource):
        return
    if (built := situation.built_as(row.resource)) is not None:
        if row.key not in built:
            check(context, row, Harm.DELETE)
        return
    graph = context.graph
    for path in (*row.ancestors, row.resource):
        node = graph.nodes.get(path)
        if node and path == row.resource:
            return
        if node is None or not isinstance(node.kind, Composite):
            if graph.certain:
                check(context, row, Harm.DELETE)
            return
        if (opened := situation.opened_as(path)) is None:
            return
        graph = opened.graph
