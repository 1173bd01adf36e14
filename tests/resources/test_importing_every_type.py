"""Every type is taken over knowing only what Heat tells, and then updated and deleted."""

import pytest
from msgspec.structs import replace

from heatproof.engine import requests
from heatproof.engine.requests import Options
from heatproof.model.goal import Adoptee
from heatproof.model.stacks import Action, Origin
from heatproof.resources.catalogue import CATALOGUE
from heatproof.resources.heat.composite import Composite
from heatproof.resources.heat.signals import Reachable
from heatproof.rig.bench import Bench, complete
from heatproof.rig.world import NAME
from tests.resources.examples import EXAMPLES, FILES
from tests.simulation.world import World

SAMPLED = ("OS::Neutron::ExtraRoute", "OS::Keystone::UserRoleAssignment", "OS::Nova::Quota")


def as_heat_tells(rows):
    rows = [row for row in rows if row.alive and not row.owner]
    for row in rows:
        kind = CATALOGUE[row.type]
        inside = [each.resource for each in rows if each.ancestors[-1:] == [row.resource]]
        stated = {key: row.data[key] for key in ("value", "private_key") if key in row.data}
        yield (
            row.resource,
            Adoptee(
                kind.physical_id(row),
                stated,
                tuple(sorted(each.rpartition("/")[2] for each in inside)),
                "as-in-heat" * isinstance(kind, Composite),
                {"endpoint": kind.reference(row)} if row.type.endswith("SwiftSignalHandle") else {},
            ),
        )


def take_over(world):
    """Forgets the stack, and imports its objects as a new one."""

    async def command(process):
        setting, old = process.setting, world.stack
        goal = setting.store.goal(old.id, old.committed_goal)
        goal = replace(goal, adoptees=dict(as_heat_tells(world.ledger())))
        requests.forget(setting.store, old)
        stack = replace(requests.draft(setting, NAME), origin=Origin(old.id))
        options = Options(action=Action.ADOPT)
        requests.set_goal(setting, stack, goal, setting.graph(stack, goal), options)
        await process.driver.finish(stack.id)

    return complete(world._run(world._start, "import", command), "the import")


@pytest.mark.parametrize("updates", [False, pytest.param(True, marks=pytest.mark.exhaustive)])
@pytest.mark.parametrize(
    "type",
    [pytest.param(t, marks=[pytest.mark.exhaustive] * (t not in SAMPLED)) for t in CATALOGUE],
)
def test_an_imported_object_is_kept_and_then_deleted(type, updates):
    world = World(user="admin")
    bench = Bench(world, type, EXAMPLES[type], FILES)
    bench.up("create")
    if any(not CATALOGUE[row.type].retainable for row in world.ledger()):
        pytest.skip("its guest's user would be Heat's")
    had, before = set(dict(as_heat_tells(world.ledger()))), bench.picture(named=False)
    take_over(world)
    assert (world.writes, set(dict(as_heat_tells(world.ledger())))) == ([], had)
    bench.expect(before, "after the import", named=False)
    if type != "OS::Heat::UpdateWaitConditionHandle":
        bench.up("create")
        assert (world.plan.is_empty, world.writes) == (True, [])
    is_heats = any(isinstance(CATALOGUE[row.type], Reachable) for row in world.ledger())
    for stage in bench.stages[1:] if updates and not is_heats else ():
        bench.up(stage)
    bench.down()
