"""Neutron's lists: filters, fields, sorting and paging."""

from collections.abc import Collection as Bucket
from collections.abc import Iterable
from typing import Any

from heatproof.cloud import paging
from heatproof.cloud.checks import whole_number
from heatproof.cloud.network import access, attributes
from heatproof.cloud.network.collection import Collection
from heatproof.cloud.network.errors import bad_request
from heatproof.cloud.state import State
from heatproof.cloud.tables import Row
from heatproof.cloud.tags import TAG_FILTERS
from heatproof.cloud.web import Caller, Refusal, Reply, Request

Filters = dict[str, list[str]]

_NOT_FILTERS = ("fields", "limit", "marker", "page_reverse", "sort_key", "sort_dir", "verbose")
_UNSORTABLE = (
    *("tags", "subnets", "fixed_ips", "allocation_pools", "dns_nameservers", "host_routes"),
    *("routes", "external_gateway_info", "security_groups", "security_group_rules", "rules"),
    *("prefixes", "addresses", "sub_ports", "port_details", "trunk_details"),
)


def only_fields(request: Request, view: Row) -> Row:
    fields = [name for name in request.query.get("fields", ()) if name]
    return {name: view[name] for name in fields if name in view} if fields else view


def filters_of(request: Request) -> Filters:
    return {name: values for name, values in request.query.items() if name not in _NOT_FILTERS}


def filtered(request: Request, views: Iterable[Row]) -> list[Row]:
    """For the short lists that are not of stored objects."""
    filters = filters_of(request).items()
    return [
        only_fields(request, view)
        for view in views
        if all(_matches(view, name, wanted) for name, wanted in filters if name in view)
    ]


def index(kind: Collection, request: Request, within: Filters) -> Reply:
    state, caller, filters = request.state, request.caller, filters_of(request)
    extra = (*kind.filter_only, *(TAG_FILTERS if kind.knows("tags") else ()))
    if unknown := [name for name in filters if not (kind.knows(name) or name in extra)]:
        raise Refusal(400, f"{unknown} is invalid attribute for filtering")
    rows = [
        row
        for row in _candidates(kind, state, caller, within or filters)
        if all(row[name] in ids for name, ids in within.items())
        and access.may_read(request, kind, row)
    ]
    for name, value_of in kind.filter_only.items():
        if wanted := filters.pop(name, None):
            rows = [r for r in rows if _matches({name: value_of(state, caller, r)}, name, wanted)]
    views = [kind.render(state, caller, row) for row in rows]
    for name, wanted in filters.items():
        views = [view for view in views if _matches(view, name, wanted)]
    page, links = _page(kind, request, views)
    table = kind.table(state)
    page = [access.censored(request, kind, table[view["id"]], view) for view in page]
    body: Row = {kind.plural: [only_fields(request, view) for view in page]}
    if links:
        body[f"{kind.plural}_links"] = links
    return 200, body


def _candidates(kind: Collection, state: State, caller: Caller, filters: Filters) -> Iterable[Row]:
    """A superset of the answer, from the narrowest index that applies."""
    table = kind.table(state)
    if "id" in filters:
        return filter(None, map(table.get, dict.fromkeys(filters["id"])))
    choices = [
        [table.where(name, value) for value in values]
        for name, values in filters.items()
        if name in table.indexes and all(values)
    ]
    if not any(sum(map(len, buckets)) <= 1 for buckets in choices):
        choices.append(_in_sight(kind, state, caller))
    narrowest = min(choices, key=lambda buckets: sum(map(len, buckets)))
    return {row["id"]: row for bucket in narrowest for row in bucket}.values()


def _in_sight(kind: Collection, state: State, caller: Caller) -> list[Bucket[Row]]:
    table = kind.table(state)
    if caller.is_admin:
        return [table.rows.values()]
    buckets = [table.where("project_id", caller.project_id), kind.borrowed(state, caller)]
    if outer := kind.container:
        containers = [*outer.table(state).where("project_id", caller.project_id)]
        containers += outer.borrowed(state, caller) if kind.follows else ()
        buckets += [table.where(kind.link, container["id"]) for container in containers]
    return buckets


def _matches(view: Row, name: str, wanted: list[str]) -> bool:
    if name in TAG_FILTERS:
        return TAG_FILTERS[name](set(",".join(wanted).split(",")), set(view["tags"]))
    if name == "fixed_ips":
        return any(_address_matches(fixed_ip, wanted) for fixed_ip in view[name])
    if name == "mac_address":
        wanted = [entry.lower() for entry in wanted]
    value = view.get(name)
    if isinstance(value, bool):
        return value in [attributes.boolean(entry) for entry in wanted]
    if isinstance(value, list):
        return any(entry in value for entry in wanted)
    return ("" if value is None else str(value)) in wanted


def _address_matches(fixed_ip: Row, wanted: list[str]) -> bool:
    """Terms with one key are alternatives, and every key must match."""
    results: dict[str, bool] = {}
    for term in wanted:
        key, _, value = term.partition("=")
        within = key == "ip_address_substr" and value in fixed_ip["ip_address"]
        results[key] = results.get(key, False) or within or fixed_ip.get(key) == value
    return all(results.values())


def _order(kind: Collection, request: Request) -> list[tuple[str, bool]]:
    keys, ways = ([v for v in request.query.get(n, ()) if v] for n in ("sort_key", "sort_dir"))
    if len(keys) != len(ways):
        raise Refusal(400, "The number of sort_keys and sort_dirs must be same")
    if unknown := [key for key in keys if not kind.knows(key) or key in _UNSORTABLE]:
        raise Refusal(400, f"{unknown} is invalid attribute for sort_keys")
    if unknown := [way for way in ways if way not in ("asc", "desc")]:
        raise Refusal(400, f"{unknown} is invalid value for sort_dirs: use 'asc' or 'desc'")
    return [(key, way == "desc") for key, way in zip(keys, ways, strict=True)]


def _page(kind: Collection, request: Request, views: list[Row]) -> tuple[list[Row], list[Any]]:
    asked = request.param("limit")
    limit = whole_number(asked) if asked else 0
    if limit is None or limit < 0:
        raise bad_request("limit", f"Limit must be an integer 0 or greater and not '{asked}'")
    marker, backwards = limit and request.param("marker"), request.flag("page_reverse")
    if marker and not any(view["id"] == marker for view in views):
        row = access.readable(request, kind, marker)
        views.append(kind.render(request.state, request.caller, row))
    views.sort(key=lambda view: view["id"])
    paging.sort_rows(views, _order(kind, request))
    if marker:
        position = [view["id"] for view in views].index(marker)
        views = views[:position] if backwards else views[position + 1 :]
    if not limit or not views:
        return views, []
    page = views[-limit:] if backwards else views[:limit]
    request.query.pop("page_reverse", None)
    previous = request.query_with(marker=page[0]["id"], page_reverse="True")
    links = [{"rel": "previous", "href": f"{request.url}?{previous}"}]
    if backwards or len(page) == limit:
        following = request.query_with(marker=page[-1]["id"])
        links.insert(0, {"rel": "next", "href": f"{request.url}?{following}"})
    return page, links
