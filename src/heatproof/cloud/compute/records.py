"""How the records of migrations and of servers' actions are shown."""

from heatproof.cloud import paging
from heatproof.cloud.compute import common, hosts, queries, scheduler
from heatproof.cloud.compute.rules import rule
from heatproof.cloud.state import State
from heatproof.cloud.tables import Row
from heatproof.cloud.web import Refusal, Reply, Request

_ALL_PROJECTS = rule("os-migrations:index:all_projects", "admin")
_HOSTS = rule("os-migrations:index:host", "admin")
_EVENTS = rule("os-instance-actions:events", "admin")
_DETAILS = rule("os-instance-actions:events:details", "admin")
_FILTERS = {
    **{"instance_uuid": "server_id", "source_compute": "source", "migration_type": "type"},
    **{name: name for name in ("status", "user_id", "project_id")},
}
_EVENT_NAMES = {
    "create": "compute__do_build_and_run_instance",
    "delete": "compute_terminate_instance",
    "evacuate": "compute_rebuild_instance",
    "confirmResize": "compute_confirm_resize",
    "revertResize": "compute_revert_resize",
    "changePassword": "compute_set_admin_password",
    "createImage": "compute_snapshot_instance",
    "createBackup": "compute__do_snapshot_instance",
    "lock": "api_lock",
    "unlock": "api_unlock",
}
_CONDUCTOR_EVENTS = {
    "create": "conductor_schedule_and_build_instances",
    "evacuate": "rebuild_server",
    "resize": "conductor_migrate_server",
}


def _parameters(request: Request) -> tuple[str, ...]:
    return (*queries.PAGING, "changes-since", *["changes-before"] * (request.version >= 66))


def _flavor_number(state: State, flavor_id: str) -> int | None:
    flavor = state.flavors.get(flavor_id)
    return int(flavor["_serial"]) if flavor else None


def _migration(request: Request, row: Row, with_hosts: bool) -> Row:
    source, destination = (row["source"], row["destination"]) if with_hosts else (None, None)
    view = {
        "id": row["_serial"],
        "instance_uuid": row["server_id"],
        "status": row["status"],
        **dict.fromkeys(("source_compute", "source_node"), source),
        **dict.fromkeys(("dest_compute", "dest_node"), destination),
        "dest_host": destination and hosts.ADDRESS,
        "old_instance_type_id": _flavor_number(request.state, row["old_flavor_id"]),
        "new_instance_type_id": _flavor_number(request.state, row["new_flavor_id"]),
        "created_at": common.exact_time(row["created_at"]),
        "updated_at": common.exact_time(row["updated_at"]),
    }
    for since, name, field in (
        (23, "migration_type", "type"),
        (59, "uuid", "id"),
        (80, "user_id", "user_id"),
        (80, "project_id", "project_id"),
    ):
        if request.version >= since:
            view[name] = row[field]
    return view


def list_migrations(request: Request) -> Reply:
    table, host = request.state.migrations, request.param("host")
    known = {*_FILTERS, "host", "hidden", *_parameters(request)}
    queries.only(
        request, 59, known - (set() if request.version >= 80 else {"user_id", "project_id"})
    )
    if request.param("project_id") != request.caller.project_id:
        request.enforce(_ALL_PROJECTS)
    wanted = {field: request.param(n) for n, field in _FILTERS.items() if n in request.query}
    if host is not None:
        wanted.pop("source", None)
    span = queries.span(request, 59)
    found = [
        row
        for row in table.rows.values()
        if all(row[field] == value for field, value in wanted.items())
        and (host is None or host in (row["source"], row["destination"]))
        and (span is None or span(row["updated_at"] or row["created_at"]))
        and row["server_id"] in request.state.servers.rows
        and not request.flag("hidden")  # None is.
    ]
    page, following = (
        queries.page(request, found, table.get) if request.version >= 59 else (found, None)
    )
    with_hosts = request.allows(_HOSTS)
    views = [_migration(request, row, with_hosts) for row in page]
    return 200, paging.listing(request, "migrations", views, following)


def list_live_migrations(request: Request, server_id: str) -> Reply:
    """A server's own list holds only live migrations, and here there are none."""
    request.require_version(23)
    common.find(request, server_id)
    return 200, {"migrations": []}


def touch_live_migration(request: Request, server_id: str, number: str) -> Reply:
    """To show, abort or complete one."""
    request.require_version({"GET": 23, "DELETE": 24}.get(request.method, 22))
    rows = request.state.migrations.where("server_id", common.find(request, server_id)["id"])
    if request.method != "GET" and any(str(row["_serial"]) == number for row in rows):
        raise Refusal(400, f"Migration {number} of server {server_id} is not a live migration.")
    raise Refusal(404, f"In-progress live migration {number} is not found for server {server_id}.")


def _server(request: Request, server_id: str) -> Row:
    gone = common.deleted(request.state, server_id) if request.version >= 21 else None
    return gone if gone and request.caller.owns(gone) else common.find(request, server_id)


def _changed_at(row: Row) -> str:
    return str(row["finished_at"] or row["started_at"])


def _action(request: Request, row: Row) -> Row:
    view = {name: row[name] for name in ("action", "request_id", "user_id", "project_id")}
    view |= {"instance_uuid": row["server_id"], "start_time": common.exact_time(row["started_at"])}
    view["message"] = "Error" if row["error"] else None
    if request.version >= 58:
        view["updated_at"] = common.exact_time(_changed_at(row))
    return view


def list_actions(request: Request, server_id: str) -> Reply:
    table, server = request.state.server_actions, _server(request, server_id)
    queries.only(request, 58, _parameters(request))
    page, following = queries.newest_first(table.where("server_id", server["id"])), None
    if request.version >= 58:
        span = queries.span(request, 58)
        page, following = queries.page(
            request,
            [row for row in page if span is None or span(_changed_at(row))],
            lambda marker: table.get(f"{marker} {server_id}"),
            marker_field="request_id",
        )
    links = {"links": [{"rel": "next", "href": f"{request.url}?{following}"}]} if following else {}
    return 200, {"instanceActions": [_action(request, row) for row in page], **links}


def _event(request: Request, server: Row, row: Row) -> Row:
    action, error = row["action"], row["error"]
    name = _EVENT_NAMES.get(action, f"compute_{action}{'' if '_' in action else '_instance'}")
    event = {
        "event": _CONDUCTOR_EVENTS.get(action, name) if error == scheduler.NO_HOST else name,
        "start_time": common.exact_time(row["started_at"]),
        "finish_time": common.exact_time(row["finished_at"]),
        "result": row["finished_at"] and ("Error" if error else "Success"),
    }
    if request.allows(_EVENTS, server):
        event |= {"traceback": error} | ({"host": row["host"]} if request.version >= 62 else {})
    if request.version >= 62:
        event["hostId"] = common.host_id(row["project_id"], row["host"])
    if request.version >= 84 and request.allows(_DETAILS, server):
        event["details"] = error
    return event


def show_action(request: Request, server_id: str, request_id: str) -> Reply:
    server = _server(request, server_id)
    row = request.state.server_actions.get(f"{request_id} {server_id}")
    if row is None:
        raise Refusal(404, f"Action {request_id} not found")
    view = _action(request, row)
    if request.version >= 51 or request.allows(_EVENTS, server):
        view["events"] = [_event(request, server, row)]
    return 200, {"instanceAction": view}
