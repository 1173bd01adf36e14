"""A stack's resources at every depth, and the edges between them."""

import asyncio

import msgspec
from msgspec import Struct

from heatproof.api import faults
from heatproof.api.call import Reply
from heatproof.engine.inspection import Inspection
from heatproof.engine.report import resources_of
from heatproof.installed import CATALOGUE
from heatproof.model.objects import Object
from heatproof.model.recent import Recent
from heatproof.model.stacks import Action
from heatproof.model.values import Json
from heatproof.resources.heat.composite import Composite
from heatproof.template.problems import MASK
from heatproof.web.outlines import outline_of
from heatproof.web.viewer import Viewer

_JSON = {"Content-Type": "application/json"}
_replies = Recent[bytes](most_weight=2_000_000)  # In bytes. Many may watch one stack.


class Resource(Struct, omit_defaults=True):
    path: str
    type: str
    status: str
    reason: str = ""
    id: str | None = None
    after: list[str] = []  # The paths of its siblings.
    key: str = ""  # Of its row, as are the rest.
    born_in: int = 0
    created_at: float = 0.0
    status_at: float = 0.0


def _parent(path: str) -> str:
    return path.rpartition("/")[0]


async def _resources(inspection: Inspection) -> list[Resource]:
    """Rows know what has started. Only a template knows what has yet to."""
    stack, objects = inspection.stack, inspection.facts.objects
    reports = resources_of(stack, list(objects.values()), CATALOGUE, nested=True)
    found = {
        each.name: Resource(each.name, each.type, each.status, each.status_reason, each.physical_id)
        for each in reports
    }
    rows, unfinished = dict(inspection.rows), list[Object | None]()
    if not stack.deleted and stack.operation.progress != "COMPLETE":  # What it has deleted so far.
        for row in objects.values():
            is_main = not (row.owner or row.surplus) and row.resource not in rows
            is_recent = row.status_at >= stack.operation.started_at
            if is_main and is_recent and row.resource not in stack.shown.resources:
                found[row.resource] = Resource(row.resource, row.type, "DELETE_COMPLETE")
                rows[row.resource] = row
    for path, row in rows.items():
        resource = found[path]
        resource.key, resource.born_in = row.key, row.born_in
        resource.created_at, resource.status_at = row.created_at, row.status_at
        earlier = (objects[key].resource for key in row.after if key in objects)
        resource.after = [each for each in earlier if _parent(each) == _parent(path)]
        if row.secret:
            resource.id = inspection.redact.value(resource.id)
        is_open = not row.status.endswith("COMPLETE") and not row.status.startswith("DELETE")
        if is_open and isinstance(CATALOGUE.get(row.type), Composite):
            unfinished.append(row)
    if stack.shown.action is not Action.DELETE and stack.shown.goal:
        has_all_rows = all(name in rows for name in stack.shown.resources)
        for composite in unfinished if has_all_rows else [None, *unfinished]:
            for path, (type, after) in outline_of(inspection, composite).resources.items():
                resource = found.setdefault(path, Resource(path, type, "INIT_COMPLETE"))
                resource.after, resource.type = after, resource.type or type
            await asyncio.sleep(0)  # There may be hundreds, and the engine shares this thread.
    return list(found.values())


async def index(viewer: Viewer, id: str) -> Reply:
    """`event` is the last that is surely reflected. The page applies later ones itself."""
    pulse = viewer.pulse(id)
    if (body := _replies.get((id, pulse))) is None:
        stack = viewer.store.stack(id)
        listed = await _resources(Inspection(viewer.offline(stack), stack))
        body = msgspec.json.encode({"event": pulse.last_event, "resources": listed})
        _replies.put((id, pulse), body, len(body))
    return Reply(200, body, _JSON)


def _without(hidden: set[str], value: Json) -> Json:
    """By name, since a number or a map is not found by its value."""
    if isinstance(value, dict):
        return {k: MASK if k in hidden else _without(hidden, each) for k, each in value.items()}
    return value


async def show(viewer: Viewer, id: str, key: str) -> Reply:
    stack = viewer.stack(id)
    if (row := viewer.store.object(id, key)) is None:
        raise faults.not_found("Resource", key)
    properties = {
        name: MASK if name in row.secret else value
        for name, value in row.properties.items()
        if name[:1] != "$" and value not in (None, "", [], {})
    }
    if isinstance(CATALOGUE.get(row.type), Composite):  # Theirs may be hidden further down.
        inspection = Inspection(viewer.offline(stack), stack)
        properties = _without(inspection.hidden_parameters, properties)
        properties = inspection.redact_parameters.value(properties)
    names = {each: name.partition("/")[2] for name, each in row.names.items()}
    return Reply(200, {"properties": properties, "names": {} if row.secret else names})
