"""Floating IPs. Each holds its address through a port on the external network."""

from heatproof.cloud.checks import nullable
from heatproof.cloud.network import attributes as a
from heatproof.cloud.network import ports, qos, routers
from heatproof.cloud.network.addresses import INTERFACES
from heatproof.cloud.network.attributes import REQUIRED, Attribute
from heatproof.cloud.network.collection import Collection, insert, revise
from heatproof.cloud.network.errors import bad_request
from heatproof.cloud.network.networks import FLOATING_IP, NETWORKS
from heatproof.cloud.state import State
from heatproof.cloud.tables import Row, public
from heatproof.cloud.web import Caller, Refusal

_DETAILS = (
    "name",
    "network_id",
    "mac_address",
    "admin_state_up",
    "status",
    "device_id",
    "device_owner",
)


def _bad(reason: str) -> Refusal:
    return bad_request("floatingip", reason)


def _fixed_ip(port: Row, wanted: str | None) -> Row:
    choices: list[Row] = [entry for entry in port["fixed_ips"] if ":" not in entry["ip_address"]]
    if wanted:
        choices = [entry for entry in choices if entry["ip_address"] == wanted]
        if not choices:
            raise _bad(f"Port {port['id']} does not have fixed ip {wanted}")
    if not choices:
        raise _bad(f"Cannot add floating IP to port {port['id']} that has no fixed IPv4 addresses")
    if len(choices) > 1:
        raise _bad(
            f"Port {port['id']} has multiple fixed IPv4 addresses.  Must provide a specific IPv4 "
            "address when assigning a floating IP"
        )
    return choices[0]


def _router_between(state: State, port: Row, subnet_id: str, network_id: str) -> Row:
    for other in state.ports.where("_subnets", subnet_id):
        router = state.routers.get(other["device_id"])
        if router and other["device_owner"] in INTERFACES:
            gateway = routers.gateway_port(state, router)
            if gateway and gateway["network_id"] == network_id:
                return router
    raise Refusal(
        404,
        f"External network {network_id} is not reachable from subnet {subnet_id}.  Therefore, "
        f"cannot associate Port {port['id']} with a Floating IP.",
        "ExternalGatewayForFloatingIPNotFound",
    )


def path_to(state: State, floating_ip: Row, port: Row, wanted: str | None) -> tuple[str, Row]:
    """The port's address that the floating IP would lead to, and the router on the way."""
    fixed_ip, network_id = _fixed_ip(port, wanted), floating_ip["floating_network_id"]
    return fixed_ip["ip_address"], _router_between(state, port, fixed_ip["subnet_id"], network_id)


def in_use_by_forwarding(floating_ip: Row) -> Refusal:
    message = f"Floating IP {floating_ip['id']} cannot serve both a port and Port Forwarding."
    return Refusal(409, message, "FipInUseByPortForwarding")


def _association(state: State, caller: Caller, floating_ip: Row, fields: Row) -> Row:
    forwards = state.port_forwardings.where("floatingip_id", floating_ip["id"])
    if not fields.get("port_id"):
        if fields.get("fixed_ip_address"):
            raise _bad("fixed_ip_address cannot be specified without a port_id")
        return {} if forwards else ports.DISASSOCIATED
    if forwards:
        raise in_use_by_forwarding(floating_ip)
    port = ports.PORTS.find(state, caller, fields["port_id"])
    inward = state.port_forwardings.first("internal_port_id", port["id"])
    router_id = inward and state.floatingips[inward["floatingip_id"]]["router_id"]
    if router_id and state.routers[router_id]["distributed"]:
        message = f"Port {port['id']} already has a Port Forwarding binding."
        raise Refusal(400, message, "PortHasPortForwarding")
    ip_address, router = path_to(state, floating_ip, port, fields.get("fixed_ip_address"))
    network_id = floating_ip["floating_network_id"]
    for other in state.floatingips.where("port_id", port["id"]):
        same = (other["floating_network_id"], other["fixed_ip_address"]) == (network_id, ip_address)
        if same and other is not floating_ip:
            raise Refusal(
                409,
                f"Cannot associate floating IP {floating_ip['floating_ip_address']} "
                f"({floating_ip['id']}) with port {port['id']} using fixed IP {ip_address}, as "
                f"that fixed IP already has a floating IP on external network {network_id}.",
                "FloatingIPPortAlreadyAssociated",
            )
    return {"port_id": port["id"], "fixed_ip_address": ip_address, "router_id": router["id"]}


def _create(state: State, caller: Caller, fields: Row) -> Row:
    network_id = fields["floating_network_id"]
    if not NETWORKS.find(state, caller, network_id)["router:external"]:
        raise _bad(f"Network {network_id} is not a valid external network")
    if not any(s["ip_version"] == 4 for s in state.subnets.where("network_id", network_id)):
        raise _bad(f"Network {network_id} does not contain any IPv4 subnet")
    wanted = {"subnet_id": fields.pop("subnet_id"), "ip_address": fields["floating_ip_address"]}
    wanted = {name: value for name, value in wanted.items() if value}
    subnet = state.subnets.get(wanted.get("subnet_id", ""))
    if ":" in wanted.get("ip_address", "") or (subnet and subnet["ip_version"] == 6):
        raise _bad("A floating IP must be an IPv4 address")
    fields["id"] = state.uuid()
    body = {"network_id": network_id, "device_id": fields["id"], "device_owner": FLOATING_IP}
    port = ports.service_port(state, "", body, [wanted] if wanted else None)
    fields["floating_ip_address"] = _fixed_ip(port, None)["ip_address"]
    fields |= _association(state, caller, fields, fields) | {"_port": port["id"]}
    return insert(state, state.floatingips, fields, revision=0)


def _update(state: State, caller: Caller, floating_ip: Row, changes: Row) -> None:
    if not changes or "port_id" in changes or "fixed_ip_address" in changes:
        changes |= _association(state, caller, floating_ip, changes)
    revise(state, floating_ip, changes)


def _delete(state: State, caller: Caller, floating_ip: Row) -> None:
    state.port_forwardings.remove_where("floatingip_id", floating_ip["id"])
    state.floatingips.remove(floating_ip)
    if port := state.ports.get(floating_ip["_port"]):
        ports.remove(state, port)


def forwarding_view(state: State, forwarding: Row) -> Row:
    hidden = ("project_id", "floatingip_id")
    return {name: value for name, value in public(forwarding).items() if name not in hidden}


def _view(state: State, floating_ip: Row) -> Row:
    port = state.ports.get(floating_ip["port_id"])
    forwardings = state.port_forwardings.where("floatingip_id", floating_ip["id"])
    return {
        **public(floating_ip),
        "status": "ACTIVE" if floating_ip["router_id"] else "DOWN",  # Clients wait for it.
        "port_details": port and {name: port[name] for name in _DETAILS},
        "port_forwardings": [forwarding_view(state, row) for row in forwardings],
        "qos_network_policy_id": state.networks[floating_ip["floating_network_id"]][
            "qos_policy_id"
        ],
    }


FLOATING_IPS = Collection(
    "floatingip",
    missing=("FloatingIPNotFound", "Floating IP {} could not be found"),
    attributes={
        "description": a.NAME,
        "floating_network_id": Attribute(a.uuid, REQUIRED, put=False),
        "subnet_id": Attribute(nullable(a.uuid), None, put=False),
        "floating_ip_address": Attribute(nullable(a.ip), None, put=False, role="manager"),
        "port_id": Attribute(nullable(a.uuid), None),
        "fixed_ip_address": Attribute(nullable(a.ip), None),
        "dns_name": Attribute(a.dns_name, "", put=False),
        "dns_domain": Attribute(a.dns_domain, "", put=False),
        "qos_policy_id": qos.POLICY_ID,
    },
    read_only=("status", "router_id", "port_details", "port_forwardings", "qos_network_policy_id"),
    create=_create,
    update=_update,
    delete=_delete,
    view=_view,
)
