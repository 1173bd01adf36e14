"""Hosts, and the choice of one for a server.

A server's row names its owner as `host` and `epoch`. The epoch rises whenever a host takes it.
"""

from heatproof.cloud.compute.common import revise
from heatproof.cloud.state import State
from heatproof.cloud.tables import Row

_CAPACITY = {"vcpus": 1000, "ram": 800_000, "disk": 600_000}


def add(state: State, name: str) -> Row:
    return state.hosts.add({"id": name, "capacity": _CAPACITY, "used": dict.fromkeys(_CAPACITY, 0)})


def fits(host: Row, flavor: Row) -> bool:
    return all(host["used"][name] + flavor[name] <= most for name, most in host["capacity"].items())


def charge(state: State, name: str, flavor: Row, sign: int = 1) -> None:
    host = state.hosts[name]
    state.hosts.update(host, used={k: used + sign * flavor[k] for k, used in host["used"].items()})


def _allowed(state: State, server: Row, name: str, group: Row | None, peers: int) -> bool:
    hints = server["hints"]
    there = [state.servers.get(other) for other in hints.get("same_host", ())]
    if there and not any(other and other["host"] == name for other in there):
        return False
    elsewhere = [state.servers.get(other) for other in hints.get("different_host", ())]
    if any(other and other["host"] == name for other in elsewhere):
        return False
    if group and group["policy"] == "anti-affinity":
        return bool(peers < group["rules"].get("max_server_per_host", 1))
    return True


def place(state: State, server: Row) -> bool:
    """Give the server to the emptiest host that may have it, if there is one."""
    group = state.server_groups.get(server["group_id"])
    members = state.servers.where("group_id", group["id"]) if group else ()
    peers = {name: sum(row["host"] == name for row in members) for name in state.hosts.rows}
    policy = group["policy"] if group else ""
    choices = [
        host
        for name, host in state.hosts.rows.items()
        if fits(host, server["flavor"])
        and _allowed(state, server, name, group, peers[name])
        and (policy != "affinity" or peers[name] or not any(peers.values()))
    ]
    if not choices:
        return False
    weight = {"soft-affinity": -1, "soft-anti-affinity": 1}.get(policy, 0)
    host = min(choices, key=lambda host: (weight * peers[host["id"]], host["used"]["ram"]))
    charge(state, host["id"], server["flavor"])
    revise(state, server, host=host["id"], epoch=server["epoch"] + 1)
    return True


def vacate(state: State, server: Row) -> None:
    if server["host"]:
        charge(state, server["host"], server["flavor"], -1)
        revise(state, server, host=None)
