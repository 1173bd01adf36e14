"""Compute services: one for each host."""

from heatproof.cloud import checks
from heatproof.cloud.compute import hosts
from heatproof.cloud.state import State, iso
from heatproof.cloud.tables import Row
from heatproof.cloud.web import Refusal, Reply, Request

BINARY = "nova-compute"
_CHANGES = checks.record(
    {
        "status": checks.one_of("enabled", "disabled"),
        "disabled_reason": checks.text(empty=False),
        "forced_down": checks.boolean,
    }
)


def view(state: State, host: Row) -> Row:
    heard = state.contacts[host["id"]].heard if state.has_agents else state.now
    return {
        "id": host["service_id"],
        "binary": BINARY,
        "host": host["id"],
        "zone": hosts.zone_of(state, host["id"]),
        "status": "disabled" if host["disabled"] else "enabled",
        "state": "up" if hosts.is_up(host) else "down",
        "updated_at": f"{iso(heard)}.000000",
        "disabled_reason": host["disabled_reason"],
        "forced_down": host["forced_down"],
    }


def index(request: Request) -> Reply:
    views = [view(request.state, host) for host in request.state.hosts.rows.values()]
    return 200, {"services": views}


def force(state: State, host: Row, down: bool) -> None:
    done = state.migrations.where("status", "done")
    if not down and any(row["source"] == host["id"] for row in done):
        raise Refusal(
            400,
            f"Unable to force up host {host['id']} as `done` evacuation migration records remain "
            "associated with the host. Start or rejoin the host, so that it can complete them.",
        )
    state.hosts.update(host, forced_down=down)


def update(request: Request, service_id: str) -> Reply:
    state, changes = request.state, checks.checked("service", request.json(), _CHANGES)
    host = next((row for row in state.hosts.rows.values() if row["service_id"] == service_id), None)
    if host is None:
        raise Refusal(404, f"Service {service_id} could not be found.")
    if "status" in changes:
        reason = changes.get("disabled_reason")
        state.hosts.update(host, disabled=changes["status"] == "disabled", disabled_reason=reason)
    if "forced_down" in changes:
        force(state, host, changes["forced_down"])
    return 200, {"service": view(state, host)}
