"""Designate's tables."""

from heatproof.cloud.tables import Kind


class DnsTables:
    dns_zones = Kind("project_id")
    dns_recordsets = Kind("zone_id", "project_id")
