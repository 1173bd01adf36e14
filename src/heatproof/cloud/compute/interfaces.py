"""Ports on servers.

A port is on a server when its `device_id` says so. The server remembers, in `given_ports`, the
ones that a user brought: those are handed back, and any other is deleted.
"""

from heatproof.cloud import checks
from heatproof.cloud.compute import common, history, hosts, strays
from heatproof.cloud.compute.common import ports_of
from heatproof.cloud.network import ports
from heatproof.cloud.network.networks import NETWORKS
from heatproof.cloud.state import State, job
from heatproof.cloud.tables import Row
from heatproof.cloud.web import REPLY_AFTER, Caller, Refusal, Reply, Request

_STATES = ("active", "paused", "stopped")
_FIXED_IP = checks.record({"ip_address": checks.ip_address}, required=["ip_address"])
_FIELDS = {
    "port_id": checks.uuid,
    "net_id": checks.uuid,
    "fixed_ips": checks.array(_FIXED_IP, 1, 1),
    "tag": common.TAG,
}


def owner(server: Row) -> Caller:
    return Caller(server["user_id"], server["project_id"])


def free_port(state: State, caller: Caller, port_id: str, missing_status: int) -> Row:
    port = ports.PORTS.get(state, caller, port_id)
    if port is None:
        raise Refusal(missing_status, f"Port id {port_id} could not be found.")
    if port["device_id"]:
        raise Refusal(409, f"Port {port_id} is still in use.")
    return port


def find_network(state: State, caller: Caller, network_id: str, missing_status: int) -> Row:
    network = NETWORKS.get(state, caller, network_id)
    if network is None:
        raise Refusal(missing_status, f"Network {network_id} could not be found.")
    return network


def only_network(state: State, project_id: str, ambiguous_status: int) -> Row | None:
    """The network for a request that names none."""
    caller = Caller(project_id=project_id)
    shared = [r for r in NETWORKS.borrowed(state, caller) if NETWORKS.is_shared(state, caller, r)]
    rows = {row["id"]: row for row in (*state.networks.where("project_id", project_id), *shared)}
    if len(rows) > 1:
        message = "Multiple possible networks found, use a Network ID to be more specific."
        raise Refusal(ambiguous_status, message)
    return next(iter(rows.values()), None)


def plug(state: State, server: Row, wanted: Row, group_ids: list[str]) -> Row:
    """Bind the port that is asked for, or make one on the network that is."""
    if wanted.get("port"):
        port = free_port(state, owner(server), wanted["port"], 404)
        state.servers.update(server, given_ports=[*server["given_ports"], port["id"]])
    else:
        port = _make_port(state, server, wanted, group_ids)
    if wanted.get("tag"):
        state.servers.update(server, port_tags=server["port_tags"] | {port["id"]: wanted["tag"]})
    zone = hosts.zone_of(state, server["host"])
    ports.bind(state, port, server["id"], f"compute:{zone}", server["host"])
    strays.tell(state, server["host"], server["id"])
    return port


def _make_port(state: State, server: Row, wanted: Row, group_ids: list[str]) -> Row:
    network_id, fixed_ip = wanted["uuid"], wanted.get("fixed_ip")
    caller = owner(server)._replace(is_admin=wanted.get("by_admin", False))
    network = find_network(state, caller, network_id, 404)
    if not (caller.owns(network) or NETWORKS.is_shared(state, caller, network)):
        raise Refusal(
            403, f"It is not allowed to create an interface on external network {network_id}"
        )
    if group_ids and not network["port_security_enabled"]:
        raise Refusal(
            400,
            "Network requires port_security_enabled and subnet associated in order to apply "
            "security groups.",
        )
    body: Row = {"network_id": network_id}
    if fixed_ip:
        body["fixed_ips"] = [{"ip_address": fixed_ip}]
    if group_ids:
        body["security_groups"] = group_ids
    try:
        return ports.PORTS.make(state, caller, body)
    except Refusal as refusal:
        status, message = {
            "InvalidIpForNetwork": (
                400,
                f"Invalid input received: Fixed IP {fixed_ip} is not a valid ip address for "
                f"network {network_id}.",
            ),
            "IpAddressAlreadyAllocated": (409, f"Fixed IP address {fixed_ip} is already in use."),
            "IpAddressGenerationFailure": (
                400,
                f"No fixed IP addresses available for network: {network_id}",
            ),
            "OverQuota": (403, "Maximum number of ports exceeded"),
        }.get(refusal.kind, (refusal.status, refusal.message))
        raise Refusal(status, message, refusal.kind) from None


def unplug(state: State, server: Row, port: Row) -> None:
    if port["id"] in server["given_ports"]:
        ports.bind(state, port, "", "")
        kept = [port_id for port_id in server["given_ports"] if port_id != port["id"]]
        state.servers.update(server, given_ports=kept)
    else:
        ports.remove(state, port)


@job
def finish_interface_detach(state: State, server: Row, port_id: str) -> None:
    port = state.ports.get(port_id)
    if port and port["device_id"] == server["id"]:
        unplug(state, server, port)
        strays.tell(state, server["host"], server["id"])
    history.finish(state, server, "detach_interface")


def _view(request: Request, server: Row, port: Row) -> Row:
    view = {
        "net_id": port["network_id"],
        "port_id": port["id"],
        "mac_addr": port["mac_address"],
        "port_state": port["status"],
        "fixed_ips": port["fixed_ips"],
    }
    return view | ({"tag": server["port_tags"].get(port["id"])} if request.version >= 70 else {})


def index(request: Request, server_id: str) -> Reply:
    server = common.find(request, server_id)
    views = [_view(request, server, port) for port in ports_of(request.state, server)]
    return 200, {"interfaceAttachments": views}


def show(request: Request, server_id: str, port_id: str) -> Reply:
    server = common.find(request, server_id)
    port = request.state.ports.get(port_id)
    if port is None or port["device_id"] != server_id:
        raise Refusal(404, f"Instance {server_id} does not have a port with id {port_id}")
    return 200, {"interfaceAttachment": _view(request, server, port)}


def attach(request: Request, server_id: str) -> Reply:
    state = request.state
    body = {"interfaceAttachment": {}, **request.json()}
    check = common.versioned(_FIELDS, {"tag": 49}, request.version)
    fields = checks.member(body, "interfaceAttachment", check)
    server = common.find(request, server_id)
    if "port_id" in fields and "net_id" in fields:
        raise Refusal(400, "Must not input both network_id and port_id")
    if "fixed_ips" in fields and "net_id" not in fields:
        raise Refusal(400, "Must input network_id when request IP address")
    common.require(request, server, "attach_interface", *_STATES)
    common.require_host_up(state, server)
    wanted = {"port": fields.get("port_id"), "uuid": fields.get("net_id"), "tag": fields.get("tag")}
    wanted["by_admin"] = request.caller.is_admin
    if "fixed_ips" in fields:
        wanted["fixed_ip"] = fields["fixed_ips"][0]["ip_address"]
    if not (wanted["port"] or wanted["uuid"]):
        network = only_network(state, server["project_id"], 400)
        if network is None:
            raise Refusal(400, f"No network is available to project {server['project_id']}.")
        wanted["uuid"] = network["id"]
    waited_s = _await_detach(state, server, wanted["port"])
    port = plug(state, server, wanted, [])
    history.note(request, server, "attach_interface")
    if held_s := waited_s + state.delay_s(server["project_id"]):
        request.reply_headers[REPLY_AFTER] = str(held_s)
    return 200, {"interfaceAttachment": _view(request, server, port)}


def _await_detach(state: State, server: Row, port_id: str | None) -> float:
    """Nova attaches a port only after any detach of it from that server. Returns the wait."""
    waited_s = 0.0
    for pending in list(state.jobs.where("queue", server["id"])):
        if pending["work"] == finish_interface_detach.__name__ and pending["args"] == [port_id]:
            waited_s = max(waited_s, (pending["due"] or state.now) - state.now)
            state.cancel(pending)
            finish_interface_detach(state, server, *pending["args"])
    return waited_s


def detach(request: Request, server_id: str, port_id: str) -> Reply:
    """Nova accepts this even for a port that is gone or not on the server, and fails unseen."""
    state = request.state
    server = common.find(request, server_id)
    common.require(request, server, "detach_interface", *_STATES)
    port = state.ports.get(port_id)
    if port and port["device_id"] == server_id:
        history.begin(request, server, "detach_interface")
        state.later(finish_interface_detach, server, port_id, queue=server_id)
    return 202, None
