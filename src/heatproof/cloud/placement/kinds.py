"""Placement's tables."""

from heatproof.cloud.tables import Kind


class PlacementTables:
    resource_providers = Kind("name")
    allocations = Kind("project_id", "_providers")
    custom_traits = Kind()
    custom_resource_classes = Kind()
