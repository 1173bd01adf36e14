"""`rollback`."""

import sys

import click

from heatproof.cli.applying import apply
from heatproof.cli.command import Command
from heatproof.cli.inspect import json_option, no_such_stack
from heatproof.cli.options import cloud_option, signal_address_option, timeout_option, yes_option
from heatproof.cli.state import state
from heatproof.engine import history, requests
from heatproof.engine.requests import Options
from heatproof.engine.setting import Setting


@click.command()
@click.argument("name")
@click.argument("revision", type=int, required=False)
@signal_address_option
@timeout_option
@yes_option
@cloud_option
@json_option
def rollback(
    name: str,
    revision: int | None,
    signal_address: str | None,
    timeout: float | None,
    yes: bool,
    os_cloud: str | None,
    as_json: bool,
) -> None:
    """Return to an earlier revision, through a plan.

    With no REVISION, it is the last one that was applied and differs from the present one.
    """

    async def work(setting: Setting) -> bool:
        if (stack := requests.find_here(setting, name)) is None:
            raise no_such_stack(name)
        back = history.rollback_to(setting, stack, revision)
        doubt = "" if back.revision.applied else ", which was never applied"
        command.say(f"Rolling {stack.name} back to revision {back.revision.number}{doubt}.")
        options = back.options(Options(timeout and timeout * 60))
        return await apply(
            command, setting, stack, back.goal, back.graph, options,
            yes=yes, signal_address=signal_address,
        )  # fmt: skip

    with state() as store:
        if not (store.named(name) or store.find(name)):
            raise no_such_stack(name)
        command = Command(store, os_cloud, as_json)
        sys.exit(0 if command.run(work) else 1)
