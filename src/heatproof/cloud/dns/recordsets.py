"""Record sets. One that is deleted goes at once, and its zone is PENDING."""

from heatproof.cloud.dns import common, fields, zones
from heatproof.cloud.state import State
from heatproof.cloud.tables import Row
from heatproof.cloud.web import Refusal, Reply, Request

_FILTERS = ("name", "type", "ttl", "data", "status", "description")


def _find(request: Request, zone_id: str, row_id: str) -> Row:
    row = common.find(request, request.state.dns_recordsets, row_id, "RecordSet")
    if row["zone_id"] != zone_id:
        raise Refusal(404, "Could not find RecordSet", "recordset_not_found")
    return row


def view(request: Request, row: Row) -> Row:
    zone = request.state.dns_zones[row["zone_id"]]
    shown = common.shown(request, row, f"/zones/{zone['id']}/recordsets/{row['id']}")
    if row["type"] == "SOA":
        contact = zone["email"].replace("@", ".")
        shown["records"] = [
            f"{zones.NAME_SERVER} {contact}. {zone['serial_at']} 3600 600 86400 3600"
        ]
    return shown | {"zone_name": zone["name"]}


def index(request: Request, zone_id: str = "") -> Reply:
    table = request.state.dns_recordsets
    rows = common.visible(request, table)
    if zone_id:
        rows = table.where("zone_id", zones.find(request, zone_id)["id"])
    return common.listing(request, "recordsets", rows, view, *_FILTERS)


def show(request: Request, zone_id: str, row_id: str) -> Reply:
    zones.find(request, zone_id)
    return 200, view(request, _find(request, zone_id, row_id))


def locate(request: Request, row_id: str) -> Reply:
    row = common.find(request, request.state.dns_recordsets, row_id, "RecordSet")
    request.reply_headers["Location"] = view(request, row)["links"]["self"]
    return 301, None


def _check_records(row: Row) -> None:
    for record in row["records"]:
        fields.checked(fields.record_of(row["type"]), record)
    if row["type"] == "CNAME" and len(row["records"]) > 1:
        raise Refusal(400, "CNAME recordsets may not have more than 1 record", "bad_request")


def _misplaced(state: State, zone: Row, name: str, kind: str) -> str | None:
    if name != zone["name"] and not name.endswith(f".{zone['name']}"):
        return "RecordSet is not contained within it's parent zone"
    if kind == "CNAME" and name == zone["name"]:
        return "CNAME recordsets may not be created at the zone apex"
    if (kinds := _types_at(state, zone, name)) and "CNAME" in (kind, *kinds):
        return "CNAME recordsets may not share a name with any other records"
    for child in zones.children(state, zone):
        if zones.is_below(f".{name}", child["name"]):
            return f"RecordSet belongs in a child zone: {child['name']}"
    return None


def _types_at(state: State, zone: Row, name: str) -> list[str]:
    rows = state.dns_recordsets.where("zone_id", zone["id"])
    return [row["type"] for row in rows if row["name"].lower() == name.lower()]


def _progress(row: Row, action: str) -> Row:
    """It is that of its records."""
    if row["records"]:
        return {"status": "PENDING", "action": action}
    return {"status": "ACTIVE", "action": "NONE"}


def create(request: Request, zone_id: str) -> Reply:
    state = request.state
    row: Row = {"ttl": None, "description": None, "records": []}
    row |= fields.parse(request, fields.RECORD_SET)
    for key in ("name", "type"):
        if key not in row:
            raise fields.invalid(f"'{key}' is a required property")
    fields.checked(fields.name_for(row["type"]), row["name"])
    _check_records(row)
    if row["type"] == "SOA":
        raise Refusal(400, "Creating a SOA recordset is not allowed", "bad_request")
    zone = zones.find_open(request, zone_id)
    if zone["type"] == "SECONDARY" and not request.caller.is_admin:
        raise Refusal(403, "", "forbidden")
    if why := _misplaced(state, zone, row["name"], row["type"]):
        raise Refusal(400, why, "invalid_recordset_location")
    if row["type"] in _types_at(state, zone, row["name"]):
        raise Refusal(409, "Duplicate RecordSet", "duplicate_recordset")
    row |= common.new_row(state, zone["project_id"]) | _progress(row, "CREATE")
    state.dns_recordsets.add(row := row | {"zone_id": zone_id})
    common.change(state, zone)
    request.reply_headers["Location"] = f"{request.url}/{row['id']}"
    return 202 if row["records"] else 201, view(request, row)


def _changeable(request: Request, zone_id: str, row_id: str, verb: str) -> tuple[Row, Row]:
    zone, row = zones.find_open(request, zone_id), _find(request, zone_id, row_id)
    if row.get("_managed"):
        raise Refusal(400, f"Managed records may not be {verb}", "bad_request")
    return zone, row


def update(request: Request, zone_id: str, row_id: str) -> Reply:
    state = request.state
    zone, row = _changeable(request, zone_id, row_id, "updated")
    given = fields.parse(request, fields.RECORD_SET, row)
    _check_records(row | given)
    given |= {"revision": row["revision"] + 1, "updated_at": common.now(state)}
    state.dns_recordsets.update(row, given | _progress(row | given, "UPDATE"))
    common.change(state, zone)
    return 202 if row["records"] else 200, view(request, row)


def delete(request: Request, zone_id: str, row_id: str) -> Reply:
    zone, row = _changeable(request, zone_id, row_id, "deleted")
    request.state.dns_recordsets.remove(row)
    common.change(request.state, zone)
    return 202, view(request, row | _progress(row, "DELETE"))
