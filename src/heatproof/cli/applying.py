"""Show the plan, ask, run: what every command that gives a stack a goal does."""

from dataclasses import replace

from heatproof.cli import text
from heatproof.cli.command import Command
from heatproof.engine import requests
from heatproof.engine.foresight import checked_plan as checked_plan
from heatproof.engine.requests import Options
from heatproof.engine.setting import Setting
from heatproof.model.errors import HeatproofError
from heatproof.model.goal import Goal
from heatproof.model.stacks import Stack
from heatproof.plan.graph import Graph
from heatproof.plan.preview import Preview


async def apply(
    command: Command,
    setting: Setting,
    stack: Stack,
    goal: Goal,
    graph: Graph,
    options: Options,
    *,
    yes: bool,
    signal_address: str | None = None,
    plan: Preview | None = None,
) -> bool:
    """True if it ended as asked. `plan` is for a caller that has made one already."""
    name, site_for = stack.name, command.listening.site_for
    if not requests.is_under_way(setting, stack, goal):
        plan = plan or await checked_plan(setting, stack, graph, options)
        site = await site_for(setting, stack, signal_address, plan.for_guests)
        command.say("\n".join(text.plan_lines(name, plan)))
    elif setting.store.has_engine(stack.id):
        raise HeatproofError(
            f"stack {name} is busy: another process is doing just this. "
            f"`heatproof resume {name}` follows it, and `heatproof cancel {name}` stops it"
        )
    else:
        site = await site_for(setting, stack, signal_address, None)
        command.say(f"Carrying on with the interrupted {stack.operation.action.lower()} of {name}.")
    if not yes:
        command.confirm("Go ahead?")
    await command.sweep(setting, name, but=stack.id)
    asked = replace(options, site=site)
    ended = await command.see_through(
        setting, stack, lambda: requests.set_goal(setting, stack, goal, graph, asked)
    )
    return command.conclude(ended)
