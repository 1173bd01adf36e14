"""The rows of a snapshot's copies, and putting a copy's data back into an object."""

from msgspec.structs import replace

from heatproof.model.objects import Object
from heatproof.model.steps import Record, Write
from heatproof.model.values import Json
from heatproof.plan.context import Context, View
from heatproof.resources.base import RESTORING
from heatproof.resources.world import Refusal


def _home(resource: str, snapshot: int) -> str:
    """No path of the stack's, so that a copy outlives its resource and whatever that is in."""
    return f"{resource.replace('/', '-')}@{snapshot}"


def copies_of(context: Context, row: Object, snapshot: int) -> list[Object]:
    """What this snapshot has of the row's resource."""
    return [
        each
        for each in context.facts.rows(("resource", _home(row.resource, snapshot)))
        if each.snapshot == snapshot and each.alive
        if (each.properties["resource"], each.properties["type"]) == (row.resource, row.type)
    ]


def blank_copy(row: Object, type: str, original_id: str, snapshot: int) -> Object:
    return Object(
        key="", mark="", serial=0, default_name="", resource=_home(row.resource, snapshot),
        type=type, owner=row.key, snapshot=snapshot, born_in=snapshot,
        properties={"of": original_id, "resource": row.resource, "type": row.type},
    )  # fmt: skip


def begin_restore(context: Context, row: Object) -> Record | None:
    """The properties stay the template's, so the next update leaves the restored data alone."""
    operation = context.operation
    if not operation.restores or row.owner or row.restored_in == operation.number:
        return None
    if all(each.operation != operation.restores for each in context.situation.stack.snapshots):
        raise Refusal("the snapshot has been deleted")
    if not copies_of(context, row, operation.restores):
        return None
    moot = (RESTORING, *context.kind(row).restored_properties)
    changed = (*(key for key in row.changed if key not in moot), RESTORING)
    return Record(replace(row, changed=changed, restored_in=operation.number, intent=None))


def restore(context: Context, row: Object, body: Json, world: View) -> Write | None:
    operation = context.operation
    if row.restored_in != operation.number or RESTORING not in row.changed:
        return None
    return context.kind(row).restore(row, body, copies_of(context, row, operation.restores), world)
