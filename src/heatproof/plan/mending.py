"""What an operation does about drift: a repair mends it, and a check fails on it.

A repair only adds the drifted properties to `Object.changed`, and the type's update does the rest.
"""

from msgspec.structs import replace

from heatproof.model.objects import Object, State
from heatproof.model.stacks import DRIFTED
from heatproof.model.steps import Record
from heatproof.model.values import Json
from heatproof.plan.context import Context, View
from heatproof.plan.drift import Finding, differences, findings
from heatproof.plan.graph import Node
from heatproof.plan.guards import Harm, check, check_restriction
from heatproof.plan.removal import with_status
from heatproof.resources.world import Refusal, Waiting


def to_mend(context: Context, row: Object, body: Json, world: View) -> list[Finding]:
    """The differences that this operation is to put right. What it has made itself has none."""
    operation = context.operation
    is_older = row.seen is not None and row.born_in != operation.number
    if operation.repair is None or not is_older or row.external:
        return []
    kind = context.kind(row)
    found = [f for f in differences(kind, row, body, world) if f.is_mended_by(operation.repair)]
    if found and isinstance(node := context.locate(row.resource), Node):
        check_restriction(node, "update")
    keys = [each.property for each in found if each.property and each.loses]
    if loss := keys and kind.update_erases(row.properties, keys):
        check(context, row, Harm.ERASE, loss)
    return found


def take_on(context: Context, row: Object, found: list[Finding]) -> Record | None:
    """Each property once in an operation, since the cloud may read it back in other words."""
    number = context.operation.number
    drifted = (each.property for each in found if each.property and not each.undo)
    keys = [key for key in drifted if key not in row.changed and row.mended.get(key) != number]
    if not keys:
        return None
    mended = {key: each for key, each in row.mended.items() if each == number}
    row = replace(
        row, changed=(*row.changed, *keys), mended=mended | dict.fromkeys(keys, number), built_in=0
    )
    why = f"{', '.join(keys)}{DRIFTED}"
    if row.owner or row.status.endswith("IN_PROGRESS"):
        return Record(row, f"its {context.kind(row).noun}'s {why}" if row.owner else why)
    return Record(with_status(row, "UPDATE_IN_PROGRESS", context.facts.now, why))


def refuse_if_drifted(context: Context, row: Object) -> None:
    """For a check. It looks at the objects that the engine has added to the resource too."""
    beside = context.facts.rows(("resource", row.resource))
    words: list[str] = []
    for each in (row, *(part for part in beside if part.owner == row.key)):
        if each.committed and each.state is State.PRESENT:
            kind = context.kind(each)
            with context.about(each) as world:
                found = findings(kind, each, world)
            its = f"its {kind.noun}" if each.owner else "it"
            words += [one.property or ("a link" if one.note else its) for one in found]
    if words:
        raise Refusal(f"{', '.join(dict.fromkeys(words))}{DRIFTED}")


def foreseen(context: Context, row: Object) -> list[Finding]:
    """For a plan: what a repair will find when the object's turn comes."""
    kind, world = context.kind(row), context.about(row)
    try:
        body = row.id and kind.read(row, world)
        sound = row.id and body is not None and not kind.failure(row, body)
        return to_mend(context, row, body, world) if sound else []
    except Waiting:
        return []
