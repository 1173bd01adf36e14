"""`history`. It reads the state, and needs no cloud."""

import json
from collections.abc import Iterator

import click

from heatproof.cli import text
from heatproof.cli.gather import apply_limits
from heatproof.cli.inspect import json_option, no_such_stack
from heatproof.cli.state import state
from heatproof.engine.comparison import Difference, ValueChange, compare
from heatproof.engine.history import Revision, revisions
from heatproof.installed import CATALOGUE
from heatproof.model.values import Json

_LONGEST_NOTE = 100
_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


@click.command()
@click.argument("name")
@click.option("--diff", nargs=2, type=int, metavar="OLD NEW", help="Show how two revisions differ.")
@json_option
def history(name: str, diff: tuple[int, int] | None, as_json: bool) -> None:
    """List a stack's revisions: who, when, and how each ended."""
    apply_limits()
    with state() as store:
        if (stack := store.find(name, or_deleted=True)) is None:
            raise no_such_stack(name)
        difference = compare(store, stack, CATALOGUE, *diff) if diff else None
        listed, is_interrupted = revisions(store, stack), not store.has_engine(stack.id)
    if as_json:
        text.print_json(difference or [_json(each) for each in listed])
    elif difference:
        click.echo("\n".join(_difference_lines(difference)))
    else:
        rows = [_row(each, is_interrupted) for each in listed]
        titles = ["REVISION", "WHEN", "WHO", "ACTION", "OUTCOME", ""]
        click.echo("\n".join(text.table([titles, *rows])))


def _json(revision: Revision) -> dict[str, Json]:
    return {
        "revision": revision.number,
        "time": text.timestamp(revision.started_at),
        "ended_at": revision.ended_at and text.timestamp(revision.ended_at),
        "user": revision.by or None,
        "action": revision.action,
        "status": revision.status,
        "outcome": revision.outcome,
        "reason": revision.reason,
        "returns_to": revision.returns_to,
        "repairs": revision.repairs,
        "current": revision.current,
        "resumed_at": [text.timestamp(each.resumed_at) for each in revision.takeovers],
    }


def _row(revision: Revision, is_interrupted: bool) -> list[str]:
    resumed = len(revision.takeovers)
    notes = [
        "current" * revision.current,
        "interrupted" * (is_interrupted and revision.status.endswith("IN_PROGRESS")),
        "drift repair" * (revision.repairs and "repair of drift" not in revision.reason),
        f"back to {revision.returns_to}" * bool(revision.returns_to),
        ("resumed once" if resumed == 1 else f"resumed {resumed} times") * bool(resumed),
        revision.reason,
    ]
    note = "; ".join(filter(None, notes))
    return [
        str(revision.number),
        text.timestamp(revision.started_at),
        revision.by or "-",
        revision.action.lower(),
        revision.outcome,
        note if len(note) <= _LONGEST_NOTE else f"{note[: _LONGEST_NOTE - 3]}...",
    ]


def _difference_lines(difference: Difference) -> Iterator[str]:
    verdict = "are the same." if difference.is_empty else "differ:"
    yield f"Revisions {difference.old} and {difference.new} {verdict}"
    for title, changes in (
        ("Parameters", difference.parameters),
        ("Resources", difference.resources),
        ("Stack", [difference.tags] if difference.tags else []),
    ):
        if changes:
            yield "\n" + click.style(f"{title}:", bold=True)
            yield from map(_change_line, changes)
    for file in difference.files:
        hidden = "" if file.diff else ", in nothing that can be shown"
        yield "\n" + click.style(f"{text.plain(file.name)} ({file.change}{hidden})", bold=True)
        for line in file.diff:
            yield click.style(text.plain(line.expandtabs()), fg=_COLOURS.get(line[:1]))


def _change_line(change: ValueChange) -> str:
    old, new = (
        "(none)" if each is None else json.dumps(each, ensure_ascii=False)
        for each in (change.old, change.new)
    )
    return text.plain(
        f"  {change.name}: " + ("changed (hidden)" if old == new else f"{old} -> {new}")
    )
