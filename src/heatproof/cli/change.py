"""`plan`, `up`, `cancel`, `down` and `resume`: the commands that use the cloud."""

import math
import sys
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import click

from heatproof.cli import text
from heatproof.cli.command import Command
from heatproof.cli.gather import template_options
from heatproof.cli.goals import GoalReader
from heatproof.cli.inspect import details, json_option, no_such_stack
from heatproof.cli.state import state
from heatproof.engine import requests
from heatproof.engine.foresight import foresee
from heatproof.engine.requests import Options
from heatproof.engine.setting import Setting
from heatproof.model.errors import BadInput, HeatproofError
from heatproof.model.goal import Goal
from heatproof.model.stacks import Progress, Stack
from heatproof.plan.graph import Graph
from heatproof.plan.preview import Preview
from heatproof.store.store import Store

_template_options = partial(template_options, required=False)
_cloud_option = click.option("--os-cloud", metavar="NAME", help="The cloud in clouds.yaml to use.")
_yes_option = click.option("-y", "--yes", is_flag=True, help="Do not ask first.")
_existing_option = click.option(
    "--existing", is_flag=True, help="Keep earlier parameter values that are not given again."
)


def _refuse_nan(
    context: click.Context, option: click.Parameter, value: float | None
) -> float | None:
    if value is not None and math.isnan(value):
        raise click.BadParameter("nan is not a number of minutes")
    return value


_timeout_option = click.option(
    "--timeout",
    type=click.FloatRange(0, 1e7, min_open=True),
    callback=_refuse_nan,
    metavar="MINUTES",
    help="Fail after this long. [default: 60]",
)


def _prepare(setting: Setting, name: str, reader: GoalReader) -> tuple[Stack, Goal, Graph]:
    stack = requests.find_here(setting, name) or requests.draft(setting, name)
    with reader.explaining():
        goal = reader.goal(
            setting.store.goal(stack.id, stack.operation.goal or stack.committed_goal)
        )
        graph = setting.graph(stack, goal)
    reader.warn(graph.template)
    return stack, goal, graph


async def _plan(setting: Setting, stack: Stack, graph: Graph, options: Options) -> Preview:
    plan = await foresee(setting, stack, graph, options)
    if plan.problems:
        lines = "".join(f"\n  {text.plain(each.resource)}: {each.text}" for each in plan.problems)
        raise HeatproofError(f"this cannot be built, and nothing was changed{lines}")
    return plan


@click.command()
@click.argument("name")
@_template_options
@_existing_option
@_cloud_option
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
        planned = await _plan(setting, stack, graph, Options())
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
@_existing_option
@click.option(
    "--rollback-on-failure", is_flag=True, help="Go back to the last applied goal if it fails."
)
@click.option(
    "--signal-address", metavar="HOST:PORT", help="Listen here for guests, who must reach it."
)
@_timeout_option
@_yes_option
@_cloud_option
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
        site_for = command.listening.site_for
        if not requests.is_under_way(setting, stack, goal):
            planned = await _plan(setting, stack, graph, options)
            site = await site_for(setting, stack, signal_address, planned.for_guests)
            command.say("\n".join(text.plan_lines(name, planned)))
        elif store.has_engine(stack.id):
            raise HeatproofError(
                f"stack {name} is busy: another process is doing just this. "
                f"`heatproof resume {name}` follows it, and `heatproof cancel {name}` stops it"
            )
        else:
            site = await site_for(setting, stack, signal_address, None)
            command.say(
                f"Carrying on with the interrupted {stack.operation.action.lower()} of {name}."
            )
        if not yes:
            command.confirm("Go ahead?")
        await command.sweep(setting, name, but=stack.id)
        asked = replace(options, site=site)
        ended = await command.see_through(
            setting, stack, lambda: requests.set_goal(setting, stack, goal, graph, asked)
        )
        return command.conclude(ended)

    with state() as store:
        command = Command(store, os_cloud, as_json)
        sys.exit(0 if command.run(work) else 1)


@click.command()
@click.argument("name")
@click.option(
    "--no-rollback", is_flag=True, help="Stop where it is, once running actions have ended."
)
@_cloud_option
@json_option
def cancel(name: str, no_rollback: bool, os_cloud: str | None, as_json: bool) -> None:
    """Cancel the operation and go back to the last applied goal. Works from another terminal."""

    async def work(setting: Setting) -> bool:
        if (stack := requests.find_here(setting, name)) is None:
            raise no_such_stack(name)
        ended = await command.see_through(
            setting, stack, lambda: requests.cancel(setting, stack, roll_back=not no_rollback)
        )
        return command.conclude(
            ended, expected=Progress.FAILED if no_rollback else Progress.COMPLETE
        )

    with state() as store:
        if not (store.named(name) or store.find(name)):
            raise no_such_stack(name)
        command = Command(store, os_cloud, as_json)
        sys.exit(0 if command.run(work) else 1)


@click.command()
@click.argument("name")
@click.option(
    "--retain", multiple=True, metavar="RESOURCE", help="Leave this in the cloud. May be repeated."
)
@click.option("--forget", is_flag=True, help="Drop the record only, and leave the cloud as it is.")
@_timeout_option
@_yes_option
@_cloud_option
@json_option
def down(
    name: str,
    retain: tuple[str, ...],
    forget: bool,
    timeout: float | None,
    yes: bool,
    os_cloud: str | None,
    as_json: bool,
) -> None:
    """Delete a stack, from any state. One that is gone already is a success."""
    options = Options(timeout and timeout * 60, retain=retain)

    def already_gone() -> bool:
        command.say(f"There is no stack named {text.plain(name)}, so there is nothing to delete.")
        if as_json:
            text.print_json(
                {"name": name, "status": "DELETE_COMPLETE", "outputs": {}, "resources": []}
            )
        return True

    async def work(setting: Setting) -> bool:
        if (stack := requests.find_here(setting, name)) is None:
            await command.sweep(setting, name)
            return already_gone()
        _check_retained(store, stack, retain)
        graph = setting.graph(stack, None)
        if not yes:
            command.say(
                "\n".join(text.plan_lines(name, await foresee(setting, stack, graph, options)))
            )
            command.confirm(f"Delete {name}?")
        await command.sweep(setting, name, but=stack.id)
        ended = await command.see_through(
            setting, stack, lambda: requests.set_goal(setting, stack, None, graph, options)
        )
        return command.conclude(ended)

    with state() as store:
        command = Command(store, os_cloud, as_json)
        if forget and (stack := store.find(name)):
            if not yes:
                text.ask(
                    f"Forget {name}, and leave whatever it has in {text.plain(str(stack.place))}?"
                )
            requests.forget(store, stack)
            command.say(f"Forgot {name}.")
            if as_json:
                text.print_json(details(store, store.stack(stack.id), reveal=False))
        elif (
            store.named(name)
            or store.find(name)
            or any(each.name == name for each in store.stacks_in_doubt())
        ):
            sys.exit(0 if command.run(work) else 1)
        else:
            already_gone()


def _check_retained(store: Store, stack: Stack, retain: Sequence[str]) -> None:
    known = {
        *stack.operation.resources,
        *stack.operation.retain,
        *(row.resource for row in store.objects(stack.id)),
    }
    if unknown := [each for each in retain if each not in known]:
        raise BadInput(f"stack {stack.name} has no resource {text.plain(unknown[0])} to retain")


@click.command()
@click.argument("name", required=False)
@_cloud_option
@json_option
def resume(name: str | None, os_cloud: str | None, as_json: bool) -> None:
    """Finish whatever was interrupted, and remove what late requests have left."""
    results: list[object] = []

    async def work(setting: Setting) -> bool:
        succeeded = True
        for stack in unfinished:
            if name:
                requests.find_here(setting, name)
            elif not stack.place.same_as(setting.place):
                click.echo(
                    f"Skipping {stack.name}, which lives in {text.plain(str(stack.place))}.",
                    err=True,
                )
                continue
            ended = await command.see_through(setting, stack)
            results.append(details(store, ended, reveal=False))
            succeeded &= command.tell_end(ended)
        await command.sweep(setting, name)
        return succeeded

    with state() as store:
        named = store.find(name, or_deleted=True) if name else None
        if name and named is None:
            raise no_such_stack(name)
        stacks = (
            [named]
            if named
            else [each for each in store.live_stacks() if not store.has_engine(each.id)]
        )
        unfinished = [each for each in stacks if each.operation.running]
        command = Command(store, os_cloud, as_json)
        in_doubt = any(name in (None, each.name) for each in store.stacks_in_doubt())
        succeeded = command.run(work) if unfinished or in_doubt else True
        if not unfinished:
            command.say(
                f"{name} is {named.operation.status}: nothing to resume."
                if named
                else "Nothing to resume."
            )
        if as_json:
            text.print_json(
                details(store, store.stack(named.id), reveal=False) if named else results
            )
    sys.exit(0 if succeeded else 1)
