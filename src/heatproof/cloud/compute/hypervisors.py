"""Hypervisors: each host as placement counts it."""

import json

from heatproof.cloud import checks, paging
from heatproof.cloud.compute import common, hosts, queries
from heatproof.cloud.state import State
from heatproof.cloud.tables import Row
from heatproof.cloud.web import Refusal, Reply, Request, not_implemented

_PATTERN = "hypervisor_hostname_pattern"
_SIZES = {"vcpus": "VCPU", "memory_mb": "MEMORY_MB", "local_gb": "DISK_GB"}
_COUNTS = (
    *(*_SIZES, *(f"{name}_used" for name in _SIZES), "free_ram_mb", "free_disk_gb"),
    *("disk_available_least", "running_vms", "current_workload"),
)


def _counts(state: State, host: Row) -> dict[str, int]:
    provider = state.resource_providers.get(host["provider_id"]) or {"inventories": {}, "used": {}}
    counts = {}
    for name, resource in _SIZES.items():
        inventory = provider["inventories"].get(resource, {"total": 0, "reserved": 0})
        counts[name] = inventory["total"]
        counts[f"{name}_used"] = inventory["reserved"] + provider["used"].get(resource, 0)
    servers = state.servers.where("host", host["id"])
    free_gb = counts["local_gb"] - counts["local_gb_used"]
    return counts | {
        "free_ram_mb": counts["memory_mb"] - counts["memory_mb_used"],
        "free_disk_gb": free_gb,
        "disk_available_least": free_gb,
        "running_vms": len(servers),
        "current_workload": sum(bool(server["task_state"]) for server in servers),
    }


def _view(request: Request, host: Row, *, detail: bool = False, servers: bool = False) -> Row:
    state, version = request.state, request.version
    view = {
        "id": hosts.id_of(request, host, "provider_id"),
        "hypervisor_hostname": host["id"],
        "state": "up" if hosts.is_up(host) else "down",
        "status": "disabled" if host["disabled"] else "enabled",
    }
    if detail:
        view["hypervisor_type"] = "QEMU" if state.settings.driver == "qemu" else "simulated"
        view |= {"hypervisor_version": 1000, "host_ip": hosts.ADDRESS}
        view["service"] = {
            "id": hosts.id_of(request, host, "service_id"),
            "host": host["id"],
            "disabled_reason": host["disabled_reason"],
        }
        if version >= 88:
            view["uptime"] = None
        else:
            view |= _counts(state, host)
            cpu = {"topology": {"sockets": 1, "cores": view["vcpus"], "threads": 1}}
            view["cpu_info"] = cpu if version >= 28 else json.dumps(cpu)
    held = queries.oldest_first(state.servers.where("host", host["id"])) if servers else []
    if held or (servers and version >= 75):
        view["servers"] = [{"name": common.instance_name(row), "uuid": row["id"]} for row in held]
    return view


def _matching(state: State, part: str) -> list[Row]:
    if found := [host for host in hosts.registered(state) if part.lower() in host["id"]]:
        return found
    raise Refusal(404, f"No hypervisor matching '{part}' could be found.")


def _with_servers(request: Request) -> bool:
    return request.version >= 53 and queries.boolean(request, "with_servers")


def _list(request: Request, detail: bool) -> Reply:
    queries.only(request, 53, (*queries.PAGING, _PATTERN, "with_servers"))
    page, following = hosts.registered(request.state), None
    if request.version >= 53 and (part := request.param(_PATTERN)) is not None:
        if request.query.keys() & queries.PAGING:
            raise Refusal(
                400,
                f"Paging over hypervisors with the {_PATTERN} query parameter is not supported.",
            )
        page = _matching(request.state, part)
    elif request.version >= 33:
        page, following = queries.page(
            request,
            page,
            lambda marker: hosts.with_id(request, marker, "provider_id"),
            queries.oldest_first,
            "provider_id" if request.version >= 53 else "number",
        )
    views = [_view(request, host, detail=detail, servers=_with_servers(request)) for host in page]
    return 200, paging.listing(request, "hypervisors", views, following)


def index(request: Request) -> Reply:
    return _list(request, detail=False)


def detail(request: Request) -> Reply:
    return _list(request, detail=True)


def _find(request: Request, hypervisor_id: str) -> Row:
    if request.version >= 53 and not checks.is_uuid(hypervisor_id):
        raise Refusal(400, f"Invalid uuid {hypervisor_id}")
    if host := hosts.with_id(request, hypervisor_id, "provider_id"):
        return host
    raise Refusal(404, f"Hypervisor with ID '{hypervisor_id}' could not be found.")


def show(request: Request, hypervisor_id: str) -> Reply:
    queries.only(request, 53, ("with_servers",))
    host = _find(request, hypervisor_id)
    return 200, {"hypervisor": _view(request, host, detail=True, servers=_with_servers(request))}


def uptime(request: Request, hypervisor_id: str) -> Reply:
    """As Nova answers for a driver that cannot tell. Clients expect it."""
    common.require_before(request, 88)
    if not hosts.is_up(host := _find(request, hypervisor_id)):
        raise Refusal(400, f"Compute service of {host['id']} is unavailable at this time.")
    raise not_implemented("a host's uptime")


def search(request: Request, part: str, servers: bool = False) -> Reply:
    common.require_before(request, 53)
    found = _matching(request.state, part)
    return 200, {"hypervisors": [_view(request, host, servers=servers) for host in found]}


def list_servers(request: Request, part: str) -> Reply:
    return search(request, part, servers=True)


def statistics(request: Request) -> Reply:
    common.require_before(request, 88)
    state = request.state
    each = [_counts(state, host) for host in hosts.registered(state) if not host["disabled"]]
    totals = {name: sum(counts[name] for counts in each) for name in _COUNTS}
    return 200, {"hypervisor_statistics": {"count": len(each), **totals}}
