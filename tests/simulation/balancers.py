"""One seed of a whole load balancer with a floating IP and an alarm. A neighbour changes it too.

The promises are judged as for mixed examples. One more is added: a stack never has two of its own
changes to a load balancer under way, unless a fault has hidden the first from it.
"""

from random import Random

from heatproof.rig.bench import template_of
from tests.engine.kit import attr, ref, resource
from tests.resources.example_kit import of
from tests.resources.examples_octavia import balancer, listener, pool
from tests.simulation import mixtures
from tests.simulation.mixed import MixedStory
from tests.simulation.promises import Broken, require_none
from tests.simulation.world import goal_of

FIRST_SEED = 2_000_000
LBAAS = "/load-balancer/v2/lbaas"
_TABLES = ("load_balancers", "lb_listeners", "lb_pools", "lb_members", "lb_monitors")
_TABLES += ("lb_policies", "lb_rules")
# Each goal differs from the last in a few of these.
_CHOICES = {
    "name": (None, "web", "www"),
    "provider": ("amphora", "octavia"),
    "address": (None, "10.0.9.9"),
    "port": (80, 8080),
    "listens": ("HTTP", "TCP"),
    "speaks": ("HTTP", "PROXY"),
    "joined_by": ("pool", "listener"),
    "members": (0, 1, 2, 4),
    "weight": (1, 5),
    "monitor_port": (None, 81),
    "probe": (None, "HTTP", "TCP"),
    "policy": (None, "REJECT", "REDIRECT_TO_POOL"),
    "threshold": (None, 1, 2),
}


def held(world):
    """How many there are of each kind."""
    return {kind: count for kind in _TABLES if (count := len(world.cloud.tables[kind]))}


class Neighbour:
    """Someone else in the project. Their change leaves no trace but the time that it takes."""

    def __init__(self, world):
        self._world = world

    def change(self):
        paths = [f"{LBAAS}/loadbalancers/{id}" for id in self._world.cloud.tables["load_balancers"]]
        return any(self._world.api("PUT", path, {"loadbalancer": {}})[0] == 200 for path in paths)

    def keep_busy(self, changes):
        """Each follows the last with no gap."""
        if changes and self.change():
            pause_s = self._world.cloud.next_due() - self._world.clock.now()
            self._world.clock.after(pause_s + 1e-6, self.keep_busy, changes - 1)


def _resources(c):
    by_pool = c["joined_by"] == "pool"
    place = {"listener": ref("http")} if by_pool else {"loadbalancer": ref("lb")}
    member = of(
        "Octavia", "PoolMember", pool=ref("pool"), address="10.1.0.%index%", protocol_port=80,
        weight=c["weight"], monitor_port=c["monitor_port"],
    )  # fmt: skip
    found = {
        "lb": balancer(name=c["name"], provider=c["provider"], vip_address=c["address"]),
        "ip": resource("FloatingIP", floating_network="public", port_id=attr("lb", "vip_port_id")),
        "http": listener(
            name=c["name"], protocol=c["listens"], protocol_port=c["port"],
            default_pool=None if by_pool else ref("pool"),
        ),
        "pool": pool(protocol=c["speaks"], **place),
        "members": resource("ResourceGroup", count=c["members"], resource_def=member),
    }  # fmt: skip
    if c["probe"]:
        times = {"delay": 5, "timeout": 4, "max_retries": 3}
        found["probe"] = of("Octavia", "HealthMonitor", pool=ref("pool"), type=c["probe"], **times)
    if c["policy"] and c["listens"] == "HTTP":
        target = None if c["policy"] == "REJECT" else ref("pool")
        found["policy"] = of(
            "Octavia", "L7Policy", listener=ref("http"), action=c["policy"], redirect_pool=target
        )
        found["rule"] = of(
            "Octavia", "L7Rule", l7policy=ref("policy"), type="PATH", compare_type="EQUAL_TO",
            value=f"/{c['weight']}",
        )  # fmt: skip
    if c["threshold"]:
        found["alarm"] = of("Aodh", "PrometheusAlarm", query="up", threshold=c["threshold"])
    return found


class BalancerStory(MixedStory):
    def _draw(self):
        random, drawn = Random(f"{self._seed} designs"), []
        chosen = {key: random.choice(values) for key, values in _CHOICES.items()}
        for _ in range(random.choice((2, 3, 3, 4))):
            resources = _resources(chosen)
            mixture = mixtures.Mixture(goal_of(template_of(resources)), [chosen], len(resources))
            if reason := mixtures.creates(self._seed, [], mixture):
                raise Broken("a design builds", reason)
            drawn.append(mixture)
            keys = random.sample(list(_CHOICES), random.randint(1, 4))
            chosen = chosen | {key: random.choice(_CHOICES[key]) for key in keys}
        return [], drawn

    def _next_goal(self):
        def interfere(*_):
            if Neighbour(self.world).change():
                self.faults.note("a neighbour's change")

        if self._random.random() < 0.5:
            self.world.when("write", self._random.randint(1, 6), interfere)
        return super()._next_goal()

    def _see_through(self):
        episode = self.faults.episode
        super()._see_through()
        if self.faults.episode is episode and not {*episode.struck} - {"rollback on failure"}:
            writes = self.world.wire.writes[episode.first_write :]
            require_none("one change at a time", [str(w) for w in writes if w.status == 409])

    def types(self):
        asked = (each for goal in self.asked for each in _resources(*goal.parts).values())
        return {each["properties"].get("resource_def", each)["type"] for each in asked}
