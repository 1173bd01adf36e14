"""Takes one template through a create, an update that changes nothing, and a delete."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from unittest import mock

from msgspec.structs import replace

from heatproof.cli import gather
from heatproof.model.errors import HeatproofError
from heatproof.model.messages import Signal
from heatproof.resources.heat.wait_conditions import Handle
from heatproof.rig.bench import give_site
from heatproof.rig.pictures import Camera, differences
from heatproof.rig.world import World
from heatproof.template.definitions import StackIdentity
from heatproof.template.load import load
from heatproof.template.parser import parse
from heatproof.template.problems import InvalidTemplate, Problems
from heatproof.template.stack_urls import may_compute_urls
from tests.corpus.furniture import Furniture, missing_in
from tests.corpus.guesses import better_guesses, guess_parameters
from tests.resources.examples_swift import signal_once

_MOST_ROUNDS = 8  # A plan names one missing thing for each resource.
_IDENTITY = StackIdentity("sim", "id", "project", None)
_NEEDS_ADMIN = ("olicy", "not authorized", "Forbidden", "403")


@dataclass
class Case:
    """`parameters` win over the guesses. `copies` are folders that stand in for URLs."""

    path: Path
    environments: list[Path] = field(default_factory=list)
    parameters: dict[str, str] = field(default_factory=dict)
    copies: dict[str, Path] = field(default_factory=dict)

    def fetch(self, url, most_bytes):
        for prefix, folder in self.copies.items():
            if url.startswith(prefix):
                return (folder / url.removeprefix(prefix)).read_bytes()
        raise gather.Unreadable("tests fetch nothing")


@dataclass
class Result:
    """`stage` is where it stopped: "load", "create", "update", "delete", or "done"."""

    stage: str
    reason: str = ""


def _plain(document):
    root = parse(document.name, document.text, Problems())
    return plain if isinstance(plain := root and root.plain(), dict) else {}


def _gathered(case, parameters):
    given = [f"{name}={value}" for name, value in parameters.items()]
    with mock.patch.object(gather, "fetch", case.fetch):
        return gather.gather(str(case.path), list(map(str, case.environments)), given)


def goal_for(case):
    goal, stated = _gathered(case, case.parameters), {}
    for section in ("parameter_defaults", "parameters"):
        for document in goal.environments:
            stated |= _plain(document).get(section) or {}
    parameters = guess_parameters(_plain(goal.template), stated) | case.parameters
    is_named_by_guess = may_compute_urls(goal)
    return (
        _gathered(case, parameters) if is_named_by_guess else replace(goal, parameters=parameters)
    )


def _loaded(goal, catalogue):
    """If the first guesses are refused, they are corrected once."""
    try:
        return goal, load(goal, catalogue, stack=_IDENTITY)
    except InvalidTemplate as error:
        texts = goal.files | {goal.template.name: goal.template.text}
        errors = [each for each in error.problems if not each.is_warning]
        better = better_guesses(
            goal.parameters, errors, lambda name: texts.get(name, "").split("\n")
        )
    goal = replace(goal, parameters=goal.parameters | better)
    return goal, load(goal, catalogue, stack=_IDENTITY)


def _with_ids(goal, ids):
    def changed(text):
        for old, new in ids.items():
            text = text.replace(old, new)
        return text

    return replace(
        goal,
        template=replace(goal.template, text=changed(goal.template.text)),
        environments=tuple(replace(each, text=changed(each.text)) for each in goal.environments),
        files={name: changed(text) for name, text in goal.files.items()},
        parameters={name: changed(value) for name, value in goal.parameters.items()},
    )


def answer(world):
    """Sends each wait condition the signals that it counts, and closes each deployment."""
    rows = [row for row in world.ledger() if row.alive]
    waiting = [
        r for r in rows if r.type.endswith("WaitCondition") and r.status.endswith("PROGRESS")
    ]
    most = max((r.properties.get("count") or r.properties["Count"] for r in waiting), default=0)
    for row in rows:
        kind, signals = world.catalogue[row.type], []
        if (run := row.data.get("run", {})).get("status") == "IN_PROGRESS":
            outputs = [
                each["name"] for each in run["config"]["outputs"] if not each.get("error_output")
            ]
            signals = [
                dict.fromkeys(outputs, "1") | {"deploy_status_code": 0, "deploy_stdout": "1"}
            ]
        elif isinstance(kind, Handle) and row.id:
            numbers = range(len(row.data.get("signals", ())) + 1, most + 1)
            signals = [
                dict(zip(kind.fields, (str(n), "SUCCESS", "up", "1"), strict=True)) for n in numbers
            ]
        for details in signals:
            world.store.post(world.stack.id, Signal(row.key, world.clock.now(), details))


def _failure(command, *arguments):
    try:
        operation = command(*arguments).operation
    except HeatproofError as error:
        return str(error)
    return "" if operation.status.endswith("COMPLETE") else operation.reason


def run(case, user="demo", trace=None):
    """As a member, or else as an administrator. A crash is left to propagate."""
    world = World(user=user, trace=trace)
    give_site(world)
    world.guests = [answer, signal_once]
    try:
        goal, template = _loaded(goal_for(case), world.catalogue)
    except InvalidTemplate as error:
        return Result(
            "load", "; ".join(str(each) for each in error.problems if not each.is_warning)
        )
    except HeatproofError as error:
        return Result("load", str(error))
    furniture = Furniture(world, template)
    for _ in range(_MOST_ROUNDS):
        world.settle()
        before = Camera(world, named=False).picture()
        goal = _with_ids(goal, furniture.new_ids)
        if not (reason := _failure(world.up, goal)):
            break
        if world.stack and (left := _failure(world.down) or _left(world, before)):
            return Result("delete", f"{left}, after: {reason}")
        if user == "demo" and any(each in reason for each in _NEEDS_ADMIN):
            return run(case, "admin", trace)
        if "Failed to allocate the network" in reason and furniture.share_public():
            continue
        if "Multiple possible networks" in reason and furniture.remove_private():
            continue
        if not furniture.add_all(missing_in(reason)):
            break
    if reason:
        return Result("create", reason)
    if reason := _failure(world.up, goal) or _needless_writes(world, goal):
        return Result("update", reason)
    retains = any(row.deletion_policy != "Delete" for row in world.ledger())
    left = _failure(world.down) or (not retains and _left(world, before))
    return Result("delete", left) if left else Result("done")


def _needless_writes(world, goal):
    """A console's URL is read with a POST."""
    if "REPLACE_ALWAYS" in json.dumps([goal.template.text, goal.files]):
        return ""
    return ", ".join(str(each) for each in world.writes if "console" not in each.path)


def _left(world, before):
    """A volume that Nova made stays, unless the template asks for it to go with its server."""
    left = differences(before, Camera(world, named=False).picture())
    outlives = any("outlives the server" in event.reason for event in world.events())
    return "\n".join(each for each in left if not (outlives and each.startswith("+ volumes ")))
