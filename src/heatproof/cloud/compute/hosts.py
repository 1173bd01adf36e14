"""Hosts, and whether they are up."""

from heatproof.cloud.placement import ledger
from heatproof.cloud.state import ZONE, State
from heatproof.cloud.tables import Row
from heatproof.cloud.web import Refusal, Request

ADDRESS = "127.0.0.1"
CAPACITY = {"VCPU": 1000, "MEMORY_MB": 800_000, "DISK_GB": 600_000}
_TRAITS = [
    *("COMPUTE_IMAGE_TYPE_QCOW2", "COMPUTE_IMAGE_TYPE_RAW", "COMPUTE_NET_ATTACH_INTERFACE"),
    *("COMPUTE_NODE", "COMPUTE_VOLUME_EXTEND", "COMPUTE_VOLUME_MULTI_ATTACH"),
]


def _new_service(state: State, name: str) -> Row:
    provider = ledger.add_provider(state, name)
    inventories = {
        name: ledger.INVENTORY_DEFAULTS | {"total": total, "max_unit": total}
        for name, total in CAPACITY.items()
    }
    ledger.revise(state, provider, inventories=inventories, traits=_TRAITS)
    return {"service_id": state.uuid(), "provider_id": provider["id"]}


def register_again(state: State, host: Row) -> None:
    """As a compute service does when it starts after it was deleted."""
    if not state.resource_providers.first("name", host["id"]):
        fresh = {"disabled": False, "disabled_reason": None, "forced_down": False}
        state.hosts.update(host, _new_service(state, host["id"]) | fresh)


def add(state: State, name: str) -> Row:
    return state.hosts.add(
        {
            "id": name,
            "number": len(state.hosts.rows) + 1,
            **_new_service(state, name),
            "secret": state.hex_id(),
            "disabled": False,
            "disabled_reason": None,
            "forced_down": False,
            "silent": False,  # Its agent has not been heard from for too long.
            "off": False,  # It is known to have no power.
            "lease_s": 0.0,  # The longest lease that it may hold. With 0 it may need none.
        }
    )


def registered(state: State) -> list[Row]:
    """All but those whose service has been deleted."""
    return [host for host in state.hosts.rows.values() if host["service_id"]]


def find(state: State, name: str, status: int) -> Row:
    host = state.hosts.get(name)
    if not (host and host["service_id"]):
        raise Refusal(status, f"Compute host {name} could not be found.")
    return host


def id_of(request: Request, host: Row, field: str) -> object:
    """Services and hypervisors have numbers until 2.53, and then these fields' uuids."""
    return host[field if request.version >= 53 else "number"]


def with_id(request: Request, given: str, field: str) -> Row | None:
    rows = registered(request.state)
    return next((host for host in rows if str(id_of(request, host, field)) == given), None)


def is_reachable(host: Row) -> bool:
    return not (host["silent"] or host["off"])


def is_up(host: Row) -> bool:
    return is_reachable(host) and not host["forced_down"]


def zone_of(state: State, name: str) -> str:
    zones = (
        row["metadata"].get("availability_zone") for row in state.aggregates.where("hosts", name)
    )
    return next(filter(None, zones), ZONE)
