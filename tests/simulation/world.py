"""A cloud, a store and the commands that a user would run against them.

    world = World()
    world.up(template)
    before = world.picture()
    world.up(template, {"flavor": "m1.small"}, cancel_at_write=2)
    assert world.stack.operation.status == "ROLLBACK_COMPLETE"
    assert world.picture() == before

A command returns once every process has ended and the cloud is at rest. Worlds share a database,
so only the newest can be used.
"""

import json
from random import Random

import msgspec

from heatproof.cloud.core import Cloud
from heatproof.engine import requests
from heatproof.engine.foresight import foresee
from heatproof.engine.report import resources_of
from heatproof.engine.requests import Options
from heatproof.model.errors import HeatproofError
from heatproof.model.goal import Document, Goal
from heatproof.model.stacks import Place
from heatproof.resources.catalogue import CATALOGUE
from heatproof.store.store import Store
from tests.simulation import picture
from tests.simulation.clock import EPOCH, Clock
from tests.simulation.process import SEAL, Process, empty_database
from tests.simulation.wire import BASE_URL, Wire

NAME = "sim"
POINTS = ("write", "read", "step", "before commit", "after commit")
_ATTACHMENT = "OS::Cinder::VolumeAttachment"
_MOST_STEPS = 200_000  # Of one command. The largest honest ones take a tenth of that.


class Endless(Exception):
    pass


def goal_of(template, parameters=None, files=None):
    """`template`, and each of `files`, is a dict or a text."""

    def text(document):
        return document if isinstance(document, str) else json.dumps(document)

    files = {name: text(each) for name, each in (files or {}).items()}
    return Goal(Document("template.yaml", text(template)), files=files, parameters=parameters or {})


class World:
    """`trace` is given a line for each thing that happens: pass `print`."""

    def __init__(self, seed=0, *, delay_s=0.0, trace=None, trace_reads=False, user="demo"):
        self.user = user
        self.trace, self.trace_reads = trace, trace_reads
        self.random = Random(f"{seed} processes")
        self.clock = Clock()
        self.cloud = Cloud(self.clock.now, Random(f"{seed} cloud"), BASE_URL)
        self.cloud.settings.delay_s = delay_s
        self.wire = Wire(self, Random(f"{seed} wire"))
        self.database = empty_database()
        self.store = Store(self.database, SEAL, None, self.clock.now)
        project = next(p for p in self.cloud.tables["projects"].values() if p["name"] == user)
        self.place = Place(f"{BASE_URL}/identity", None, project["id"], user)
        self.processes = {}
        self.site = None  # Where guests reach the stack.
        self.plan = None  # What the latest `up` showed.
        self.on_commit = None  # Called with the stack, at the instant when a goal is committed.
        self.on_step = None  # Called with the process, each time that one has come to an await.
        self.foreign = picture.ids_in(self.cloud.tables)
        self._triggers = {point: [] for point in POINTS}
        self._stack_ids = {}
        self._first_write = self._steps = self._last_traced_event = 0
        self._token = None

    # Commands that run to their end

    def up(self, goal, parameters=None, *, rollback_on_failure=False, timeout_s=None, **faults):
        """`goal` may be just a template."""
        goal = goal if isinstance(goal, Goal) else goal_of(goal, parameters)
        options = Options(timeout_s, rollback_on_failure, site=self.site)
        return self._run(self.start_up, goal, options, **faults)

    def down(self, *, retain=(), **faults):
        return self._run(self.start_down, Options(retain=tuple(retain)), **faults)

    def cancel(self, *, roll_back=True, **faults):
        return self._run(self.start_cancel, roll_back, **faults)

    def resume(self, **faults):
        """Finishes what was interrupted, or else sweeps."""
        return self._run(self.start_resume, **faults)

    def _run(self, start, *arguments, kill_at_write=None, cancel_at_write=None, mishaps=None):
        """Writes count from 1, and the one named still lands. `mishaps` is {write: mishap}.

        Returns the stack, or raises what the command would have told the user.
        """
        self._first_write = len(self.wire.writes)
        if cancel_at_write:
            self.when("write", cancel_at_write, lambda *_: self.start_cancel())
        if kill_at_write:
            self.when("write", kill_at_write, lambda *_: self.kill_all())
        for count, mishap in (mishaps or {}).items():
            self.when("write", count, lambda _, call, m=mishap: setattr(call, "mishap", m))
        process = start(*arguments)
        self.settle()
        self.disarm()
        if process.refusal:
            raise HeatproofError(process.refusal)
        return self.stack

    # Commands that only start. `settle` runs them.

    def start_up(self, goal, options, *, plan_first=True):
        async def up(process):
            setting = process.setting
            stack = requests.find_here(setting, NAME) or requests.draft(setting, NAME)
            stack = msgspec.structs.replace(stack, site=options.site or stack.site)
            graph = setting.graph(stack, goal)
            plans = plan_first and not requests.is_under_way(setting, stack, goal)
            self.plan = await foresee(setting, stack, graph, options) if plans else None
            if problems := self.plan and self.plan.problems:
                lines = "; ".join(f"{each.resource}: {each.text}" for each in problems)
                raise HeatproofError(f"this cannot be built: {lines}")
            await _sweep(process, but=stack.id)
            await process.driver.finish(requests.set_goal(setting, stack, goal, graph, options).id)

        return self._start("up", up)

    def start_down(self, options=Options()):  # noqa: B008
        async def down(process):
            setting = process.setting
            stack = requests.find_here(setting, NAME)
            await _sweep(process, but=stack and stack.id)
            if stack:
                requests.set_goal(setting, stack, None, setting.graph(stack, None), options)
                await process.driver.finish(stack.id)

        return self._start("down", down)

    def start_cancel(self, roll_back=True):
        async def cancel(process):
            if (stack := requests.find_here(process.setting, NAME)) is None:
                raise HeatproofError("there is no such stack, and so nothing to cancel")
            requests.cancel(process.setting, stack, roll_back=roll_back)
            await process.driver.finish(stack.id)

        return self._start("cancel", cancel)

    def start_resume(self):
        async def resume(process):
            stack = requests.find_here(process.setting, NAME)
            if stack and stack.operation.running:
                await process.driver.finish(stack.id)
            else:
                await _sweep(process)

        return self._start("resume", resume)

    def _start(self, verb, command):
        name = f"{verb}#{len(self.processes) + 1}"
        self.say(f"{name} starts")
        self.processes[name] = process = Process(self, name, command)
        return process

    def kill_all(self):
        for process in self.processes.values():
            if not process.ended:
                process.kill()

    def settle(self):
        """Runs until no process, request or work of the cloud's is left. Raises what crashed."""
        self._steps = 0
        try:
            self.clock.run(self._after_step)
        except BaseException:  # Unwinds them now, and not in the midst of some later world.
            self.on_step = None
            self._steps = 0
            self.disarm()
            self.kill_all()
            self.clock.drop_timers()
            self.clock.run(lambda _: None)
            raise
        while (due := self.cloud.next_due()) is not None:
            self.clock.time = max(self.clock.time, due)
            self.cloud.advance()
        self.say(None)
        for process in self.processes.values():
            if process.crash:
                raise process.crash
            if not process.ended:
                raise Endless(f"{process.name} waits for something that will never come")

    def _after_step(self, loop):
        self._steps += 1
        if self._steps > _MOST_STEPS:
            raise Endless(f"still at work after {_MOST_STEPS} steps")
        process = loop.owner
        if not (process.killed or process.ended):
            if self.on_step:
                self.on_step(process)
            if self._triggers["step"]:
                self.reach("step", process)

    # Faults

    def when(self, point, count, action, only=None):
        """Calls `action(process, call)` the `count`th time from now that `point` is reached.

        `call` is the request that is about to leave, if any, and `only` says which of them count.
        """
        self._triggers[point].append([count, action, only])

    def disarm(self):
        for triggers in self._triggers.values():
            triggers.clear()

    def reach(self, point, process, call=None):
        triggers = self._triggers[point]
        for trigger in triggers[:]:
            if trigger[2] is None or trigger[2](call):
                trigger[0] -= 1
                if not trigger[0]:
                    triggers[:] = [each for each in triggers if each is not trigger]
                    trigger[1](process, call)

    def notice_stack(self, stack):
        self._stack_ids[stack.id] = None

    def notice_commit(self, before):
        stack = self.store.stack(before.id)
        if self.on_commit and stack.committed_goal != before.committed_goal:
            self.on_commit(stack)

    def api(self, method, path, body=None, microversion=None):
        """A request by someone else in the project. Returns its status and its body."""
        if self._token not in self.cloud.tables["tokens"]:
            self._log_in()
        headers = {"X-Auth-Token": self._token, "Content-Type": "application/json"}
        if microversion:
            headers["OpenStack-API-Version"] = microversion
        response = self.cloud.handle(method, path, headers, body and msgspec.json.encode(body))
        if response.status == 401:
            self._token = None
            return self.api(method, path, body, microversion)
        return response.status, msgspec.json.decode(response.body) if response.body else None

    def _log_in(self):
        domain = {"name": "Default"}
        user = {
            "name": self.user,
            "password": self.cloud.login(self.user)["password"],
            "domain": domain,
        }
        identity = {"methods": ["password"], "password": {"user": user}}
        auth = {"identity": identity, "scope": {"project": {"id": self.place.project_id}}}
        headers, body = {"Content-Type": "application/json"}, msgspec.json.encode({"auth": auth})
        response = self.cloud.handle("POST", "/identity/v3/auth/tokens", headers, body)
        self._token = response.headers["X-Subject-Token"]

    # What there is to see

    @property
    def stack(self):
        """The latest one, even if it is deleted."""
        return self.store.stack(next(reversed(self._stack_ids))) if self._stack_ids else None

    @property
    def writes(self):
        """Those sent since the latest command that ran to its end began."""
        return self.wire.writes[self._first_write :]

    def events(self, after=0):
        events = [event for id in self._stack_ids for event in self.store.events(id, after)]
        return sorted(events, key=lambda event: event.id)

    def ledger(self):
        return [row for id in self._stack_ids for row in self.store.objects(id)]

    def physical_ids(self, stack=None):
        """By resource, as `heatproof show` gives them. An attachment would give its volume's."""
        stack = stack or self.stack
        if stack is None:
            return {}
        reports = resources_of(stack, self.store.objects(stack.id), CATALOGUE, nested=True)
        return {report.name: report.physical_id for report in reports if report.type != _ATTACHMENT}

    def picture(self, stack=None):
        """All that the cloud holds and did not hold at first, by the name of its resource."""
        return picture.take(self.cloud.tables, self.physical_ids(stack), self.foreign)

    def say(self, line):
        if not self.trace:
            return
        for event in self.events(self._last_traced_event):
            self._last_traced_event = event.id
            about = f"[{event.operation}] {event.resource or NAME} {event.status} {event.reason}"
            self.trace(f"{event.at - EPOCH:8.3f}     {about}")
        if line:
            self.trace(f"{self.clock.time - EPOCH:8.3f} {line}")


async def _sweep(process, but=None):
    for stack in process.setting.store.stacks_in_doubt():
        if stack.id != but and not stack.operation.running:
            await process.driver.sweep(stack.id)
