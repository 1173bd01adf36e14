"""Neutron's tables."""

from heatproof.cloud.tables import Kind

_COMMON = ("project_id", "name", "description")


class NetworkTables:
    networks = Kind(*_COMMON, "_public")
    subnets = Kind(*_COMMON, "network_id")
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
    security_groups = Kind(*_COMMON, "_default_of")
    security_group_rules = Kind(*_COMMON, "security_group_id", "remote_group_id", "_identity")
