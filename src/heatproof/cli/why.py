"""`why`. It reads the state, and needs no cloud."""

from collections.abc import Iterator

import click
import msgspec

from heatproof.cli import text
from heatproof.cli.gather import apply_limits
from heatproof.cli.inspect import json_option, no_such_stack
from heatproof.cli.state import state
from heatproof.engine.why import Explanation, Finding, Verdict, explain
from heatproof.installed import CATALOGUE

_MOST_SHOWN = 10


@click.command()
@click.argument("name")
@json_option
def why(name: str, as_json: bool) -> None:
    """Say what a stack is waiting for, or the root cause of its failure."""
    apply_limits()
    with state() as store:
        if (stack := store.find(name, or_deleted=True)) is None:
            raise no_such_stack(name)
        told, now = explain(store, stack, CATALOGUE), store.now()
    if not as_json:
        click.echo("\n".join(_lines(told, now)))
        return
    shown = msgspec.to_builtins(told)
    for finding in (*shown["failures"], *shown["waits"]):
        finding["since"] = finding["since"] and text.timestamp(finding["since"])
    text.print_json(shown)


def _lines(told: Explanation, now: float) -> Iterator[str]:
    status = click.style(told.status, fg=text.colour_of(told.status))
    yield f"{told.name} is {status}. {text.plain(told.summary)}"
    for index, each in enumerate(told.failures[:_MOST_SHOWN]):
        yield from _finding("Also failed" if index else "Root cause", each, each.reason)
    for each in told.waits[:_MOST_SHOWN]:
        title = "Waiting" if told.verdict is Verdict.WAITING else "Was waiting"
        since = f"; it began {now - each.since:.0f} s ago" if each.since else ""
        yield from _finding(title, each, f"for {each.reason}{since}")
    if len(told.failures) > _MOST_SHOWN or len(told.waits) > _MOST_SHOWN:
        yield "\nThere are more; --json lists them."
    if told.advice:
        yield "\n" + "\n".join(map(text.plain, told.advice))


def _finding(title: str, finding: Finding, reason: str) -> Iterator[str]:
    subject = finding.resource + f" ({finding.type})" * bool(finding.type)
    yield "\n" + click.style(f"{title}: {text.plain(subject)}".rstrip(), bold=True)
    yield f"  {text.plain(reason)}"
    which = f" ({finding.property})" if finding.property else ""
    facts = [("at", f"{finding.file}:{finding.line}{which}")] if finding.file else []
    facts += [("inside", f"{e.resource}, at {e.file}:{e.line}") for e in reversed(finding.through)]
    facts += [("id", finding.physical_id or ""), ("request id", finding.request_id or "")]
    facts += [("try", each) for each in finding.advice]
    yield from (f"  {label + ':':12}{text.plain(value)}" for label, value in facts if value)
