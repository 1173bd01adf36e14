"""Stacks, events and plans as text and as JSON."""

import json
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import TYPE_CHECKING

import click
import msgspec

from heatproof.model.errors import HeatproofError
from heatproof.model.stacks import EVERYTHING, Event, Stack
from heatproof.model.values import Json

if TYPE_CHECKING:
    from heatproof.plan.preview import Entry, Note, Preview

_SIGNS = {
    "create": ("+", "green"), "update": ("~", "yellow"), "replace": ("±", "red"),
    "may replace": ("?", "red"), "delete": ("-", "red"), "retain": ("=", "cyan"),
}  # fmt: skip
_LONGEST_VALUE = 70


def print_json(value: object) -> None:
    click.echo(json.dumps(msgspec.to_builtins(value), indent=2))


def ask(question: str) -> None:
    if not (sys.stdin and sys.stdin.isatty()):
        raise HeatproofError("there is no terminal to ask on, so nothing was changed; pass --yes")
    with suppress(click.Abort):
        if click.confirm(question, err=True):
            return
    raise HeatproofError("not confirmed; nothing was changed")


def plain(text: str) -> str:
    """Users' text must not steer the terminal."""
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)


def timestamp(at: float) -> str:
    return datetime.fromtimestamp(at, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def colour_of(status: str) -> str:
    return (
        "red" if status.endswith("FAILED") else "yellow" if status.endswith("PROGRESS") else "green"
    )


def table(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    cells = [[plain(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        yield "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip()


def event_line(stack: Stack, event: Event, width: int = 0) -> str:
    name = plain(event.resource or stack.name).ljust(width)
    status = click.style(
        event.status.ljust(20), fg=colour_of(event.status), bold=not event.resource
    )
    detail = event.reason or (event.physical_id if event.status.endswith("COMPLETE") else "") or ""
    return f"{timestamp(event.at)}  {name}  {status}  {plain(detail)}".rstrip()


def event_json(event: Event) -> dict[str, Json]:
    return {
        "id": event.id, "time": timestamp(event.at), "resource": event.resource,
        "status": event.status, "reason": event.reason, "physical_id": event.physical_id,
    }  # fmt: skip


def outputs_of(stack: Stack, *, reveal: bool) -> dict[str, Json]:
    return {
        name: "******" if each.secret and not reveal else each.value
        for name, each in stack.outputs.items()
    }


def output_lines(stack: Stack, *, reveal: bool) -> Iterator[str]:
    if stack.outputs:
        yield "\nOutputs:"
    for name, value in outputs_of(stack, reveal=reveal).items():
        error = stack.outputs[name].error
        text = (
            f"(failed: {error})"
            if error
            else value
            if isinstance(value, str)
            else json.dumps(value, ensure_ascii=False)
        )
        yield f"  {plain(name)}: " + "\n    ".join(map(plain, text.splitlines()))


def protection_json(stack: Stack) -> dict[str, Json]:
    paths = [path for path in stack.protected if path != EVERYTHING]
    return {"protected": EVERYTHING in stack.protected, "protected_resources": paths}


def protection_line(stack: Stack) -> str:
    what = "the whole stack" if EVERYTHING in stack.protected else ", ".join(stack.protected)
    return f"Protected against delete and replacement: {plain(what) or 'nothing'}."


def plan_json(name: str, plan: "Preview") -> dict[str, Json]:
    return {
        "name": name, "resources": plan.resources, "moves": plan.moves,
        "irreversible": plan.irreversible,
    }  # fmt: skip


def plan_lines(name: str, plan: "Preview") -> Iterator[str]:
    for entry in plan.resources:
        if entry.action in _SIGNS:
            yield from _entry_lines(entry)
    for title, notes, colour in (
        ("Links that move:", plan.moves, None),
        ("Destroys data or cannot be undone:", plan.irreversible, "red"),
    ):
        if notes:
            yield "\n" + click.style(title, fg=colour, bold=True)
            yield from (f"  {plain(note.resource)}: {plain(note.text)}" for note in notes)
    counts = Counter(str(entry.action) for entry in plan.resources)
    words = {"may replace": "that may be replaced", "unchanged": "unchanged"}
    tally = ", ".join(f"{count} {words.get(verb, f'to {verb}')}" for verb, count in counts.items())
    if protected := sum(entry.protected for entry in plan.resources):
        tally += f"; {protected} protected"
    yield f"{'' if plan.is_empty else chr(10)}Plan for {name}: {tally or 'no resources'}."


def note_lines(title: str, notes: Sequence["Note"]) -> Iterator[str]:
    """What is said of many resources is said once."""
    about: dict[str, list[str]] = {}
    for note in notes:
        about.setdefault(note.text, []).extend(filter(None, [note.resource]))
    if about:
        yield click.style(title, fg="yellow", bold=True)
    for said, names in about.items():
        more = f" and {len(names) - 5} more" if len(names) > 5 else ""
        yield plain(f"  {', '.join(names[:5])}{more}: {said}" if names else f"  {said}")


def _entry_lines(entry: "Entry") -> Iterator[str]:
    sign, colour = _SIGNS[entry.action]
    repeats_changes = entry.changes and entry.reason.endswith(" changed")
    reason = f": {plain(entry.reason)}" if entry.reason and not repeats_changes else ""
    action = click.style(f"{sign} {entry.action}", fg=colour)
    yield f"{action} {plain(entry.name)} ({entry.type}){reason}"
    if entry.protected and entry.action == "may replace":
        yield "    it is protected, so the operation stops if it comes to that"
    for change in entry.changes if entry.action != "create" else ():
        forces = ""
        if change.forces_replacement:
            forces = (
                "  (may force replacement)"
                if entry.action == "may replace"
                else "  (forces replacement)"
            )
        yield f"    {plain(change.property)}: {_value(change.old)} -> {_value(change.new)}{forces}"


def _value(value: Json) -> str:
    if value is None:
        return "(not set)"
    bare = isinstance(value, str) and value.startswith("(") and value.endswith(")")
    text = plain(value if bare else json.dumps(value, ensure_ascii=False))
    return text if len(text) <= _LONGEST_VALUE else f"{text[: _LONGEST_VALUE - 3]}..."
