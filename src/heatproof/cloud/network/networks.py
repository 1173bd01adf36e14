"""Networks."""

from heatproof.cloud.checks import nullable
from heatproof.cloud.network import attributes as a
from heatproof.cloud.network import qos, security_groups, sharing
from heatproof.cloud.network.attributes import Attribute
from heatproof.cloud.network.collection import Collection, insert, revise
from heatproof.cloud.network.errors import invalid_input
from heatproof.cloud.state import State
from heatproof.cloud.tables import Row, public
from heatproof.cloud.web import Caller, Refusal, not_implemented

GATEWAY = "network:router_gateway"
FLOATING_IP = "network:floatingip"

_TYPE, _PHYSICAL, _SEGMENT = _PROVIDER = (
    "provider:network_type",
    "provider:physical_network",
    "provider:segmentation_id",
)
# For each type: its largest MTU, its highest segmentation id, and the error for one that is taken.
_TYPES = {
    "flat": (1500, 0, "FlatNetworkInUse"),
    "vlan": (1500, 4094, "VlanIdInUse"),
    "vxlan": (1450, 2**24 - 1, "TunnelIdInUse"),
}
_PROVIDER_CHECKS = {
    _TYPE: a.choice(*_TYPES),
    _PHYSICAL: nullable(a.string),
    _SEGMENT: nullable(a.integer),
}


def _only_segment(fields: Row) -> Row:
    """The provider's fields, if they come as a list of segments, as OpenTofu sends them."""
    segments = fields.pop("segments", [])
    if segments and any(name in fields for name in _PROVIDER):
        message = "Segments and provider values cannot both be set."
        raise Refusal(400, message, "SegmentsSetInConjunctionWithProviders")
    if len(segments) > 1:
        raise not_implemented("networks with several segments")
    return segments[0] if segments else {}


def _mtu(network: Row) -> int:
    largest = _TYPES[network[_TYPE]][0]
    mtu: int = network.get("mtu") or largest
    if mtu > largest:
        raise invalid_input(f"Requested MTU is too big, maximum is {largest}")
    if mtu < 68:
        raise invalid_input("Requested MTU is too small, minimum is 68")
    return mtu


def _segment(state: State, network: Row) -> Row:
    """The provider's fields, with those that were left out filled in."""
    kind, physical, number = (network.get(name) for name in _PROVIDER)
    if kind is None and (physical or number is not None):
        raise invalid_input("network_type required")
    kind = kind or "vxlan"
    _, highest, error = _TYPES[kind]
    if kind == "vxlan" and physical:
        raise invalid_input(f"{_PHYSICAL} specified for vxlan network")
    if kind == "flat" and not physical:
        raise invalid_input("physical_network required for flat provider network")
    if number is not None and not 1 <= number <= highest:
        raise invalid_input(f"segmentation_id {number} is not valid for a {kind} network")
    physical = physical or ("physnet1" if kind == "vlan" else None)
    taken = {
        other[_SEGMENT]
        for other in state.networks.rows.values()
        if (other[_TYPE], other[_PHYSICAL]) == (kind, physical) and other["id"] != network.get("id")
    }
    if number is None and highest:
        first = state.random.randint(1, 2000)
        candidates = ((first + step) % highest + 1 for step in range(highest))
        number = next((each for each in candidates if each not in taken), first)
    if number in taken:
        raise Refusal(409, f"Unable to create the network. Its {kind} segment is in use.", error)
    return {_TYPE: kind, _PHYSICAL: physical, _SEGMENT: number}


def _check_default(state: State, network: Row) -> None:
    if not (network["is_default"] and network["router:external"]):
        return
    for other in state.networks.rows.values():
        if other["is_default"] and other["router:external"] and other["id"] != network.get("id"):
            message = f"A default external network already exists: {other['id']}."
            raise Refusal(409, message, "DefaultExternalNetworkExists")


def _create(state: State, caller: Caller, fields: Row) -> Row:
    security_groups.default_group(state, fields["project_id"])
    fields |= _only_segment(fields)
    fields |= _segment(state, fields)
    _check_default(state, fields)
    policy_id = fields["qos_policy_id"] or qos.default_policy_id(state, fields["project_id"])
    fields |= {"mtu": _mtu(fields), "qos_policy_id": policy_id}
    return insert(state, state.networks, fields | {"status": "ACTIVE", "availability_zones": []})


def _borrowers(state: State, network: Row) -> list[str]:
    ports = state.ports.where("network_id", network["id"])
    return [port["project_id"] for port in ports if port["project_id"]]


def outside_users(state: State, network: Row) -> list[str]:
    """The projects with a router's gateway or a floating IP on it."""
    ports = state.ports.where("network_id", network["id"])
    devices = (port["device_id"] for port in ports if not port["project_id"])
    rows = (state.routers.get(each) or state.floatingips.get(each) for each in devices)
    return [row["project_id"] for row in rows if row]


def _update(state: State, caller: Caller, network: Row, changes: Row) -> None:
    ports = state.ports.where("network_id", network["id"])
    if changes.get("router:external") is False and any(
        port["device_owner"] == GATEWAY for port in ports
    ):
        raise Refusal(
            409,
            f"External network {network['id']} cannot be updated to be made non-external, "
            "since it has existing gateway ports.",
            "ExternalNetworkInUse",
        )
    strangers = set(_borrowers(state, network)) - set(sharing.chosen_projects(state, network))
    if network["shared"] and changes.get("shared") is False and strangers:
        raise Refusal(
            409,
            f"Unable to reconfigure sharing settings for network {network['name']}. "
            "Multiple tenants are using it.",
            "InvalidSharedSetting",
        )
    moved = [name for name in _PROVIDER if changes.get(name, network[name]) != network[name]]
    if moved and (moved != [_SEGMENT] or network[_TYPE] != "vlan"):
        raise invalid_input(f"Plugin does not support updating provider attributes: {moved}")
    if moved:
        changes |= _segment(state, network | changes)
    _check_default(state, network | changes)
    revise(state, network, changes | {"mtu": _mtu(network | changes)})


def _delete(state: State, caller: Caller, network: Row) -> None:
    if ports := state.ports.where("network_id", network["id"]):
        raise Refusal(
            409,
            f"Unable to complete operation on network {network['id']}. There are one or more "
            "ports still in use on the network, id for these ports is: "
            f"{','.join(port['id'] for port in ports)}.",
            "NetworkInUse",
        )
    state.subnets.remove_where("network_id", network["id"])
    state.networks.remove(network)


def _view(state: State, network: Row) -> Row:
    view = public(network)
    subnets = state.subnets.where("network_id", network["id"])
    view["subnets"] = [subnet["id"] for subnet in subnets]
    view["ipv4_address_scope"] = view["ipv6_address_scope"] = None
    for subnet in subnets:
        if pool := state.subnetpools.get(subnet["subnetpool_id"]):
            view[f"ipv{subnet['ip_version']}_address_scope"] = pool["address_scope_id"]
    if not network["router:external"]:
        del view["is_default"]
    return view


NETWORKS = Collection(
    "network",
    missing=("NetworkNotFound", "Network {} could not be found."),
    attributes={
        "name": a.NAME,
        "description": a.NAME,
        "admin_state_up": a.ENABLED,
        "port_security_enabled": Attribute(a.boolean, True, role="member"),
        "mtu": Attribute(a.integer),
        "dns_domain": Attribute(a.dns_domain, ""),
        "qos_policy_id": qos.POLICY_ID,
        "availability_zone_hints": a.ZONE_HINTS,
        "vlan_transparent": Attribute(a.boolean, False, put=False),
        "qinq": Attribute(a.boolean, False, put=False),
        "shared": Attribute(a.boolean, False, role="admin"),
        "router:external": Attribute(a.boolean, False, role="admin"),
        "is_default": Attribute(a.boolean, False, role="admin"),
        **{name: Attribute(check, role="admin") for name, check in _PROVIDER_CHECKS.items()},
        "segments": Attribute(a.items(a.mapping({}, _PROVIDER_CHECKS)), put=False, role="admin"),
    },
    read_only=(
        "status",
        "subnets",
        "availability_zones",
        "ipv4_address_scope",
        "ipv6_address_scope",
    ),
    create=_create,
    update=_update,
    delete=_delete,
    view=_view,
    borrowers=_borrowers,
    admin_view=_PROVIDER,
)
