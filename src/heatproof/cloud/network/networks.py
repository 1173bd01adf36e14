"""Networks."""

from heatproof.cloud.checks import nullable
from heatproof.cloud.network import attributes as a
from heatproof.cloud.network import qos, security_groups, segments, sharing
from heatproof.cloud.network.attributes import Attribute
from heatproof.cloud.network.collection import Collection, insert, revise
from heatproof.cloud.network.errors import invalid_input
from heatproof.cloud.state import State
from heatproof.cloud.tables import Row, public
from heatproof.cloud.web import Caller, Refusal

GATEWAY = "network:router_gateway"
FLOATING_IP = "network:floatingip"

_TYPE, _PHYSICAL, _SEGMENT = _PROVIDER = segments.PROVIDER
_PROVIDER_CHECKS = {
    _TYPE: a.choice(*segments.TYPES),
    _PHYSICAL: nullable(a.string),
    _SEGMENT: nullable(a.integer),
}


def _asked_segments(fields: Row) -> list[Row]:
    """Takes them out of the fields. OpenTofu sends even a single one as a list."""
    listed = fields.pop("segments", [])
    plain = {name: fields.pop(name) for name in _PROVIDER if name in fields}
    if listed and plain:
        message = "Segments and provider values cannot both be set."
        raise Refusal(400, message, "SegmentsSetInConjunctionWithProviders")
    return [segments.from_provider(each) for each in listed or [plain]]


def _mtu(state: State, network: Row) -> int:
    largest = segments.largest_mtu(segments.of(state, network))
    mtu: int = network.get("mtu") or largest
    if mtu > largest:
        raise invalid_input(f"Requested MTU is too big, maximum is {largest}")
    if mtu < 68:
        raise invalid_input("Requested MTU is too small, minimum is 68")
    return mtu


def provider(state: State, network: Row) -> Row:
    """With several segments there is a list, in the place of the three fields."""
    found = [segments.as_provider(each) for each in segments.of(state, network)]
    return {"segments": found} if found[1:] else found[0] if found else dict.fromkeys(_PROVIDER)


def _check_default(state: State, network: Row) -> None:
    if not (network["is_default"] and network["router:external"]):
        return
    for other in state.networks.rows.values():
        if other["is_default"] and other["router:external"] and other["id"] != network.get("id"):
            message = f"A default external network already exists: {other['id']}."
            raise Refusal(409, message, "DefaultExternalNetworkExists")


def _create(state: State, caller: Caller, fields: Row) -> Row:
    security_groups.default_group(state, fields["project_id"])
    first, *more = _asked_segments(fields)
    first = segments.reserve(state, first)
    _check_default(state, fields)
    policy_id = fields["qos_policy_id"] or qos.default_policy_id(state, fields["project_id"])
    fields |= {"qos_policy_id": policy_id, "status": "ACTIVE", "availability_zones": []}
    network = insert(state, state.networks, fields)
    segments.add_own(state, network, first)
    for asked in more:
        segments.add_own(state, network, segments.reserve(state, asked))
    state.networks.update(network, mtu=_mtu(state, network))
    return network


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
    had = provider(state, network)
    asked = {name: changes.pop(name) for name in _PROVIDER if name in changes}
    moved = [name for name in asked if asked[name] != had.get(name)]
    if moved and (moved != [_SEGMENT] or had.get(_TYPE) != "vlan"):
        raise invalid_input(f"Plugin does not support updating provider attributes: {moved}")
    if moved:
        reserved = segments.reserve(state, segments.from_provider(had | asked))
        revise(state, segments.of(state, network)[0], reserved)
    _check_default(state, network | changes)
    revise(state, network, changes | {"mtu": _mtu(state, network | changes)})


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
    state.segments.remove_where("network_id", network["id"])
    state.networks.remove(network)


def _view(state: State, network: Row) -> Row:
    # A row of an older format has the fields of the segment that it was made with.
    view = {name: value for name, value in public(network).items() if name not in _PROVIDER}
    view |= provider(state, network)
    subnets = state.subnets.where("network_id", network["id"])
    view["subnets"] = [subnet["id"] for subnet in subnets]
    view["l2_adjacency"] = len({subnet.get("segment_id") for subnet in subnets}) < 2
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
        "l2_adjacency",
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
    admin_view=(*_PROVIDER, "segments"),
)
