"""`heatproof cloud fault`: make the local cloud misbehave."""

from typing import Any

import click

from heatproof.cli.cloud_calls import call, json_option, number, say
from heatproof.cloud import faults
from heatproof.model.errors import BadInput


@click.group()
def fault() -> None:
    """Lose, delay, double or refuse requests, and fail builds."""


def fault_line(row: dict[str, Any]) -> str:
    what = row["kind"]
    if what in faults.USED_BY["status"]:
        what += f" {row['status']}"
    if what in faults.USED_BY["seconds"]:
        what += f" {row['seconds']:g} s"
    target = " ".join(row[name] for name in ("service", "method", "path") if row[name]) or "any"
    if row["project_id"]:
        target += f" in project {row['project_id']}"
    chance = "" if row["probability"] is None else f", probability {row['probability']:g}"
    limit = "" if row["count"] is None else f" of {row['count']}"
    return f"{row['id']}  {what}  {target}  (struck {row['hits']}{limit}{chance})"


@fault.command()
@click.argument("kind", type=click.Choice(faults.KINDS), metavar="KIND")
@click.option("--service", type=click.Choice(faults.SERVICES), help="Strike only this service.")
@click.option(
    "--method",
    type=click.Choice(faults.METHODS, case_sensitive=False),
    metavar="METHOD",
    help="Such as POST.",
)
@click.option("--path", help="A pattern for the end of the path, such as '/servers/*/action'.")
@click.option("--project", metavar="NAME|ID", help="Strike only this project.")
@click.option("--count", type=click.IntRange(min=1), help="Strike this many times [default: 1].")
@click.option("--probability", metavar="0..1", help="Strike by chance, until cleared.")
@click.option("--seconds", metavar="NUMBER", help="How late [default: 5].")
@click.option("--status", type=int, help="The error's status [default: 500, or 409 to refuse].")
@click.option("--text", help="The error's message.")
@json_option
def add(as_json: bool, **fields: Any) -> None:
    """Add a fault. It strikes the next request that matches.

    \b
    KIND             The cloud        The client gets
    lose-request     does nothing     a broken connection
    lose-reply       acts             a broken connection
    late-request     acts late        the reply
    late-reply       acts             the reply, late
    double-request   acts twice       the second reply
    error-before     does nothing     500
    error-after      acts             500
    refuse           does nothing     409
    expire-tokens    ends all tokens  401
    fail-build       fails a boot     a server in ERROR
    fail-volume      fails a volume   a volume in error
    fail-balancer    fails a change   a load balancer or part in ERROR
    fail-claim       fails a claim    an evacuation `failed`
    fail-prepare     fails a copy     an evacuation `failed`
    fail-start       fails a start    an evacuated server in ERROR
    """
    given = {name: value for name, value in fields.items() if value is not None}
    for name, highest in (("probability", 1), ("seconds", faults.LATEST_S)):
        if name in given:
            given[name] = number(f"--{name}", given[name], 0, highest)
    row = call("POST", "/faults", {"fault": given})["fault"]
    say(as_json, row, fault_line(row))


@fault.command("list")
@json_option
def list_(as_json: bool) -> None:
    """List the faults, and how often each has struck."""
    rows = call("GET", "/faults")["faults"]
    say(as_json, rows, "\n".join(map(fault_line, rows)) or "There are no faults.")


@fault.command()
@click.argument("fault_id", metavar="[ID]", required=False)
@json_option
def clear(fault_id: str | None, as_json: bool) -> None:
    """Remove one fault, or all of them."""
    if fault_id is not None and not (fault_id.isascii() and fault_id.isalnum()):
        raise BadInput(f"{fault_id!r} is not a fault's id; see `heatproof cloud fault list`")
    call("DELETE", f"/faults/{fault_id or ''}")
    say(as_json, {"cleared": fault_id or "all"}, "Cleared.")
