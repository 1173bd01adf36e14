"""Guests that signal early, late and twice, while engines die and replies are lost."""

import json
from random import Random

import pytest

from heatproof.model.errors import HeatproofError
from heatproof.rig.wire import MISHAPS
from tests.engine.kit import attr, done, hot, ref, server
from tests.simulation.guests import Guests, heat, waiting
from tests.simulation.world import POINTS, World

SEEDS = [pytest.param(seed, marks=[pytest.mark.exhaustive] * (seed >= 4)) for seed in range(100)]


def template(random, count, version):
    transport = random.choice(["POLL_SERVER_CFN", "POLL_SERVER_HEAT"])
    resources = waiting(count, signal_transport=random.choice(["TOKEN_SIGNAL", "HEAT_SIGNAL"]))
    resources["vm"] = server(
        user_data_format="SOFTWARE_CONFIG", software_config_transport=transport, user_data=version
    )
    for name in "ab"[: random.randint(1, 2)]:
        resources[name] = heat(
            "SoftwareDeployment",
            server=ref("vm"),
            actions=["CREATE", "UPDATE", "DELETE"],
            signal_transport=random.choice(["CFN_SIGNAL", "HEAT_SIGNAL"]),
        )
    return hot(resources, {"data": attr("wait", "data")})


def through_faults(world, guests, random, command, *arguments):
    """Runs the command, and after a kill runs it again."""
    if random.random() < 0.7:
        world.when(random.choice(POINTS), random.randint(1, 15), lambda *_: world.kill_all())
    mishaps = {random.randint(1, 8): random.choice(MISHAPS) for _ in range(2)}
    for faults in ({"mishaps": mishaps}, {}):
        for second in range(1, 120, 3):
            world.clock.after(second, guests.poll)
        try:
            stack = command(*arguments, **faults)
        except HeatproofError:
            continue
        if stack and not stack.operation.running and stack.operation.number > guests.operations:
            break
    guests.operations = world.stack.operation.number
    return world.resume()


class Unsteady(Guests):
    """Each of `count` guests signals the handle, at any time and perhaps more than once."""

    def __init__(self, world, random, count):
        super().__init__(world)
        self.random, self.count, self.operations = random, count, 0

    def poll(self):
        self._poll(lambda inputs: {})
        for id in range(self.count) if self.row("handle") else ():
            if self.random.random() < 0.4:
                self.signal("handle", {"id": id, "data": id})


@pytest.mark.parametrize("seed", SEEDS)
def test_signals_count_once_and_no_stack_user_leaks(seed):
    world, random = World(seed), Random(seed)
    guests = Unsteady(world, random, count := random.randint(1, 3))
    for version in ("one", "two")[: random.randint(1, 2)]:
        stack = through_faults(world, guests, random, world.up, template(random, count, version))
        assert json.loads(done(stack)["data"]) == {str(id): id for id in range(count)}
        live = [row for row in world.ledger() if row.alive]
        assert guests.made("users") == {row.id for row in live if row.type == "stack user"}
        assert guests.made("projects") == {row.id for row in live if row.type == "stack project"}
        assert len(guests.made("projects")) <= 1
    assert through_faults(world, guests, random, world.down).deleted
    assert (guests.made("users"), guests.made("projects"), world.picture()) == (set(), set(), {})
