"""Finding, listing and showing, and the work that takes a change to the name servers."""

from collections.abc import Callable, Iterable
from fnmatch import fnmatchcase

from heatproof.cloud import checks
from heatproof.cloud.state import State, job
from heatproof.cloud.tables import Row, Table
from heatproof.cloud.web import Refusal, Reply, Request

_PAGE, _LONGEST_PAGE = 20, 1000
_PAGING = ("limit", "marker", "sort_key", "sort_dir")


def sees_all(request: Request) -> bool:
    asked = request.headers.get("x-auth-all-projects", "").lower() == "true"
    if asked and not request.caller.is_admin:
        raise Refusal(403, "", "forbidden")
    return asked


def find(request: Request, table: Table, row_id: str, noun: str) -> Row:
    if not checks.is_uuid(row_id):
        raise Refusal(400, f"Invalid UUID {noun.lower()}_id: {row_id}", "invalid_uuid")
    row = table.get(row_id)
    if row is None or not (sees_all(request) or row["project_id"] == request.caller.project_id):
        raise Refusal(404, f"Could not find {noun}", f"{noun.lower()}_not_found")
    return row


def visible(request: Request, table: Table) -> Iterable[Row]:
    everything = sees_all(request)
    return (
        table.rows.values() if everything else table.where("project_id", request.caller.project_id)
    )


def new_row(state: State, project_id: str) -> Row:
    times = {"created_at": now(state), "updated_at": None}
    return {"id": state.uuid(), "project_id": project_id, "revision": 1, **times}


def now(state: State) -> str:
    return f"{state.stamp()}.000000"


def shown(request: Request, row: Row, path: str) -> Row:
    fields = {k: v for k, v in row.items() if k[0] != "_" and k not in ("revision", "serial_at")}
    link = f"{request.state.base_url}/dns/v2{path}"
    return fields | {"version": row["revision"], "links": {"self": link}}


def listing(
    request: Request, key: str, rows: Iterable[Row], view: Callable[[Request, Row], Row], *by: str
) -> Reply:
    """`by` are the filters. `*` in one stands for anything."""
    filters = {name: values[-1] for name, values in request.query.items() if name not in _PAGING}
    if unknown := [name for name in filters if name not in by]:
        raise Refusal(400, f"Invalid filters {', '.join(unknown)}", "bad_request")
    found = [view(request, row) for row in sorted(rows, key=lambda row: row["_serial"])]
    for name, value in filters.items():
        pattern = value.replace("[", "[[]").replace("?", "[?]")
        found = [each for each in found if any(fnmatchcase(v, pattern) for v in _texts(each, name))]
    order = request.param("sort_key") or "created_at"
    if order not in ("created_at", "updated_at", "id", "name", "ttl", "type", "serial", "status"):
        raise Refusal(400, f"Unknown sort key {order}", "invalid_sort_key")
    found.sort(key=lambda each: str(each.get(order)), reverse=request.param("sort_dir") == "desc")
    asked = request.param("limit") or str(_PAGE)
    limit = _LONGEST_PAGE if asked == "max" else checks.whole_number(asked) or 0
    if not 1 <= limit <= _LONGEST_PAGE:
        raise Refusal(
            400, f"limit must be an integer between 1 and {_LONGEST_PAGE}", "invalid_limit"
        )
    ids, marker = [each["id"] for each in found], request.param("marker")
    if marker and marker not in ids:
        raise Refusal(400, f"Marker {marker} could not be found", "marker_not_found")
    page, links = found[ids.index(marker) + 1 if marker else 0 :][:limit], {"self": request.url}
    if len(page) == limit:
        links["next"] = f"{request.url}?{request.query_with(marker=page[-1]['id'])}"
    return 200, {key: page, "links": links, "metadata": {"total_count": len(found)}}


def _texts(view: Row, name: str) -> list[str]:
    return list(view["records"]) if name == "data" else [str(view[name] or "")]


def change(state: State, zone: Row, action: str = "UPDATE") -> None:
    """The zone is PENDING until the last of its changes has been taken up."""
    state.dns_zones.update(
        zone,
        status="PENDING",
        action=action,
        revision=zone["revision"] + 1,
        updated_at=now(state),
        serial_at=max(zone["serial_at"] + 1, int(state.now)),
    )
    begin(state, zone)


def begin(state: State, zone: Row) -> None:
    state.later(propagate_zone, zone, zone["revision"])


@job
def propagate_zone(state: State, zone: Row, revision: int) -> None:
    if zone["revision"] != revision:
        return
    if zone["action"] == "DELETE":
        state.dns_recordsets.remove_where("zone_id", zone["id"])
        state.dns_zones.remove(zone)
        return
    state.dns_zones.update(zone, status="ACTIVE", action="NONE")
    for row in state.dns_recordsets.where("zone_id", zone["id"]):
        if row["status"] == "PENDING":
            state.dns_recordsets.update(row, status="ACTIVE", action="NONE")
