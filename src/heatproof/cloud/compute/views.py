"""How a server is shown, at each microversion."""

from heatproof.cloud.compute import common, hosts
from heatproof.cloud.compute.common import exact_time, links_of, ports_of
from heatproof.cloud.compute.rules import rule
from heatproof.cloud.state import State
from heatproof.cloud.tables import Row
from heatproof.cloud.web import Request

_ATTRIBUTES = rule("os-extended-server-attributes", "admin")
_EXTRA_SPECS = rule("servers:show:flavor-extra-specs", "reader")
_HOST_STATUS = rule("servers:show:host_status", "admin")
_UNKNOWN_STATUS = rule("servers:show:host_status:unknown-only", "admin")
BY_VM_STATE = {
    "building": "BUILD",
    "active": "ACTIVE",
    "stopped": "SHUTOFF",
    "paused": "PAUSED",
    "suspended": "SUSPENDED",
    "resized": "VERIFY_RESIZE",
    "soft-delete": "SOFT_DELETED",
    "error": "ERROR",
    "deleted": "DELETED",
}
_BY_TASK = {
    "rebuilding": "REBUILD",
    "rebuild_spawning": "REBUILD",
    "resize_prep": "RESIZE",
    "resize_reverting": "REVERT_RESIZE",
    "rebooting": "REBOOT",
    "rebooting_hard": "HARD_REBOOT",
}
STATUSES = (
    *(*BY_VM_STATE.values(), *_BY_TASK.values()),
    *("MIGRATING", "PASSWORD", "RESCUE", "SHELVED", "SHELVED_OFFLOADED"),
)
_POWER_STATES = {
    "active": 1,
    "resized": 1,
    "paused": 3,
    "stopped": 4,
    "soft-delete": 4,
    "suspended": 7,
}
_WITH_PROGRESS = ("ACTIVE", "BUILD", "REBUILD", "RESIZE", "VERIFY_RESIZE")


def status(server: Row) -> str:
    return _BY_TASK.get(server["task_state"]) or BY_VM_STATE[server["vm_state"]]


def power_state(server: Row) -> int:
    is_idle = server["vm_state"] == "active" and not server["task_state"]
    if is_idle and server["guest"]["power"] in ("stopped", "paused"):  # Its state was reset.
        return _POWER_STATES[server["guest"]["power"]]
    return _POWER_STATES.get(server["vm_state"], 0)


def zone(state: State, server: Row) -> str:
    return hosts.zone_of(state, server["host"]) if server["host"] else server["zone"] or ""


def addresses(state: State, server: Row) -> dict[str, list[Row]]:
    result: dict[str, list[Row]] = {}
    for port in ports_of(state, server) if server["vm_state"] != "building" else ():
        held = [(fixed_ip["ip_address"], "fixed") for fixed_ip in port["fixed_ips"]]
        floating_ips = state.floatingips.where("port_id", port["id"])
        held += [(row["floating_ip_address"], "floating") for row in floating_ips]
        result.setdefault(state.networks[port["network_id"]]["name"], []).extend(
            {
                "version": 6 if ":" in address else 4,
                "addr": address,
                "OS-EXT-IPS:type": kind,
                "OS-EXT-IPS-MAC:mac_addr": port["mac_address"],
            }
            for address, kind in held
        )
    return result


def brief_addresses(state: State, server: Row) -> dict[str, list[Row]]:
    return {
        name: [{"version": entry["version"], "addr": entry["addr"]} for entry in held]
        for name, held in addresses(state, server).items()
    }


def summary(request: Request, server: Row) -> Row:
    links = links_of(request, f"servers/{server['id']}")
    return {"id": server["id"], "name": server["name"], "links": links}


def _reference(request: Request, kind: str, row_id: str) -> Row:
    return {"id": row_id, "links": links_of(request, f"{kind}/{row_id}")[1:]}


def _flavor(request: Request, server: Row) -> Row:
    if request.version < 47:
        return _reference(request, "flavors", server["flavor_id"])
    flavor = dict(server["flavor"])
    if not request.allows(_EXTRA_SPECS, server):
        del flavor["extra_specs"]
    return flavor


def _basics(request: Request, server: Row) -> Row:
    view = summary(request, server) | {
        "status": status(server),
        "tenant_id": server["project_id"],
        "user_id": server["user_id"],
        "metadata": server["metadata"],
        "hostId": common.host_id(server["project_id"], server["host"]),
        "image": server["image_id"] and _reference(request, "images", server["image_id"]),
        "flavor": _flavor(request, server),
        "created": f"{server['created_at']}Z",
        "updated": f"{server['updated_at']}Z",
        "accessIPv4": server["accessIPv4"],
        "accessIPv6": server["accessIPv6"],
        "OS-DCF:diskConfig": server["OS-DCF:diskConfig"],
    }
    if view["status"] in _WITH_PROGRESS:
        view["progress"] = 0
    if view["status"] in ("ERROR", "DELETED") and server["fault"]:
        view["fault"] = server["fault"]
    for since, name, value in (
        (9, "locked", bool(server["locked_by"])),
        (19, "description", server["description"]),
        (26, "tags", server["tags"]),
        (63, "trusted_image_certificates", None),
        (73, "locked_reason", server["locked_reason"]),
        (90, "OS-EXT-SRV-ATTR:hostname", server["hostname"]),
    ):
        if request.version >= since:
            view[name] = value
    return view


def listed(request: Request, server: Row) -> Row:
    state, version = request.state, request.version
    view = _basics(request, server) | {
        "addresses": addresses(state, server),
        "key_name": server["key_name"],
        "config_drive": "True" if server["config_drive"] else "",
        "OS-EXT-AZ:availability_zone": zone(state, server),
        "OS-SRV-USG:launched_at": exact_time(server["launched_at"]),
        "OS-SRV-USG:terminated_at": exact_time(server.get("deleted_at")),
        "OS-EXT-STS:task_state": server["task_state"],
        "OS-EXT-STS:vm_state": server["vm_state"],
        "OS-EXT-STS:power_state": power_state(server),
        "os-extended-volumes:volumes_attached": [
            {"id": row["volume_id"]}
            | ({"delete_on_termination": row["delete_on_termination"]} if version >= 3 else {})
            for row in state.volume_attachments.where("server_id", server["id"])
        ],
    }
    if groups := [g for port in ports_of(state, server) for g in port["security_groups"]]:
        view["security_groups"] = [{"name": state.security_groups[g]["name"]} for g in groups]
    if request.allows(_ATTRIBUTES, server):
        view |= _attributes(server, version)
    if version >= 16:
        seen = _host_status(state.hosts.get(server["host"]))
        if request.allows(_HOST_STATUS, server) or (
            seen == "UNKNOWN" and request.allows(_UNKNOWN_STATUS, server)
        ):
            view["host_status"] = seen
    return view


def _groups(request: Request, server: Row) -> Row:
    ids = [server["group_id"]] if server["group_id"] in request.state.server_groups.rows else []
    return {"server_groups": ids} if request.version >= 71 else {}


def full(request: Request, server: Row) -> Row:
    return listed(request, server) | _groups(request, server)


def changed(request: Request, server: Row) -> Row:
    """The reply to an update or a rebuild."""
    if request.version >= 75:
        return full(request, server)
    held = brief_addresses(request.state, server)
    return _basics(request, server) | {"addresses": held} | _groups(request, server)


def _host_status(host: Row | None) -> str:
    if host is None:
        return ""
    if host["forced_down"] or host["disabled"]:
        return "DOWN" if host["forced_down"] else "MAINTENANCE"
    return "UP" if hosts.is_up(host) else "UNKNOWN"


def _attributes(server: Row, version: int) -> Row:
    view = dict.fromkeys(("host", "hypervisor_hostname"), server["host"])
    view["instance_name"] = common.instance_name(server)
    if version >= 3:
        view |= {name: server[name] for name in ("hostname", "root_device_name", "user_data")}
        view |= {name: server["image"][name] or "" for name in ("kernel_id", "ramdisk_id")}
        view["launch_index"] = server.get("launch_index", 0)
        view["reservation_id"] = common.reservation_id(server)
    return {f"OS-EXT-SRV-ATTR:{name}": value for name, value in view.items()}
