"""Routers. A gateway or an interface is a port whose device is the router."""

from heatproof.cloud.network import addresses, ports
from heatproof.cloud.network import attributes as a
from heatproof.cloud.network.addresses import ROUTER_INTERFACE
from heatproof.cloud.network.attributes import Attribute
from heatproof.cloud.network.collection import Collection, insert, revise
from heatproof.cloud.network.errors import bad_request
from heatproof.cloud.network.networks import NETWORKS
from heatproof.cloud.network.subnets import SUBNETS
from heatproof.cloud.state import State
from heatproof.cloud.tables import Row, public
from heatproof.cloud.web import Caller, Refusal, Reply, Request

_ADMINS_GATEWAY = {"enable_snat": a.boolean, "external_fixed_ips": ports.fixed_ip_list}
_GATEWAY = a.mapping(
    {"network_id": a.uuid}, _ADMINS_GATEWAY | {"qos_policy_id": a.QOS_POLICY.check}
)


def _ports(state: State, router: Row, *owners: str) -> list[Row]:
    return [p for p in state.ports.where("device_id", router["id"]) if p["device_owner"] in owners]


def _subnets(state: State, router: Row) -> list[Row]:
    own_ports = _ports(state, router, ROUTER_INTERFACE, ports.GATEWAY)
    return [state.subnets[subnet_id] for port in own_ports for subnet_id in port["_subnets"]]


def gateway_port(state: State, router: Row) -> Row | None:
    return state.ports.get(router["_gateway_port_id"])


def _set_gateway(state: State, caller: Caller, verb: str, router: Row, info: Row | None) -> None:
    old = gateway_port(state, router)
    if info is None:
        _drop_gateway(state, router)
        return
    for name in _ADMINS_GATEWAY:
        if name in info and not caller.is_admin:
            rule = f"rule:{verb}_router:external_gateway_info"
            raise Refusal(
                403,
                f"(rule:{verb}_router and ({rule} and ({rule}:network_id and {rule}:{name}))) "
                "is disallowed by policy",
                "PolicyNotAuthorized",
            )
    network_id, wanted = info["network_id"], info.get("external_fixed_ips")
    if not NETWORKS.find(state, caller, network_id)["router:external"]:
        raise bad_request("router", f"Network {network_id} is not an external network")
    state.routers.update(router, _snat=info.get("enable_snat", True))
    if old and old["network_id"] == network_id:
        if wanted:
            revise(state, old, addresses.held(addresses.allocate(state, old, wanted)))
        return
    _drop_gateway(state, router)
    for subnet in state.subnets.where("network_id", network_id):
        _check_new_subnet(state, router, subnet)
    body = {"network_id": network_id, "device_id": router["id"], "device_owner": ports.GATEWAY}
    state.routers.update(router, _gateway_port_id=ports.service_port(state, "", body, wanted)["id"])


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


def _check_new_subnet(state: State, router: Row, subnet: Row) -> None:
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
        _set_gateway(state, caller, "create", router, info)
        revise(state, router)
    return router


def _update(state: State, caller: Caller, router: Row, changes: Row) -> None:
    if "external_gateway_info" in changes:
        _set_gateway(state, caller, "update", router, changes.pop("external_gateway_info"))
    own_ports = _ports(state, router, ROUTER_INTERFACE, ports.GATEWAY)
    own = [fixed_ip["ip_address"] for port in own_ports for fixed_ip in port["fixed_ips"]]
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


def _delete(state: State, caller: Caller, router: Row) -> None:
    if attached := _ports(state, router, ROUTER_INTERFACE):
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
    return {**public(router), "external_gateway_info": info}


ROUTERS = Collection(
    "router",
    missing=("RouterNotFound", "Router {} could not be found"),
    attributes={
        "name": a.NAME,
        "description": a.NAME,
        "admin_state_up": a.ENABLED,
        "external_gateway_info": Attribute(lambda v: None if v in (None, {}) else _GATEWAY(v)),
        "routes": Attribute(a.ROUTES, post=False),
        "availability_zone_hints": a.ZONE_HINTS,
        "flavor_id": Attribute(a.no_such("Flavor", "FlavorNotFound"), None, put=False),
        "ha": Attribute(a.boolean, admin=True),
        "distributed": Attribute(a.boolean, admin=True),
    },
    read_only=("status", "availability_zones"),
    create=_create,
    update=_update,
    delete=_delete,
    view=_view,
    admin_view=("ha", "distributed"),
)


def plug_subnet(state: State, caller: Caller, router: Row, subnet: Row) -> Row:
    if not caller.owns(subnet):
        raise bad_request(
            "router",
            f"Cannot add interface to router because subnet {subnet['id']} is not owned by "
            "project making the request",
        )
    if not subnet["gateway_ip"]:
        raise bad_request("router", "Subnet for router interface must have a gateway IP")
    _check_new_subnet(state, router, subnet)
    device = {"device_id": router["id"], "device_owner": ROUTER_INTERFACE}
    wanted = [{"subnet_id": subnet["id"], "ip_address": subnet["gateway_ip"]}]
    body = {"network_id": subnet["network_id"], **device}
    return ports.service_port(state, router["project_id"], body, wanted)


def _plug_port(state: State, router: Row, port: Row) -> None:
    if port["device_id"]:
        raise Refusal(
            409,
            f"Unable to complete operation on port {port['id']} for network "
            f"{port['network_id']}. Port already has an attached device {port['device_id']}.",
            "PortInUse",
        )
    if not port["fixed_ips"]:
        raise bad_request("router", "Router port must have at least one fixed IP")
    subnets = [state.subnets[subnet_id] for subnet_id in port["_subnets"]]
    for subnet in subnets:
        _check_new_subnet(state, router, subnet)
    if sum(subnet["ip_version"] == 4 for subnet in subnets) > 1:
        raise bad_request("router", "Cannot have multiple IPv4 subnets on router port")
    ports.bind(state, port, router["id"], ROUTER_INTERFACE)


def _interface_request(request: Request, router_id: str) -> tuple[Row, Row]:
    router = ROUTERS.find(request.state, request.caller, router_id)
    body = request.json("Body contains invalid data")
    ends = {name: body[name] for name in ("subnet_id", "port_id") if name in body}
    if not ends:
        raise bad_request("router", "Either subnet_id or port_id must be specified")
    return router, {name: a.read(name, value, a.uuid) for name, value in ends.items()}


def _interface_reply(state: State, router: Row, port: Row, subnet_ids: list[str]) -> Reply:
    revise(state, router)
    return 200, {
        "id": router["id"],
        "project_id": port["project_id"],
        "port_id": port["id"],
        "network_id": port["network_id"],
        "subnet_id": subnet_ids[0] if subnet_ids else None,
        "subnet_ids": subnet_ids,
    }


def add_interface(request: Request, router_id: str) -> Reply:
    state, caller = request.state, request.caller
    router, ends = _interface_request(request, router_id)
    if len(ends) > 1:
        raise bad_request("router", "Cannot specify both subnet-id and port-id")
    if "port_id" in ends:
        port = ports.PORTS.find(state, caller, ends["port_id"])
        _plug_port(state, router, port)
    else:
        port = plug_subnet(state, caller, router, SUBNETS.find(state, caller, ends["subnet_id"]))
    return _interface_reply(state, router, port, port["_subnets"])


def remove_interface(request: Request, router_id: str) -> Reply:
    state = request.state
    router, ends = _interface_request(request, router_id)
    port = _find_interface(state, request.caller, router, ends)
    subnet_ids = port["_subnets"] if "port_id" in ends else [ends["subnet_id"]]
    for subnet_id in subnet_ids:
        _check_unneeded(state, router, state.subnets[subnet_id])
    if kept := [entry for entry in port["fixed_ips"] if entry["subnet_id"] not in subnet_ids]:
        revise(state, port, addresses.held(kept))
    else:
        ports.remove(state, port)
    return _interface_reply(state, router, port, subnet_ids)


def _find_interface(state: State, caller: Caller, router: Row, ends: Row) -> Row:
    interfaces = _ports(state, router, ROUTER_INTERFACE)
    subnet_id, port_id = ends.get("subnet_id"), ends.get("port_id")
    if port_id is None:
        SUBNETS.find(state, caller, ends["subnet_id"])
        for port in interfaces:
            if subnet_id in port["_subnets"]:
                return port
        message = f"Router {router['id']} has no interface on subnet {subnet_id}"
        raise Refusal(404, message, "RouterInterfaceNotFoundForSubnet")
    for port in interfaces:
        if port["id"] == port_id and subnet_id in (None, *port["_subnets"]):
            return port
        if port["id"] == port_id:
            message = f"Subnet on port {port_id} does not match the requested subnet {subnet_id}."
            raise Refusal(400, message, "SubnetMismatchForPort")
    message = f"Router {router['id']} does not have an interface with id {port_id}"
    raise Refusal(404, message, "RouterInterfaceNotFound")


def _check_unneeded(state: State, router: Row, subnet: Row) -> None:
    floating_ips = state.floatingips.where("router_id", router["id"])
    for needed, users, kind in (
        ([row["fixed_ip_address"] for row in floating_ips], "floating IPs", "FloatingIP"),
        ([route["nexthop"] for route in router["routes"]], "routes", "Route"),
    ):
        if any(addresses.contains(subnet, ip_address) for ip_address in needed):
            raise Refusal(
                409,
                f"Router interface for subnet {subnet['id']} on router {router['id']} cannot be "
                f"deleted, as it is required by one or more {users}.",
                f"RouterInterfaceInUseBy{kind}",
            )
