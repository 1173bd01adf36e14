"""How a server is shown, at each microversion."""

import hashlib

from heatproof.cloud.compute import hosts
from heatproof.cloud.compute.common import links_of, ports_of
from heatproof.cloud.state import State
from heatproof.cloud.tables import Row
from heatproof.cloud.web import Request

_BY_VM_STATE = {
    "building": "BUILD",
    "active": "ACTIVE",
    "stopped": "SHUTOFF",
    "paused": "PAUSED",
    "suspended": "SUSPENDED",
    "resized": "VERIFY_RESIZE",
    "soft-delete": "SOFT_DELETED",
    "error": "ERROR",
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
    *(*_BY_VM_STATE.values(), *_BY_TASK.values()),
    *("DELETED", "MIGRATING", "PASSWORD", "RESCUE", "SHELVED", "SHELVED_OFFLOADED"),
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
    return _BY_TASK.get(server["task_state"]) or _BY_VM_STATE[server["vm_state"]]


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


def summary(request: Request, server: Row) -> Row:
    links = links_of(request, f"servers/{server['id']}")
    return {"id": server["id"], "name": server["name"], "links": links}


def _reference(request: Request, kind: str, row_id: str) -> Row:
    return {"id": row_id, "links": links_of(request, f"{kind}/{row_id}")[1:]}


def full(request: Request, server: Row) -> Row:
    state, version, host = request.state, request.version, server["host"]
    attachments = state.volume_attachments.where("server_id", server["id"])
    flavor = (
        server["flavor"] if version >= 47 else _reference(request, "flavors", server["flavor_id"])
    )
    view = summary(request, server) | {
        "status": status(server),
        "tenant_id": server["project_id"],
        "user_id": server["user_id"],
        "metadata": server["metadata"],
        "hostId": hashlib.sha224((server["project_id"] + host).encode()).hexdigest()
        if host
        else "",
        "image": server["image_id"] and _reference(request, "images", server["image_id"]),
        "flavor": flavor,
        "created": f"{server['created_at']}Z",
        "updated": f"{server['updated_at']}Z",
        "addresses": addresses(state, server),
        "accessIPv4": server["accessIPv4"],
        "accessIPv6": server["accessIPv6"],
        "key_name": server["key_name"],
        "config_drive": "True" if server["config_drive"] else "",
        "OS-DCF:diskConfig": server["OS-DCF:diskConfig"],
        "OS-EXT-AZ:availability_zone": hosts.zone_of(state, host) if host else "",
        "OS-SRV-USG:launched_at": server["launched_at"] and f"{server['launched_at']}.000000",
        "OS-SRV-USG:terminated_at": None,
        "OS-EXT-STS:task_state": server["task_state"],
        "OS-EXT-STS:vm_state": server["vm_state"],
        "OS-EXT-STS:power_state": _POWER_STATES.get(server["vm_state"], 0),
        "os-extended-volumes:volumes_attached": [
            {"id": row["volume_id"]}
            | ({"delete_on_termination": row["delete_on_termination"]} if version >= 3 else {})
            for row in attachments
        ],
    }
    if view["status"] in _WITH_PROGRESS:
        view["progress"] = 0
    if view["status"] == "ERROR":
        view["fault"] = server["fault"]
    if groups := [g for port in ports_of(state, server) for g in port["security_groups"]]:
        view["security_groups"] = [{"name": state.security_groups[g]["name"]} for g in groups]
    group_ids = [server["group_id"]] if server["group_id"] in state.server_groups.rows else []
    for since, name, value in (
        (9, "locked", bool(server["locked_by"])),
        (19, "description", server["description"]),
        (26, "tags", server["tags"]),
        (63, "trusted_image_certificates", None),
        (71, "server_groups", group_ids),
        (73, "locked_reason", server["locked_reason"]),
        (3 if request.caller.is_admin else 90, "OS-EXT-SRV-ATTR:hostname", server["hostname"]),
    ):
        if version >= since:
            view[name] = value
    return view | _for_admins(server, version) if request.caller.is_admin else view


def _for_admins(server: Row, version: int) -> Row:
    view = {
        "host": server["host"],
        "hypervisor_hostname": server["host"],
        "instance_name": f"instance-{server['_serial']:08x}",
    }
    if version >= 3:
        view |= {"user_data": server["user_data"], "root_device_name": server["root_device_name"]}
    return {f"OS-EXT-SRV-ATTR:{name}": value for name, value in view.items()}
