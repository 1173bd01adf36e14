"""The list of servers: its filters and its order."""

import re
from collections.abc import Callable, Collection, Iterable
from functools import partial
from typing import Any

from heatproof.cloud import paging
from heatproof.cloud.compute import common, queries, views
from heatproof.cloud.compute.patterns import Pattern
from heatproof.cloud.compute.rules import rule
from heatproof.cloud.state import State
from heatproof.cloud.tables import Row
from heatproof.cloud.tags import TAG_FILTERS
from heatproof.cloud.web import Refusal, Reply, Request

Test = Callable[[Row], object]

_ALL_FILTERS = rule("servers:allow_all_filters", "admin")
_EVERYONE = {name: rule(f"servers:{name}:get_all_tenants", "admin") for name in ("index", "detail")}
_EXACT_NAME = re.compile(r"\^((?:[\w -]|\\\W)+)\$")
# Nova's columns, by our name for each where a row holds it as it is.
_STORED = {
    **{"display_name": "name", "display_description": "description", "uuid": "id", "node": "host"},
    **{"access_ip_v4": "accessIPv4", "access_ip_v6": "accessIPv6", "image_ref": "image_id"},
    **{"instance_type_id": "flavor_id", "terminated_at": "deleted_at"},
    **{name: name for name in ("host", "hostname", "key_name", "locked_by", "root_device_name")},
    **{name: name for name in ("project_id", "user_id", "task_state", "vm_state")},
    **{name: name for name in ("created_at", "launched_at", "updated_at")},
}
_DERIVED: dict[str, Callable[[State, Row], Any]] = {
    "auto_disk_config": lambda state, server: int(server["OS-DCF:diskConfig"] == "AUTO"),
    "availability_zone": views.zone,
    "config_drive": lambda state, server: "True" if server["config_drive"] else "",
    "kernel_id": lambda state, server: server["image"]["kernel_id"],
    "launch_index": lambda state, server: server.get("launch_index", 0),
    "locked": lambda state, server: bool(server["locked_by"]),
    "power_state": lambda state, server: views.power_state(server),
    "progress": lambda state, server: 0,
    "ramdisk_id": lambda state, server: server["image"]["ramdisk_id"],
    "reservation_id": lambda state, server: common.reservation_id(server),
}
_COLUMNS = _STORED.keys() | _DERIVED.keys()
_ALIASES = {"name": "display_name", "description": "display_description", "image": "image_ref"}
_ALIASES |= {"flavor": "instance_type_id", "tenant_id": "project_id"}
_EXACT_COLUMNS = (
    *("project_id", "user_id", "image_ref", "instance_type_id", "uuid", "host"),
    *("vm_state", "task_state"),
)
# The microversion from which anyone may use each filter.
_OPEN = {
    **dict.fromkeys(("reservation_id", "name", "status", "image", "flavor", "ip"), 1),
    **{"ip6": 5, **dict.fromkeys(TAG_FILTERS, 26), "locked": 73, "hostname": 90},
    **dict.fromkeys(("availability_zone", "config_drive", "key_name", "user_id", "progress"), 83),
    **dict.fromkeys(("created_at", "launched_at", "terminated_at"), 83),
    **dict.fromkeys(("power_state", "task_state", "vm_state"), 83),
}
_JOINED = (
    *("block_device_mapping", "services", "metadata", "system_metadata", "info_cache"),
    *("security_groups", "pci_devices"),
)
_KNOWN = {
    *(*_COLUMNS - {"instance_type_id", "updated_at"}, *_ALIASES, *_OPEN, *_JOINED),
    *(*queries.PAGING, "sort_key", "sort_dir", "all_tenants", "deleted", "soft_deleted"),
    *("changes-since", "changes-before"),
}
_IGNORED_SORT_KEYS = (
    *("architecture", "cell_name", "cleaned", "default_ephemeral_device", "default_swap_device"),
    *("deleted", "deleted_at", "disable_terminate", "ephemeral_gb", "ephemeral_key_uuid", "id"),
    *("key_data", "launched_on", "memory_mb", "os_type", "reservation_id", "root_gb"),
    *("shutdown_terminate", "user_data", "vcpus", "vm_mode"),
)


def _column(state: State, name: str, server: Row) -> Any:
    return server.get(_STORED[name]) if name in _STORED else _DERIVED[name](state, server)


def _statuses(request: Request) -> list[str]:
    return [status.upper() for status in request.query.get("status", ())]


def _filter(request: Request, name: str, value: str) -> Test | None:
    state, column = request.state, _ALIASES.get(name, name)
    if name in _JOINED or name.startswith("_"):
        raise Refusal(400, f"Invalid filter field: {name}.")
    if name in ("ip", "ip6"):
        address = Pattern(name, value)
        return lambda server: any(
            address.search(fixed["ip_address"])
            for port in common.ports_of(state, server)
            for fixed in port["fixed_ips"]
        )
    if name == "status":
        wanted = _statuses(request)
        if request.version >= 38 and not any(status in views.STATUSES for status in wanted):
            raise Refusal(400, "Invalid status value")
        return lambda server: (
            views.status(server) in wanted or views.BY_VM_STATE[server["vm_state"]] in wanted
        )
    if name in TAG_FILTERS and request.version >= 26:
        tags = set(_tags(request, name))
        return lambda server: TAG_FILTERS[name](tags, set(server["tags"]))
    if name == "locked":
        is_locked = queries.boolean(request, name)
        return lambda server: bool(server["locked_by"]) == is_locked
    if column in _EXACT_COLUMNS:
        return lambda server: _column(state, column, server) == value
    if column not in _COLUMNS:
        return None
    if column.endswith("_at"):
        value = value.removesuffix("Z").replace(" ", "T")
    pattern = Pattern(name, value)
    return lambda server: (
        (held := _column(state, column, server)) is not None and pattern.search(str(held))
    )


def _tags(request: Request, name: str) -> list[str]:
    return ",".join(request.query[name]).split(",")


def _order(request: Request, rows: Iterable[Row]) -> list[Row]:
    directions = queries.directions(request, "desc")
    found = queries.newest_first(rows) if directions[0] else queries.oldest_first(rows)
    order = dict.fromkeys(zip(request.query.get("sort_key", ()), directions, strict=False))
    for key, descending in reversed(order):
        if key in _IGNORED_SORT_KEYS or (key == "locked" and request.version < 73):
            if request.version < 75:
                continue
        elif key in ("host", "node") and not request.caller.is_admin:
            raise Refusal(403, f"Only administrators can sort servers by {key}")
        elif key in _COLUMNS:
            found.sort(key=partial(_sort_value, request.state, key), reverse=descending)
            continue
        raise queries.invalid("sort_key", key, f"{key!r} is not one of the sort keys")
    return found


def _sort_value(state: State, key: str, server: Row) -> tuple[bool, Any]:
    value = server["_serial"] if key == "created_at" else _column(state, key, server)
    return value is not None, value.lower() if isinstance(value, str) else value


def _living(request: Request, everyone: bool) -> Collection[Row]:
    """At least those that match, found by an index where there is one."""
    table = request.state.servers
    rows = table.rows.values() if everyone else table.where("project_id", request.caller.project_id)
    if "tags" in request.query and request.version >= 26:
        return min(rows, *(table.where("tags", tag) for tag in _tags(request, "tags")), key=len)
    if exact := _EXACT_NAME.fullmatch(request.param("name") or ""):
        return table.where("_name", re.sub(r"\\(.)", r"\1", exact[1]).lower())
    return rows


def _candidates(request: Request, everyone: bool, all_filters: bool) -> Iterable[Row]:
    state, living, span = request.state, _living(request, everyone), queries.span(request, 1)
    is_asked = all_filters and bool(request.param("deleted"))
    only_deleted = is_asked and request.flag("deleted")
    if _statuses(request) == ["DELETED"]:
        if not request.caller.is_admin:
            raise Refusal(403, "Only administrators may list deleted instances")
        only_deleted = True
    if only_deleted:
        rows = [row for row in living if row["vm_state"] == "soft-delete"]
    elif (span and not is_asked) or (all_filters and request.flag("soft_deleted")):
        rows = list(living)
    else:
        rows = [row for row in living if row["vm_state"] != "soft-delete"]
    if only_deleted or (span and not is_asked):
        rows += filter(None, (common.deleted(state, name) for name in state.tombstones.rows))
    return [row for row in rows if span(row["updated_at"])] if span else rows


def _list(request: Request, view: Callable[[Request, Row], Row], kind: str) -> Reply:
    state, all_filters = request.state, request.allows(_ALL_FILTERS)
    queries.only(request, 75, _KNOWN)
    if everyone := request.param("all_tenants") == "" or queries.boolean(request, "all_tenants"):
        request.enforce(_EVERYONE[kind])

    def is_visible(server: Row) -> bool:
        return everyone or server["project_id"] == request.caller.project_id

    def marked(marker: str) -> Row | None:
        server = state.servers.get(marker) or common.deleted(state, marker)
        return server if server and is_visible(server) else None

    # Nova drops a filter that the caller may not use.
    names = [n for n in request.query if all_filters or request.version >= _OPEN.get(n, 1000)]
    names = [n for n in names if everyone or n not in ("project_id", "tenant_id")]
    tests = [is_visible, *filter(None, (_filter(request, n, request.query[n][-1]) for n in names))]
    rows = _candidates(request, everyone, all_filters)
    found = [server for server in rows if all(test(server) for test in tests)]
    page, following = queries.page(request, found, marked, partial(_order, request))
    return 200, paging.listing(request, "servers", [view(request, row) for row in page], following)


def index(request: Request) -> Reply:
    return _list(request, views.summary, "index")


def detail(request: Request) -> Reply:
    return _list(request, views.listed, "detail")
