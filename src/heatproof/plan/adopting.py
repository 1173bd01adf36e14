"""Gives a new row the id of an object that exists, where a create would have made one."""

from msgspec.structs import replace

from heatproof.model.goal import Adoptee
from heatproof.model.objects import Object, Snapshot, State
from heatproof.plan.context import Choice, Context, Part
from heatproof.plan.graph import Node
from heatproof.resources.heat.composite import Composite
from heatproof.resources.world import Refusal


def _adoptee(context: Context, row: Object) -> Adoptee:
    """The notes of one type mean nothing to another."""
    adoptees, (path, *steps) = context.graph.adoptees, row.resource.split("/")
    for outer, step in zip(row.ancestors, steps, strict=True):
        kind = context.kind(context.facts.rows(("resource", outer))[0])
        assert isinstance(kind, Composite)
        holder = adoptees.get(path) or Adoptee()
        path += f"/{step if holder.wiring else kind.exported_name(step, holder.members)}"
    given = adoptees.get(path) or Adoptee()
    return given if given.type == row.type else Adoptee(given.id, given.stated, given.members)


def take_up(context: Context, node: Node, choice: Choice, row: Object) -> Object:
    kind, given = node.kind, _adoptee(context, row)
    if choice.rejected:
        raise Refusal(f"{kind.physical_id(choice.rejected)} is not in the cloud")
    row = replace(row, adopting=True, changed=(), mark=given.mark, default_name=given.default_name)
    if isinstance(kind, Composite):
        ids = row.data  # Its id follows from its place in the new stack, unless members carry it.
        if kind.renews_id and given.data:
            ids = {"path_id": row.data["id"]}
        wiring = given.wiring or kind.adopted_wiring(given.members)
        before = Snapshot(row.properties | wiring, None) if wiring else None
        properties = row.properties | wiring
        return replace(row, properties=properties, committed=before, data=given.data | ids)
    if not given.id:
        raise Refusal("Resource ID was not provided.")
    id, world = kind.derived_id(row.properties) or given.id, context.about(None)
    if kind.id_is_name and id != given.id:
        raise Refusal(f"its resource_id is {given.id}, and the template gives it another name")
    if kind.collection and not kind.id_is_name and (other := world.ours(id)):
        raise Refusal(f"{id} is also the resource_id of {other.resource}")
    row = replace(row, id=id, state=State.PRESENT)
    data = given.data if given.mark else {"id": id, **kind.adopted(row, given.stated, world)}
    return replace(row, data=row.data | data)


def take_up_part(context: Context, owner: Object, part: Part, row: Object) -> Object:
    """It is found by way of its owner, so that one that Nova or Heat made will do as well."""
    kind, world = context.kind(row), context.about(owner)
    named = set(context.kind(owner).needs(owner.properties, None))
    ids = [id for id in kind.parts_of(owner, part.want, world) if id not in named]
    earlier = _adoptee(context, owner).wiring.get("$ports", [])
    free = [id for id in (*earlier, *ids) if id in ids and not world.ours(id)]
    if not free:
        noun = kind.collection.noun if kind.collection else kind.name
        raise Refusal(f"{owner.id} lacks a {noun} that the template gives it")
    return replace(row, adopting=True, changed=(), id=free[0], state=State.PRESENT)
