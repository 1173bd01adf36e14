"""`plan` and `up`."""

import shlex
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import click

from heatproof.cli import plan_files, text
from heatproof.cli.applying import apply, checked_plan
from heatproof.cli.command import Command
from heatproof.cli.gather import template_options
from heatproof.cli.goals import GoalReader
from heatproof.cli.inspect import json_option
from heatproof.cli.options import (
    cloud_option,
    existing_option,
    signal_address_option,
    timeout_option,
    yes_option,
)
from heatproof.cli.state import state
from heatproof.engine import requests, saved_plans
from heatproof.engine.requests import Options
from heatproof.engine.setting import Setting
from heatproof.model.errors import BadInput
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
@click.option("--out", type=Path, metavar="FILE", help="Save the plan, for `up --plan`.")
@cloud_option
@json_option
def plan(
    name: str,
    template: str | None,
    environments: Sequence[str],
    parameters: Sequence[str],
    existing: bool,
    out: Path | None,
    os_cloud: str | None,
    as_json: bool,
) -> None:
    """Show what `up` would do. It reads the live cloud, and changes nothing."""
    requests.check_name(name)
    reader = GoalReader(template, environments, parameters, existing)

    async def work(setting: Setting) -> bool:
        stack, goal, graph = _prepare(setting, name, reader)
        planned = await checked_plan(setting, stack, graph, Options())
        shown = text.plan_json(name, planned)
        if out:
            saved = await saved_plans.save(setting, stack, goal, planned)
            made = {"created_at": text.timestamp(setting.now()), "user": setting.user}
            plan_files.write(out, store.seal, saved, made | shown)
        if as_json:
            text.print_json(shown)
        else:
            click.echo("\n".join(text.plan_lines(name, planned)))
        if out:
            file = text.plain(shlex.quote(str(out)))
            click.echo(f"Saved. `heatproof up --plan {file}` applies it.", err=as_json)
        return True

    with state() as store:
        Command(store, os_cloud, as_json).run(work)


@click.command()
@click.argument("name", required=False)
@_template_options
@existing_option
@click.option(
    "--plan", "plan_file", type=Path, metavar="FILE", help="Apply what `plan --out` saved, unasked."
)
@click.option(
    "--rollback-on-failure", is_flag=True, help="Go back to the last applied goal if it fails."
)
@signal_address_option
@timeout_option
@yes_option
@cloud_option
@json_option
def up(
    name: str | None,
    template: str | None,
    environments: Sequence[str],
    parameters: Sequence[str],
    existing: bool,
    plan_file: Path | None,
    rollback_on_failure: bool,
    signal_address: str | None,
    timeout: float | None,
    yes: bool,
    os_cloud: str | None,
    as_json: bool,
) -> None:
    """Create or update a stack. Run again after a kill, it carries on."""
    options = Options(timeout and timeout * 60, rollback_on_failure)
    if plan_file:
        if template or environments or parameters or existing:
            raise BadInput("a saved plan holds its goal, so it takes no -t, -e, -P or --existing")
        sys.exit(
            0 if _apply_saved(name, plan_file, options, signal_address, os_cloud, as_json) else 1
        )
    if name is None:
        raise click.UsageError("Missing argument 'NAME'.")
    requests.check_name(name)
    reader = GoalReader(template, environments, parameters, existing)

    async def work(setting: Setting) -> bool:
        stack, goal, graph = _prepare(setting, name, reader)
        return await apply(
            command, setting, stack, goal, graph, options, yes=yes, signal_address=signal_address
        )

    with state() as store:
        command = Command(store, os_cloud, as_json)
        sys.exit(0 if command.run(work) else 1)


def _apply_saved(
    name: str | None,
    path: Path,
    options: Options,
    signal_address: str | None,
    os_cloud: str | None,
    as_json: bool,
) -> bool:
    async def work(setting: Setting) -> bool:
        stack, graph, planned = await saved_plans.take_up(setting, saved)
        return await apply(
            command, setting, stack, saved.goal, graph, saved_plans.limited(options, saved),
            yes=True, signal_address=signal_address, plan=planned,
        )  # fmt: skip

    with state() as store:
        saved = plan_files.read(path, store.seal)
        if name not in (None, saved.name, saved.stack_id):
            raise BadInput(f"the plan is for stack {saved.name}, not for {text.plain(name or '')}")
        command = Command(store, os_cloud, as_json)
        return command.run(work)
