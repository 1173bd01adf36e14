"""`heatproof drift`."""

import json
import sys
from collections.abc import Iterator

import click

from heatproof.cli import text
from heatproof.cli.applying import apply
from heatproof.cli.command import Command
from heatproof.cli.inspect import json_option, no_such_stack
from heatproof.cli.options import cloud_option, yes_option
from heatproof.cli.state import state
from heatproof.engine import repairs, requests
from heatproof.engine.drift import Difference, Drift, check
from heatproof.engine.setting import Setting
from heatproof.model.stacks import Repair, Stack
from heatproof.model.values import Json
from heatproof.plan.drift import NOT_READ, Kind
from heatproof.plan.drift_words import HIDDEN, abridged

_FOUND_SOMETHING = 3


@click.command()
@click.argument("name")
@click.option("--repair", is_flag=True, help="Plan the way back, ask, and carry it out.")
@yes_option
@cloud_option
@json_option
def drift(name: str, repair: bool, yes: bool, os_cloud: str | None, as_json: bool) -> None:
    """Show what has changed in the cloud behind a stack. Exits 3 if it finds something."""
    status = 0

    async def work(setting: Setting) -> bool:
        nonlocal status
        if (stack := requests.find_here(setting, name)) is None:
            raise no_such_stack(name)
        carries_on = repair and stack.operation.running and repairs.is_repair(stack)
        found = before = None if carries_on else await check(setting, stack)
        if before and (repair or not as_json):
            command.say("\n".join(_lines(stack.name, before)))
        succeeded = True
        if before is None or (repair and _is_repairable(before)):
            goal, graph, options = repairs.prepare(setting, stack, Repair.ASKED)
            command.say("")
            succeeded = await apply(command, setting, stack, goal, graph, options, yes=yes)
            stack = store.stack(stack.id)
            if succeeded:
                found = await check(setting, stack)
                command.say("\n".join(["", *_lines(stack.name, found)]))
        if as_json:
            text.print_json(_as_json(stack, found, before))
        if found and found.resources and succeeded:
            status = _FOUND_SOMETHING
        elif not (found and succeeded) or found.unchecked:
            status = 1
        return True

    with state() as store:
        if not (store.named(name) or store.find(name)):
            raise no_such_stack(name)
        command = _Repairing(store, os_cloud, as_json)
        command.run(work)
    sys.exit(status)


class _Repairing(Command):
    def print_result(self, stack: Stack) -> None:
        """The JSON has to wait for the check that follows the repair."""


def _is_repairable(found: Drift) -> bool:
    return any(one.repairable for each in found.resources for one in each.differences)


def _as_json(stack: Stack, found: Drift | None, before: Drift | None) -> dict[str, Json]:
    left = {each.name for each in found.resources} if found else ()
    return {
        "name": stack.name,
        "status": stack.shown.status,
        "checked": found.checked if found else 0,
        "resources": found.resources if found else [],
        "unchecked": found.unchecked if found else [],
        "repaired": [each for each in before.resources if each.name not in left] if before else [],
    }


def _lines(name: str, found: Drift) -> Iterator[str]:
    for each in found.resources:
        about = f"{text.plain(each.name)} ({each.type})"
        yield f"{click.style(about, bold=True)} {text.plain(each.physical_id or '')}".rstrip()
        for difference in each.differences:
            yield from (f"    {text.plain(line)}" for line in _difference_lines(difference))
    for note in found.unchecked:
        yield text.plain(f"Not checked: {note.resource}: {note.text}")
    count = f"{found.checked} resource{'s' * (found.checked != 1)}"
    if found.resources:
        yield f"\nDrift in {name}: {len(found.resources)} of {count}."
    else:
        yield f"No drift in {name}: {count} checked."


def _difference_lines(one: Difference) -> Iterator[str]:
    note = f" ({one.note})" if one.note else ""
    if one.kind is Kind.ATTACHED:
        yield f"attached by someone else: {one.note}"
    elif one.property:
        yield f"{one.property}: {one.kind}{note}"
        expected, found = abridged(one.expected, one.found)
        yield f"    expected: {_value(expected)}"
        yield f"    found:    {_value(found)}"
    else:
        yield f"{one.kind}{note}"
    if not one.repairable:
        yield "    A repair cannot put this right."


def _value(value: Json) -> str:
    if value is None:
        return "(not set)"
    return value if value in (HIDDEN, NOT_READ) else json.dumps(value, ensure_ascii=False)
