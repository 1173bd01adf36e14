"""Events. One of a nested stack's resource shows twice: in its parent, and as the stack's own."""

import uuid
from collections.abc import Iterator
from typing import NamedTuple

from heatproof.api import faults, targets
from heatproof.api.call import Call, Reply, paged
from heatproof.api.stack_views import stack_reason, timestamp
from heatproof.api.targets import Target, identity_at, url_of
from heatproof.model.stacks import Event
from heatproof.model.values import Json
from heatproof.template.problems import MASK

_SORTABLE = {"resource_type": "resource_type"}
_STACK_TYPE = "OS::Heat::Stack"


class _Shown(NamedTuple):
    event: Event
    stack_path: str
    is_own: bool  # It is about the stack, and not about a resource of it.

    @property
    def position(self) -> int:
        """A nested stack starts after its resource does, and ends before."""
        return 2 * self.event.id + (self.is_own == self.event.status.endswith("IN_PROGRESS"))


def _id(target: Target, position: int) -> str:
    """The start of the root's id, and then the position, so that a marker says where to resume."""
    return str(uuid.UUID(f"{uuid.UUID(target.root.id).hex[:17]}{position:015x}"))


def _position(target: Target, id: str | None) -> int | None:
    try:
        position = int(uuid.UUID(id or "").hex[17:], 16)
    except ValueError:
        return None
    return position if _id(target, position) == id else None


def _shown(target: Target, depth: int, after: int = 0) -> Iterator[_Shown]:
    base, root = target.path.count("/") + bool(target.path), target.root
    for event in target.call.service.store.events(root.id, after):
        path = event.resource
        own = (
            [_Shown(event, "", True)]
            if path is None
            else [_Shown(event, path.rpartition("/")[0], False)]
        )
        if path and event.physical_id and not event.status.startswith(("SIGNAL", "INIT")):
            is_stack = (
                len(event.physical_id) == 36 and identity_at(root, path).id == event.physical_id
            )
            own += [_Shown(event, path, True)] * is_stack
        for each in sorted(own, key=lambda each: each.position):
            levels = each.stack_path.count("/") + bool(each.stack_path) - base
            if levels <= depth and f"{each.stack_path}/".startswith(target.prefix):
                yield each


def _type(target: Target, shown: _Shown) -> str:
    path = shown.event.resource or ""
    if shown.is_own:
        return _STACK_TYPE
    graph = target.inspection.graph(shown.stack_path)
    if graph and path in graph.nodes:
        return graph.nodes[path].definition.written_type
    return next((row.type for row in target.inspection.facts.rows(("resource", path))), "")


def _view(target: Target, shown: _Shown, *, with_type: bool, with_root: bool) -> dict[str, Json]:
    call, event, id = target.call, shown.event, _id(target, shown.position)
    stack = identity_at(target.root, shown.stack_path)
    name = stack.name if shown.is_own else (event.resource or "").rpartition("/")[2]
    links = [
        {"href": url_of(call, stack, "resources", name, "events", id), "rel": "self"},
        {"href": url_of(call, stack, "resources", name), "rel": "resource"},
        {"href": url_of(call, stack), "rel": "stack"},
        *[{"href": target.url(), "rel": "root_stack"}] * with_root,
    ]
    reason = stack_reason(event.status, event.reason) if shown.is_own else event.reason
    return {
        "id": id,
        "event_time": timestamp(event.at),
        "resource_name": name,
        "logical_resource_id": name,
        "physical_resource_id": stack.id if shown.is_own else event.physical_id or "",
        "resource_status": event.status,
        "resource_status_reason": reason or "state changed",
        "links": links,
    } | ({"resource_type": _type(target, shown)} if with_type else {})


def _matches(call: Call, view: Json, names: list[str]) -> bool:
    action, _, progress = view["resource_status"].partition("_")
    fields = {"resource_action": action, "resource_status": progress}
    fields["resource_type"] = view.get("resource_type")
    is_named = not names or view["resource_name"] in names
    return is_named and all(
        fields[name] in call.query[name] for name in fields if name in call.query
    )


async def index(call: Call, name: str, id: str, resource_name: str | None = None) -> Reply:
    target, depth = targets.find(call, name, id), call.number("nested_depth") or 0
    with_type = "resource_type" in {*call.query, *call.query.get("sort_keys", ())}
    marked = _position(target, call.param("marker"))
    in_order = call.param("sort_dir") in (None, "asc") and not with_type
    after = marked // 2 - 1 if marked and in_order else 0
    views = [
        _view(target, each, with_type=with_type, with_root=bool(depth))
        for each in _shown(target, depth, after)
        if not after or each.position > (marked or 0)
    ]
    names = [resource_name] if resource_name else call.query.get("resource_name", [])
    page = paged(call, [v for v in views if _matches(call, v, names)], _SORTABLE, descending=False)
    if resource_name and not page and not call.query:
        raise faults.Fault(
            404, "HTTPNotFound", f"No events found for resource {resource_name[:255]}"
        )
    return Reply(200, {"events": page})


async def show(call: Call, name: str, id: str, resource_name: str, event_id: str) -> Reply:
    """`resource_properties` are those that the resource has now."""
    target = targets.find(call, name, id)
    position = _position(target, event_id)
    for each in _shown(target, 0, position // 2 - 1) if position else ():
        view = _view(target, each, with_type=True, with_root=False)
        if (view["id"], view["resource_name"]) == (event_id, resource_name):
            row = None if each.is_own else target.inspection.rows.get(each.event.resource or "")
            given = {k: v for k, v in (row.properties if row else {}).items() if k[:1] != "$"}
            hidden = dict.fromkeys(given.keys() & set(row.secret if row else ()), MASK)
            return Reply(200, {"event": view | {"resource_properties": given | hidden}})
        if each.position > (position or 0):
            break
    raise faults.Fault(404, "HTTPNotFound", f"No event {event_id[:80]} found")
