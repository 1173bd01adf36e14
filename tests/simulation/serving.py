"""What a service does in a world: it takes messages and actions, and reads the inbox."""

from heatproof.engine import requests
from heatproof.engine.requests import Options
from heatproof.model.messages import HealthMark, Signal
from heatproof.plan.standing import shown_rows


def start_engine(world):
    """Like a service's pool, it works until the stack is at rest and has no mail."""

    async def attend(process):
        store, stack_id = process.setting.store, world.stack.id
        await process.driver.finish(stack_id)
        while store.messages(stack_id) and not store.has_engine(stack_id):
            await process.driver.sweep(stack_id)
            await process.driver.finish(stack_id)

    return world._start("engine", attend)


def row_of(world, path):
    return shown_rows(world.store.objects(world.stack.id)).get(path)


def post_signal(world, path, details=None):
    """False if there is no such resource yet."""
    if (row := world.stack and row_of(world, path)) is None:
        return False
    world.store.post(world.stack.id, Signal(row.key, world.clock.now(), details))
    return True


def signal(world, path, details=None, **faults):
    assert post_signal(world, path, details)
    return world._run(start_engine, world, **faults)


def mark_unhealthy(world, path):
    world.store.post(world.stack.id, HealthMark(row_of(world, path).key, True, "it is slow"))
    return world._run(start_engine, world)


def act(world, action, path=""):
    async def command(process):
        requests.act(process.setting, world.stack, action, Options(), path)
        await process.driver.finish(world.stack.id)

    return world._run(world._start, action.lower(), command)
