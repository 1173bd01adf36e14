"""Keystone's tables. `_name` is a name in lower case, since Keystone ignores case."""

from heatproof.cloud.tables import Kind


class IdentityTables:
    domains = Kind("_name")
    projects = Kind("name", "_name", "parent_id")
    users = Kind("_name")
    groups = Kind("_name")
    memberships = Kind("user_id", "group_id")
    roles = Kind("_name")
    implications = Kind("prior_id")
    assignments = Kind("user_id", "group_id")
    application_credentials = Kind("user_id")
    access_rules = Kind("user_id")
    credentials = Kind("user_id")
    trusts = Kind()
    tokens = Kind("user_id")
    regions = Kind("parent_region_id")
    catalog_services = Kind()
    endpoints = Kind("service_id", "region_id")
