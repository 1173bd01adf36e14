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
from heatproof.rig.world import NAME, goal_of
from tests.engine.kit import done, hot, server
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


def take_over(world, goal=None):
    """With no goal, it forgets the stack and imports its objects as a new one."""

    async def forget(process):
        requests.forget(process.setting.store, world.stack)

    if goal is None:
        goal = world.store.goal(world.stack.id, world.stack.committed_goal)
        goal = replace(goal, adoptees=dict(as_heat_tells(world.ledger())))
        world._run(world._start, "forget", forget)

    async def command(process):
        setting = process.setting
        stack = replace(requests.draft(setting, NAME), origin=Origin("its id in Heat"))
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


@pytest.mark.parametrize(
    "address", [pytest.param({}, marks=pytest.mark.exhaustive), {"fixed_ip": "10.0.0.77"}]
)
def test_a_server_whose_port_nova_made_is_replaced_and_restored(address):
    world = World()
    tables, empty = world.cloud.tables, world.picture()

    def id_of(table, name):
        return next(row["id"] for row in tables[table].values() if row["name"] == name)

    def template(user_data):
        return hot(
            {"vm": server(networks=[{"network": "private", **address}], user_data=user_data)}
        )

    fields = {"name": "by-heat", "networks": [{"uuid": id_of("networks", "private"), **address}]}
    fields |= {"imageRef": id_of("images", "cirros"), "flavorRef": id_of("flavors", "m1.tiny")}
    id = world.api("POST", "/compute/v2.1/servers", {"server": fields})[1]["server"]["id"]
    world.settle()
    take_over(world, replace(goal_of(template("old")), adoptees={"vm": Adoptee(id)}))
    held = [port["fixed_ips"] for port in tables["ports"].values() if port["device_id"] == id]
    for write in (1, 2):
        assert (
            world.up(template("new"), cancel_at_write=write).operation.status == "ROLLBACK_COMPLETE"
        )
        assert [p["fixed_ips"] for p in tables["ports"].values() if p["device_id"] == id] == held
    done(world.up(template("new")))
    assert id not in tables["servers"]
    done(world.down())
    assert world.picture() == empty
