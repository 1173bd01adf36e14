"""`cancel` and `resume`: the two ends for an operation that has begun."""

import sys

import click

from heatproof.cli import text
from heatproof.cli.command import Command
from heatproof.cli.inspect import details, json_option, no_such_stack
from heatproof.cli.options import cloud_option
from heatproof.cli.state import state
from heatproof.engine import requests
from heatproof.engine.setting import Setting
from heatproof.model.stacks import Progress


@click.command()
@click.argument("name")
@click.option(
    "--no-rollback", is_flag=True, help="Stop where it is, once running actions have ended."
)
@cloud_option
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
@click.argument("name", required=False)
@cloud_option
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
