"""Export, abandon and adopt. None of them changes a resource's object in the cloud."""

import asyncio
import dataclasses

import msgspec
from msgspec.structs import replace

from heatproof.api import changes, exporting, faults, goals, targets
from heatproof.api.call import Call, Reply
from heatproof.api.exporting import invalid, map_in
from heatproof.api.targets import Target
from heatproof.engine.exporting import SECTIONS, Sealed
from heatproof.engine.protection import refuse_delete
from heatproof.model.errors import Busy
from heatproof.model.goal import Document, Goal
from heatproof.model.stacks import EVERYTHING, Action
from heatproof.model.values import Json
from heatproof.template.problems import MASK, InvalidTemplate

_DATA = "adopt_stack_data"
_PATIENCE_S, _PAUSE_S = 5.0, 0.1  # For the name to come free, since an adoption may want it.


def _target(call: Call, name: str, id: str) -> Target:
    if not call.service.config.api.abandon:
        raise faults.not_supported("Stack Abandon")
    return targets.find_live(call, name, id)


async def export(call: Call, name: str, id: str) -> Reply:
    return Reply(200, exporting.exported(_target(call, name, id), with_secrets=True))


async def abandon(call: Call, name: str, id: str) -> Reply:
    """It is a delete that retains all it can: snapshots, twins and guests' users still go."""
    target = _target(call, name, id)
    stack = changes.root_only(target, "Abandoning")
    if stack.operation.running:  # It may be making what the reply would leave out.
        raise Busy(f"stack {stack.name} is busy: it is {stack.operation.status}")
    refuse_delete(stack, "abandoned")
    exported = exporting.exported(target, with_secrets=True)
    options = await changes.options_for(call, stack, is_delete=True)
    options = dataclasses.replace(options, retain=(EVERYTHING,))
    changes.set_goal(call, stack, None, call.setting(stack).graph(stack, None), options)
    for _ in range(round(_PATIENCE_S / _PAUSE_S)):
        await asyncio.sleep(_PAUSE_S)
        if not call.service.store.stack(stack.id).operation.running:
            break
    return Reply(200, exported)


def _data(call: Call) -> dict[str, Json]:
    data = call.member(_DATA, (str, dict))
    try:
        data = goals.plain(Document(_DATA, data), secret=True) if isinstance(data, str) else data
    except InvalidTemplate as error:
        raise invalid(error.problems[0].message) from None
    if not isinstance(data, dict) or not data.get("template"):
        raise invalid("it has to be a map with the key 'template'")
    return data


def _environment(data: dict[str, Json], hidden: dict[str, Json], goal: Goal) -> Document:
    environment = dict(map_in(data, "environment"))
    stated = [goals.plain(each, secret=True) for each in goal.environments]
    stated = [each for each in stated if isinstance(each, dict)]
    given = {*goal.parameters, *(n for each in stated for s in SECTIONS for n in map_in(each, s))}
    for section in SECTIONS:
        values = environment[section] = dict(map_in(environment, section))
        for name in [name for name in values if values[name] == MASK]:
            if name in hidden.get(section, ()):
                values[name] = hidden[section][name]
            elif name in given:
                del values[name]
            else:
                raise invalid(f"the parameter {name[:255]!r} is hidden; give its value again")
    return Document("(the adopted environment)", goals.text_of(environment))


async def _goal(call: Call) -> Goal:
    """The request's files, environments and parameters win over those in the data."""
    data = _data(call)
    files = map_in(data, "files") | call.member("files", dict, {})
    body = call.json | {"template": data["template"], "files": files, _DATA: None}
    if body.get("tags") is None:
        body["tags"] = data.get("tags")
    goal = await goals.goal_of(dataclasses.replace(call, body=msgspec.json.encode(body)))
    sealed = exporting.opened(call, data) or Sealed("")
    environments = (_environment(data, sealed.hidden, goal), *goal.environments)
    template = Document(sealed.template_name or goal.template.name, goal.template.text)
    return replace(
        goal,
        template=template,
        environments=environments,
        adoptees=dict(exporting.adoptees(call, data)),
    )


async def create(call: Call) -> Reply:
    """POST /stacks, which adopts if it is given the data."""
    if not call.json.get(_DATA):
        return await changes.create(call)
    if not call.service.config.api.adopt:
        raise faults.not_supported("Stack Adopt")
    stack, goal = changes.draft(call), await _goal(call)
    graph = await changes.checked(call, stack, goal)
    options = dataclasses.replace(await changes.options_for(call, stack), action=Action.ADOPT)
    return changes.created(call, changes.set_goal(call, stack, goal, graph, options))
