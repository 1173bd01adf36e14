"""Glance's images and Neutron's floating IPs, as Nova showed them before version 2.36.

OpenTofu's provider still finds an image by its name here.
"""

from typing import Any

from heatproof.cloud import checks
from heatproof.cloud.compute import common
from heatproof.cloud.image import images, rules
from heatproof.cloud.image import listing as glance
from heatproof.cloud.network.floating_ips import FLOATING_IPS
from heatproof.cloud.tables import Row
from heatproof.cloud.web import Refusal, Reply, Request

_GONE = 36
_ACTIONS_GONE = 44
_STATUSES = {"active": ("ACTIVE", 100), "queued": ("SAVING", 25), "saving": ("SAVING", 50)}


def _image(request: Request, image: Row) -> Row:
    status, progress = _STATUSES.get(image["status"], ("UNKNOWN", 0))
    return {
        "id": image["id"],
        "name": image["name"],
        "links": common.links_of(request, f"images/{image['id']}"),
        "minRam": image["min_ram"],
        "minDisk": image["min_disk"],
        "metadata": images.properties(image),
        "created": image["created_at"],
        "updated": image["updated_at"],
        "status": status,
        "progress": progress,
        "OS-EXT-IMG-SIZE:size": image["size"],
    }


def list_images(request: Request) -> Reply:
    request.enforce(rules.LIST)
    common.require_before(request, _GONE)
    asked: dict[str, list[str]] = {
        name: request.query[name] for name in ("name", "marker") if name in request.query
    }
    if status := request.param("status"):
        asked["status"] = [status.lower()]
    request.query = asked | {"limit": request.query.get("limit", ["1000"])}
    listed = glance.index(request)[1]["images"]
    views = [_image(request, request.state.images[each["id"]]) for each in listed]
    if not request.url.rstrip("/").endswith("/detail"):
        views = [{name: view[name] for name in ("id", "name", "links")} for view in views]
    return 200, {"images": views}


def show_image(request: Request, image_id: str) -> Reply:
    request.enforce(rules.GET)
    common.require_before(request, _GONE)
    return 200, {"image": _image(request, images.find(request, image_id))}


def _floating_ip(request: Request, row: Row) -> Row:
    port = request.state.ports.get(row["port_id"])
    return {
        "id": row["id"],
        "ip": row["floating_ip_address"],
        "pool": request.state.networks[row["floating_network_id"]]["name"],
        "fixed_ip": row["fixed_ip_address"],
        "instance_id": port and port["device_id"],
    }


def list_floating_ips(request: Request) -> Reply:
    common.require_before(request, _GONE)
    rows = request.state.floatingips.where("project_id", request.caller.project_id)
    return 200, {"floating_ips": [_floating_ip(request, row) for row in rows]}


def show_floating_ip(request: Request, row_id: str) -> Reply:
    common.require_before(request, _GONE)
    row = FLOATING_IPS.find(request.state, request.caller, row_id)
    return 200, {"floating_ip": _floating_ip(request, row)}


def create_floating_ip(request: Request) -> Reply:
    common.require_before(request, _GONE)
    pool = request.json().get("pool") if request.body else None
    for network in request.state.networks.rows.values():
        if network["router:external"] and pool in (network["id"], network["name"]):
            body = {"floating_network_id": network["id"]}
            row = FLOATING_IPS.make(request.state, request.caller, body)
            return 200, {"floating_ip": _floating_ip(request, row)}
    raise Refusal(404, "Floating IP pool not found.")


def delete_floating_ip(request: Request, row_id: str) -> Reply:
    common.require_before(request, _GONE)
    state, caller = request.state, request.caller
    FLOATING_IPS.remove(state, caller, FLOATING_IPS.find(state, caller, row_id))
    return 202, None


def _addressed(request: Request, action: str, body: Any) -> Row:
    common.require_before(request, _ACTIONS_GONE)
    address = common.argument(action, body, "address", checks.ip_address)
    for row in request.state.floatingips.rows.values():
        if row["floating_ip_address"] == address and request.caller.owns(row):
            return row
    raise Refusal(404, "floating IP not found")


def add_floating_ip(request: Request, server: Row, body: Any) -> Reply:
    row, wanted = _addressed(request, "addFloatingIp", body), body.get("fixed_address")
    for port in common.ports_of(request.state, server):
        for address in (each["ip_address"] for each in port["fixed_ips"]):
            if ":" not in address and wanted in (None, "", address):
                binding = {"port_id": port["id"], "fixed_ip_address": address}
                FLOATING_IPS.change(request.state, request.caller, row, binding)
                return 202, None
    raise Refusal(400, f"Instance {server['id']} has no such fixed IPv4 address.")


def remove_floating_ip(request: Request, server: Row, body: Any) -> Reply:
    row = _addressed(request, "removeFloatingIp", body)
    if row["port_id"] not in [port["id"] for port in common.ports_of(request.state, server)]:
        raise Refusal(409, f"Floating IP {body['address']} is not associated with the instance.")
    FLOATING_IPS.change(request.state, request.caller, row, {"port_id": None})
    return 202, None
