"""Compute services: one for each host."""

from heatproof.cloud import checks
from heatproof.cloud.compute import aggregates, common, hosts, queries
from heatproof.cloud.host.protocol import OPEN
from heatproof.cloud.placement import ledger
from heatproof.cloud.state import State, iso
from heatproof.cloud.tables import Row
from heatproof.cloud.web import Refusal, Reply, Request

BINARY = "nova-compute"
_DISABLED = "COMPUTE_STATUS_DISABLED"
_WORD = checks.text(empty=False)
_SETTINGS = {"disabled_reason": _WORD, "forced_down": checks.boolean}
_CHANGES = checks.record({"status": checks.one_of("enabled", "disabled"), **_SETTINGS})
_UNFINISHED = (*OPEN, "migrating", "finished")


def heard_at(state: State, host: Row) -> str:
    return f"{iso(state.contacts[host['id']].heard if state.has_agents else state.now)}.000000"


def view(state: State, host: Row) -> Row:
    return {
        "id": host["service_id"],
        "binary": BINARY,
        "host": host["id"],
        "zone": hosts.zone_of(state, host["id"]),
        "status": "disabled" if host["disabled"] else "enabled",
        "state": "up" if hosts.is_up(host) else "down",
        "updated_at": heard_at(state, host),
        "disabled_reason": host["disabled_reason"],
        "forced_down": host["forced_down"],
    }


def index(request: Request) -> Reply:
    queries.only(request, 75, ("host", "binary"))
    views = []
    for host in hosts.registered(request.state):
        shown = view(request.state, host) | {"id": hosts.id_of(request, host, "service_id")}
        if request.version < 11:
            del shown["forced_down"]
        if all(request.param(name) in (None, "", shown[name]) for name in ("host", "binary")):
            views.append(shown)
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


def _set_disabled(state: State, host: Row, disabled: bool, reason: str | None) -> None:
    state.hosts.update(host, disabled=disabled, disabled_reason=reason)
    provider = state.resource_providers.get(host["provider_id"])
    if provider and (_DISABLED in provider["traits"]) != disabled:
        ledger.revise(state, provider, traits=sorted({*provider["traits"]} ^ {_DISABLED}))


def _find(request: Request, service_id: str) -> Row:
    if request.version >= 53 and not checks.is_uuid(service_id):
        raise Refusal(400, f"Invalid uuid {service_id}")
    if request.version < 53 and checks.whole_number(service_id) is None:
        raise Refusal(400, "Invalid input received: id must be an integer")
    if host := hosts.with_id(request, service_id, "service_id"):
        return host
    raise Refusal(404, f"Service {service_id} could not be found.")


def update(request: Request, service_id: str) -> Reply:
    if request.version < 53:
        return _act(request, service_id)
    state, changes = request.state, checks.checked("service", request.json(), _CHANGES)
    host, reason = _find(request, service_id), changes.get("disabled_reason")
    if not changes.keys() & {"status", "forced_down"}:
        raise Refusal(
            400, "No updates were requested. Fields 'status' or 'forced_down' should be specified."
        )
    if changes.get("status") == "enabled" and reason:
        raise Refusal(400, "Specifying 'disabled_reason' with status 'enabled' is invalid.")
    if "status" in changes:
        _set_disabled(state, host, changes["status"] == "disabled", reason)
    if "forced_down" in changes:
        force(state, host, changes["forced_down"])
    return 200, {"service": view(state, host)}


def _act(request: Request, action: str) -> Reply:
    """Before 2.53 the path names the change, and the body the host."""
    state, known = request.state, {"host": _WORD, "binary": _WORD, **_SETTINGS}
    check = common.versioned(known, {"forced_down": 11}, request.version, ("host", "binary"))
    fields = checks.checked("service", request.json(), check)
    needs = {"enable": None, "disable": None, "disable-log-reason": "disabled_reason"}
    needs |= {"force-down": "forced_down"} if request.version >= 11 else {}
    if action not in needs:
        raise Refusal(404, "Unknown action")
    if (needed := needs[action]) and needed not in fields:
        raise Refusal(400, f"Missing {needed} field")
    if fields["binary"] != BINARY:
        raise Refusal(400, f"Only {BINARY} services can be updated, not {fields['binary']}.")
    host = hosts.find(state, fields["host"], 404)
    shown = {name: fields[name] for name in ("host", "binary", needed) if name}
    if action == "force-down":
        force(state, host, fields["forced_down"])
    else:
        _set_disabled(state, host, action != "enable", shown.get("disabled_reason"))
        shown["status"] = "enabled" if action == "enable" else "disabled"
    return 200, {"service": shown}


def delete(request: Request, service_id: str) -> Reply:
    """The host's row stays, since its agent may yet have copies to give up."""
    state, host = request.state, _find(request, service_id)
    if state.servers.where("host", host["id"]):
        raise Refusal(
            409,
            "Unable to delete compute service that is hosting instances. Migrate or delete the "
            "instances first.",
        )
    moves = (row for status in _UNFINISHED for row in state.migrations.where("status", status))
    if any(host["id"] in (row["source"], row["destination"]) for row in moves):
        raise Refusal(409, "Unable to delete compute service that has in-progress migrations.")
    for aggregate in list(state.aggregates.where("hosts", host["id"])):
        aggregates.set_member(state, aggregate, host, False)
    for provider in list(state.resource_providers.rows.values()):
        if provider["root_id"] == host["provider_id"]:
            for allocation in list(state.allocations.where("_providers", provider["id"])):
                ledger.release(state, allocation["id"])
            state.resource_providers.remove(provider)
    state.hosts.update(host, service_id=None)
    return 204, None
