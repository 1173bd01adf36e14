"""Octavia's types."""

from tests.engine.kit import ref, resource
from tests.resources.example_kit import Example, family, of, pair, quota


def balancer(**properties):
    return of("Octavia", "LoadBalancer", **{"vip_subnet": "private-subnet", **properties})


def listener(**properties):
    given = {"loadbalancer": ref("lb"), "protocol": "HTTP", "protocol_port": 80}
    return of("Octavia", "Listener", **given | properties)


def pool(**properties):
    return of("Octavia", "Pool", **{"protocol": "HTTP", "lb_algorithm": "ROUND_ROBIN"} | properties)


def profile(kind, key, data, changed):
    create = {"provider_name": "amphora", key: data, "name": "first"}
    update = {key: changed, "name": "new"}
    return Example(create, update, None, (f"lb_{kind}_profiles", update)), {**create, "name": None}


LB = {"lb": balancer()}
POOLS = LB | pair(pool(loadbalancer=ref("lb")))
LISTENING = LB | {"http": listener()}
REJECT = of("Octavia", "L7Policy", listener=ref("http"), action="REJECT")
FLAVOR_PROFILE, _FOR_FLAVORS = profile(
    "flavor", "flavor_data", "{}", '{"loadbalancer_topology": "SINGLE"}'
)
ZONE_PROFILE, _FOR_ZONES = profile(
    "zone", "availability_zone_data", "{}", '{"compute_zone": "nova"}'
)
OFFERS = {
    "flavors": of("Octavia", "FlavorProfile", **_FOR_FLAVORS),
    "flavor": of("Octavia", "Flavor", flavor_profile=ref("flavors"), name="large"),
    "zones": of("Octavia", "AvailabilityZoneProfile", **_FOR_ZONES),
    "zone": of("Octavia", "AvailabilityZone", availability_zone_profile=ref("zones"), name="east"),
    "net": resource("Net"),
    "sub": resource("Subnet", network=ref("net"), cidr="10.9.0.0/24"),
}

# fmt: off
EXAMPLES = family("OS::Octavia", {
    "LoadBalancer": Example(
        {"vip_subnet": ref("sub"), "vip_address": "10.9.0.9", "name": "web", "description": "a"},
        {"name": "new", "description": None, "admin_state_up": False},
        {"flavor": "large", "availability_zone": "east"},
        ("load_balancers", {"name": "new", "description": None, "vip_address": "10.9.0.9"}),
        OFFERS,
    ),
    "Listener": Example(
        listener(default_pool=ref("a"), allowed_cidrs=["10.1.0.0/16"])["properties"],
        {"default_pool": ref("b"), "connection_limit": 5, "allowed_cidrs": None},
        {"protocol": "TCP"},
        ("lb_listeners", {"default_pool_id": "<b>", "connection_limit": 5, "allowed_cidrs": None}),
        POOLS,
    ),
    "Pool": Example(
        pool(listener=ref("http"), session_persistence={"type": "HTTP_COOKIE"})["properties"],
        {"lb_algorithm": "SOURCE_IP", "session_persistence": None},
        {"protocol": "PROXY"},
        ("lb_pools", {"lb_algorithm": "SOURCE_IP", "session_persistence": None}),
        LISTENING,
    ),
    "PoolMember": Example(
        {"pool": ref("a"), "address": "10.1.0.5", "protocol_port": 80, "tags": ["b", "a"]},
        {"weight": 7, "tags": ["c"]},
        {"monitor_port": 8080, "subnet": "private-subnet"},
        ("lb_members", {"weight": 7, "tags": ["c"], "_parent_id": "<a>"}),
        POOLS,
    ),
    "HealthMonitor": Example(
        {"pool": ref("a"), "type": "HTTP", "delay": 5, "timeout": 4, "max_retries": 3,
         "url_path": "/health"},
        {"delay": 9, "url_path": None},
        {"type": "TCP"},
        ("lb_monitors", {"delay": 9, "url_path": "/"}),
        POOLS,
    ),
    "L7Policy": Example(
        {"listener": ref("http"), "action": "REDIRECT_TO_URL", "position": 1, "name": "away",
         "redirect_url": "https://example.test/"},
        {"action": "REDIRECT_TO_POOL", "redirect_url": None, "redirect_pool": ref("a")},
        {"listener": ref("other")},
        ("lb_policies", {"redirect_pool_id": "<a>", "redirect_url": None}),
        POOLS | LISTENING | {"other": listener(protocol_port=81)},
    ),
    "L7Rule": Example(
        {"l7policy": ref("a"), "type": "HEADER", "compare_type": "EQUAL_TO", "key": "X-A",
         "value": "a"},
        {"type": "PATH", "key": None, "value": "/api", "invert": True},
        {"l7policy": ref("b")},
        ("lb_rules", {"type": "PATH", "key": None, "value": "/api", "invert": True}),
        LISTENING | {"a": REJECT, "b": REJECT | {"depends_on": "a"}},
    ),
    "FlavorProfile": FLAVOR_PROFILE,
    "Flavor": Example(
        {"flavor_profile": ref("a"), "name": "small"},
        {"description": "new", "enabled": False},
        {"flavor_profile": ref("b")},
        ("lb_flavors", {"name": "small", "description": "new", "enabled": None}),
        pair(OFFERS["flavors"]),
    ),
    "AvailabilityZoneProfile": ZONE_PROFILE,
    "AvailabilityZone": Example(
        {"availability_zone_profile": ref("a"), "name": "west"},
        {"description": "new", "enabled": False},
        {"availability_zone_profile": ref("b")},
        ("lb_zones", {"description": "new", "enabled": None}),
        pair(OFFERS["zones"]),
    ),
    "Quota": quota("loadbalancer"),
})
# fmt: on
