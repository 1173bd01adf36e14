"""Gives a new row the id of an object that exists, where a create would have made one."""

import uuid

from msgspec.structs import replace

from heatproof.model.goal import Adoptee
from heatproof.model.objects import Object, Snapshot, State
from heatproof.model.values import Json
from heatproof.plan.context import Choice, Context, Part
from heatproof.plan.graph import Node
from heatproof.resources.base import AS_IN_HEAT, INHERITED
from heatproof.resources.heat.composite import Composite
from heatproof.resources.link_sets import LinkSet
from heatproof.resources.world import Refusal


def adoptee_at(context: Context, resource: str) -> Adoptee:
    adoptees, (path, *steps) = context.graph.adoptees, resource.split("/")
    outer = path
    for step in steps:
        kind = context.kind(context.facts.rows(("resource", outer))[0])
        assert isinstance(kind, Composite)
        holder = adoptees.get(path) or Adoptee()
        path += f"/{step if holder.wiring else kind.exported_name(step, holder.members)}"
        outer += f"/{step}"
    return adoptees.get(path) or Adoptee()


def _adoptee(context: Context, row: Object) -> Adoptee:
    """The notes of one type mean nothing to another."""
    given = adoptee_at(context, row.resource)
    if given.type == row.type:
        return given
    return replace(given, mark="", default_name="", data={}, wiring={})


def take_up(context: Context, node: Node, choice: Choice, row: Object) -> Object:
    kind, given = node.kind, _adoptee(context, row)
    if choice.rejected:
        raise Refusal(f"{kind.physical_id(choice.rejected)} is not in the cloud")
    row = replace(row, adopting=True, changed=(), mark=given.mark, default_name=given.default_name)
    if isinstance(kind, Composite):
        ids = row.data  # Its id follows from its place in the new stack, unless members carry it.
        if kind.renews_id and given.data:
            ids = {"path_id": row.data["id"]}
        if context.situation.stack.origin:
            ids = ids | {AS_IN_HEAT: {"name": given.name, "id": given.id} if given.name else {}}
        wiring = given.wiring or kind.adopted_wiring(given.members)
        before = Snapshot(row.properties | wiring, None) if wiring else None
        properties = row.properties | wiring
        return replace(row, properties=properties, committed=before, data=given.data | ids)
    if not given.id:
        raise Refusal("Resource ID was not provided.")
    id, world = kind.derived_id(row.properties) or given.id, context.about(None)
    if isinstance(kind, LinkSet):  # What it shows as its id may be that of one of its ends.
        id = str(uuid.uuid5(uuid.UUID(world.stack.id), row.resource))
    if kind.id_is_name and id != given.id:
        raise Refusal(f"its resource_id is {given.id}, and the template gives it another name")
    if kind.collection and not kind.id_is_name and (other := world.ours(id)):
        raise Refusal(f"{id} is also the resource_id of {other.resource}")
    row = replace(row, id=id, state=State.PRESENT)
    data = given.data if given.mark else {"id": id, **kind.adopted(row, given.stated, world)}
    inherited = {INHERITED: given.attributes} if world.stack.origin else {}
    return replace(row, data=row.data | data | inherited, unhealthy=given.unhealthy)


def as_named(row: Object, body: Json) -> Object:
    """An object that the template does not name keeps the name that it was given."""
    name = body.get("name") if isinstance(body, dict) else None
    is_generated = isinstance(name, str) and not row.properties.get("name")
    return replace(row, default_name=name) if is_generated else row


def free_part(context: Context, owner: Object, part: Part) -> str | None:
    """It is found by way of its owner, so that one that Nova or Heat made will do as well."""
    kind, world = context.facts.catalogue[part.type], context.about(owner)
    named = set(context.kind(owner).needs(owner.properties, None))
    ids = [id for id in kind.parts_of(owner, part.want, world) if id not in named]
    earlier = _adoptee(context, owner).wiring.get("$ports", [])
    return next((id for id in (*earlier, *ids) if id in ids and not world.ours(id)), None)


def take_up_part(context: Context, owner: Object, part: Part, row: Object) -> Object:
    if (id := free_part(context, owner, part)) is None:
        kind = context.kind(row)
        noun = kind.collection.noun if kind.collection else kind.name
        raise Refusal(f"{owner.id} lacks a {noun} that the template gives it")
    return replace(row, adopting=True, changed=(), id=id, state=State.PRESENT)
