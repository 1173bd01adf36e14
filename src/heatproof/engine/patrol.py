"""A service's scheduled checks for drift, and the repairs of the stacks that opt in."""

import asyncio
import logging
from collections.abc import Callable
from dataclasses import replace

from heatproof.engine import drift, repairs, requests
from heatproof.engine.drift import Drift
from heatproof.engine.foresight import foresee
from heatproof.engine.redaction import Redactor
from heatproof.engine.setting import Setting
from heatproof.model.errors import Busy, HeatproofError
from heatproof.model.stacks import Action, Event, Progress, Repair, Reviewed, Stack
from heatproof.plan.drift import Kind
from heatproof.plan.preview import Note, Verb
from heatproof.store import checks
from heatproof.store.store import Store

_log = logging.getLogger("heatproof.engine")
OPT_IN = "heatproof:repair"  # A tag.
_LONGEST_PAUSE_S = 30.0
_MOST_NAMED = 5


async def run(store: Store, setting_for: Callable[[Stack], Setting], every_s: float) -> None:
    """Until cancelled. One stack at a time, so that the checks never crowd the cloud."""
    while True:
        await asyncio.sleep(min(every_s / 4, _LONGEST_PAUSE_S))
        try:
            await one_round(store, setting_for, every_s)
        except HeatproofError as error:
            _log.warning("cannot check for drift: %s", error)


async def one_round(store: Store, setting_for: Callable[[Stack], Setting], every_s: float) -> None:
    for id in checks.due(store, every_s):
        await asyncio.sleep(0)
        stack = store.stack_by_id(id)
        if stack is None or not stack.access or stack.operation.running:
            continue
        if stack.shown.action is not Action.DELETE and checks.claim(store, stack, every_s):
            try:
                await _visit(setting_for(stack), stack)
            except Busy:
                continue
            except Exception:
                _log.exception("cannot check for drift", extra={"stack_id": id})


async def _visit(setting: Setting, stack: Stack) -> None:
    store, began_at = setting.store, setting.now()
    try:
        found = await drift.check(setting, stack)
    except Busy:
        raise
    except HeatproofError as error:  # The cloud is out, or no longer honours the stack's login.
        why = Note(stack.name, Redactor()(str(error)))
        found = Drift(began_at, stack.operation.number, unchecked=[why])
    start: Callable[[], object] | None = None
    if found.resources and OPT_IN in stack.tags:
        try:
            start = await _planned_repair(setting, stack, found)
        except HeatproofError as error:
            found.not_repaired = Redactor()(str(error))
    earlier, news = drift.last_check(store, stack.id), _in_words(found)
    is_news = bool(start) or news != _in_words(earlier or Drift(0, 0))
    status = "CHECK_FAILED" if found.resources or found.unchecked else "CHECK_COMPLETE"
    event = Event(
        at=setting.now(), operation=found.operation, resource=None, status=status, reason=news
    )
    stack = store.stack(stack.id)
    is_current = stack.operation.number == found.operation
    if not (is_current and checks.record(store, stack, found, [event] * is_news)):
        return
    if is_news:
        _log.info("%s", status, extra={"stack_id": stack.id})
    if start:
        start()


async def _planned_repair(setting: Setting, stack: Stack, found: Drift) -> Callable[[], object]:
    """Raises the reason if it takes a person's decision."""
    shown = stack.shown
    if shown.progress is Progress.FAILED and shown.action is not Action.CHECK:
        raise HeatproofError(f"the stack is {shown.status}")
    differences = [(each.name, one) for each in found.resources for one in each.differences]
    for name, one in differences:
        if one.in_the_way or one.loses or (one.kind is Kind.FAILED and not one.repairable):
            raise HeatproofError(f"{name}: {one.loses or 'it needs a person'}")
    if not any(one.repairable and one.kind is not Kind.ATTACHED for _, one in differences):
        raise HeatproofError("it needs a person")
    goal, graph, options = repairs.prepare(setting, stack, Repair.UNATTENDED)
    plan = await foresee(setting, stack, graph, options)
    for note in (*plan.problems, *plan.irreversible):
        raise HeatproofError(f"{note.resource}: {note.text}")
    types = {row.resource: row.type for row in setting.store.objects(stack.id) if not row.owner}
    gone = {name for name, one in differences if one.kind is Kind.DELETED}
    for entry in plan.resources:
        kind = setting.catalogue.get(types.get(entry.name, ""))
        is_object = kind and kind.collection and not kind.is_link and entry.name not in gone
        if is_object and entry.action in (Verb.REPLACE, Verb.DELETE):
            raise HeatproofError(f"{entry.name}: it would be {entry.action}d")
    # The cloud may change again before the engine gets there.
    options = replace(options, reviewed=Reviewed("", frozenset(plan.leaving)))
    asking = replace(setting, user="(the schedule)")
    return lambda: requests.set_goal(asking, stack, goal, graph, options)


def _in_words(found: Drift) -> str:
    """With no values, which the record holds."""
    named = [
        f"{each.name} ({', '.join(dict.fromkeys(d.property or d.kind for d in each.differences))})"
        for each in found.resources[:_MOST_NAMED]
    ]
    more = len(found.resources) - len(named)
    parts = [f"Drift in {', '.join(named)}" + f" and {more} more" * bool(more)] if named else []
    parts += [f"Not checked: {note.resource}: {note.text}" for note in found.unchecked[:1]]
    parts += [f"Not repaired: {found.not_repaired}"] if found.not_repaired else []
    return Redactor()(". ".join(parts) or "No drift")
