"""All of Octavia's types."""

from heatproof.resources.octavia import balancer, l7, offers, pool

OCTAVIA_TYPES = (
    *(balancer.LoadBalancer, balancer.Listener, pool.Pool, pool.PoolMember, pool.HealthMonitor),
    *(l7.L7Policy, l7.L7Rule, offers.Flavor, offers.FlavorProfile, offers.AvailabilityZone),
    *(offers.AvailabilityZoneProfile, offers.OctaviaQuota),
)
