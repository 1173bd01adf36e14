"""Neutron's lists: filters, fields, sorting and paging."""

from collections.abc import Iterable

from heatproof.cloud import paging
from heatproof.cloud.checks import whole_number
from heatproof.cloud.network import attributes
from heatproof.cloud.network.collection import Collection
from heatproof.cloud.network.errors import bad_request
from heatproof.cloud.tables import Row
from heatproof.cloud.web import Refusal, Reply, Request

_NOT_FILTERS = ("fields", "limit", "marker", "page_reverse", "sort_key", "sort_dir", "verbose")
_TAG_FILTERS = ("tags", "tags-any", "not-tags", "not-tags-any")


def only_fields(request: Request, view: Row) -> Row:
    fields = [name for name in request.query.get("fields", ()) if name]
    return {name: view[name] for name in fields if name in view} if fields else view


def index(collection: Collection, request: Request) -> Reply:
    state, caller = request.state, request.caller
    filters = {name: values for name, values in request.query.items() if name not in _NOT_FILTERS}
    extra = (*_TAG_FILTERS, "changed_since")
    if unknown := [name for name in filters if not (collection.knows(name) or name in extra)]:
        raise Refusal(400, f"{unknown} is invalid attribute for filtering")
    shared = {row["id"]: row for row in collection.public_rows(state)}
    views = [
        collection.render(state, caller, row)
        for row in _candidates(collection, request, filters, shared)
        if caller.owns(row) or row["id"] in shared
    ]
    for name, wanted in filters.items():
        views = [view for view in views if _matches(view, name, wanted)]
    page, links = _page(collection, request, views)
    body: Row = {f"{collection.name}s": [only_fields(request, view) for view in page]}
    if links:
        body[f"{collection.name}s_links"] = links
    return 200, body


def _candidates(
    collection: Collection, request: Request, filters: dict[str, list[str]], shared: dict[str, Row]
) -> Iterable[Row]:
    """A superset of the answer, from the narrowest index that applies."""
    table = collection.table(request.state)
    if "id" in filters:
        return filter(None, map(table.get, dict.fromkeys(filters["id"])))
    choices = [
        [table.where(name, value) for value in values]
        for name, values in filters.items()
        if name in table.indexes and all(values)
    ]
    if request.caller.is_admin:
        choices.append([table.rows.values()])
    else:
        choices.append([table.where("project_id", request.caller.project_id), shared.values()])
    narrowest = min(choices, key=lambda buckets: sum(map(len, buckets)))
    return {row["id"]: row for bucket in narrowest for row in bucket}.values()


def _matches(view: Row, name: str, wanted: list[str]) -> bool:
    if name in _TAG_FILTERS:
        held = [tag in view["tags"] for tag in ",".join(wanted).split(",")]
        return (any(held) if name.endswith("any") else all(held)) != name.startswith("not")
    if name == "changed_since":
        return bool(view["updated_at"] >= wanted[-1])
    if name == "fixed_ips":
        return any(_address_matches(fixed_ip, wanted) for fixed_ip in view[name])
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


def _page(
    collection: Collection, request: Request, views: list[Row]
) -> tuple[list[Row], list[Row]]:
    asked = request.param("limit")
    limit = whole_number(asked) if asked else 0
    if limit is None or limit < 0:
        raise bad_request("limit", f"Limit must be an integer 0 or greater and not '{asked}'")
    marker, backwards = limit and request.param("marker"), request.flag("page_reverse")
    if marker and not any(view["id"] == marker for view in views):
        row = collection.find(request.state, request.caller, marker)
        views.append(collection.render(request.state, request.caller, row))
    views.sort(key=lambda view: view["id"])
    paging.sort_rows(views, paging.sort_order(request, "asc"))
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
