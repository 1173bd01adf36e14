"""What follows from a host's silence."""

from collections.abc import Collection

from heatproof.cloud.compute import evacuation, hosts, lifecycle, strays
from heatproof.cloud.host.protocol import LEASE_MARGIN_S, SHORTEST_SILENCE_S
from heatproof.cloud.state import State
from heatproof.cloud.tables import Row


def watch(state: State, switched_off: Collection[str]) -> None:
    for name, host in state.hosts.rows.items():
        silent_s = state.now - state.contacts[name].heard
        if name in switched_off and not host["off"]:
            state.hosts.update(host, off=True)
        is_silent = silent_s > state.settings.host_timeout_s or _lease_is_over(host, silent_s)
        if is_silent and not host["silent"]:
            state.hosts.update(host, silent=True)
        if _is_fenced(host, silent_s):
            for stray in [row for row in state.strays.where("host", name) if row["may_run"]]:
                strays.mark_stopped(state, stray)
    evacuation.end_hopeless(state)
    for server in list(state.servers.where("task_state", "deleting")):
        if not hosts.is_reachable(state.hosts[server["host"]]):
            lifecycle.forget(state, server)


def _lease_is_over(host: Row, silent_s: float) -> bool:
    return bool(host["lease_s"] and silent_s > host["lease_s"] + LEASE_MARGIN_S)


def _is_fenced(host: Row, silent_s: float) -> bool:
    """Whether it can be taken to run no guest. A host that answers can say so itself."""
    if host["off"] or _lease_is_over(host, silent_s):
        return True
    return bool(host["forced_down"] and not host["lease_s"] and silent_s > SHORTEST_SILENCE_S)
