"""`plan` and `up`."""

import sys
from collections.abc import Sequence
from functools import partial

import click

from heatproof.cli import text
from heatproof.cli.applying import apply, checked_plan
from heatproof.cli.command import Command
from heatproof.cli.gather import template_options
from heatproof.cli.goals import GoalReader
from heatproof.cli.inspect import json_option
from heatproof.cli.options import cloud_option, existing_option, timeout_option, yes_option
from heatproof.cli.state import state
from heatproof.engine import requests
from heatproof.engine.requests import Options
from heatproof.engine.setting import Setting
from heatproof.model.goal import Goal
from heatproof.model.stacks import Stack
from heatproof.plan.graph import Graph

_template_options = partial(template_options, required=False)


def _prepare(setting: Setting, name: str, reader: GoalReader) -> tuple[Stack, Goal, Graph]:
    stack = requests.find_here(setting, name) or requests.draft(setting, name)
    with reader.explaining():
        goal = reader.goal(
            setting.store.goal(stack.id, stack.operation.goal or stack.committed_goal)
        )
        graph = setting.graph(stack, goal)
    reader.warn(graph.template)
    return stack, goal, graph


@click.command()
@click.argument("name")
@_template_options
@existing_option
@cloud_option
@json_option
def plan(
    name: str,
    template: str | None,
    environments: Sequence[str],
    parameters: Sequence[str],
    existing: bool,
    os_cloud: str | None,
    as_json: bool,
) -> None:
    """Show what `up` would do. It reads the live cloud, and changes nothing."""
    requests.check_name(name)
    reader = GoalReader(template, environments, parameters, existing)

    async def work(setting: Setting) -> bool:
        stack, _, graph = _prepare(setting, name, reader)
        planned = await checked_plan(setting, stack, graph, Options())
        if as_json:
            text.print_json(
                {
                    "name": name,
                    "resources": planned.resources,
                    "moves": planned.moves,
                    "irreversible": planned.irreversible,
                }
            )
        else:
            click.echo("\n".join(text.plan_lines(name, planned)))
        return True

    with state() as store:
        Command(store, os_cloud, as_json).run(work)


@click.command()
@click.argument("name")
@_template_options
@existing_option
@click.option(
    "--rollback-on-failure", is_flag=True, help="Go back to the last applied goal if it fails."
)
@click.option(
    "--signal-address", metavar="HOST:PORT", help="Listen here for guests, who must reach it."
)
@timeout_option
@yes_option
@cloud_option
@json_option
def up(
    name: str,
    template: str | None,
    environments: Sequence[str],
    parameters: Sequence[str],
    existing: bool,
    rollback_on_failure: bool,
    signal_address: str | None,
    timeout: float | None,
    yes: bool,
    os_cloud: str | None,
    as_json: bool,
) -> None:
    """Create or update a stack. Run again after a kill, it carries on."""
    requests.check_name(name)
    reader = GoalReader(template, environments, parameters, existing)
    options = Options(timeout and timeout * 60, rollback_on_failure)

    async def work(setting: Setting) -> bool:
        stack, goal, graph = _prepare(setting, name, reader)
        return await apply(
            command, setting, stack, goal, graph, options, yes=yes, signal_address=signal_address
        )

    with state() as store:
        command = Command(store, os_cloud, as_json)
        sys.exit(0 if command.run(work) else 1)
