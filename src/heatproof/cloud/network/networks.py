"""Networks."""

from heatproof.cloud.checks import nullable
from heatproof.cloud.network import attributes as a
from heatproof.cloud.network import security_groups
from heatproof.cloud.network.attributes import Attribute
from heatproof.cloud.network.collection import Collection, insert, revise
from heatproof.cloud.network.errors import invalid_input
from heatproof.cloud.state import State
from heatproof.cloud.tables import Row, public
from heatproof.cloud.web import Caller, Refusal

_LARGEST_MTU = 1450
_PROVIDER = ("provider:network_type", "provider:physical_network", "provider:segmentation_id")


def _mtu(value: object) -> int:
    mtu = a.integer(value) or _LARGEST_MTU
    if mtu > _LARGEST_MTU:
        raise invalid_input(f"Requested MTU is too big, maximum is {_LARGEST_MTU}")
    if mtu < 68:
        raise invalid_input("Requested MTU is too small, minimum is 68")
    return mtu


def _publicity(network: Row) -> Row:
    return {"_public": "yes" if network["shared"] or network["router:external"] else ""}


def _create(state: State, caller: Caller, fields: Row) -> Row:
    security_groups.default_group(state, fields["project_id"])
    defaults: Row = dict(
        zip(_PROVIDER, ("vxlan", None, state.random.randint(1, 2000)), strict=True)
    )
    defaults |= {"status": "ACTIVE", "availability_zones": []}
    defaults |= {"ipv4_address_scope": None, "ipv6_address_scope": None}
    return insert(state, state.networks, defaults | fields | _publicity(fields))


def _update(state: State, caller: Caller, network: Row, changes: Row) -> None:
    ports = state.ports.where("network_id", network["id"])
    if changes.get("router:external") is False and any(
        port["device_owner"] == "network:router_gateway" for port in ports
    ):
        raise Refusal(
            409,
            f"External network {network['id']} cannot be updated to be made non-external, "
            "since it has existing gateway ports.",
            "ExternalNetworkInUse",
        )
    if changes.get("shared") is False and any(
        port["project_id"] not in ("", network["project_id"]) for port in ports
    ):
        raise Refusal(
            409,
            f"Unable to reconfigure sharing settings for network {network['name']}. "
            "Multiple tenants are using it.",
            "InvalidSharedSetting",
        )
    revise(state, network, changes | _publicity(network | changes))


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
    view["subnets"] = [row["id"] for row in state.subnets.where("network_id", network["id"])]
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
        "port_security_enabled": a.ENABLED,
        "mtu": Attribute(_mtu, _LARGEST_MTU),
        "dns_domain": Attribute(a.dns_domain, ""),
        "qos_policy_id": a.QOS_POLICY,
        "availability_zone_hints": a.ZONE_HINTS,
        "vlan_transparent": Attribute(a.boolean, False, put=False),
        "qinq": Attribute(a.boolean, False, put=False),
        "shared": Attribute(a.boolean, False, admin=True),
        "router:external": Attribute(a.boolean, False, admin=True),
        "is_default": Attribute(a.boolean, False, admin=True),
        "provider:network_type": Attribute(a.choice("flat", "vlan", "vxlan"), admin=True),
        "provider:physical_network": Attribute(nullable(a.string), admin=True),
        "provider:segmentation_id": Attribute(nullable(a.integer), admin=True),
    },
    read_only=("status", "subnets", "availability_zones"),
    create=_create,
    update=_update,
    delete=_delete,
    view=_view,
    public_rows=lambda state: list(state.networks.where("_public", "yes")),
    admin_view=_PROVIDER,
)
