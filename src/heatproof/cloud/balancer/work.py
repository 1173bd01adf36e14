"""A load balancer takes one change at a time, and is immutable until that has been carried out."""

from heatproof.cloud import faults
from heatproof.cloud.network import ports
from heatproof.cloud.state import State, job
from heatproof.cloud.tables import Row
from heatproof.cloud.web import Refusal

# For each kind, those that go with it.
_INSIDE = {
    "load_balancers": ("lb_listeners", "lb_pools"),
    "lb_listeners": ("lb_policies",),
    "lb_pools": ("lb_members", "lb_monitors"),
    "lb_policies": ("lb_rules",),
}
_NOUNS = {"lb_pools": "Pool", "lb_policies": "L7Policy"}


def balancer_of(state: State, row: Row) -> Row:
    return state.load_balancers[row.get("_balancer_id") or row["id"]]


def listeners_of(state: State, pool: Row) -> list[Row]:
    """Those that send to it, by default or by a policy."""
    ids = [row["id"] for row in state.lb_listeners.where("default_pool_id", pool["id"])]
    ids += [row["listener_id"] for row in state.lb_policies.where("redirect_pool_id", pool["id"])]
    return [state.lb_listeners[each] for each in dict.fromkeys(ids)]


def _holder(state: State, row: Row) -> Row | None:
    """The pool or policy that it is in."""
    found = (state.tables[kind].get(row.get("_parent_id", "")) for kind in _NOUNS)
    return next(filter(None, found), None)


def check_mutable(state: State, row: Row, *, deleting: bool = False) -> None:
    balancer, holder = balancer_of(state, row), _holder(state, row)
    status = balancer["provisioning_status"]
    if holder and holder["provisioning_status"] != "ACTIVE":
        noun = _NOUNS[holder["_kind"]]
        raise Refusal(409, f"{noun} {holder['id']} is immutable and cannot be updated.")
    if row is not balancer and status != "ACTIVE":
        raise Refusal(409, f"Load Balancer {balancer['id']} is immutable and cannot be updated.")
    if status != "ACTIVE" and not (deleting and status == "ERROR"):
        raise Refusal(409, f"Invalid state {status} of loadbalancer resource {balancer['id']}")


def begin(state: State, row: Row, status: str) -> None:
    """All that lies between the object and its load balancer is pending with it."""
    holder = _holder(state, row)
    around, outer = [balancer_of(state, row), *([holder] if holder else [])], holder or row
    if outer["_kind"] == "lb_pools":
        around += listeners_of(state, outer)
    elif outer["_kind"] == "lb_policies":
        around.append(state.lb_listeners[outer["listener_id"]])
    for each in around:
        _set(state, each, "PENDING_UPDATE")
    _set(state, row, status)
    state.later(finish_balancer_work, row, [[each["_kind"], each["id"]] for each in around])


def _set(state: State, row: Row, status: str) -> None:
    changed_at = None if status == "PENDING_CREATE" else state.stamp()
    state.tables[row["_kind"]].update(row, provisioning_status=status, updated_at=changed_at)


@job
def finish_balancer_work(state: State, row: Row, around: list[list[str]]) -> None:
    deleting = row["provisioning_status"] == "PENDING_DELETE"
    for kind, row_id in around:
        _set(state, state.tables[kind][row_id], "ACTIVE")
    if faults.for_work(state, "fail-balancer", row["project_id"]):
        _set(state, row, "ERROR")
    elif deleting:
        _remove(state, row)
    else:
        _set(state, row, "ACTIVE")


def _remove(state: State, row: Row) -> None:
    kind = row["_kind"]
    for inner in _INSIDE.get(kind, ()):
        for each in list(state.tables[inner].where("_parent_id", row["id"])):
            _remove(state, each)
    state.tables[kind].remove(row)
    for listener in list(state.lb_listeners.where("default_pool_id", row["id"])):
        state.lb_listeners.update(listener, default_pool_id=None)
    if kind == "lb_policies":
        renumber(state, row["listener_id"])
    if port := state.ports.get(row.get("vip_port_id", "")):
        if row["_owns_port"]:
            ports.remove(state, port)
        else:
            ports.bind(state, port, "", "")


def renumber(state: State, listener_id: str, moved: Row | None = None) -> None:
    """A listener's policies have the positions from 1 up, with no gap."""
    others = (row for row in state.lb_policies.where("_parent_id", listener_id) if row is not moved)
    ordered = sorted(others, key=lambda row: row["position"])
    if moved:
        ordered.insert(moved["position"] - 1, moved)
    for position, row in enumerate(ordered, 1):
        state.lb_policies.update(row, position=position)
