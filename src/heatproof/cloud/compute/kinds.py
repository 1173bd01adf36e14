"""Nova's tables."""

from heatproof.cloud.tables import Kind


class ComputeTables:
    hosts = Kind()
    aggregates = Kind("hosts")
    flavors = Kind()
    keypairs = Kind("user_id")
    server_groups = Kind("project_id")
    servers = Kind("project_id", "_name", "tags", "group_id", "host", "task_state")
    server_actions = Kind("server_id")
    migrations = Kind("server_id", "status")
    strays = Kind("server_id", "host")
    tombstones = Kind()
