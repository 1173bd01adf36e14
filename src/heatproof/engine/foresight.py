"""Works out a plan against the live cloud, changing nothing there or in the store."""

import asyncio
from collections.abc import Coroutine
from typing import Any

from msgspec.structs import replace

from heatproof.engine.observer import Observer
from heatproof.engine.protection import refuse_plan
from heatproof.engine.redaction import Redactor
from heatproof.engine.requests import Options, next_operation
from heatproof.engine.setting import Setting
from heatproof.model.errors import HeatproofError
from heatproof.model.objects import State
from heatproof.model.stacks import Stack
from heatproof.model.steps import Observe, Record, Wait
from heatproof.plan.context import Phase, Situation
from heatproof.plan.facts import Facts
from heatproof.plan.graph import Graph
from heatproof.plan.preview import Note, Preview, preview
from heatproof.plan.writes import unanswered


async def foresee(setting: Setting, stack: Stack, graph: Graph, options: Options) -> Preview:
    now = setting.now()
    rows = [
        unanswered(row, now, "") if row.writing else row for row in setting.store.objects(stack.id)
    ]
    facts = Facts(setting.catalogue, rows)
    facts.now = now
    operation = next_operation(stack, graph, options, now)
    situation = Situation(facts, operation, graph, stack, Phase.BUILD)
    requests: list[Coroutine[Any, Any, None]] = []
    observer = Observer(setting, facts, requests.append)
    while not isinstance(plan := preview(situation), Preview):
        for step in plan:
            if isinstance(step, Observe):
                observer.want(step.read)
            elif isinstance(step, Record):
                facts.put(step.row)
            elif isinstance(step, Wait) and facts.objects[step.key].id is None:
                facts.put(replace(facts.objects[step.key], state=State.PLANNED))
            else:
                raise HeatproofError(f"cannot plan now: the engine would have to {step}")
        observer.start()
        await drain(requests)
        await setting.take_turn()
    plan.problems += immutable_changes(setting, stack, graph)
    return _redacted(plan, graph, facts)


async def checked_plan(setting: Setting, stack: Stack, graph: Graph, options: Options) -> Preview:
    """Refuses a goal that the plan shows cannot be reached."""
    plan = await foresee(setting, stack, graph, options)
    refuse_plan(stack, plan)
    if plan.problems:
        lines = "".join(f"\n  {each.resource}: {each.text}" for each in plan.problems)
        raise HeatproofError(f"this cannot be built, and nothing was changed{lines}")
    return plan


async def drain(requests: list[Coroutine[Any, Any, None]]) -> None:
    """One request may add further ones."""
    try:
        while requests:
            batch, requests[:] = requests[:], []
            for result in await asyncio.gather(*batch, return_exceptions=True):
                if result is not None:
                    raise result
    finally:
        for unstarted in requests:
            unstarted.close()


def immutable_changes(setting: Setting, stack: Stack, graph: Graph) -> list[Note]:
    goal = graph.template and setting.store.goal(stack.id, stack.committed_goal)
    if not goal or not graph.template or "immutable" not in goal.template.text:
        return []
    new, earlier = graph.template.parameters, setting.graph(stack, goal).template
    return [
        Note(f"parameter {name}", "it is immutable, and its value would change")
        for name, old in (earlier.parameters if earlier else {}).items()
        if old.immutable and name in new and new[name].value != old.value
    ]


def _redacted(plan: Preview, graph: Graph, facts: Facts) -> Preview:
    redact = Redactor()
    redact.learn_goal(graph)
    for row in facts.objects.values():
        redact.learn_row(facts.catalogue[row.type], row)
    for note in (*plan.moves, *plan.irreversible, *plan.problems):
        note.text = redact(note.text)
    for note in plan.problems:
        note.resource = redact(note.resource)  # Which also makes it fit for a terminal.
    for entry in plan.resources:
        entry.reason = redact(entry.reason)
        entry.physical_id = redact.value(entry.physical_id)  # A keypair's is its name.
        for change in entry.changes:
            change.old, change.new = redact.value(change.old), redact.value(change.new)
    return plan
