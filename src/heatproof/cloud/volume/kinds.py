"""Cinder's tables."""

from heatproof.cloud.tables import Kind


class VolumeTables:
    volume_types = Kind("name")
    default_types = Kind("volume_type_id")  # By the project's id.
    qos_specs = Kind("name")
    volumes = Kind("project_id", "name", "volume_type_id", "_metadata")
    snapshots = Kind("project_id", "name", "volume_id", "_metadata")
    backups = Kind("project_id", "name", "volume_id", "parent_id")
    transfers = Kind("project_id", "volume_id")
    volume_attachments = Kind("server_id", "volume_id")
