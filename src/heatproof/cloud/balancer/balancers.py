"""Load balancers, and the ports in Neutron that hold their addresses."""

from ipaddress import ip_address, ip_network
from typing import Any

from heatproof.cloud import checks
from heatproof.cloud.balancer import offers
from heatproof.cloud.balancer.common import DESCRIBED, FORBIDDEN, OWNER, Resource, failure, ids
from heatproof.cloud.balancer.handlers import operating
from heatproof.cloud.network import ports
from heatproof.cloud.network.collection import Collection, revise
from heatproof.cloud.network.networks import NETWORKS
from heatproof.cloud.network.security_groups import SECURITY_GROUPS
from heatproof.cloud.network.subnets import SUBNETS
from heatproof.cloud.state import State
from heatproof.cloud.tables import Row
from heatproof.cloud.web import Refusal, Request, not_implemented

_ID = (checks.uuid, None)


def unsupported(what: str) -> checks.Check:
    def check(value: Any) -> Any:
        if value:
            raise not_implemented(what)
        return value

    return check


INLINE = (unsupported("making several of Octavia's objects in one request"), None)


def in_neutron(request: Request, collection: Collection, row_id: str) -> Row:
    row = collection.get(request.state, request.caller, row_id)
    if row is None:
        raise Refusal(400, f"{collection.name.replace('_', ' ').title()} {row_id} not found.")
    return row


def _subnet(request: Request, row: Row) -> Row:
    if row["vip_subnet_id"]:
        subnet = in_neutron(request, SUBNETS, row["vip_subnet_id"])
        if row["vip_network_id"] not in (None, subnet["network_id"]):
            raise Refusal(400, f"Subnet {subnet['id']} not found.")
        return subnet
    if not row["vip_network_id"]:
        raise failure("VIP must contain one of: vip_port_id, vip_network_id, vip_subnet_id.")
    network, address = in_neutron(request, NETWORKS, row["vip_network_id"]), row["vip_address"]
    subnets = request.state.subnets.where("network_id", network["id"])
    fitting = [s for s in subnets if not address or ip_address(address) in ip_network(s["cidr"])]
    if not fitting:
        raise failure("Supplied network does not contain a subnet for the VIP.")
    return min(fitting, key=lambda subnet: subnet["ip_version"])


def _vip_port(request: Request, row: Row) -> Row:
    state, device = request.state, f"lb-{row['id']}"
    if row["vip_port_id"]:
        port = in_neutron(request, ports.PORTS, row["vip_port_id"])
        if port["device_id"]:
            raise failure(f"Port {port['id']} is already used by device {port['device_id']}")
        ports.bind(state, port, device, "Octavia")
        return port
    subnet = _subnet(request, row)
    address = {"ip_address": row["vip_address"]} if row["vip_address"] else {}
    body = {"name": f"octavia-{device}", "network_id": subnet["network_id"]}
    body |= {"admin_state_up": False, "device_id": device, "device_owner": "Octavia"}
    return ports.service_port(
        state, row["project_id"], body, [{"subnet_id": subnet["id"], **address}]
    )


def _place(request: Request, row: Row) -> None:
    if not request.caller.owns(row):
        raise Refusal(403, FORBIDDEN)
    del row["listeners"], row["pools"]
    offers.apply(request.state, row)
    row["_owns_port"], port = not row["vip_port_id"], _vip_port(request, row)
    secured = request.state.networks[port["network_id"]]["port_security_enabled"]
    if not secured and row["provider"] != "ovn":
        why = "Port security must be enabled on the VIP network."
        raise Refusal(500, f"Provider '{row['provider']}' reports error: {why}")
    fitting = [
        each
        for each in port["fixed_ips"]
        if row["vip_subnet_id"] in (None, each["subnet_id"])
        and row["vip_address"] in (None, each["ip_address"])
    ]
    if not fitting or (len(fitting) > 1 and not row["_owns_port"]):
        raise failure("VIP port's subnet could not be determined.")
    row |= {"vip_port_id": port["id"], "vip_network_id": port["network_id"]}
    row |= {"vip_subnet_id": fitting[0]["subnet_id"], "vip_address": fitting[0]["ip_address"]}


def _check(request: Request, row: Row, given: Row) -> None:
    groups = [in_neutron(request, SECURITY_GROUPS, each) for each in given.get("vip_sg_ids", ())]
    if groups and (port := request.state.ports.get(row["vip_port_id"])):
        revise(request.state, port, {"security_groups": [group["id"] for group in groups]})


def _related(state: State, row: Row) -> Row:
    return operating(row) | {
        "listeners": ids(state.lb_listeners.where("_parent_id", row["id"])),
        "pools": ids(state.lb_pools.where("_parent_id", row["id"])),
        "vip_vnic_type": "normal",
    }


def _check_delete(request: Request, row: Row) -> None:
    inside = _related(request.state, row)
    if (inside["listeners"] or inside["pools"]) and not request.flag("cascade"):
        raise failure(f"Cannot delete Load Balancer {row['id']} - it has children")


BALANCERS = Resource(
    "Load Balancer",
    "loadbalancer",
    "load_balancers",
    fixed={
        **OWNER,
        **dict.fromkeys(("vip_port_id", "vip_subnet_id", "vip_network_id", "flavor_id"), _ID),
        **dict.fromkeys(("provider", "availability_zone"), (checks.TEXT, None)),
        **dict.fromkeys(("listeners", "pools"), INLINE),
        "vip_address": (checks.ip_address, None),
        "additional_vips": (unsupported("additional VIPs"), []),
    },
    changeable={
        **DESCRIBED,
        "vip_sg_ids": (checks.array(checks.uuid), []),
        "vip_qos_policy_id": (unsupported("a VIP's QoS policy"), None),
    },
    place=_place,
    check=_check,
    check_delete=_check_delete,
    related=_related,
)
