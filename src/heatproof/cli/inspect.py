"""`list`, `show` and `events`. They read the state, and need no cloud."""

import click

from heatproof.cli import text
from heatproof.cli.state import state
from heatproof.engine.report import resources_of
from heatproof.installed import CATALOGUE
from heatproof.model.errors import HeatproofError
from heatproof.model.stacks import Stack
from heatproof.model.values import Json
from heatproof.store.store import Store

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def no_such_stack(name: str) -> HeatproofError:
    return HeatproofError(
        f"there is no stack named {text.plain(name)}; `heatproof list` shows the stacks"
    )


def summary(store: Store, stack: Stack) -> dict[str, Json]:
    operation = stack.shown
    return {
        "name": stack.name,
        "id": stack.id,
        "status": operation.status,
        "status_reason": operation.reason or operation.stopping or operation.cause,
        "interrupted": stack.operation.running and not store.has_engine(stack.id),
        "cloud": stack.place.identity_url,
        "project": stack.place.project_name,
        "project_id": stack.place.project_id,
        "created_at": text.timestamp(stack.created_at),
        "updated_at": text.timestamp(operation.started_at),
        **text.protection_json(stack),
    }


def details(store: Store, stack: Stack, *, reveal: bool, nested: bool = False) -> dict[str, Json]:
    return {
        **summary(store, stack),
        "outputs": text.outputs_of(stack, reveal=reveal),
        "output_errors": {name: each.error for name, each in stack.outputs.items() if each.error},
        "resources": resources_of(stack, store.objects(stack.id), CATALOGUE, nested=nested),
    }


def _status(shown: dict[str, Json]) -> str:
    return str(shown["status"]) + (" (interrupted)" if shown["interrupted"] else "")


@click.command("list")
@json_option
def list_stacks(as_json: bool) -> None:
    """List the stacks."""
    with state() as store:
        stacks = [summary(store, stack) for stack in store.live_stacks()]
    if as_json:
        text.print_json(stacks)
        return
    rows = [[each["name"], _status(each), each["project"], each["updated_at"]] for each in stacks]
    click.echo(
        "\n".join(text.table([["NAME", "STATUS", "PROJECT", "UPDATED"], *rows]))
        if rows
        else "No stacks."
    )
    if any(each["interrupted"] for each in stacks):
        click.echo("\n`heatproof resume` finishes what was interrupted.")


@click.command()
@click.argument("name")
@click.option("--nested", is_flag=True, help="List what is inside nested stacks and groups too.")
@json_option
def show(name: str, nested: bool, as_json: bool) -> None:
    """Show a stack's status, resources and outputs, secret ones included."""
    with state() as store:
        if (stack := store.find(name)) is None:
            raise no_such_stack(name)
        shown = details(store, stack, reveal=True, nested=nested)
    if as_json:
        text.print_json(shown)
        return
    click.echo(f"{name}: {_status(shown)}, in {text.plain(str(stack.place))}")
    if shown["status_reason"]:
        click.echo(text.plain(shown["status_reason"]))
    if shown["interrupted"]:
        click.echo(f"No engine is working on it. `heatproof resume {name}` finishes it.")
    if stack.protected:
        click.echo(text.protection_line(stack))
    rows = [
        [
            each.name,
            each.type,
            each.status,
            each.physical_id or "",
            each.status_reason * each.status.endswith("FAILED"),
        ]
        for each in shown["resources"]
    ]
    if rows:
        click.echo("\n" + "\n".join(text.table([["RESOURCE", "TYPE", "STATUS", "ID", ""], *rows])))
    for line in text.output_lines(stack, reveal=True):
        click.echo(line)


@click.command()
@click.argument("name")
@json_option
def events(name: str, as_json: bool) -> None:
    """List a stack's events, oldest first. A deleted stack keeps them."""
    with state() as store:
        if (stack := store.find(name, or_deleted=True)) is None:
            raise no_such_stack(name)
        told = store.events(stack.id)
    if as_json:
        text.print_json([text.event_json(event) for event in told])
        return
    width = min(max(len(event.resource or name) for event in told), 40)
    click.echo("\n".join(text.event_line(stack, event, width) for event in told))
