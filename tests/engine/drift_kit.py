"""`heatproof drift` in a world, and ways to change its cloud behind the stack."""

from contextlib import contextmanager

from heatproof.engine import drift, repairs, requests
from heatproof.engine.foresight import foresee
from heatproof.model.errors import HeatproofError
from heatproof.model.stacks import Repair
from heatproof.store.tables import metadata


def check(world):
    results = []

    async def command(process):
        results.append(await drift.check(process.setting, world.stack))

    world._run(world._start, "drift", command)
    assert world.writes == []
    return results[0]


def found(world):
    """By resource: each property that differs, or the kind of a difference that has none."""
    result = check(world)
    assert result.unchecked == []
    return {
        each.name: [one.property or one.kind for one in each.differences]
        for each in result.resources
    }


def repair(world, **faults):
    async def command(process):
        setting, stack = process.setting, world.stack
        goal, graph, options = repairs.prepare(setting, stack, Repair.ASKED)
        world.plan = await foresee(setting, stack, graph, options)
        if world.plan.problems:
            raise HeatproofError(str(world.plan.problems))
        await process.driver.finish(requests.set_goal(setting, stack, goal, graph, options).id)

    return world._run(world._start, "repair", command, **faults)


@contextmanager
def behind_the_stack(world):
    """What commands do in here stays in the cloud, and the store forgets it."""
    with world.database.reading() as connection:
        saved = {t: connection.execute(t.select()).mappings().all() for t in metadata.sorted_tables}
    try:
        yield
    finally:
        with world.database.writing() as connection:
            for table in reversed(saved):
                connection.execute(table.delete())
            for table, rows in saved.items():
                if rows:
                    connection.execute(table.insert(), [dict(row) for row in rows])
