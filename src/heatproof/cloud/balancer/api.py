"""Octavia's routes, and the few requests that are about a load balancer as a whole."""

from collections.abc import Iterator
from functools import partial

from heatproof.cloud import policy, wsme
from heatproof.cloud.balancer import handlers, limits, work
from heatproof.cloud.balancer.balancers import BALANCERS
from heatproof.cloud.balancer.common import FORBIDDEN, PROVIDERS, Resource
from heatproof.cloud.balancer.listeners import LISTENERS
from heatproof.cloud.balancer.offers import OFFERS
from heatproof.cloud.balancer.policies import POLICIES, RULES
from heatproof.cloud.balancer.pools import MEMBERS, MONITORS, POOLS
from heatproof.cloud.state import State
from heatproof.cloud.tables import Row
from heatproof.cloud.web import Handler, Reply, Request, Router, Service

_Route = tuple[str, str, Handler, policy.Rule]
_COUNTERS = ("active_connections", "bytes_in", "bytes_out", "request_errors", "total_connections")
_SUMMARY = ("id", "name", "operating_status", "provisioning_status", "address", "type")


def _rule(subject: str, action: str, role: str) -> policy.Rule:
    return policy.rule(f"os_load-balancer_api:{subject}:{action}", role, FORBIDDEN)


def _versions(request: Request) -> Reply:
    links = [{"href": f"{request.state.base_url}/load-balancer/v2", "rel": "self"}]
    statuses = {"v2.0": "SUPPORTED", "v2.27": "CURRENT"}
    listed = [{"id": id, "status": status, "links": links} for id, status in statuses.items()]
    return 200, {"versions": listed}


def _prepare(request: Request, segments: list[str]) -> list[str]:
    """`v2.0` is `v2`, and `lbaas` may be left out."""
    if segments[:1] not in (["v2"], ["v2.0"]):
        return segments
    return ["v2", "lbaas", *segments[2 if segments[1:2] == ["lbaas"] else 1 :]]


def _providers(request: Request) -> Reply:
    return 200, {
        "providers": [{"name": n, "description": "Carries no traffic."} for n in PROVIDERS]
    }


def _statistics(resource: Resource, request: Request, row_id: str) -> Reply:
    resource.find(request, row_id)
    return 200, {"stats": dict.fromkeys(_COUNTERS, 0)}


def _summary(state: State, resource: Resource, row: Row) -> Row:
    view = resource.view(state, row)
    summary = {name: view[name] for name in _SUMMARY if name in view}
    if resource is BALANCERS:
        listeners = state.lb_listeners.where("_parent_id", row["id"])
        summary["listeners"] = [_summary(state, LISTENERS, each) for each in listeners]
    elif resource is LISTENERS:
        pools = state.lb_pools.where("_parent_id", row["_parent_id"])
        used = (pool for pool in pools if row in work.listeners_of(state, pool))
        summary["pools"] = [_summary(state, POOLS, pool) for pool in used]
    elif resource is POOLS:
        summary["members"] = [
            _summary(state, MEMBERS, each) | {"protocol_port": each["protocol_port"]}
            for each in state.lb_members.where("_parent_id", row["id"])
        ]
    if monitor := state.lb_monitors.first("_parent_id", row["id"]):
        summary["health_monitor"] = _summary(state, MONITORS, monitor)
    return summary


def _statuses(request: Request, row_id: str) -> Reply:
    tree = _summary(request.state, BALANCERS, BALANCERS.find(request, row_id))
    return 200, {"statuses": {"loadbalancer": tree}}


def _fail_over(request: Request, row_id: str) -> Reply:
    """The one way out of ERROR, short of a delete."""
    row = BALANCERS.find(request, row_id)
    work.check_mutable(request.state, row, deleting=True)
    work.begin(request.state, row, "PENDING_UPDATE")
    return 202, None


def _five(path: str, subject: str, roles: tuple[str, str], *handles: Handler) -> Iterator[_Route]:
    """`roles` are those to read and to write."""
    calls = ("GET", "get_all"), ("POST", "post"), ("GET", "get_one"), ("PUT", "put")
    for n, (method, action) in enumerate((*calls, ("DELETE", "delete"))):
        rule = _rule(subject, action, roles[method != "GET"])
        yield method, f"{path}/{{id}}" if n > 1 else path, handles[n], rule


def _routes() -> Iterator[_Route]:
    outers = {MEMBERS.kind: POOLS, RULES.kind: POLICIES}
    for resource in (BALANCERS, LISTENERS, POOLS, MEMBERS, MONITORS, POLICIES, RULES):
        path, index = f"/{resource.plural}", partial(handlers.index, resource)
        if outer := outers.get(resource.kind):
            path = f"/{outer.plural}/{{id}}{path}"
            index = partial(handlers.index_inside, resource, outer)
        others = (handlers.create, handlers.show, handlers.update, handlers.delete)
        subject = "l7rule" if resource is RULES else resource.member
        bound = (partial(each, resource) for each in others)
        yield from _five(path, subject, ("reader", "member"), index, *bound)
    for (path, subject), offer in OFFERS.items():
        roles = "reader" if offer.profile else "admin", "admin"
        handles = offer.index, offer.create, offer.show, offer.update, offer.delete
        yield from _five(f"/{path}", subject, roles, *handles)
    for resource in (BALANCERS, LISTENERS):
        rule = _rule(resource.member, "get_stats", "reader")
        yield "GET", f"/{resource.plural}/{{id}}/stats", partial(_statistics, resource), rule
    one, subject = "/loadbalancers/{id}", BALANCERS.member
    for name in ("status", "statuses"):
        yield "GET", f"{one}/{name}", _statuses, _rule(subject, "get_status", "reader")
    yield "PUT", f"{one}/failover", _fail_over, _rule(subject, "put_failover", "admin")
    yield "GET", "/providers", _providers, _rule("provider", "get_all", "reader")
    one = "/quotas/{id}"
    yield "GET", one, limits.show, _rule("quota", "get_one", "reader")
    yield "GET", f"{one}/default", limits.show_defaults, _rule("quota", "get_defaults", "reader")
    yield "PUT", one, limits.update, _rule("quota", "put", "admin")
    yield "DELETE", one, limits.reset, _rule("quota", "delete", "admin")


SERVICE = Service(
    "load-balancer",
    Router([("GET", "/", _versions)]),
    Router(
        (method, f"/v2/lbaas{path}", handler, rule) for method, path, handler, rule in _routes()
    ),
    wsme.fault,
    prepare=_prepare,
)
