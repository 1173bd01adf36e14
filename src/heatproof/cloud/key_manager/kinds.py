"""Barbican's tables."""

from heatproof.cloud.tables import Kind


class KeyManagerTables:
    secrets = Kind("project_id")
    secret_containers = Kind("project_id")
    secret_orders = Kind("project_id")
