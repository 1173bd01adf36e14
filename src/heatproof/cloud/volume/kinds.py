"""Cinder's tables."""

from heatproof.cloud.tables import Kind


class VolumeTables:
    volume_types = Kind("name")
    volumes = Kind("project_id", "name", "volume_type_id", "_metadata")
    snapshots = Kind("project_id", "name", "volume_id", "_metadata")
    backups = Kind("project_id", "name", "volume_id", "parent_id")
    volume_attachments = Kind("server_id", "volume_id")
