"""What the service says about itself: versions, extensions, and how many addresses are left."""

from functools import partial

from heatproof.cloud.network import access, listing
from heatproof.cloud.network import attributes as a
from heatproof.cloud.network.networks import NETWORKS
from heatproof.cloud.network.qos import RULE_TYPES
from heatproof.cloud.state import State
from heatproof.cloud.tables import Row
from heatproof.cloud.web import Refusal, Reply, Request, Route

_EXTENSIONS = """
aap-reject-multicast address-group address-scope allowed-address-pairs availability_zone binding
default-subnetpools dns-integration dvr empty-string-filtering expose-port-forwarding-in-fip
ext-gw-mode external-net extra_dhcp_opt extraroute extraroute-atomic filter-validation
fip-port-details floating-ip-port-forwarding floating-ip-port-forwarding-description
floating-ip-port-forwarding-port-ranges floatingip-pools ip-substring-filtering
l2_adjacency l3-port-ip-change-not-allowed multi-provider net-mtu net-mtu-writable
network-ip-availability
network_availability_zone pagination port-mac-address-regenerate port-security
port-security-groups-filtering project-id provider qos qos-bw-limit-direction
qos-bw-minimum-ingress qos-default qos-fip qos-gateway-ip qos-port-network-policy qos-pps
qos-pps-minimum qos-rule-type-details quota-check-limit quota-check-limit-default quota_details
quotas rbac-address-group rbac-address-scope rbac-policies rbac-security-groups rbac-subnetpool
revision-if-match router router-admin-state-down-before-update router_availability_zone
security-group security-groups-normalized-cidr security-groups-remote-address-group
security-groups-rules-belongs-to-default-sg security-groups-shared-filtering segment sorting
standard-attr-description standard-attr-revisions standard-attr-segment standard-attr-tag
standard-attr-timestamp stateful-security-group subnet-external-network subnet-segmentid-writable
subnet-service-types subnet_allocation subnetpool-prefix-ops tag-creation trunk trunk-details
"""
EXTENSIONS = _EXTENSIONS.split()

_POOLS = access.declare("get_floatingip_pool", "reader")
_AVAILABILITY = access.declare("get_network_ip_availability", "admin")
_RULE_TYPE = access.declare("get_rule_type", "reader")
_ZONE = access.declare("get_availability_zone", "reader")
_PROVIDER = access.declare("get_service_provider", "reader")
_AGENT = access.declare("get_agent", "admin")


def list_versions(request: Request) -> Reply:
    links = [{"rel": "self", "href": f"{request.state.base_url}/network/v2.0/"}]
    return 200, {"versions": [{"id": "v2.0", "status": "CURRENT", "links": links}]}


def _list_resources(request: Request) -> Reply:
    root = f"{request.state.base_url}/network/v2.0"
    return 200, {
        "resources": [
            {"name": n, "collection": f"{n}s", "links": [{"rel": "self", "href": f"{root}/{n}s"}]}
            for n in ("network", "subnet", "subnetpool", "port")
        ]
    }


def _extension(alias: str) -> Row:
    return {"alias": alias, "name": alias, "description": "", "updated": None, "links": []}


def _list_extensions(request: Request) -> Reply:
    return 200, {"extensions": [_extension(alias) for alias in EXTENSIONS]}


def _show_extension(request: Request, alias: str) -> Reply:
    if alias not in EXTENSIONS:
        raise Refusal(404, f"Extension with alias {alias} does not exist")
    return 200, {"extension": _extension(alias)}


def _listed(request: Request, name: str, rule: str, views: list[Row]) -> Reply:
    allowed = [view for view in views if access.allows(request, rule, view)]
    return 200, {name: listing.filtered(request, allowed)}


def _list_nothing(name: str, rule: str, request: Request) -> Reply:
    """There are no agents, and so no zones, and no drivers to choose from."""
    return _listed(request, name, rule, [])


def _list_rule_types(request: Request) -> Reply:
    """Unless asked for all, Neutron lists those that a driver enforces. Here none does."""
    types = RULE_TYPES if request.flag("all_rules") else ()
    return _listed(request, "rule_types", _RULE_TYPE, [{"type": name} for name in types])


def _show_rule_type(request: Request, name: str) -> Reply:
    access.enforce(request, _RULE_TYPE, {})
    if name not in RULE_TYPES:
        raise Refusal(404, f"QoS rule type {name} could not be found.")
    return 200, {"rule_type": {"type": name, "drivers": []}}


def _networks(request: Request) -> list[Row]:
    rows = request.state.networks.rows.values()
    return [row for row in rows if NETWORKS.sees(request.state, request.caller, row)]


def _list_pools(request: Request) -> Reply:
    owner = dict.fromkeys(("project_id", "tenant_id"), request.caller.project_id)
    views = [
        {"subnet_id": s["id"], "subnet_name": s["name"], "network_id": n["id"], "cidr": s["cidr"]}
        | owner
        for n in _networks(request)
        for s in request.state.subnets.where("network_id", n["id"])
        if n["router:external"] and s["ip_version"] == 4
    ]
    return _listed(request, "floatingip_pools", _POOLS, views)


def _subnet_usage(state: State, subnet: Row) -> Row:
    pools = [
        (a.address(pool["start"]), a.address(pool["end"])) for pool in subnet["allocation_pools"]
    ]
    holders = state.ports.where("_subnets", subnet["id"])
    return {
        "subnet_id": subnet["id"],
        "subnet_name": subnet["name"],
        "ip_version": subnet["ip_version"],
        "cidr": subnet["cidr"],
        "used_ips": sum(port["_subnets"].count(subnet["id"]) for port in holders),
        "total_ips": sum(int(end) - int(start) + 1 for start, end in pools),
    }


def _usage(request: Request, network: Row) -> Row:
    state, versions = request.state, request.query.get("ip_version", ("4", "6"))
    subnets = state.subnets.where("network_id", network["id"])
    parts = [_subnet_usage(state, each) for each in subnets if str(each["ip_version"]) in versions]
    return {
        "network_id": network["id"],
        "network_name": network["name"],
        **dict.fromkeys(("project_id", "tenant_id"), network["project_id"]),
        "subnet_ip_availability": parts,
        **{name: sum(part[name] for part in parts) for name in ("used_ips", "total_ips")},
    }


def _list_usage(request: Request) -> Reply:
    views = [_usage(request, network) for network in _networks(request)]
    if "ip_version" in request.query:
        views = [view for view in views if view["subnet_ip_availability"]]
    return _listed(request, "network_ip_availabilities", _AVAILABILITY, views)


def _show_usage(request: Request, network_id: str) -> Reply:
    network = NETWORKS.find(request.state, request.caller, network_id)
    if not access.allows(request, _AVAILABILITY, network):
        raise NETWORKS.not_found(network_id)
    return 200, {"network_ip_availability": listing.only_fields(request, _usage(request, network))}


# Neutron has no rule for the first three.
ROUTES: list[Route] = [
    ("GET", "/v2.0", _list_resources),
    ("GET", "/v2.0/extensions", _list_extensions),
    ("GET", "/v2.0/extensions/{alias}", _show_extension),
    ("GET", "/v2.0/availability_zones", partial(_list_nothing, "availability_zones", _ZONE)),
    ("GET", "/v2.0/service-providers", partial(_list_nothing, "service_providers", _PROVIDER)),
    ("GET", "/v2.0/agents", partial(_list_nothing, "agents", _AGENT)),
    ("GET", "/v2.0/qos/rule-types", _list_rule_types),
    ("GET", "/v2.0/qos/rule-types/{name}", _show_rule_type),
    ("GET", "/v2.0/floatingip_pools", _list_pools),
    ("GET", "/v2.0/floatingip-pools", _list_pools),
    ("GET", "/v2.0/network-ip-availabilities", _list_usage),
    ("GET", "/v2.0/network-ip-availabilities/{id}", _show_usage),
]
