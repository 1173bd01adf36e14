"""`export`: a stack in the format that Heat adopts."""

import os
from pathlib import Path
from random import SystemRandom
from typing import cast

import click

from heatproof.cli import text
from heatproof.cli.gather import apply_limits
from heatproof.cli.inspect import no_such_stack
from heatproof.cli.state import state
from heatproof.engine import leaving
from heatproof.engine.contents import text_of
from heatproof.engine.inspection import Inspection
from heatproof.engine.setting import Setting
from heatproof.installed import CATALOGUE
from heatproof.model.errors import Busy
from heatproof.openstack.client import Client


@click.command()
@click.argument("name")
@click.option("-o", "--out", metavar="FILE", help="Write it here, for your eyes only.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def export(name: str, out: str | None, as_json: bool) -> None:
    """Write a stack in Heat's adopt format, secrets included. It changes nothing."""
    apply_limits()
    with state() as store:
        stack = store.find(name)
        if stack is None or (goal := store.goal(stack.id, stack.shown_goal)) is None:
            raise no_such_stack(name)
        if stack.operation.running:  # It may be making what the export would leave out.
            raise Busy(f"stack {stack.name} is busy: it is {stack.operation.status}")
        no_cloud = Setting(store, cast(Client, None), stack.place, CATALOGUE, SystemRandom())
        inspection = Inspection(no_cloud, stack)
        data = leaving.for_heat(store, inspection, goal)
        notes = leaving.caveats(inspection, data)
    if out is None:
        click.echo(text_of(data))
    else:
        with open(out, "w", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
            if Path(out).is_file():
                os.fchmod(file.fileno(), 0o600)
            file.write(text_of(data) + "\n")
        if as_json:
            text.print_json({"name": stack.name, "file": out, "notes": notes})
    for line in text.note_lines("Not carried over:", notes):
        click.echo(line, err=True)
    click.echo(
        "The export holds the stack's secrets in the clear. Once Heat has adopted it, drop the "
        f"record here with `heatproof down {stack.name} --forget`.",
        err=True,
    )
