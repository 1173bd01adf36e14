"""Zones. A name belongs to one project, with all the names below it."""

from heatproof.cloud.dns import common, fields
from heatproof.cloud.state import State
from heatproof.cloud.tables import Row
from heatproof.cloud.web import Refusal, Reply, Request

NAME_SERVER = "ns1.example.org."
_POOL = "794ccc2c-d751-44fe-b57f-8894c9f5c842"  # The id of every Designate's default pool.


def find(request: Request, zone_id: str) -> Row:
    return common.find(request, request.state.dns_zones, zone_id, "Zone")


def find_open(request: Request, zone_id: str) -> Row:
    if (zone := find(request, zone_id))["action"] == "DELETE":
        raise Refusal(400, "Can not update a deleting zone", "bad_request")
    return zone


def is_below(name: str, zone_name: str) -> bool:
    return name.lower().endswith(f".{zone_name.lower()}")


def children(state: State, zone: Row) -> list[Row]:
    rows = state.dns_zones.where("project_id", zone["project_id"])
    return [row for row in rows if is_below(row["name"], zone["name"])]


def view(request: Request, row: Row) -> Row:
    fixed = {"pool_id": _POOL, "shared": False, "transferred_at": None}
    return common.shown(request, row, f"/zones/{row['id']}") | fixed | {"serial": row["serial_at"]}


def index(request: Request) -> Reply:
    rows = common.visible(request, request.state.dns_zones)
    filters = ("name", "type", "email", "status", "description", "ttl")
    return common.listing(request, "zones", rows, view, *filters)


def show(request: Request, zone_id: str) -> Reply:
    return 200, view(request, find(request, zone_id))


def name_servers(request: Request, zone_id: str) -> Reply:
    find(request, zone_id)
    return 200, {"nameservers": [{"hostname": NAME_SERVER, "priority": 1}]}


def _check_type(zone: Row, given: Row) -> None:
    is_primary = zone["type"] == "PRIMARY"
    needed, *unwanted = ["email", "masters"] if is_primary else ["masters", "email", "ttl"]
    if not zone.get(needed):
        raise fields.invalid(f"'{needed}' is a required property")
    for key in unwanted:
        if given.get(key):
            raise fields.invalid(f"'{key}' can't be specified when type is {zone['type']}")


def _check_name(state: State, name: str, project_id: str) -> None:
    if name.count(".") < 2:
        raise Refusal(400, "More than one label is required", "invalid_zone_name")
    for other in state.dns_zones.rows.values():
        if other["name"].lower() == name.lower():
            raise Refusal(409, "Duplicate Zone", "duplicate_zone")
        if other["project_id"] != project_id and is_below(name, other["name"]):
            raise Refusal(403, "Unable to create subzone in another tenants zone", "illegal_child")
        if other["project_id"] != project_id and is_below(other["name"], name):
            message = "Unable to create zone because another tenant owns a subzone of the zone"
            raise Refusal(403, message, "illegal_parent")


def create(request: Request) -> Reply:
    state, project_id = request.state, request.caller.project_id
    given = fields.parse(request, fields.ZONE)
    zone: Row = {"type": "PRIMARY", "description": None, "masters": [], "attributes": {}, **given}
    if "name" not in zone:
        raise fields.invalid("'name' is a required property")
    _check_type(zone, given)
    _check_name(state, zone["name"], project_id)
    zone |= {"ttl": zone.get("ttl") or 3600, "email": zone.get("email", "hostmaster@example.com")}
    pending = {"status": "PENDING", "action": "CREATE"}
    state.dns_zones.add(zone := zone | pending | common.new_row(state, project_id))
    zone["serial_at"] = int(state.now)
    for kind in ("SOA", "NS") if zone["type"] == "PRIMARY" else ():
        state.dns_recordsets.add(
            {"zone_id": zone["id"], "name": zone["name"], "type": kind, "records": [NAME_SERVER]}
            | {"ttl": None, "description": None, "_managed": True, **pending}
            | common.new_row(state, project_id)
        )
    common.begin(state, zone)
    request.reply_headers["Location"] = f"{request.url}/{zone['id']}"
    return 202, view(request, zone)


def update(request: Request, zone_id: str) -> Reply:
    zone = find_open(request, zone_id)
    given = fields.parse(request, fields.ZONE, zone)
    _check_type(zone | given, given)
    request.state.dns_zones.update(zone, given)
    common.change(request.state, zone)
    return 202, view(request, zone)


def delete(request: Request, zone_id: str) -> Reply:
    zone = find(request, zone_id)
    if children(request.state, zone):
        message = "Please delete any subzones before deleting this zone"
        raise Refusal(400, message, "zone_has_sub_zone")
    common.change(request.state, zone, "DELETE")
    return 202, view(request, zone)
