"""Servers: list, show, update and delete, with their metadata and tags."""

import re
from collections.abc import Callable, Collection

from heatproof.cloud import checks, paging
from heatproof.cloud.compute import boot, common, history, lifecycle, limits, views
from heatproof.cloud.compute.common import find, revise
from heatproof.cloud.tables import Row
from heatproof.cloud.web import Refusal, Reply, Request, not_implemented

_SETTLED = ("active", "paused", "suspended", "stopped")
_TAG_FILTERS = ("tags", "tags-any", "not-tags", "not-tags-any")
_EXACT_NAME = re.compile(r"\^((?:[\w -]|\\\W)+)\$")


def _pattern(name: str, text: str) -> re.Pattern[str]:
    try:
        return re.compile(text, re.IGNORECASE)
    except (re.error, RecursionError, OverflowError):
        message = (
            f"Invalid input for query parameters {name}. Value: {text}. {text!r} is not a 'regex'"
        )
        raise Refusal(400, message) from None


def _tags_param(request: Request, name: str) -> list[str]:
    return ",".join(request.query[name]).split(",")


def _filter(request: Request, name: str, value: str) -> Callable[[Row], object] | None:
    """Nova drops a filter that the caller or the microversion may not use."""
    state = request.state
    if name == "name":
        pattern = _pattern(name, value)
        return lambda server: pattern.search(server["name"])
    if name in ("ip", "ip6"):
        address = _pattern(name, value)
        return lambda server: any(
            address.match(entry["addr"])
            for held in views.addresses(state, server).values()
            for entry in held
        )
    if name == "status":
        wanted = [status.upper() for status in request.query[name]]
        if request.version >= 38 and not any(status in views.STATUSES for status in wanted):
            raise Refusal(400, "Invalid status value")
        return lambda server: views.status(server) in wanted
    if name in ("image", "flavor"):
        return lambda server: server[f"{name}_id"] == value
    if name in _TAG_FILTERS and request.version >= 26:
        tags, test = _tags_param(request, name), any if name.endswith("any") else all
        return lambda server: test(tag in server["tags"] for tag in tags) != name.startswith("not")
    if name in ("changes-since", "changes-before"):
        raise not_implemented(f"{name}, since it keeps no record of deleted servers")
    if (
        name in ("host", "description", "user_id", "project_id", "tenant_id")
        and request.caller.is_admin
    ):
        field = "project_id" if name == "tenant_id" else name
        if field != "project_id" or request.flag("all_tenants"):
            return lambda server: server[field] == value
    return None


def _list(request: Request, view: Callable[[Request, Row], Row], rule: str) -> Reply:
    table, caller = request.state.servers, request.caller
    if everyone := request.flag("all_tenants"):
        request.require_admin(f"os_compute_api:servers:{rule}:get_all_tenants")
    if caller.is_admin and request.flag("deleted"):
        raise not_implemented("listing deleted servers")
    tests = [_filter(request, name, values[-1]) for name, values in request.query.items()]
    rows: Collection[Row] = (
        table.rows.values() if everyone else table.where("project_id", caller.project_id)
    )
    if "tags" in request.query and request.version >= 26:
        rows = min(
            rows, *(table.where("tags", tag) for tag in _tags_param(request, "tags")), key=len
        )
    elif exact := _EXACT_NAME.fullmatch(request.param("name") or ""):
        rows = table.where("_name", re.sub(r"\\(.)", r"\1", exact[1]).lower())
    found = [
        server
        for server in rows
        if (everyone or server["project_id"] == caller.project_id)
        and server["vm_state"] != "soft-delete"
        and all(test(server) for test in tests if test)
    ]

    def marked(marker: str) -> Row:
        if (server := table.get(marker)) is None:
            raise Refusal(400, f"marker [{marker}] not found")
        return server

    page, following = paging.newest_first(request, found, marked)
    return 200, paging.listing(request, "servers", [view(request, row) for row in page], following)


def index(request: Request) -> Reply:
    return _list(request, views.summary, "index")


def detail(request: Request) -> Reply:
    return _list(request, views.full, "detail")


def show(request: Request, server_id: str) -> Reply:
    return 200, {"server": views.full(request, find(request, server_id))}


def update(request: Request, server_id: str) -> Reply:
    check = common.versioned(boot.EDITABLE, boot.SINCE, request.version)
    changes = checks.member(request.json(), "server", check)
    revise(request.state, find(request, server_id), **changes)
    return show(request, server_id)


def delete(request: Request, server_id: str) -> Reply:
    server = find(request, server_id)
    common.require_unlocked(request, server)
    history.begin(request, server, "delete")
    lifecycle.delete(request.state, server)
    return 204, None


def show_addresses(request: Request, server_id: str) -> Reply:
    held = views.addresses(request.state, find(request, server_id))
    brief = {
        name: [{"version": e["version"], "addr": e["addr"]} for e in held[name]] for name in held
    }
    return 200, {"addresses": brief}


def show_metadata(request: Request, server_id: str) -> Reply:
    return 200, {"metadata": find(request, server_id)["metadata"]}


def _store_metadata(request: Request, server: Row, action: str, metadata: Row) -> None:
    common.require(request, server, action, *_SETTLED, idle=False)
    limits.check_metadata(request.state, server["project_id"], metadata)
    revise(request.state, server, metadata=metadata)


def write_metadata(request: Request, server_id: str) -> Reply:
    """PUT replaces, and POST adds."""
    given = checks.member(request.json(), "metadata", checks.metadata)
    server = find(request, server_id)
    kept = server["metadata"] if request.method == "POST" else {}
    _store_metadata(request, server, "update metadata", kept | given)
    return show_metadata(request, server_id)


def write_metadata_item(request: Request, server_id: str, key: str) -> Reply:
    given = checks.member(request.json(), "meta", checks.metadata)
    if list(given) != [key]:
        raise Refusal(400, "Request body and URI mismatch")
    server = find(request, server_id)
    _store_metadata(request, server, "update metadata", server["metadata"] | given)
    return 200, {"meta": given}


def delete_metadata_item(request: Request, server_id: str, key: str) -> Reply:
    server = find(request, server_id)
    if key not in server["metadata"]:
        raise Refusal(404, "Metadata item was not found")
    kept = {name: value for name, value in server["metadata"].items() if name != key}
    _store_metadata(request, server, "delete metadata", kept)
    return 204, None


def show_tags(request: Request, server_id: str) -> Reply:
    request.require_version(26)
    return 200, {"tags": find(request, server_id)["tags"]}


def _store_tags(request: Request, server: Row, action: str, tags: list[str]) -> None:
    request.require_version(26)
    common.require_state(server, action, *_SETTLED, idle=False)
    revise(request.state, server, tags=sorted(set(checks.checked("tags", tags, common.TAGS))))


def replace_tags(request: Request, server_id: str) -> Reply:
    tags = checks.member(request.json(), "tags", common.TAGS)
    _store_tags(request, find(request, server_id), "update tags", tags)
    return show_tags(request, server_id)


def clear_tags(request: Request, server_id: str) -> Reply:
    _store_tags(request, find(request, server_id), "delete tags", [])
    return 204, None


def add_tag(request: Request, server_id: str, tag: str) -> Reply:
    server = find(request, server_id)
    had = tag in server["tags"]
    _store_tags(request, server, "update tag", server["tags"] if had else [*server["tags"], tag])
    return 204 if had else 201, None


def remove_tag(request: Request, server_id: str, tag: str) -> Reply:
    server = find(request, server_id)
    if tag not in server["tags"]:
        raise Refusal(404, f"Instance {server_id} has no tag '{tag}'")
    _store_tags(request, server, "delete tag", [other for other in server["tags"] if other != tag])
    return 204, None
