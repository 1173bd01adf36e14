"""Pools, with their members and health monitors."""

from heatproof.cloud import checks, wsme
from heatproof.cloud.balancer import work
from heatproof.cloud.balancer.balancers import BALANCERS, INLINE, in_neutron, unsupported
from heatproof.cloud.balancer.common import (
    DESCRIBED,
    NAMED,
    OWNER,
    PORT,
    REQUIRED,
    Resource,
    bad_option,
    failure,
    ids,
    provider_of,
    unsupported_by,
)
from heatproof.cloud.balancer.handlers import operating, put_inside
from heatproof.cloud.balancer.listeners import (
    CLIENT_CERTIFICATES,
    DATAGRAMS,
    LISTENERS,
    TLS,
    check_carried,
    check_protocols,
)
from heatproof.cloud.network.subnets import SUBNETS
from heatproof.cloud.state import State
from heatproof.cloud.tables import Row
from heatproof.cloud.web import Refusal, Request

_PERSISTENCE = {
    "type": checks.one_of("SOURCE_IP", "HTTP_COOKIE", "APP_COOKIE"),
    "cookie_name": checks.text(pattern=r"^[^\s,;\\]+$"),
    "persistence_timeout": checks.integer(),
    "persistence_granularity": checks.ip_address,
}
_PROTOCOLS = ("HTTP", "HTTPS", "PROXY", "PROXYV2", "TCP", *DATAGRAMS)
_ALGORITHMS = ("ROUND_ROBIN", "LEAST_CONNECTIONS", "SOURCE_IP", "SOURCE_IP_PORT")
_RESERVED = "169.254.169.254"


def _place_pool(request: Request, row: Row) -> None:
    state, listener_id = request.state, row.pop("listener_id")
    del row["members"], row["healthmonitor"]
    listener = LISTENERS.find(request, listener_id) if listener_id else None
    balancer_id = row.pop("loadbalancer_id") or (listener and listener["_balancer_id"])
    if not balancer_id:
        raise failure("Must provide at least one of: loadbalancer_id, listener_id")
    put_inside(row, BALANCERS.find(request, balancer_id))
    if listener:
        check_protocols(listener, row)
        if listener["_balancer_id"] != balancer_id:
            raise Refusal(404, f"Listener {listener_id} not found.")
        if listener["default_pool_id"]:
            raise Refusal(409, "This listener already has a default pool")
        state.lb_listeners.update(listener, default_pool_id=row["id"])


def _check_pool(request: Request, row: Row, given: Row) -> None:
    provider = provider_of(request.state, row)
    if (row["lb_algorithm"] == "SOURCE_IP_PORT") != (provider == "ovn"):
        raise unsupported_by(provider, row["lb_algorithm"])
    check_carried(request.state, row)
    if not row["session_persistence"]:
        return
    row["session_persistence"] = kept = dict.fromkeys(_PERSISTENCE) | row["session_persistence"]
    if row["protocol"] in DATAGRAMS and kept["type"] != "SOURCE_IP":
        raise failure(f"Session persistence of type {kept['type']} is not supported for UDP/SCTP.")
    timed = kept["persistence_timeout"] or kept["persistence_granularity"]
    if timed and row["protocol"] not in DATAGRAMS:
        raise failure("persistence_timeout and persistence_granularity is only for UDP and SCTP.")
    if (kept["type"] == "APP_COOKIE") != bool(kept["cookie_name"]):
        raise failure('Field "cookie_name" goes with the "APP_COOKIE" type, and with no other.')


def _check_pool_delete(request: Request, row: Row) -> None:
    if policy := request.state.lb_policies.first("redirect_pool_id", row["id"]):
        raise Refusal(409, f"Pool {row['id']} is in use by L7 policy {policy['id']}")


def _of_pool(state: State, row: Row) -> Row:
    monitor = state.lb_monitors.first("_parent_id", row["id"])
    return operating(row) | {
        "loadbalancers": [{"id": row["_parent_id"]}],
        "listeners": ids(work.listeners_of(state, row)),
        "members": ids(state.lb_members.where("_parent_id", row["id"])),
        "healthmonitor_id": monitor and monitor["id"],
    }


POOLS = Resource(
    "Pool",
    "pool",
    "lb_pools",
    fixed={
        **OWNER,
        **dict.fromkeys(("loadbalancer_id", "listener_id"), (checks.uuid, None)),
        **dict.fromkeys(("members", "healthmonitor"), INLINE),
        "protocol": (checks.one_of(*_PROTOCOLS), REQUIRED),
    },
    changeable={
        **DESCRIBED,
        **TLS,
        "lb_algorithm": (checks.one_of(*_ALGORITHMS), REQUIRED),
        "session_persistence": (wsme.record(_PERSISTENCE, ["type"]), None),
        "tls_enabled": (checks.boolean, False),
        **{f"{each}_container_ref": CLIENT_CERTIFICATES for each in ("tls", "ca_tls", "crl")},
    },
    place=_place_pool,
    check=_check_pool,
    check_delete=_check_pool_delete,
    related=_of_pool,
    aliases=LISTENERS.aliases,
)


def _place_member(request: Request, row: Row) -> None:
    del row["request_sriov"]
    put_inside(row, POOLS.find(request, row["_parent_id"]))
    if row["address"] == _RESERVED:
        raise bad_option(_RESERVED, "member address")
    if row["subnet_id"]:
        in_neutron(request, SUBNETS, row["subnet_id"])


def _refuse_twin_member(state: State, row: Row) -> None:
    address, port = row["address"], row["protocol_port"]
    for other in state.lb_members.where("_parent_id", row["_parent_id"]):
        if (other["address"], other["protocol_port"]) == (address, port):
            message = f"Another member on this pool is already using ip {address} on"
            raise Refusal(409, f"{message} protocol_port {port}")


def _of_member(state: State, row: Row) -> Row:
    monitored = state.lb_monitors.where("_parent_id", row["_parent_id"])
    return operating(row, "ONLINE" if monitored else "NO_MONITOR") | {"vnic_type": "normal"}


MEMBERS = Resource(
    "Member",
    "member",
    "lb_members",
    fixed={
        **OWNER,
        "address": (checks.ip_address, REQUIRED),
        "protocol_port": (PORT, REQUIRED),
        "subnet_id": (checks.uuid, None),
        "request_sriov": (unsupported("SR-IOV members"), False),
    },
    changeable={
        **NAMED,
        "weight": (checks.integer(0, 256), 1),
        "backup": (checks.boolean, False),
        "monitor_address": (checks.ip_address, None),
        "monitor_port": (PORT, None),
    },
    place=_place_member,
    refuse_twin=_refuse_twin_member,
    related=_of_member,
)

_HTTP = {"http_method": "GET", "url_path": "/", "expected_codes": "200"}
_METHODS = ("GET", "HEAD", "POST", "PUT", "DELETE", "TRACE", "OPTIONS", "CONNECT", "PATCH")
_ANYWHERE, _FOR_STREAMS, _FOR_DATAGRAMS = (
    ("HTTP", "TCP"),
    ("HTTPS", "PING", "TLS-HELLO"),
    ("UDP-CONNECT", "SCTP"),
)


def _check_monitor(request: Request, row: Row, given: Row) -> None:
    kind, protocol = row["type"], request.state.lb_pools[row["_parent_id"]]["protocol"]
    if kind in (_FOR_STREAMS if protocol in DATAGRAMS else _FOR_DATAGRAMS):
        raise failure(f"The {kind} type is not supported for pools of type {protocol}.")
    if kind == "UDP-CONNECT" and row["delay"] < 3:
        raise failure(f"The request delay value {row['delay']} should be larger than 3 for {kind}.")
    for name, default in _HTTP.items():
        if kind in ("HTTP", "HTTPS"):
            row[name] = row[name] or default
        elif row[name] or (name in given and "type" not in given):
            raise bad_option(name, f"health monitors of type {kind}")
    if row["domain_name"] and row["http_version"] != 1.1:
        raise failure("'http_version' must be 1.1 when 'domain_name' is provided.")


def _refuse_twin_monitor(state: State, row: Row) -> None:
    if state.lb_monitors.where("_parent_id", row["_parent_id"]):
        raise Refusal(409, "This pool already has a health monitor")


MONITORS = Resource(
    "Health Monitor",
    "healthmonitor",
    "lb_monitors",
    fixed={
        **OWNER,
        "pool_id": (checks.uuid, REQUIRED),
        "type": (checks.one_of(*_ANYWHERE, *_FOR_STREAMS, *_FOR_DATAGRAMS), REQUIRED),
    },
    changeable={
        **NAMED,
        **dict.fromkeys(("delay", "timeout"), (checks.integer(), REQUIRED)),
        "max_retries": (checks.integer(1, 10), REQUIRED),
        "max_retries_down": (checks.integer(1, 10), 3),
        "http_method": (checks.one_of(*_METHODS), None),
        "url_path": (checks.text(2048, pattern=r"^/\S*$"), None),
        "expected_codes": (checks.text(pattern=r"^(\d{3}(\s*,\s*\d{3})*|\d{3}-\d{3})$"), None),
        "http_version": (checks.one_of(1.0, 1.1), None),
        "domain_name": (checks.text(empty=False), None),
    },
    place=lambda request, row: put_inside(row, POOLS.find(request, row.pop("pool_id"))),
    check=_check_monitor,
    refuse_twin=_refuse_twin_monitor,
    related=lambda state, row: operating(row) | {"pools": [{"id": row["_parent_id"]}]},
    aliases={"pool_id": "_parent_id"},
)
