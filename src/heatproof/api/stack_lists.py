"""Listing stacks. An admin's list may be of a whole region, so other work goes on meanwhile."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from heatproof.api import stack_views
from heatproof.api.call import Call, Reply, paged
from heatproof.api.targets import NESTING_TYPES, Target
from heatproof.model.values import Json
from heatproof.store.errors import DeletedMeanwhile

_SORTABLE = {
    name: name for name in ("stack_name", "stack_status", "creation_time", "updated_time")
} | {"name": "stack_name", "status": "stack_status", "updated_at": "updated_time"}
_READ_AT_ONCE = 100


class _Entry(NamedTuple):
    target: Target
    view: Json
    matches: bool  # The marker is kept even if it no longer does, since the page begins after it.


def _is_everyones(call: Call) -> bool:
    return call.flag("global_tenant") or call.is_admin


async def _targets(call: Call, ids: list[str]) -> AsyncIterator[Target]:
    """These stacks, and then the nested ones if they are asked for."""
    store, roots = call.service.store, {}
    for start in range(0, len(ids), _READ_AT_ONCE):
        for root in store.stacks_by_id(ids[start : start + _READ_AT_ONCE]):
            roots[root.id] = root
            yield Target(call, root)
        await asyncio.sleep(0)
    if call.flag("show_nested"):
        for project_id in dict.fromkeys(root.place.project_id for root in roots.values()):
            for id, row in store.aliased_of(project_id, NESTING_TYPES):
                if id in roots:
                    yield Target(call, roots[id], row)
            await asyncio.sleep(0)


def _matches(call: Call, target: Target, view: Json) -> bool:
    if target.deleted and (target.row or not call.flag("show_deleted")):
        return False
    action, _, progress = view["stack_status"].partition("_")
    fields = {
        "id": [view["id"]],
        "name": [view["stack_name"]],
        "status": [progress, view["stack_status"]],
        "action": [action],
        "tenant": [target.root.place.project_id],
        "username": [view["stack_owner"]],
        "owner_id": [view["parent"]],
    }
    for name in fields.keys() & call.query.keys():
        wanted = [v.upper() if name in ("status", "action") else v for v in call.query[name]]
        if not any(value in fields[name] for value in wanted):
            return False
    tags = set(view["tags"] or ())
    for name in {"tags", "tags_any", "not_tags", "not_tags_any"} & call.query.keys():
        asked = [tag in tags for value in call.query[name] for tag in value.split(",") if tag]
        if asked and (any if name.endswith("any") else all)(asked) == name.startswith("not"):
            return False
    return call.flag("show_hidden") or tags.isdisjoint(call.service.config.api.hidden_tags)


async def _matching(call: Call, ids: list[str], most: int | None = None) -> dict[str, _Entry]:
    found: dict[str, _Entry] = {}
    async for target in _targets(call, ids):
        if len(found) == most:
            break
        matches = _matches(call, target, view := stack_views.summary(target))
        if matches or (view["id"] == call.param("marker") and view["id"] not in found):
            if _is_everyones(call):
                view["project"] = target.root.place.project_id
            found[view["id"]] = _Entry(target, view, matches)
    return found


async def _page(call: Call) -> tuple[list[_Entry], int | None]:
    """Also how many match in all, unless the page could be found without reading the rest."""
    if call.flag("global_tenant"):
        call.enforce("stacks:global_index")
    project_id = None if _is_everyones(call) else call.caller.credentials.project_id
    ids = call.service.store.stack_ids(
        project_id, or_deleted=call.flag("show_deleted"), also=call.param("marker") or ""
    )
    is_sorted = not _SORTABLE.keys().isdisjoint(call.query.get("sort_keys", ()))
    if is_sorted or call.flag("show_nested") or call.flag("with_count"):
        found = await _matching(call, ids)
        page = paged(call, [each.view for each in found.values()], _SORTABLE, descending=True)
        return [found[view["id"]] for view in page], sum(each.matches for each in found.values())
    uncut = replace(call, query={name: v for name, v in call.query.items() if name != "limit"})
    ids = [each["id"] for each in paged(uncut, [{"id": id} for id in ids], {}, descending=True)]
    return list((await _matching(call, ids, call.number("limit"))).values()), None


async def listed(call: Call, *, nested: bool = False) -> list[Target]:
    """The live ones that a list shows if it is asked for nothing else."""
    page, _ = await _page(replace(call, query={"show_nested": [str(nested)]}))
    return [each.target for each in page]


async def index(call: Call) -> Reply:
    page, count = await _page(call)
    body: dict[str, Json] = {"stacks": [each.view for each in page]}
    if page and len(page) == call.number("limit"):
        kept = [pair for pair in call.query_string.split("&") if not pair.startswith("marker=")]
        href = f"{call.base_url}{call.path}?{'&'.join(kept)}&marker={page[-1].view['id']}"
        body["links"] = [{"rel": "next", "href": href}]
    return Reply(200, body | ({"count": count} if call.flag("with_count") else {}))


async def detail(call: Call) -> Reply:
    shown = []
    for each in (await _page(call))[0]:
        with suppress(DeletedMeanwhile):
            shown.append(await stack_views.details(each.target, False))
        await asyncio.sleep(0)
    return Reply(200, {"stacks": shown})
