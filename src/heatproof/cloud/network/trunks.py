"""Trunks: a parent port, and the ports that it would carry as VLANs."""

from heatproof.cloud.network import attributes as a
from heatproof.cloud.network import networks, ports
from heatproof.cloud.network.attributes import REQUIRED, Attribute
from heatproof.cloud.network.collection import Collection, insert, just_revise, revise
from heatproof.cloud.network.errors import invalid_input, port_in_use
from heatproof.cloud.state import State
from heatproof.cloud.tables import Row, public
from heatproof.cloud.web import Caller, Refusal

_SUB_PORTS = a.items(
    a.mapping({"port_id": a.uuid}, {"segmentation_type": a.string, "segmentation_id": a.integer})
)


def _check_untrunked(state: State, port: Row) -> None:
    if state.trunks.where("_sub_ports", port["id"]):
        raise Refusal(409, f"Port {port['id']} is in use by another trunk.", "TrunkPortInUse")
    if state.trunks.where("port_id", port["id"]):
        raise _not_a_parent(port)


def _not_a_parent(port: Row) -> Refusal:
    message = f"Port {port['id']} is currently in use and cannot be a parent port."
    return Refusal(409, message, "ParentPortInUse")


def _check_enabled(trunk: Row) -> None:
    if not trunk["admin_state_up"]:
        raise Refusal(409, f"Trunk {trunk['id']} is currently disabled.", "TrunkDisabled")


def _vlan(provider: Row, entry: Row) -> int:
    kind, vlan = entry.get("segmentation_type"), entry.get("segmentation_id")
    if kind == "inherit" and provider.get("provider:network_type") == "vlan":
        kind, vlan = "vlan", provider["provider:segmentation_id"]
    if kind != "vlan":
        raise invalid_input(f"Unknown segmentation_type '{kind}'")
    if vlan is None or not 1 <= vlan <= 4094:
        raise invalid_input(f"Segmentation ID '{vlan}' is not in range")
    return int(vlan)


def _carry(state: State, trunk: Row, entries: list[Row]) -> None:
    state.trunks.update(trunk, sub_ports=entries, _sub_ports=[each["port_id"] for each in entries])


def _add(state: State, caller: Caller, trunk: Row, entry: Row) -> None:
    port = ports.PORTS.find(state, caller, entry["port_id"])
    network = state.networks[port["network_id"]]
    vlan = _vlan(networks.provider(state, network), entry)
    _check_untrunked(state, port)
    if port["device_id"]:
        raise port_in_use(port)
    mtu = state.networks[state.ports[trunk["port_id"]]["network_id"]]["mtu"]
    if network["mtu"] > mtu:
        raise Refusal(
            409,
            f"MTU {network['mtu']} of subport {port['id']} cannot be greater than MTU {mtu} of "
            f"trunk {trunk['id']}.",
            "SubPortMtuGreaterThanTrunkPortMtu",
        )
    if any(other["segmentation_id"] == vlan for other in trunk["sub_ports"]):
        message = f"segmentation_id {vlan} is already in use on trunk {trunk['id']}."
        raise Refusal(409, message, "DuplicateSubPort")
    added = {"port_id": port["id"], "segmentation_type": "vlan", "segmentation_id": vlan}
    _carry(state, trunk, [*trunk["sub_ports"], added])
    ports.bind(state, port, trunk["id"], "trunk:subport")


def _create(state: State, caller: Caller, fields: Row) -> Row:
    parent = ports.PORTS.find(state, caller, fields["port_id"])
    _check_untrunked(state, parent)
    if parent["device_owner"].startswith("network:"):
        raise _not_a_parent(parent)
    trunk = insert(state, state.trunks, fields | {"sub_ports": [], "_sub_ports": []}, revision=0)
    for entry in fields["sub_ports"]:
        _add(state, caller, trunk, entry)
    return trunk


def _delete(state: State, caller: Caller, trunk: Row) -> None:
    _check_enabled(trunk)
    for port_id in trunk["_sub_ports"]:
        ports.bind(state, state.ports[port_id], "", "")
    state.trunks.remove(trunk)


def _view(state: State, trunk: Row) -> Row:
    return {**public(trunk), "status": state.ports[trunk["port_id"]]["status"]}


def _asked(trunk: Row, body: Row) -> list[Row]:
    _check_enabled(trunk)
    return list(a.required("sub_ports", body, _SUB_PORTS))


def add_subports(state: State, caller: Caller, trunk: Row, body: Row) -> Row:
    for entry in _asked(trunk, body):
        _add(state, caller, trunk, entry)
    revise(state, trunk)
    return _view(state, trunk)


def remove_subports(state: State, caller: Caller, trunk: Row, body: Row) -> Row:
    for port_id in (entry["port_id"] for entry in _asked(trunk, body)):
        if port_id not in trunk["_sub_ports"]:
            message = f"SubPort {port_id} on trunk {trunk['id']} could not be found."
            raise Refusal(404, message, "SubPortNotFound")
        _carry(state, trunk, [each for each in trunk["sub_ports"] if each["port_id"] != port_id])
        ports.bind(state, state.ports[port_id], "", "")
    revise(state, trunk)
    return _view(state, trunk)


def get_subports(state: State, caller: Caller, trunk: Row, body: Row) -> Row:
    return {"sub_ports": trunk["sub_ports"]}


TRUNKS = Collection(
    "trunk",
    missing=("TrunkNotFound", "Trunk {} could not be found."),
    attributes={
        "name": a.NAME,
        "description": a.NAME,
        "admin_state_up": a.ENABLED,
        "port_id": Attribute(a.uuid, REQUIRED, put=False),
        "sub_ports": Attribute(_SUB_PORTS, [], put=False),
    },
    read_only=("status",),
    create=_create,
    update=just_revise,
    delete=_delete,
    view=_view,
)
