"""Availability zones. Aggregates say which host is in which."""

from heatproof.cloud.compute import hosts, services
from heatproof.cloud.tables import Row
from heatproof.cloud.web import Reply, Request


def _list(request: Request, detail: bool) -> Reply:
    state = request.state
    zones: dict[str, list[Row]] = {}
    for host in hosts.registered(state):
        zones.setdefault(hosts.zone_of(state, host["id"]), []).append(host)
    views = []
    for name, members in sorted(zones.items()):
        is_available = not all(host["disabled"] for host in members)
        held = {host["id"]: {services.BINARY: _service(request, host)} for host in members}
        view = {"zoneName": name, "zoneState": {"available": is_available}}
        views.append(view | {"hosts": held if detail and is_available else None})
    return 200, {"availabilityZoneInfo": views}


def _service(request: Request, host: Row) -> Row:
    heard_at = services.heard_at(request.state, host)
    return {"available": hosts.is_up(host), "active": not host["disabled"], "updated_at": heard_at}


def index(request: Request) -> Reply:
    return _list(request, detail=False)


def detail(request: Request) -> Reply:
    return _list(request, detail=True)
