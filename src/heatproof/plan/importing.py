"""What an adoption does besides, when it takes a live stack over from Heat.

Such a stack may have failed, or have lost objects. A resource with nothing to adopt gets a row that
is gone from the start. Its users go ahead, and the next update makes it.
"""

from contextlib import suppress

from msgspec.structs import replace

from heatproof.model.objects import Object, State
from heatproof.model.stacks import Action
from heatproof.model.steps import Record, Reserve, Step
from heatproof.model.values import Json
from heatproof.plan.adopting import adoptee_at, free_part
from heatproof.plan.context import Choice, Context, Part
from heatproof.plan.given import Given
from heatproof.plan.graph import Node
from heatproof.plan.names import name_key, resolve
from heatproof.resources.base import ABSENT
from heatproof.resources.collections import FLAVORS, IMAGES, SERVERS, VOLUMES, Collection
from heatproof.resources.heat.composite import Composite
from heatproof.resources.heat.signals import Reachable
from heatproof.resources.heat.values import Nothing
from heatproof.resources.world import Missing

# Where an object shows what it was made from.
_MADE_FROM = {
    (SERVERS, IMAGES): ("image", "id"),
    (SERVERS, FLAVORS): ("flavor", "id"),
    (VOLUMES, IMAGES): ("volume_image_metadata", "image_id"),
}


def is_on(context: Context) -> bool:
    return context.operation.action is Action.ADOPT and context.situation.stack.origin is not None


def _absent_row(context: Context, path: str) -> Object | None:
    return next((row for row in context.facts.rows(("resource", path)) if ABSENT in row.data), None)


def never_made(context: Context, node: Node) -> list[Step] | tuple[str, ...]:
    """Like `build`, for a resource with nothing to adopt. Empty for any other."""
    if row := _absent_row(context, node.name):
        return (row.key,)
    is_there = isinstance(node.kind, Composite) or node.definition.external_id
    return [] if is_there or adoptee_at(context, node.name).id else [stand_in(context, node)]


def stand_in(context: Context, node: Node) -> Reserve:
    number = context.operation.number
    row = Object(
        key="", mark="", serial=0, default_name="", resource=node.name, type=Nothing.name,
        state=State.GONE, data={ABSENT: True}, born_in=number, chosen_in=number,
    )  # fmt: skip
    return Reserve(row)


def lacks_an_end(context: Context, node: Node) -> bool:
    """Whether it is a link whose properties draw on what is absent."""
    return node.kind.is_link and any(_absent_row(context, each) for each in node.after)


def gone(row: Object) -> Record:
    return Record(replace(row, state=State.GONE, status="INIT_COMPLETE", data={ABSENT: True}))


def parts(context: Context, node: Node, choice: Choice) -> list[Part]:
    """The user or container that its guest was given is Heat's, and no other is made."""
    if isinstance(node.kind, Reachable):
        return []
    wanted = node.kind.parts(choice.want, context.about(None))
    return [Part(type, want) for type, want in wanted if context.facts.catalogue[type].retainable]


def present_parts(context: Context, owner: Object, parts: list[Part]) -> list[Part]:
    """Less those that the owner has lost."""
    return [part for part in parts if part.row or free_part(context, owner, part)]


def earlier_names(context: Context, node: Node, given: Given) -> dict[str, str]:
    """What names meant when Heat made the object, where they mean something else or nothing now."""
    world, id, names = context.about(None), adoptee_at(context, node.name).id, {}
    for collection, value in given.references if id else ():
        if not collection.pinned or (collection.noun, value) in node.by_name:
            continue
        now, then = None, _made_from(context, node.kind.collection, str(id), collection)
        with suppress(Missing):
            now = resolve(collection, value, {}, world)
        if now and then and now != then and collection is IMAGES:
            image = world.get(IMAGES, then)  # If it has another name, the server was rebuilt.
            now = now if image and image["name"] != value else None
        if now is None:
            names[name_key(collection, value)] = then or value
    return names


def _made_from(context: Context, home: Collection | None, id: str, source: Collection) -> Json:
    if home is None or (home, source) not in _MADE_FROM:
        return None
    outer, inner = _MADE_FROM[home, source]
    return ((context.about(None).get(home, id) or {}).get(outer) or {}).get(inner)
