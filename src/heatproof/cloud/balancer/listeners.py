"""Listeners."""

from ipaddress import ip_address, ip_network
from typing import Any

from heatproof.cloud import checks
from heatproof.cloud.balancer.balancers import BALANCERS, INLINE, unsupported
from heatproof.cloud.balancer.common import (
    DESCRIBED,
    OWNER,
    PORT,
    REQUIRED,
    TEXTS,
    Fields,
    Resource,
    bad_option,
    failure,
    ids,
    provider_of,
    unsupported_by,
)
from heatproof.cloud.balancer.handlers import operating, put_inside
from heatproof.cloud.state import State
from heatproof.cloud.tables import Row
from heatproof.cloud.web import Refusal, Request

_PROXIED = ("PROXY", "PROXYV2")
# For each protocol of a listener, those of the pools that it can send to.
_POOLS = {
    "TCP": ("HTTP", "HTTPS", "TCP", *_PROXIED),
    "HTTP": ("HTTP", *_PROXIED),
    "HTTPS": ("HTTPS", "TCP", *_PROXIED),
    "TERMINATED_HTTPS": ("HTTP", *_PROXIED),
    "UDP": ("UDP",),
    "SCTP": ("SCTP",),
    "PROMETHEUS": (),
}
DATAGRAMS = ("UDP", "SCTP")
TLS: Fields = {
    "tls_ciphers": (checks.text(2048), None),
    **dict.fromkeys(("tls_versions", "alpn_protocols"), (TEXTS, None)),
}
CLIENT_CERTIFICATES = (unsupported("certificates other than a listener's own"), None)
_TIMEOUT = checks.integer(0, 2**31 - 1)


def check_protocols(listener: Row, pool: Row) -> None:
    if pool["protocol"] not in _POOLS[listener["protocol"]]:
        raise failure(
            f"The pool protocol '{pool['protocol']}' is invalid while the listener protocol is "
            f"'{listener['protocol']}'."
        )


def check_carried(state: State, part: Row) -> None:
    """OVN knows nothing above the transport."""
    if provider_of(state, part) == "ovn" and part["protocol"] not in ("TCP", *DATAGRAMS):
        raise unsupported_by("ovn", part["protocol"])


def check_pool(state: State, listener: Row, pool_id: str) -> None:
    pool = state.lb_pools.get(pool_id)
    if pool is None or pool["_balancer_id"] != listener["_balancer_id"]:
        raise Refusal(404, f"Pool {pool_id} not found.")
    check_protocols(listener, pool)


def _cidr(value: Any) -> str:
    try:
        return str(ip_network(checks.TEXT(value), strict=False))
    except ValueError:
        raise checks.Invalid("Value should be IPv4 or IPv6 CIDR format") from None


def _place(request: Request, row: Row) -> None:
    del row["default_pool"], row["l7policies"]
    put_inside(row, BALANCERS.find(request, row.pop("loadbalancer_id")))


def _check(request: Request, row: Row, given: Row) -> None:
    state, protocol = request.state, row["protocol"]
    check_carried(state, row)
    if given.get("default_pool_id"):
        check_pool(state, row, row["default_pool_id"])
    certificates = row["default_tls_container_ref"] or row["sni_container_refs"]
    if certificates and protocol not in ("TERMINATED_HTTPS", "PROMETHEUS"):
        raise failure(
            f"Certificate container references are not allowed on {protocol} protocol listeners."
        )
    if protocol == "TERMINATED_HTTPS" and not certificates:
        raise failure(
            "An SNI or default certificate container reference must be provided for "
            f"{protocol} protocol listeners."
        )
    if row["insert_headers"] and protocol not in ("HTTP", "TERMINATED_HTTPS"):
        raise bad_option("insert-headers", f"a {protocol} protocol listener.")
    row["allowed_cidrs"] = row["allowed_cidrs"] or None
    vip = state.load_balancers[row["_balancer_id"]]["vip_address"]
    for cidr in row["allowed_cidrs"] or ():
        if ip_network(cidr).version != ip_address(vip).version:
            raise failure(f"CIDR {cidr} IP version incompatible with all VIPs {vip} IP version.")


def _socket(row: Row) -> tuple[str, int]:
    return row["protocol"] if row["protocol"] in DATAGRAMS else "TCP", row["protocol_port"]


def _refuse_twin(state: State, row: Row) -> None:
    for other in state.lb_listeners.where("_parent_id", row["_parent_id"]):
        if _socket(other) == _socket(row):
            raise Refusal(
                409,
                "Another Listener on this Load Balancer is already using protocol "
                f"{other['protocol']} and protocol_port {other['protocol_port']}",
            )


def _related(state: State, row: Row) -> Row:
    policies = sorted(state.lb_policies.where("_parent_id", row["id"]), key=lambda p: p["position"])
    return operating(row) | {
        "loadbalancers": [{"id": row["_parent_id"]}],
        "l7policies": ids(policies),
    }


LISTENERS = Resource(
    "Listener",
    "listener",
    "lb_listeners",
    fixed={
        **OWNER,
        "loadbalancer_id": (checks.uuid, REQUIRED),
        "protocol": (checks.one_of(*_POOLS), REQUIRED),
        "protocol_port": (PORT, REQUIRED),
        **dict.fromkeys(("default_pool", "l7policies"), INLINE),
    },
    changeable={
        **DESCRIBED,
        **TLS,
        "connection_limit": (checks.integer(-1), -1),
        "default_pool_id": (checks.uuid, None),
        "default_tls_container_ref": (checks.TEXT, None),
        "sni_container_refs": (TEXTS, []),
        "allowed_cidrs": (checks.array(_cidr), None),
        "insert_headers": (checks.metadata, {}),
        "timeout_client_data": (_TIMEOUT, 50000),
        "timeout_member_connect": (_TIMEOUT, 5000),
        "timeout_member_data": (_TIMEOUT, 50000),
        "timeout_tcp_inspect": (_TIMEOUT, 0),
        "client_authentication": (checks.one_of("NONE"), "NONE"),
        "client_ca_tls_container_ref": CLIENT_CERTIFICATES,
        "client_crl_container_ref": CLIENT_CERTIFICATES,
        "hsts_max_age": (checks.integer(), None),
        **dict.fromkeys(("hsts_include_subdomains", "hsts_preload"), (checks.boolean, False)),
    },
    place=_place,
    check=_check,
    refuse_twin=_refuse_twin,
    related=_related,
    aliases=dict.fromkeys(("loadbalancer_id", "load_balancer_id"), "_balancer_id"),
)
