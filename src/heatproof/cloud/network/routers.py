"""Routers. A gateway or an interface is a port whose device is the router."""

from heatproof.cloud.network import addresses, ports, qos, sharing
from heatproof.cloud.network import attributes as a
from heatproof.cloud.network.attributes import Attribute
from heatproof.cloud.network.collection import Collection, insert, limits, revise
from heatproof.cloud.network.errors import bad_request, over_quota
from heatproof.cloud.network.networks import GATEWAY, NETWORKS
from heatproof.cloud.network.port_fields import fixed_ip_list
from heatproof.cloud.state import State
from heatproof.cloud.tables import Row, public
from heatproof.cloud.web import Caller, Refusal

_GATEWAY = a.mapping(
    {"network_id": a.uuid},
    {
        "enable_snat": a.boolean,
        "external_fixed_ips": fixed_ip_list,
        "qos_policy_id": qos.POLICY_ID.check,
    },
)


def interfaces(state: State, router: Row) -> list[Row]:
    found = state.ports.where("device_id", router["id"])
    return [port for port in found if port["device_owner"] in addresses.INTERFACES]


def interface_owner(router: Row) -> str:
    if router["distributed"]:
        return addresses.DISTRIBUTED_INTERFACE
    return addresses.HA_INTERFACE if router["ha"] else addresses.ROUTER_INTERFACE


def _ports(state: State, router: Row) -> list[Row]:
    return [*interfaces(state, router), *filter(None, [gateway_port(state, router)])]


def _subnets(state: State, router: Row) -> list[Row]:
    return [state.subnets[each] for port in _ports(state, router) for each in port["_subnets"]]


def gateway_port(state: State, router: Row) -> Row | None:
    return state.ports.get(router["_gateway_port_id"])


def _set_gateway(state: State, caller: Caller, router: Row, info: Row | None) -> None:
    if info is None:
        _drop_gateway(state, router)
        return
    network_id, wanted = info["network_id"], info.get("external_fixed_ips")
    if not NETWORKS.find(state, caller, network_id)["router:external"]:
        raise bad_request("router", f"Network {network_id} is not an external network")
    state.routers.update(router, _snat=info.get("enable_snat", True))
    port = gateway_port(state, router)
    if not port or port["network_id"] != network_id:
        _drop_gateway(state, router)
        for subnet in state.subnets.where("network_id", network_id):
            check_new_subnet(state, router, subnet)
        body = {"network_id": network_id, "device_id": router["id"], "device_owner": GATEWAY}
        port = ports.service_port(state, "", body, wanted)
        state.routers.update(router, _gateway_port_id=port["id"])
    elif wanted:
        revise(state, port, addresses.held(addresses.allocate(state, port, wanted)))
    if info.get("qos_policy_id"):
        qos.POLICIES.find(state, caller, info["qos_policy_id"])
    state.ports.update(port, qos_policy_id=info.get("qos_policy_id", port["qos_policy_id"]))


def _drop_gateway(state: State, router: Row) -> None:
    if port := gateway_port(state, router):
        if state.floatingips.where("router_id", router["id"]):
            raise Refusal(
                409,
                f"Gateway cannot be updated for router {router['id']}, since a gateway to "
                f"external network {port['network_id']} is required by one or more floating IPs.",
                "RouterExternalGatewayInUseByFloatingIp",
            )
        ports.remove(state, port)


def check_new_subnet(state: State, router: Row, subnet: Row) -> None:
    for other in _subnets(state, router):
        if other is subnet:
            raise bad_request("router", f"Router already has a port on subnet {subnet['id']}")
        if addresses.overlap(subnet, other):
            raise bad_request(
                "router",
                f"Cidr {subnet['cidr']} of subnet {subnet['id']} overlaps with cidr "
                f"{other['cidr']} of subnet {other['id']}",
            )


def _create(state: State, caller: Caller, fields: Row) -> Row:
    info = fields.pop("external_gateway_info", None)
    fixed = {"status": "ACTIVE", "routes": [], "availability_zones": [], "_gateway_port_id": ""}
    router = insert(state, state.routers, {"ha": False, "distributed": False, **fields, **fixed})
    if info:
        _set_gateway(state, caller, router, info)
        revise(state, router)
    return router


def _change_mode(state: State, router: Row, changes: Row) -> None:
    if all(changes.get(name, router[name]) == router[name] for name in ("ha", "distributed")):
        return
    if router["admin_state_up"] or changes.get("admin_state_up"):
        raise bad_request("router", "admin_state_up must be False to change ha or distributed")
    for port in interfaces(state, router):
        revise(state, port, {"device_owner": interface_owner(router | changes)})


def _update(state: State, caller: Caller, router: Row, changes: Row) -> None:
    if "external_gateway_info" in changes:
        _set_gateway(state, caller, router, changes.pop("external_gateway_info"))
    _change_mode(state, router, changes)
    if 0 <= limits(state, router["project_id"])["router_route"] < len(changes.get("routes", ())):
        raise over_quota("router_route")
    own = [each["ip_address"] for port in _ports(state, router) for each in port["fixed_ips"]]
    for route in changes.get("routes", ()):
        if route["nexthop"] in own:
            reason = "the nexthop is used by router"
        elif not any(addresses.contains(s, route["nexthop"]) for s in _subnets(state, router)):
            reason = "the nexthop is not connected with router"
        else:
            continue
        message = f"Invalid format for routes: {changes['routes']}, {reason}"
        raise Refusal(400, message, "InvalidRoutes")
    revise(state, router, changes)


def _routes_in(body: Row) -> list[Row]:
    return list(a.required("routes", a.member("router", body), a.ROUTES))


def add_routes(state: State, caller: Caller, router: Row, body: Row) -> None:
    added = [route for route in _routes_in(body) if route not in router["routes"]]
    _update(state, caller, router, {"routes": router["routes"] + added})


def remove_routes(state: State, caller: Caller, router: Row, body: Row) -> None:
    removed = _routes_in(body)
    revise(state, router, {"routes": [each for each in router["routes"] if each not in removed]})


def _delete(state: State, caller: Caller, router: Row) -> None:
    if attached := interfaces(state, router):
        ids = ", ".join(port["id"] for port in attached)
        raise Refusal(409, f"Router {router['id']} has ports still attached: {ids}", "RouterInUse")
    _drop_gateway(state, router)
    state.routers.remove(router)


def _view(state: State, router: Row) -> Row:
    port = gateway_port(state, router)
    info = port and {
        "network_id": port["network_id"],
        "external_fixed_ips": port["fixed_ips"],
        "enable_snat": router["_snat"],
    }
    if port and info and port["qos_policy_id"]:
        info["qos_policy_id"] = port["qos_policy_id"]
    return {**public(router), "external_gateway_info": info}


ROUTERS = Collection(
    "router",
    missing=("RouterNotFound", "Router {} could not be found"),
    attributes={
        "name": a.NAME,
        "description": a.NAME,
        "admin_state_up": a.ENABLED,
        "external_gateway_info": Attribute(
            lambda v: None if v in (None, {}) else _GATEWAY(v),
            None,
            role="member",
            parts={"network_id": "member", "enable_snat": "admin", "external_fixed_ips": "admin"},
        ),
        "routes": Attribute(a.ROUTES, post=False),
        "availability_zone_hints": a.ZONE_HINTS,
        "flavor_id": Attribute(a.no_such("Flavor", "FlavorNotFound"), None, put=False),
        "ha": Attribute(a.boolean, role="admin"),
        "distributed": Attribute(a.boolean, role="admin"),
    },
    read_only=("status", "availability_zones"),
    create=_create,
    update=_update,
    delete=_delete,
    view=_view,
    admin_view=("ha", "distributed"),
)


def plug_subnet(state: State, caller: Caller, router: Row, subnet: Row) -> Row:
    loans = sharing.loans(state, state.networks[subnet["network_id"]], sharing.SHARED)
    if not (
        caller.owns(subnet) or any(each["target_tenant"] == caller.project_id for each in loans)
    ):
        raise bad_request(
            "router",
            f"Cannot add interface to router because subnet {subnet['id']} is not owned by "
            "project making the request",
        )
    if not subnet["gateway_ip"]:
        raise bad_request("router", "Subnet for router interface must have a gateway IP")
    if subnet["ipv6_address_mode"] and not subnet["ipv6_ra_mode"]:
        raise bad_request(
            "router", f"IPv6 subnet {subnet['id']} expects RAs from an external router"
        )
    check_new_subnet(state, router, subnet)
    wanted = [{"subnet_id": subnet["id"], "ip_address": subnet["gateway_ip"]}]
    if subnet["ip_version"] == 6 and (port := ipv6_interface(state, router, subnet["network_id"])):
        fixed_ips = addresses.allocate(state, port, port["fixed_ips"] + wanted)
        revise(state, port, addresses.held(fixed_ips))
        return port
    device = {"device_id": router["id"], "device_owner": interface_owner(router)}
    body = {"network_id": subnet["network_id"], **device}
    return ports.service_port(state, router["project_id"], body, wanted)


def ipv6_interface(state: State, router: Row, network_id: str) -> Row | None:
    """One port serves all of a network's IPv6 subnets."""
    for port in interfaces(state, router):
        has_ipv6 = any(":" in each["ip_address"] for each in port["fixed_ips"])
        if has_ipv6 and port["network_id"] == network_id:
            return port
    return None
