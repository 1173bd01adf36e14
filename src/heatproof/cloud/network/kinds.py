"""Neutron's tables."""

from heatproof.cloud.tables import Kind

_COMMON = ("project_id", "name", "description")
_SHAREABLE = (*_COMMON, "_public")


class NetworkTables:
    networks = Kind(*_SHAREABLE)
    subnets = Kind(*_COMMON, "network_id", "subnetpool_id")
    segments = Kind(*_COMMON, "network_id")
    ports = Kind(
        *_COMMON,
        "network_id",
        "device_id",
        "mac_address",
        "security_groups",
        "_subnets",
        "_addresses",
    )
    routers = Kind(*_COMMON)
    floatingips = Kind(*_COMMON, "port_id", "router_id")
    port_forwardings = Kind("project_id", "floatingip_id", "internal_port_id")
    security_groups = Kind(*_SHAREABLE, "_default_of")
    security_group_rules = Kind(
        *_COMMON, "security_group_id", "remote_group_id", "remote_address_group_id", "_identity"
    )
    address_groups = Kind(*_SHAREABLE)
    address_scopes = Kind(*_SHAREABLE)
    subnetpools = Kind(*_SHAREABLE, "address_scope_id")
    rbac_policies = Kind("project_id", "object_id", "target_tenant")
    qos_policies = Kind(*_SHAREABLE)
    qos_rules = Kind("project_id", "qos_policy_id")
    trunks = Kind(*_COMMON, "port_id", "_sub_ports")
