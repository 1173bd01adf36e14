"""Keystone's tables."""

from heatproof.cloud.tables import Kind


class IdentityTables:
    projects = Kind("name")
    users = Kind("name")
    roles = Kind("name")
    assignments = Kind("user_id", "project_id")
    application_credentials = Kind("user_id")
    tokens = Kind("user_id")
