"""`down`."""

import sys
from collections.abc import Sequence

import click

from heatproof.cli import text
from heatproof.cli.command import Command
from heatproof.cli.inspect import details, json_option
from heatproof.cli.options import cloud_option, timeout_option, yes_option
from heatproof.cli.state import state
from heatproof.engine import protection, requests
from heatproof.engine.foresight import foresee
from heatproof.engine.requests import Options
from heatproof.engine.setting import Setting
from heatproof.model.errors import BadInput
from heatproof.model.stacks import Stack
from heatproof.store.store import Store


@click.command()
@click.argument("name")
@click.option(
    "--retain", multiple=True, metavar="RESOURCE", help="Leave this in the cloud. May be repeated."
)
@click.option("--forget", is_flag=True, help="Drop the record only, and leave the cloud as it is.")
@timeout_option
@yes_option
@cloud_option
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
        protection.refuse_delete(stack)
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
            protection.refuse_delete(stack, "forgotten")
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
