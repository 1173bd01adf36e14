"""The calls that join a router to a subnet or a port, and part them."""

from heatproof.cloud.network import addresses, ports, routers
from heatproof.cloud.network import attributes as a
from heatproof.cloud.network.collection import revise
from heatproof.cloud.network.errors import bad_request, port_in_use
from heatproof.cloud.network.subnets import SUBNETS
from heatproof.cloud.state import State
from heatproof.cloud.tables import Row
from heatproof.cloud.web import Caller, Refusal


def _plug_port(state: State, caller: Caller, router: Row, port: Row) -> None:
    if port["device_id"]:
        raise port_in_use(port)
    if not port["fixed_ips"]:
        raise bad_request("router", "Router port must have at least one fixed IP")
    subnets = [state.subnets[subnet_id] for subnet_id in port["_subnets"]]
    for subnet in subnets:
        routers.check_new_subnet(state, router, subnet)
    if sum(subnet["ip_version"] == 4 for subnet in subnets) > 1:
        raise bad_request("router", "Cannot have multiple IPv4 subnets on router port")
    has_ipv6 = any(subnet["ip_version"] == 6 for subnet in subnets)
    if has_ipv6 and routers.ipv6_interface(state, router, port["network_id"]):
        raise bad_request("router", "Cannot have multiple router ports with IPv6 on one network")
    for subnet, fixed_ip in zip(subnets, port["fixed_ips"], strict=True):
        if not caller.owns(subnet) and fixed_ip["ip_address"] == subnet["gateway_ip"]:
            raise bad_request("router", f"Subnet {subnet['id']} is not owned by the project")
    ports.bind(state, port, router["id"], routers.interface_owner(router))


def _ends(body: Row) -> Row:
    ends = {name: body[name] for name in ("subnet_id", "port_id") if name in body}
    if not ends:
        raise bad_request("router", "Either subnet_id or port_id must be specified")
    return {name: a.read(name, value, a.uuid) for name, value in ends.items()}


def _interface_reply(state: State, router: Row, port: Row, subnet_ids: list[str]) -> Row:
    revise(state, router)
    return {
        "id": router["id"],
        "project_id": port["project_id"],
        "tenant_id": port["project_id"],
        "port_id": port["id"],
        "network_id": port["network_id"],
        "subnet_id": subnet_ids[0] if subnet_ids else None,
        "subnet_ids": subnet_ids,
    }


def add(state: State, caller: Caller, router: Row, body: Row) -> Row:
    ends = _ends(body)
    if len(ends) > 1:
        raise bad_request("router", "Cannot specify both subnet-id and port-id")
    if "port_id" in ends:
        port = ports.PORTS.find(state, caller, ends["port_id"])
        _plug_port(state, caller, router, port)
        subnet_ids = port["_subnets"]
    else:
        subnet_ids = [ends["subnet_id"]]
        port = routers.plug_subnet(
            state, caller, router, SUBNETS.find(state, caller, ends["subnet_id"])
        )
    return _interface_reply(state, router, port, subnet_ids)


def remove(state: State, caller: Caller, router: Row, body: Row) -> Row:
    ends = _ends(body)
    port = _find_interface(state, caller, router, ends)
    subnet_ids = port["_subnets"] if "port_id" in ends else [ends["subnet_id"]]
    for subnet_id in subnet_ids:
        _check_unneeded(state, router, state.subnets[subnet_id])
    if kept := [entry for entry in port["fixed_ips"] if entry["subnet_id"] not in subnet_ids]:
        revise(state, port, addresses.held(kept))
    else:
        ports.remove(state, port)
    return _interface_reply(state, router, port, subnet_ids)


def _find_interface(state: State, caller: Caller, router: Row, ends: Row) -> Row:
    interfaces = routers.interfaces(state, router)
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
    inward = [row["fixed_ip_address"] for row in floating_ips if row["port_id"]]
    for floating_ip in floating_ips:
        forwardings = state.port_forwardings.where("floatingip_id", floating_ip["id"])
        inward += [forwarding["internal_ip_address"] for forwarding in forwardings]
    for needed, users, kind in (
        (inward, "floating IPs", "FloatingIP"),
        ([route["nexthop"] for route in router["routes"]], "routes", "Route"),
    ):
        if any(addresses.contains(subnet, ip_address) for ip_address in needed):
            raise Refusal(
                409,
                f"Router interface for subnet {subnet['id']} on router {router['id']} cannot be "
                f"deleted, as it is required by one or more {users}.",
                f"RouterInterfaceInUseBy{kind}",
            )
