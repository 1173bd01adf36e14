"""Ports."""

from typing import Any

from heatproof.cloud.checks import Invalid, nullable
from heatproof.cloud.network import addresses, security_groups
from heatproof.cloud.network import attributes as a
from heatproof.cloud.network.attributes import REQUIRED, Attribute
from heatproof.cloud.network.collection import Collection, insert, revise
from heatproof.cloud.network.errors import bad_request, forbidden
from heatproof.cloud.network.networks import NETWORKS
from heatproof.cloud.state import State
from heatproof.cloud.tables import Row, public
from heatproof.cloud.web import Caller, Refusal

GATEWAY = "network:router_gateway"
FLOATING_IP = "network:floatingip"
DISASSOCIATED = {"port_id": None, "fixed_ip_address": None, "router_id": None}

_NEUTRON = Caller(project_id="service", is_admin=True)
_VNIC_TYPES = (
    *("normal", "direct", "macvtap", "baremetal", "direct-physical", "virtio-forwarder"),
    *("smart-nic", "vdpa", "accelerator-direct", "accelerator-direct-physical", "remote-managed"),
)
_DHCP_OPTION = a.mapping(
    {"opt_name": a.not_blank, "opt_value": nullable(a.string)}, {"ip_version": a.integer}
)
_FIXED_IP = a.mapping({}, {"subnet_id": a.uuid, "ip_address": a.ip})


def fixed_ip_list(value: Any) -> list[Row]:
    """A subnet may be named twice, for two addresses. An address may not."""
    if not isinstance(value, list):
        raise Invalid(f"Invalid data format for fixed IP: '{value}'")
    entries, seen = [_FIXED_IP(entry) for entry in value], set()
    for ip_address in (entry["ip_address"] for entry in entries if "ip_address" in entry):
        if ip_address in seen:
            raise Invalid(f"Duplicate IP address '{ip_address}'")
        seen.add(ip_address)
    return entries


def _ip_or_cidr(value: Any) -> Any:
    (a.cidr if "/" in a.string(value) else a.ip)(value)
    return value


def _profile(value: Any) -> Any:
    if value is not None and not isinstance(value, dict):
        raise Invalid(f"'{value}' is not a dictionary")
    return value or {}


def _new_mac(state: State) -> str:
    while True:
        mac_address = "fa:16:3e:" + state.random.randbytes(3).hex(":")
        if not state.ports.where("mac_address", mac_address):
            return mac_address


def _check_mac(state: State, network_id: str, mac_address: str) -> None:
    if any(p["network_id"] == network_id for p in state.ports.where("mac_address", mac_address)):
        raise Refusal(
            409,
            f"Unable to complete operation for network {network_id}. "
            f"The mac address {mac_address} is in use.",
            "MacAddressInUse",
        )


def _check_policy(caller: Caller, verb: str, network: Row, fields: Row) -> None:
    """What only the owner of a shared network may do on it."""
    if caller.owns(network):
        return
    if verb == "create" and not network["shared"]:
        raise forbidden("create_port")
    for name in ("mac_address", "port_security_enabled", "allowed_address_pairs"):
        if fields.get(name, []) != []:
            raise forbidden(f"{verb}_port", name)
    if "fixed_ips" in fields and (
        verb == "update" or any("ip_address" in entry for entry in fields["fixed_ips"])
    ):
        raise forbidden(f"{verb}_port", "fixed_ips")
    if fields.get("device_owner", "").startswith("network:"):
        raise forbidden(f"{verb}_port", "device_owner")


def _check_security(port: Row, groups_given: bool) -> None:
    if port["port_security_enabled"]:
        return
    if port["allowed_address_pairs"]:
        message = "Port Security must be enabled in order to have allowed address pairs on a port."
        raise Refusal(409, message, "AddressPairAndPortSecurityRequired")
    if port["security_groups"] and groups_given:
        raise Refusal(
            400,
            "Port security must be enabled and port must have an IP address in order to use "
            "security groups.",
            "PortSecurityAndIPRequiredForSecurityGroups",
        )
    if port["security_groups"]:
        raise Refusal(
            409,
            "Port has security group associated. Cannot disable port security or IP address "
            "until security group is removed.",
            "PortSecurityPortHasSecurityGroup",
        )


def _complete(state: State, caller: Caller, port: Row, fields: Row) -> None:
    """Fill in what the request may leave out. `port` is how it was before."""
    for group_id in fields.get("security_groups", ()):
        security_groups.SECURITY_GROUPS.find(state, caller, group_id)
    if pairs := fields.get("allowed_address_pairs"):
        if len(pairs) > 10:
            message = "The number of allowed address pair exceeds the maximum 10."
            raise Refusal(400, message, "AllowedAddressPairExhausted")
        mac_address = fields.get("mac_address") or port["mac_address"]
        fields["allowed_address_pairs"] = [{"mac_address": mac_address, **pair} for pair in pairs]
    if "extra_dhcp_opts" in fields:  # An update merges, and a null value removes.
        given = [{"ip_version": 4, **option} for option in fields["extra_dhcp_opts"]]
        merged = {(o["opt_name"], o["ip_version"]): o for o in port["extra_dhcp_opts"] + given}
        fields["extra_dhcp_opts"] = [o for o in merged.values() if o["opt_value"] is not None]
    if "dns_name" in fields:  # Neutron ignores it while its own domain is the default one.
        fields["dns_name"] = ""


def _create(state: State, caller: Caller, fields: Row) -> Row:
    network = NETWORKS.find(state, caller, fields["network_id"])
    _check_policy(caller, "create", network, fields)
    fields.pop("tags", None)  # Accepted and dropped.
    if "mac_address" in fields:
        _check_mac(state, network["id"], fields["mac_address"])
    else:
        fields["mac_address"] = _new_mac(state)
    trusted = fields["device_owner"].startswith("network:")
    fields.setdefault("port_security_enabled", network["port_security_enabled"] and not trusted)
    _complete(state, caller, {"extra_dhcp_opts": []}, fields)
    if "security_groups" not in fields:
        guarded = fields["port_security_enabled"] and not trusted
        default = [security_groups.default_group(state, fields["project_id"])] if guarded else []
        fields["security_groups"] = [group["id"] for group in default]
    _check_security(fields, groups_given=True)
    wanted = fields.pop("fixed_ips", None)
    fields |= addresses.held(addresses.allocate(state, fields, wanted))
    return insert(state, state.ports, fields | {"status": "DOWN", "qos_network_policy_id": None})


def _update(state: State, caller: Caller, port: Row, changes: Row) -> None:
    _check_policy(caller, "update", state.networks[port["network_id"]], changes)
    if "mac_address" in changes and not caller.is_admin:
        raise forbidden("update_port", "mac_address")
    if changes.get("mac_address", port["mac_address"]) != port["mac_address"]:
        if port["binding:host_id"]:
            message = f"Unable to complete operation on port {port['id']}, port is already bound."
            raise Refusal(409, message, "PortBound")
        _check_mac(state, port["network_id"], changes["mac_address"])
    _complete(state, caller, port, changes)
    _check_security(port | changes, groups_given="security_groups" in changes)
    if "fixed_ips" in changes:
        changes |= addresses.held(addresses.allocate(state, port, changes["fixed_ips"]))
        _check_readdressing(state, port, changes["fixed_ips"])
    revise(state, port, changes)


def _check_readdressing(state: State, port: Row, fixed_ips: list[Row]) -> None:
    if fixed_ips != port["fixed_ips"] and _is_routers(state, port):
        raise bad_request("port", "Can not update the IP address of a port that a router uses")
    kept = [fixed_ip["ip_address"] for fixed_ip in fixed_ips]
    for floating_ip in state.floatingips.where("port_id", port["id"]):
        if floating_ip["fixed_ip_address"] not in kept:
            raise bad_request(
                "port",
                f"Cannot update the fixed_ips of the port {port['id']}, because its original "
                "fixed_ip has been associated to a floating ip",
            )


def _is_routers(state: State, port: Row) -> bool:
    if port["device_owner"] == FLOATING_IP:
        return port["device_id"] in state.floatingips.rows
    owned = port["device_owner"] in (addresses.ROUTER_INTERFACE, GATEWAY)
    return owned and port["device_id"] in state.routers.rows


def _delete(state: State, caller: Caller, port: Row) -> None:
    if port["device_owner"].startswith("compute:") and not caller.is_admin:
        raise forbidden("delete_port")
    if _is_routers(state, port):
        raise Refusal(
            409,
            f"Port {port['id']} cannot be deleted directly via the port API: "
            f"has device owner {port['device_owner']}.",
            "ServicePortInUse",
        )
    remove(state, port)


def remove(state: State, port: Row) -> None:
    for floating_ip in list(state.floatingips.where("port_id", port["id"])):
        revise(state, floating_ip, DISASSOCIATED)
    state.ports.remove(port)


def service_port(state: State, project_id: str, body: Row, fixed_ips: list[Row] | None) -> Row:
    """A port that Neutron makes for itself, outside any quota."""
    fields = PORTS.creation_fields(
        _NEUTRON, {**body, "fixed_ips": fixed_ips} if fixed_ips else body
    )
    return _create(state, _NEUTRON, fields | {"project_id": project_id})


def bind(state: State, port: Row, device_id: str, owner: str, host: str = "") -> None:
    """Give the port to a device, or with empty values take it back."""
    changes = {"device_id": device_id, "device_owner": owner, "binding:host_id": host}
    revise(state, port, changes | {"status": "ACTIVE" if host else "DOWN"})


def _view(state: State, port: Row) -> Row:
    view = public(port)
    view["dns_assignment"] = []
    for fixed_ip in port["fixed_ips"]:
        ip_address = fixed_ip["ip_address"]
        hostname = "host-" + ip_address.replace(".", "-").replace(":", "-")
        view["dns_assignment"].append(
            {"ip_address": ip_address, "hostname": hostname, "fqdn": f"{hostname}.openstacklocal."}
        )
    return view


PORTS = Collection(
    "port",
    missing=("PortNotFound", "Port {} could not be found."),
    attributes={
        "name": a.NAME,
        "description": a.NAME,
        "network_id": Attribute(a.uuid, REQUIRED, put=False),
        "admin_state_up": a.ENABLED,
        "mac_address": Attribute(a.mac),
        "fixed_ips": Attribute(lambda value: [] if value is None else fixed_ip_list(value)),
        "device_id": a.NAME,
        "device_owner": a.NAME,
        "security_groups": Attribute(a.items(a.uuid)),
        "port_security_enabled": Attribute(a.boolean),
        "allowed_address_pairs": Attribute(
            a.items(a.mapping({"ip_address": _ip_or_cidr}, {"mac_address": a.mac})), []
        ),
        "extra_dhcp_opts": Attribute(a.items(_DHCP_OPTION), []),
        "dns_name": Attribute(a.dns_name, ""),
        "qos_policy_id": a.QOS_POLICY,
        "binding:vnic_type": Attribute(a.choice(*_VNIC_TYPES), "normal"),
        "binding:host_id": Attribute(lambda value: a.string(value or ""), "", admin=True),
        "binding:profile": Attribute(_profile, {}, admin=True),
        "tags": Attribute(a.items(a.string), put=False),
    },
    read_only=("status", "dns_assignment", "qos_network_policy_id"),
    create=_create,
    update=_update,
    delete=_delete,
    view=_view,
    admin_view=("binding:host_id", "binding:profile"),
)
