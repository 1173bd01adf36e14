"""Neutron's routes."""

from http import HTTPStatus

from heatproof.cloud.network import (
    address_groups,
    discovery,
    limits,
    qos,
    router_interfaces,
    routers,
    subnet_pools,
    trunks,
)
from heatproof.cloud.network.floating_ips import FLOATING_IPS
from heatproof.cloud.network.handlers import routes
from heatproof.cloud.network.networks import NETWORKS
from heatproof.cloud.network.port_forwardings import PORT_FORWARDINGS
from heatproof.cloud.network.ports import PORTS
from heatproof.cloud.network.rbac import RBAC_POLICIES
from heatproof.cloud.network.security_groups import RULES, SECURITY_GROUPS
from heatproof.cloud.network.segments import SEGMENTS
from heatproof.cloud.network.subnets import SUBNETS
from heatproof.cloud.tables import Row
from heatproof.cloud.web import Refusal, Request, Route, Router, Service

_ROUTES: list[Route] = [
    *routes(NETWORKS, "/networks"),
    *routes(SUBNETS, "/subnets"),
    *routes(SEGMENTS, "/segments"),
    *routes(PORTS, "/ports"),
    *routes(
        routers.ROUTERS,
        "/routers",
        add_router_interface=router_interfaces.add,
        remove_router_interface=router_interfaces.remove,
        add_extraroutes=routers.add_routes,
        remove_extraroutes=routers.remove_routes,
    ),
    *routes(FLOATING_IPS, "/floatingips"),
    *routes(PORT_FORWARDINGS, "/floatingips/{floating_ip}/port_forwardings"),
    *routes(SECURITY_GROUPS, "/security-groups"),
    *routes(RULES, "/security-group-rules"),
    *routes(
        address_groups.ADDRESS_GROUPS,
        "/address-groups",
        add_addresses=address_groups.add,
        remove_addresses=address_groups.remove,
    ),
    *routes(subnet_pools.ADDRESS_SCOPES, "/address-scopes"),
    *routes(
        subnet_pools.SUBNET_POOLS,
        "/subnetpools",
        add_prefixes=subnet_pools.add_prefixes,
        remove_prefixes=subnet_pools.remove_prefixes,
    ),
    *routes(RBAC_POLICIES, "/rbac-policies"),
    *routes(qos.POLICIES, "/qos/policies"),
    *(r for kind in qos.RULES for r in routes(kind, "/qos/policies/{policy}/" + kind.plural)),
    *routes(
        trunks.TRUNKS,
        "/trunks",
        add_subports=trunks.add_subports,
        remove_subports=trunks.remove_subports,
        get_subports=trunks.get_subports,
    ),
    *limits.ROUTES,
    *discovery.ROUTES,
]


def _without_format(request: Request, segments: list[str]) -> list[str]:
    if not segments or segments[-2:-1] == ["tags"]:
        return segments
    return [*segments[:-1], segments[-1].removesuffix(".json")]


def _error_body(refusal: Refusal) -> Row:
    kind = refusal.kind or "HTTP" + HTTPStatus(refusal.status).phrase.replace(" ", "")
    return {"NeutronError": {"type": kind, "message": refusal.message, "detail": ""}}


SERVICE = Service(
    "network",
    open_routes=Router([("GET", "/", discovery.list_versions)]),
    routes=Router(_ROUTES),
    error_body=_error_body,
    prepare=_without_format,
)
