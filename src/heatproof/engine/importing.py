"""Turns a survey of a stack in Heat into a goal to adopt, and tries that out."""

import dataclasses
import json
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import quote

from msgspec.structs import replace

from heatproof.engine import requests
from heatproof.engine.contents import text_of
from heatproof.engine.driver import Driver
from heatproof.engine.exporting import SECTIONS
from heatproof.engine.foresight import foresee
from heatproof.engine.heat_api import Heat
from heatproof.engine.inspection import Inspection
from heatproof.engine.requests import Options
from heatproof.engine.setting import Setting
from heatproof.engine.survey import Found, Survey, together
from heatproof.model.errors import BadInput, Busy, HeatproofError
from heatproof.model.goal import Adoptee, Document, Goal
from heatproof.model.objects import Object
from heatproof.model.requests import Reply, Request
from heatproof.model.stacks import Action, Origin, Progress, Stack
from heatproof.model.values import Json
from heatproof.plan.preview import Preview
from heatproof.resources.base import AS_IN_HEAT
from heatproof.resources.heat.composite import Composite
from heatproof.resources.heat.deployments import SoftwareDeployment
from heatproof.resources.heat.signals import Reachable
from heatproof.resources.heat.values import RandomString
from heatproof.resources.heat.wait_conditions import WaitCondition
from heatproof.resources.swift.signals import SwiftSignalHandle, container_in
from heatproof.store.scratch import scratch_store
from heatproof.template import environment
from heatproof.template.parser import parse
from heatproof.template.problems import MASK, Problems


def check_at_rest(survey: Survey) -> None:
    name, status = survey.stack.stack_name, survey.stack.stack_status
    if status.endswith("IN_PROGRESS"):
        raise Busy(
            f"{name} is {status} in Heat. Wait for its end, or stop it with "
            f"`openstack stack cancel --no-rollback {name}`"
        )
    if status.startswith("SUSPEND"):
        raise HeatproofError(f"{name} is {status} in Heat. Run `openstack stack resume {name}`")
    for path, each in survey.found.items() if status.endswith("COMPLETE") else ():
        if each.resource.resource_status.endswith("IN_PROGRESS"):
            raise Busy(f"{path} of {name} is {each.resource.resource_status} in Heat. Wait for it")


# Parameters


def hidden_in(survey: Survey) -> list[str]:
    """The parameters that were given a value, which Heat masks."""
    sections = (survey.environment.get(section, {}) for section in SECTIONS)
    return sorted({name for each in sections for name in each if each[name] == MASK})


def _is_same(given: Json, value: Json) -> bool:
    """A value on the command line is text."""
    spellings = [given, str(given).split(",")]
    with suppress(ValueError, TypeError, RecursionError):
        spellings.append(json.loads(given.lower() if isinstance(value, bool) else given))
    return value in spellings or str(value) == str(given)


def _unmasked(survey: Survey, given: Mapping[str, Json], exported: Json) -> dict[str, Json]:
    """A wrong value would go unnoticed until the right one replaced what draws on it."""
    known, result = exported.get("environment") or {}, dict(survey.environment)
    for section in result.keys() & SECTIONS:
        values = result[section] = dict(result[section])
        for name in values.keys() & given.keys():
            value = (known.get(section) or {}).get(name, MASK)
            values[name] = value if values[name] == MASK else values[name]
            values[name] = given[name] if values[name] == MASK else values[name]
    for name in given:
        has = [result[each][name] for each in SECTIONS if name in result.get(each, ())]
        if has and not any(_is_same(given[name], each) for each in has):
            raise BadInput(
                f"the value given for {name} is not the one that {survey.stack.stack_name} has"
            )
    return result


# The goal


async def goal_of(heat: Heat, survey: Survey, given: Mapping[str, Json], exported: Json) -> Goal:
    """`exported` is Heat's export of the stack, or empty. `given` has the hidden parameters."""
    template = await heat.get(f"{survey.stack.path}/template", dict[str, Json])
    merged = _unmasked(survey, given, exported)
    # Heat keeps what one of several environment files says of a parameter that there is not.
    declared = template.get("parameters") or template.get("Parameters") or ()
    merged["parameters"] = {k: v for k, v in merged.get("parameters", {}).items() if k in declared}
    adoptees: dict[str, Adoptee] = dict.fromkeys(survey.found, Adoptee())
    data = dict(_resource_data(exported))

    async def add(path: str, found: Found) -> None:
        adoptees[path] = await _adoptee(heat, found, data)

    await together(add(*each) for each in survey.found.items())
    documents = Document("template", text_of(template)), Document("environment", text_of(merged))
    files = _without_environments(survey.files, documents)
    return Goal(documents[0], documents[1:], files, {}, tuple(survey.stack.tags or ()), adoptees)


def _without_environments(files: dict[str, str], named_in: tuple[Document, ...]) -> dict[str, str]:
    """Heat gives the environment's files back as they were sent, hidden values and all."""
    texts = [*(each.text for each in named_in), *files.values()]

    def is_environment(name: str, text: str) -> bool:
        if any(name.rpartition("/")[2] in each for each in texts):
            return False
        root = parse(name, text, Problems(), all_secret=True)
        return bool(
            root and isinstance(root.value, dict) and {*root.value} <= {*environment.SECTIONS}
        )

    return {name: text for name, text in files.items() if not is_environment(name, text)}


def _resource_data(exported: Json) -> Iterator[tuple[tuple[str, str], dict[str, Json]]]:
    """By the id of its stack and its name."""
    for name, entry in (exported.get("resources") or {}).items():
        yield (exported.get("id"), name), entry.get("resource_data") or {}
        yield from _resource_data(entry)


async def _adoptee(
    heat: Heat, found: Found, data: Mapping[tuple[str, str], dict[str, Json]]
) -> Adoptee:
    """One with no id has nothing to adopt."""
    kind, id = found.kind, found.resource.physical_resource_id
    if found.nested:
        return Adoptee(found.nested.id, members=tuple(found.members), name=found.nested.stack_name)
    action, _, progress = found.resource.resource_status.partition("_")
    is_there = progress == "COMPLETE" and action not in ("INIT", "DELETE")
    if kind is None or isinstance(kind, Composite) or (action, progress) == ("DELETE", "COMPLETE"):
        return Adoptee()
    if not is_there and found.replaced:  # That one has the data and the links.
        return Adoptee(found.replaced[0], unhealthy="Heat failed to replace it")
    if not is_there and not (id and (kind.collection or kind.is_link or action == "DELETE")):
        return Adoptee()  # It is in Heat's record alone, and Heat would make it again.
    wanted = (*kind.secret_data, "ec2_signed_url")
    stated = data.get((found.stack.id, found.resource.resource_name), {})
    stated = {key: stated[key] for key in wanted if isinstance(stated.get(key), str)}
    declared = [name for name in kind.attributes or () if name != "show"]
    attributes: dict[str, Json] = {}
    if isinstance(kind, SoftwareDeployment):
        url = f"/software_deployments/{quote(id or '', safe='')}"
        shown = await heat.optional(url, "software_deployment") if id else {}
        attributes = dict(shown.get("output_values") or {})
    elif isinstance(kind, Reachable | WaitCondition):
        attributes = await _attributes(heat, found, declared)
    elif isinstance(kind, SwiftSignalHandle):
        attributes = await _attributes(heat, found, declared)
        id = container_in(attributes["endpoint"] or "") or id
    else:
        secrets = [name for name in declared if name in kind.secret_data and name not in stated]
        read = await _attributes(heat, found, secrets)
        stated |= {name: value for name, value in read.items() if isinstance(value, str)}
    stated = {key: value for key, value in stated.items() if value and value != MASK}
    if isinstance(kind, RandomString) and "value" not in stated:
        return Adoptee()
    # Heat gives some types no id.
    return Adoptee(id or str(uuid.uuid5(uuid.NAMESPACE_URL, found.url)), stated, (), "", attributes)


async def _attributes(heat: Heat, found: Found, names: list[str]) -> dict[str, Json]:
    query = [("with_attr", name) for name in names]
    shown = await heat.optional(found.url, "resource", *query) if names else {}
    return {name: (shown.get("attributes") or {}).get(name) for name in names}


# Adopting


def start(setting: Setting, survey: Survey, goal: Goal) -> tuple[Stack, Callable[[], Stack]]:
    """The stack as a draft, and the request that stores it."""
    origin = Origin(survey.stack.id, tuple(each.id for each in survey.apart))
    stack = replace(requests.draft(setting, survey.stack.stack_name), origin=origin)
    graph = setting.graph(stack, goal)
    return stack, lambda: requests.set_goal(
        setting, stack, goal, graph, Options(action=Action.ADOPT)
    )


def failure_of(stack: Stack) -> HeatproofError:
    failures = stack.operation.failures or {stack.operation.status: stack.operation.reason}
    lines = "".join(f"\n  {path}: {why}" for path, why in failures.items())
    return HeatproofError(f"{stack.name} cannot be imported, and nothing was changed{lines}")


class _ReadOnly(Setting):
    async def write(self, request: Request, before_send: Callable[[], None]) -> Reply:
        raise HeatproofError(
            f"an import changes nothing, and this one would need {request.method} {request.path}"
        )


@dataclass
class Rehearsal:
    rows: list[Object]
    declared: list[str]  # The path of each resource that the templates have.
    plan: Preview  # Of the first update.


async def rehearse(setting: Setting, survey: Survey, goal: Goal) -> Rehearsal:
    """An adoption only reads the cloud, so it is run in full on a state that is thrown away."""
    with scratch_store(setting.store.now) as store:
        setting = dataclasses.replace(_ReadOnly(**vars(setting)), store=store)
        stack = await Driver(setting).finish(start(setting, survey, goal)[1]().id)
        if stack.operation.progress is not Progress.COMPLETE:
            raise failure_of(stack)
        plan = await foresee(setting, stack, setting.graph(stack, goal), Options())
        inspection = Inspection(setting, stack)
        nested = [p for p, row in inspection.rows.items() if AS_IN_HEAT in row.data]
        graphs = filter(None, map(inspection.graph, ["", *nested]))
        return Rehearsal(store.objects(stack.id), [p for each in graphs for p in each.nodes], plan)


def strangers(setting: Setting, stack: Stack, survey: Survey) -> list[str]:
    """The resources that Heat has made since the import."""
    first = setting.store.goal(stack.id, 1)
    known = {each.id for each in first.adoptees.values()} if first else set()
    known |= {row.id for row in setting.store.objects(stack.id)}
    return [
        path
        for path, id in survey.ids.items()
        if id not in known and (kind := survey.found[path].kind) and kind.collection
        if survey.found[path].resource.resource_status != "DELETE_COMPLETE"
        if not known.intersection(survey.found[path].replaced)  # The import told of that one.
    ]
