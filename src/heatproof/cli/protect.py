"""`protect` and `unprotect`. They change only the state, and need no cloud."""

from collections.abc import Callable, Sequence

import click

from heatproof.cli import text
from heatproof.cli.inspect import json_option, no_such_stack
from heatproof.cli.state import state
from heatproof.engine import protection
from heatproof.model.stacks import Stack
from heatproof.store.store import Store


@click.command()
@click.argument("name")
@click.argument("resources", nargs=-1, metavar="[RESOURCE]...")
@json_option
def protect(name: str, resources: tuple[str, ...], as_json: bool) -> None:
    """Protect a stack, or these resources, against delete and replacement.

    A path such as web/0/volume names a nested resource. It holds for API clients too.
    """
    _change(protection.protect, name, resources, as_json)


@click.command()
@click.argument("name")
@click.argument("resources", nargs=-1, metavar="[RESOURCE]...")
@json_option
def unprotect(name: str, resources: tuple[str, ...], as_json: bool) -> None:
    """Lift the protection of these resources, or all of it."""
    _change(protection.unprotect, name, resources, as_json)


def _change(
    change: Callable[[Store, Stack, Sequence[str]], Stack],
    name: str,
    resources: Sequence[str],
    as_json: bool,
) -> None:
    with state() as store:
        if (stack := store.find(name)) is None:
            raise no_such_stack(name)
        stack = change(store, stack, resources)
    if as_json:
        text.print_json({"name": stack.name, **text.protection_json(stack)})
    else:
        click.echo(text.protection_line(stack))
