"""A plan that is kept for later: its goal, what it rests on, and the harm that it names."""

import dataclasses
import hashlib
import re
from collections.abc import Callable

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from heatproof.engine import requests
from heatproof.engine.foresight import checked_plan
from heatproof.engine.inspection import Inspection
from heatproof.engine.requests import Options
from heatproof.engine.setting import Setting
from heatproof.model.errors import BadInput, HeatproofError
from heatproof.model.goal import Goal
from heatproof.model.objects import Object
from heatproof.model.stacks import Place, Reviewed, Stack
from heatproof.model.values import Json
from heatproof.plan.context import Context
from heatproof.plan.graph import Graph
from heatproof.plan.preview import Preview, Verb
from heatproof.resources.world import Waiting

# Fields that move with nobody changing the object.
_RESTLESS = re.compile(
    r"updated|modified|timestamp|revision|serial|progress|task_state|operating_status|trans.id"
    r"|request.id|bytes.used|(object|container).count|^(date|links|version|state|state_reason)$",
    re.IGNORECASE,
)
_USERS_MAPS = ("metadata", "extra_specs", "specs")  # Their keys may sound like anything.
_STEADY_STATUS = ("compute", "volume")  # A port's follows its agent, some time after a change.
_PLAN, _NAMES, _THERE = "$plan", "$names", "$there"
_MOST_TOLD = 10

Sights = dict[str, dict[str, str]]  # By resource, and then by aspect: a digest.


class SavedPlan(Struct, frozen=True, kw_only=True):
    """Users keep these, sealed, so a new field needs a default."""

    name: str
    stack_id: str
    place: Place
    operation: int  # The stack's last. With 0, there was no stack.
    status: str
    goal: Goal
    reviewed: Reviewed
    sights: Sights
    head: str = ""  # The digest of what its file shows in the clear.


async def save(setting: Setting, stack: Stack, goal: Goal, plan: Preview) -> SavedPlan:
    """It stores nothing."""
    changing = {each.name for each in plan.resources if each.action is not Verb.UNCHANGED}
    parts = (r.key for r in setting.store.objects(stack.id) if r.owner and r.resource in changing)
    reviewed = Reviewed(
        plan_id=f"{setting.random.getrandbits(64):016x}",
        leaving=frozenset([*plan.leaving, *parts]),
        uncertain=frozenset(
            each.name for each in plan.resources if each.action is Verb.MAY_REPLACE
        ),
        lasting=frozenset(note.resource for note in plan.irreversible),
    )
    return SavedPlan(
        name=stack.name, stack_id=stack.id, place=stack.place, operation=stack.operation.number,
        status=stack.operation.status, goal=goal, reviewed=reviewed,
        sights=await _sights(setting, stack, plan),
    )  # fmt: skip


async def take_up(setting: Setting, saved: SavedPlan) -> tuple[Stack, Graph, Preview | None]:
    """Refuses unless all is as it was. There is no plan if its operation is under way already."""
    stack = _stack_of(setting, saved)
    operation, graph = stack.operation, setting.graph(stack, saved.goal)
    if operation.reviewed == saved.reviewed:
        if operation.running and not operation.stopping:
            return stack, graph, None
        raise _stale(saved, f"it has been applied already, and the stack is {operation.status}")
    if (operation.number, operation.status) != (saved.operation, saved.status):
        by = f", asked for by {operation.by}" if operation.by else ""
        raise _stale(saved, f"the stack has changed, and is now {operation.status}{by}")
    plan = await checked_plan(setting, stack, graph, Options())
    if changes := _changes(saved.sights, await _sights(setting, stack, plan)):
        more = [f"and {len(changes) - _MOST_TOLD} more"] * (len(changes) > _MOST_TOLD)
        raise _stale(saved, "\n  ".join(["the cloud has changed", *changes[:_MOST_TOLD], *more]))
    return stack, graph, plan


def limited(options: Options, saved: SavedPlan) -> Options:
    """A request that comes in meanwhile makes the plan stale, so it is not overridden."""
    return dataclasses.replace(options, reviewed=saved.reviewed, is_final=False)


def _stack_of(setting: Setting, saved: SavedPlan) -> Stack:
    if not saved.place.same_as(setting.place):
        raise BadInput(f"the plan is for {saved.place}, but this login is for {setting.place}")
    stack = requests.find_here(setting, saved.name)
    if stack and stack.id == saved.stack_id:
        return stack
    if stack:
        raise _stale(saved, f"the stack has changed: another has the name {saved.name} now")
    if setting.store.stack_by_id(saved.stack_id):
        raise _stale(saved, "the stack has changed: it has been deleted")
    if saved.operation:
        raise BadInput(f"the plan is for a stack {saved.name} that this state does not hold")
    return replace(requests.draft(setting, saved.name), id=saved.stack_id)


def _stale(saved: SavedPlan, why: str) -> HeatproofError:
    return HeatproofError(
        f"the plan for {saved.name} is out of date: {why}\n"
        "Nothing was changed. Make a new plan, and review that."
    )


async def _sights(setting: Setting, stack: Stack, plan: Preview) -> Sights:
    sights: Sights = {}
    for entry in plan.resources:
        changes = [[each.property, each.old, each.new] for each in entry.changes]
        sights[entry.name] = {_PLAN: _digest([entry.action, entry.physical_id, changes])}
    for name, ids in plan.named.items():
        sights[name][_NAMES] = _digest(ids)
    inspection = Inspection(setting, stack)
    rows = {key: row for key, row in inspection.facts.objects.items() if row.alive and row.id}
    results = await inspection.work_out({key: _reader(row) for key, row in rows.items()})
    for key, row in rows.items():
        if error := results[key].error:
            raise HeatproofError(f"{row.resource}: {error}")
        body, collection = results[key].value, setting.catalogue[row.type].collection
        ignored = () if collection and collection.service in _STEADY_STATUS else ("status",)
        given = {key for each in row.properties.values() if isinstance(each, dict) for key in each}
        fields = _steady(body, ignored, given) if isinstance(body, dict) else {}
        aspects = {name: _digest(value) for name, value in fields.items()}
        aspects |= {_THERE: ""} if body is not None else {}
        sights.setdefault(row.resource, {}).update({f"{key} {k}": v for k, v in aspects.items()})
    return sights


def _reader(row: Object) -> Callable[[Context], Json]:
    def read(context: Context) -> Json:
        try:
            return context.kind(row).read(row, context.about(row))
        except Waiting as waiting:
            return {"waiting for": waiting.why}

    return read


def _steady(value: Json, ignored: tuple[str, ...], given: set[str]) -> Json:
    """Services list things in no fixed order. `given` are the keys that the template chose."""
    if isinstance(value, dict):
        return {
            key: each if key in _USERS_MAPS else _steady(each, ignored, given)
            for key, each in value.items()
            if key in given or "-meta-" in key or not (key in ignored or _RESTLESS.search(key))
        }
    if isinstance(value, list):
        return sorted(_digest(_steady(each, ignored, given)) for each in value)
    return value


def _digest(value: Json) -> str:
    return hashlib.blake2b(msgspec.json.encode(value, order="sorted"), digest_size=6).hexdigest()


def _changes(then: Sights, now: Sights) -> list[str]:
    """Objects that have changed come before the plans that have changed because of them."""
    direct, indirect = [], []
    for resource in {**then, **now}:
        old, new = then.get(resource, {}), now.get(resource, {})
        aspects = {
            key: key.split(" ", 1)[-1] for key in {**old, **new} if old.get(key) != new.get(key)
        }
        fields = [each for each in dict.fromkeys(aspects.values()) if each[:1] != "$"]
        if presence := [key for key, each in aspects.items() if each == _THERE]:
            direct.append(f"{resource}: an object has {'gone' if presence[0] in old else 'come'}")
        elif fields:
            direct.append(f"{resource}: {', '.join(fields[:6])} changed")
        elif _NAMES in aspects:
            direct.append(f"{resource}: a name that it uses stands for another object")
        elif aspects:
            indirect.append(f"{resource}: what would be done to it has changed")
    return direct + indirect
