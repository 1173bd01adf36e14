"""Ports."""

from heatproof.cloud.checks import nullable
from heatproof.cloud.network import addresses, port_fields, qos, security_groups
from heatproof.cloud.network import attributes as a
from heatproof.cloud.network.attributes import REQUIRED, Attribute
from heatproof.cloud.network.collection import Collection, insert, revise
from heatproof.cloud.network.errors import bad_request
from heatproof.cloud.network.networks import FLOATING_IP, GATEWAY, NETWORKS
from heatproof.cloud.state import State
from heatproof.cloud.tables import Row, public
from heatproof.cloud.web import Caller, Refusal

DISASSOCIATED = {"port_id": None, "fixed_ip_address": None, "router_id": None}

_NEUTRON = Caller(project_id="service", is_admin=True)
_FOR_THE_NETWORKS_OWNER = (
    "mac_address",
    "port_security_enabled",
    "allowed_address_pairs",
    "fixed_ips:ip_address",
)
_BINDING = ("binding:vif_type", "binding:vif_details")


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


def _entitled(state: State, caller: Caller, rule: str, port: Row) -> bool:
    """Some things only the network's owner may do, and some not even to another's port."""
    action, _, attribute = rule.partition(":")
    if rule == "delete_port":
        return not port["device_owner"].startswith(("compute:", "baremetal:", "manila:"))
    if rule in ("update_port", "update_port:tags"):
        return caller.owns(port)
    network = state.networks[port["network_id"]]
    if caller.owns(network):
        return True
    if rule == "create_port":
        return NETWORKS.is_shared(state, caller, network)
    if attribute == "device_owner":
        return not port["device_owner"].startswith("network:")
    if attribute == "fixed_ips":
        return action == "create_port"
    return attribute not in _FOR_THE_NETWORKS_OWNER


def _check_device(state: State, caller: Caller, port: Row) -> None:
    router = state.routers.get(port["device_id"])
    if router and port["device_owner"] in addresses.INTERFACES and not caller.owns(router):
        message = f"The following device_id {router['id']} is not owned by your project."
        raise Refusal(409, message, "DeviceIDNotOwnedByProject")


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
        mac_address = fields.get("mac_address") or port["mac_address"]
        fields["allowed_address_pairs"] = [{"mac_address": mac_address, **pair} for pair in pairs]
    if "extra_dhcp_opts" in fields:  # An update merges, and a null value removes.
        given = [{"ip_version": 4, **option} for option in fields["extra_dhcp_opts"]]
        merged = {(o["opt_name"], o["ip_version"]): o for o in port["extra_dhcp_opts"] + given}
        fields["extra_dhcp_opts"] = [o for o in merged.values() if o["opt_value"] is not None]
    if "dns_name" in fields:  # Neutron ignores it while its own domain is the default one.
        fields["dns_name"] = ""


def _create(state: State, caller: Caller, fields: Row) -> Row:
    network = state.networks[fields["network_id"]]
    _check_device(state, caller, fields)
    fields.pop("tags", None)  # Accepted and dropped.
    if fields.get("mac_address"):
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
    return insert(state, state.ports, fields | {"status": "DOWN"})


def _update(state: State, caller: Caller, port: Row, changes: Row) -> None:
    if "device_id" in changes or "device_owner" in changes:
        _check_device(state, caller, port | changes)
    if changes.get("mac_address", "") is None:
        changes["mac_address"] = _new_mac(state)
    has_new_mac = changes.get("mac_address", port["mac_address"]) != port["mac_address"]
    if has_new_mac:
        if port["binding:host_id"]:
            message = f"Unable to complete operation on port {port['id']}, port is already bound."
            raise Refusal(409, message, "PortBound")
        _check_mac(state, port["network_id"], changes["mac_address"])
    _complete(state, caller, port, changes)
    _check_security(port | changes, groups_given="security_groups" in changes)
    if "fixed_ips" in changes:
        changes |= addresses.held(addresses.allocate(state, port, changes["fixed_ips"]))
        _check_readdressing(state, port, changes["fixed_ips"])
    after = port | changes
    if has_new_mac and after["device_owner"] not in addresses.INTERFACES:
        changes |= addresses.held(
            addresses.for_new_mac(state, after["fixed_ips"], after["mac_address"])
        )
    revise(state, port, changes | _status(after))


def _status(port: Row) -> Row:
    is_plugged = port["binding:host_id"] and port["device_id"]
    return {"status": "ACTIVE" if is_plugged and port["admin_state_up"] else "DOWN"}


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
    for forwarding in list(state.port_forwardings.where("internal_port_id", port["id"])):
        if forwarding["internal_ip_address"] not in kept:
            stop_forwarding(state, forwarding)


def _is_routers(state: State, port: Row) -> bool:
    if port["device_owner"] == FLOATING_IP:
        return port["device_id"] in state.floatingips.rows
    owned = port["device_owner"] in (*addresses.INTERFACES, GATEWAY)
    return owned and port["device_id"] in state.routers.rows


def _delete(state: State, caller: Caller, port: Row) -> None:
    for field, part, kind in (
        ("port_id", "parent port", "TrunkParent"),
        ("_sub_ports", "subport", "SubPort"),
    ):
        if trunk := state.trunks.first(field, port["id"]):
            message = f"Port {port['id']} is currently a {part} for trunk {trunk['id']}."
            raise Refusal(409, message, f"PortInUseAs{kind}")
    if _is_routers(state, port):
        raise Refusal(
            409,
            f"Port {port['id']} cannot be deleted directly via the port API: "
            f"has device owner {port['device_owner']}.",
            "ServicePortInUse",
        )
    remove(state, port)


def remove(state: State, port: Row) -> None:
    """Delete it for its device. One that a trunk holds is only taken back."""
    if state.trunks.where("port_id", port["id"]) or state.trunks.where("_sub_ports", port["id"]):
        bind(state, port, "", "")
        return
    for forwarding in list(state.port_forwardings.where("internal_port_id", port["id"])):
        stop_forwarding(state, forwarding)
    for floating_ip in list(state.floatingips.where("port_id", port["id"])):
        revise(state, floating_ip, DISASSOCIATED)
    state.ports.remove(port)


def stop_forwarding(state: State, forwarding: Row) -> None:
    state.port_forwardings.remove(forwarding)
    floating_ip = state.floatingips[forwarding["floatingip_id"]]
    was_last = not state.port_forwardings.where("floatingip_id", floating_ip["id"])
    revise(state, floating_ip, DISASSOCIATED if was_last else None)


def service_port(state: State, project_id: str, body: Row, fixed_ips: list[Row] | None) -> Row:
    """A port that Neutron makes for itself, outside any quota."""
    fields = PORTS.creation_fields(
        _NEUTRON, {**body, "fixed_ips": fixed_ips} if fixed_ips else body
    )
    return _create(state, _NEUTRON, fields | {"project_id": project_id})


def bind(state: State, port: Row, device_id: str, owner: str, host: str = "") -> None:
    """Give the port to a device, or with empty values take it back."""
    changes = {"device_id": device_id, "device_owner": owner, "binding:host_id": host}
    subnets = state.subnets.where("network_id", port["network_id"])
    if host and not port["fixed_ips"] and any(each.get("segment_id") for each in subnets):
        changes |= addresses.held(addresses.allocate(state, port | changes, None))
    revise(state, port, changes | _status(port | changes))


def _view(state: State, port: Row) -> Row:
    view = public(port)
    view["qos_network_policy_id"] = state.networks[port["network_id"]]["qos_policy_id"]
    view["binding:vif_type"] = "ovs" if port["binding:host_id"] else "unbound"
    view["binding:vif_details"] = {}
    if trunk := state.trunks.first("port_id", port["id"]):
        carried = [
            entry | {"mac_address": state.ports[entry["port_id"]]["mac_address"]}
            for entry in trunk["sub_ports"]
        ]
        view["trunk_details"] = {"trunk_id": trunk["id"], "sub_ports": carried}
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
        "mac_address": Attribute(nullable(a.mac), role="member", put_role="manager"),
        "fixed_ips": Attribute(
            lambda value: [] if value is None else port_fields.fixed_ip_list(value),
            role="member",
            parts={"ip_address": "member", "subnet_id": "member"},
        ),
        "device_id": Attribute(a.string, "", role="member"),
        "device_owner": Attribute(a.string, "", role="member"),
        "security_groups": Attribute(a.items(a.uuid)),
        "port_security_enabled": Attribute(a.boolean, role="member"),
        "allowed_address_pairs": Attribute(
            port_fields.address_pairs,
            [],
            role="member",
            parts={"ip_address": "member", "mac_address": "member"},
        ),
        "extra_dhcp_opts": Attribute(a.items(port_fields.DHCP_OPTION), []),
        "dns_name": Attribute(a.dns_name, ""),
        "qos_policy_id": qos.POLICY_ID,
        "binding:vnic_type": Attribute(port_fields.VNIC_TYPE, "normal", role="member"),
        "binding:host_id": Attribute(lambda value: a.string(value or ""), "", role="admin"),
        "binding:profile": Attribute(port_fields.profile, {}, role="service"),
        "tags": Attribute(a.items(a.string), put=False),
    },
    read_only=("status", "dns_assignment", "qos_network_policy_id", "trunk_details", *_BINDING),
    create=_create,
    update=_update,
    delete=_delete,
    view=_view,
    admin_view=("binding:host_id", "binding:profile", *_BINDING),
    container=NETWORKS,
    entitled=_entitled,
)
