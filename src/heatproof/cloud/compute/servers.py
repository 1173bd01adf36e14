"""Servers: show, update and delete, with their addresses, metadata and tags."""

from heatproof.cloud import checks
from heatproof.cloud.compute import common, fields, history, lifecycle, limits, views
from heatproof.cloud.compute.common import find, revise
from heatproof.cloud.tables import Row
from heatproof.cloud.web import Refusal, Reply, Request


def show(request: Request, server_id: str) -> Reply:
    return 200, {"server": views.full(request, find(request, server_id))}


def update(request: Request, server_id: str) -> Reply:
    check = fields.to_update(request.version)
    changes = checks.member(request.json(), "server", check)
    server = find(request, server_id)
    revise(request.state, server, **changes)
    return 200, {"server": views.changed(request, server)}


def remove(request: Request, server: Row, *, force: bool) -> None:
    common.require_unlocked(request, server)
    if server["task_state"] != "deleting":
        history.begin(request, server, "delete")
    lifecycle.delete(request.state, server, force=force)


def delete(request: Request, server_id: str) -> Reply:
    remove(request, find(request, server_id), force=False)
    return 204, None


def show_addresses(request: Request, server_id: str) -> Reply:
    return 200, {"addresses": views.brief_addresses(request.state, find(request, server_id))}


def show_addresses_on(request: Request, server_id: str, network: str) -> Reply:
    held = views.brief_addresses(request.state, find(request, server_id))
    if network not in held:
        raise Refusal(404, "Instance is not a member of specified network")
    return 200, {network: held[network]}


def show_password(request: Request, server_id: str) -> Reply:
    """A guest would post it to the metadata service, and there is none."""
    find(request, server_id)
    return 200, {"password": ""}


def clear_password(request: Request, server_id: str) -> Reply:
    find(request, server_id)
    return 204, None


def show_metadata(request: Request, server_id: str) -> Reply:
    return 200, {"metadata": find(request, server_id)["metadata"]}


def show_metadata_item(request: Request, server_id: str, key: str) -> Reply:
    metadata = find(request, server_id)["metadata"]
    if key not in metadata:
        raise Refusal(404, "Metadata item was not found")
    return 200, {"meta": {key: metadata[key]}}


def _store_metadata(request: Request, server: Row, action: str, metadata: Row) -> None:
    common.require(request, server, action, *common.SETTLED, idle=False)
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
    show_metadata_item(request, server_id, key)
    server = find(request, server_id)
    kept = {name: value for name, value in server["metadata"].items() if name != key}
    _store_metadata(request, server, "delete metadata", kept)
    return 204, None


def show_tags(request: Request, server_id: str) -> Reply:
    request.require_version(26)
    return 200, {"tags": find(request, server_id)["tags"]}


def _store_tags(request: Request, server: Row, action: str, tags: list[str]) -> None:
    request.require_version(26)
    common.require_state(server, action, *common.SETTLED, idle=False)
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
    request.reply_headers["Location"] = request.url
    return 204 if had else 201, None


def check_tag(request: Request, server_id: str, tag: str) -> Reply:
    request.require_version(26)
    if tag not in find(request, server_id)["tags"]:
        raise Refusal(404, f"Instance {server_id} has no tag '{tag}'")
    return 204, None


def remove_tag(request: Request, server_id: str, tag: str) -> Reply:
    check_tag(request, server_id, tag)
    server = find(request, server_id)
    _store_tags(request, server, "delete tag", [other for other in server["tags"] if other != tag])
    return 204, None
