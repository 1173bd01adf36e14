"""Octavia's tables. A part of a load balancer names it, and the part that it belongs to."""

from heatproof.cloud.tables import Kind

_PART = ("project_id", "_balancer_id", "_parent_id")


class BalancerTables:
    load_balancers = Kind("project_id", "flavor_id", "availability_zone")
    lb_listeners = Kind(*_PART, "default_pool_id")
    lb_pools = Kind(*_PART)
    lb_members = Kind(*_PART)
    lb_monitors = Kind(*_PART)
    lb_policies = Kind(*_PART, "redirect_pool_id")
    lb_rules = Kind(*_PART)
    lb_flavors = Kind("name", "flavor_profile_id")
    lb_flavor_profiles = Kind()
    lb_zones = Kind("name", "availability_zone_profile_id")
    lb_zone_profiles = Kind()
