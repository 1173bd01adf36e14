"""Listing and showing events."""

import asyncio
from bisect import bisect_left, bisect_right
from typing import NamedTuple

import msgspec

from heatproof.api import faults, targets
from heatproof.api.call import Call, Reply, paged
from heatproof.api.event_views import Viewer
from heatproof.api.targets import Target
from heatproof.model.recent import Recent
from heatproof.model.values import Json
from heatproof.template.problems import MASK

_SORTABLE = {"resource_type": "resource_type"}
_SELECTING = {"resource_action", "resource_status", "resource_type", "resource_name"}
_READ_AT_ONCE = 100  # Events, before other requests get a turn.


class _Listed(NamedTuple):
    """A target's events as JSON, from the stack's event `first` to its event `last`."""

    first: int
    last: int
    positions: tuple[int, ...] = ()
    views: tuple[bytes, ...] = ()


# Events never change, and clients that follow a stack ask for them over and over.
_lists = Recent[_Listed](most_weight=5_000_000)


async def _listed(target: Target, viewer: Viewer, depth: int) -> _Listed:
    store, stack_id = target.call.service.store, target.root.id
    key, (first, last) = (target.url(), depth), store.event_span(stack_id)
    known = _lists.get(key)
    if known is None or known.first != first or known.last > last:  # The oldest were trimmed.
        known = _Listed(first, 0)
    positions, views, after = list(known.positions), list(known.views), known.last
    while after < last and (events := store.events(stack_id, after, _READ_AT_ONCE)):
        for each in viewer.shown(events):
            positions.append(each.position)
            views.append(msgspec.json.encode(viewer.view(each, with_type=False)))
        if (after := events[-1].id) < last:
            await asyncio.sleep(0)
    if after != known.last:
        known = _Listed(first, after, tuple(positions), tuple(views))
        _lists.put(key, known, 1000 + sum(map(len, views)))
    return known


async def _in_order(call: Call, target: Target, viewer: Viewer, depth: int) -> Reply:
    listed, marked = await _listed(target, viewer, depth), viewer.position(call.param("marker"))
    views = listed.views
    if call.param("sort_dir") == "desc":
        views = views[: bisect_left(listed.positions, marked) if marked else None][::-1]
    elif marked:
        views = views[bisect_right(listed.positions, marked) :]
    body = b'{"events":[%b]}' % b",".join(views[: call.number("limit")])
    return Reply(200, body, {"Content-Type": "application/json"})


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
    viewer = Viewer(target, depth)
    with_type = "resource_type" in {*call.query, *call.query.get("sort_keys", ())}
    selects = resource_name or with_type or _SELECTING & call.query.keys()
    if not selects and call.param("sort_dir") in (None, "asc", "desc"):
        return await _in_order(call, target, viewer, depth)
    marked = viewer.position(call.param("marker"))
    in_order = call.param("sort_dir") in (None, "asc") and not with_type
    after = marked // 2 - 1 if marked and in_order else 0
    views = [
        viewer.view(each, with_type=with_type)
        for each in viewer.shown(call.service.store.events(target.root.id, after))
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
    viewer = Viewer(target, 0)
    position = viewer.position(event_id)
    events = call.service.store.events(target.root.id, position // 2 - 1, 1) if position else ()
    for each in viewer.shown(events):
        view = viewer.view(each, with_type=True)
        if (view["id"], view["resource_name"]) == (event_id, resource_name):
            row = None if each.is_own else target.inspection.rows.get(each.event.resource or "")
            given = {k: v for k, v in (row.properties if row else {}).items() if k[:1] != "$"}
            hidden = dict.fromkeys(given.keys() & set(row.secret if row else ()), MASK)
            return Reply(200, {"event": view | {"resource_properties": given | hidden}})
    raise faults.Fault(404, "HTTPNotFound", f"No event {event_id[:80]} found")
