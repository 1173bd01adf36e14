"""A cloud, a store and the commands that a user would run against them.

A command returns once every process has ended and the cloud is at rest. Worlds share a database,
so only the newest can be used.
"""

import json
from collections.abc import Callable, Iterable, Mapping
from random import Random
from typing import Any, cast

import msgspec

from heatproof.cloud.core import Cloud
from heatproof.engine import requests
from heatproof.engine.foresight import foresee
from heatproof.engine.requests import Options
from heatproof.model.errors import HeatproofError
from heatproof.model.goal import Document, Goal
from heatproof.model.objects import Object
from heatproof.model.stacks import Event, GuestSite, Place, Stack
from heatproof.model.values import Json
from heatproof.plan.preview import Preview
from heatproof.resources.base import ResourceType
from heatproof.resources.catalogue import CATALOGUE
from heatproof.rig.clock import EPOCH, Action, Clock, Loop
from heatproof.rig.fakes import Fakes
from heatproof.rig.process import SEAL, Command, Process, empty_database
from heatproof.rig.wire import BASE_URL, Call, Wire
from heatproof.store.presence import Presence
from heatproof.store.store import Store

NAME = "sim"
POINTS = ("write", "read", "step", "before commit", "after commit")
_MOST_STEPS = 200_000  # Of one command. The largest honest ones take a tenth of that.


class Endless(Exception):
    pass


def goal_of(template: Json, parameters: Json = None, files: Json = None) -> Goal:
    """`template`, and each of `files`, is a dict or a text."""

    def text(document: Json) -> str:
        return document if isinstance(document, str) else json.dumps(document)

    files = {name: text(each) for name, each in (files or {}).items()}
    return Goal(Document("template.yaml", text(template)), files=files, parameters=parameters or {})


class World:
    """`trace` is given a line for each thing that happens: pass `print`."""

    def __init__(
        self,
        seed: int = 0,
        *,
        delay_s: float = 0.0,
        trace: Callable[[str], object] | None = None,
        trace_reads: bool = False,
        user: str = "demo",
        catalogue: Mapping[str, ResourceType] = CATALOGUE,
    ) -> None:
        self.user, self.catalogue = user, catalogue
        self.trace, self.trace_reads = trace, trace_reads
        self.random = Random(f"{seed} processes")
        self.clock = Clock()
        self.cloud = Cloud(self.clock.now, Random(f"{seed} cloud"), BASE_URL)
        self.cloud.settings.delay_s = delay_s
        self.fakes = Fakes()
        self.wire = Wire(self, Random(f"{seed} wire"))
        self.database = empty_database()
        self.store = Store(self.database, SEAL, cast(Presence, None), self.clock.now)
        project = next(p for p in self.cloud.tables["projects"].values() if p["name"] == user)
        self.place = Place(f"{BASE_URL}/identity", None, project["id"], user)
        self.processes: dict[str, Process] = {}
        self.site: GuestSite | None = None  # Where guests reach the stack.
        self.plan: Preview | None = None  # What the latest `up` showed.
        self.on_commit: Action | None = None  # Given the stack, at the instant of a goal's commit.
        self.on_step: Action | None = None  # Given each process that has come to an await.
        self.guests: list[Action] = []  # Each is given the world every second, while commands run.
        self._guests_are_up = False
        self._triggers: dict[str, list[list[Any]]] = {point: [] for point in POINTS}
        self._stack_ids: dict[str, None] = {}
        self._first_write = self._steps = self._last_traced_event = 0
        self._token = ""

    # Commands that run to their end

    def up(
        self,
        goal: Json,
        parameters: Json = None,
        *,
        rollback_on_failure: bool = False,
        timeout_s: float | None = None,
        **faults: Any,
    ) -> Stack | None:
        """`goal` may be just a template."""
        goal = goal if isinstance(goal, Goal) else goal_of(goal, parameters)
        options = Options(timeout_s, rollback_on_failure, site=self.site)
        return self._run(self.start_up, goal, options, **faults)

    def down(self, *, retain: Iterable[str] = (), **faults: Any) -> Stack | None:
        return self._run(self.start_down, Options(retain=tuple(retain)), **faults)

    def cancel(self, *, roll_back: bool = True, **faults: Any) -> Stack | None:
        return self._run(self.start_cancel, roll_back, **faults)

    def resume(self, **faults: Any) -> Stack | None:
        """Finishes what was interrupted, or else sweeps."""
        return self._run(self.start_resume, **faults)

    def _run(
        self,
        start: Callable[..., Process],
        *arguments: Any,
        kill_at_write: int | None = None,
        cancel_at_write: int | None = None,
        mishaps: Mapping[int, str] | None = None,
    ) -> Stack | None:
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

    def start_up(self, goal: Goal, options: Options, *, plan_first: bool = True) -> Process:
        async def up(process: Process) -> None:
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

    def start_down(self, options: Options = Options()) -> Process:  # noqa: B008
        async def down(process: Process) -> None:
            setting = process.setting
            stack = requests.find_here(setting, NAME)
            await _sweep(process, but=stack.id if stack else None)
            if stack:
                requests.set_goal(setting, stack, None, setting.graph(stack, None), options)
                await process.driver.finish(stack.id)

        return self._start("down", down)

    def start_cancel(self, roll_back: bool = True) -> Process:
        async def cancel(process: Process) -> None:
            if (stack := requests.find_here(process.setting, NAME)) is None:
                raise HeatproofError("there is no such stack, and so nothing to cancel")
            requests.cancel(process.setting, stack, roll_back=roll_back)
            await process.driver.finish(stack.id)

        return self._start("cancel", cancel)

    def start_resume(self) -> Process:
        async def resume(process: Process) -> None:
            stack = requests.find_here(process.setting, NAME)
            if stack and stack.operation.running:
                await process.driver.finish(stack.id)
            else:
                await _sweep(process)

        return self._start("resume", resume)

    def _start(self, verb: str, command: Command) -> Process:
        name = f"{verb}#{len(self.processes) + 1}"
        self.say(f"{name} starts")
        self.processes[name] = process = Process(self, name, command)
        if self.guests and not self._guests_are_up:
            self._guests_are_up = True
            self.clock.after(1, self._play_guests)
        return process

    def _play_guests(self) -> None:
        self._guests_are_up = not all(process.ended for process in self.processes.values())
        if self._guests_are_up:
            for guest in self.guests:
                guest(self)
            self.clock.after(1, self._play_guests)

    def kill_all(self) -> None:
        for process in self.processes.values():
            if not process.ended:
                process.kill()

    def settle(self) -> None:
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

    def _after_step(self, loop: Loop) -> None:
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

    def when(self, point: str, count: int, action: Action, only: Action | None = None) -> None:
        """Calls `action(process, call)` the `count`th time from now that `point` is reached.

        `call` is the request that is about to leave, if any, and `only` says which of them count.
        """
        self._triggers[point].append([count, action, only])

    def disarm(self) -> None:
        for triggers in self._triggers.values():
            triggers.clear()

    def reach(self, point: str, process: Process, call: Call | None = None) -> None:
        triggers = self._triggers[point]
        for trigger in triggers[:]:
            if trigger[2] is None or trigger[2](call):
                trigger[0] -= 1
                if not trigger[0]:
                    triggers[:] = [each for each in triggers if each is not trigger]
                    trigger[1](process, call)

    def notice_stack(self, stack: Stack) -> None:
        self._stack_ids[stack.id] = None

    def notice_commit(self, before: Stack) -> None:
        stack = self.store.stack(before.id)
        if self.on_commit and stack.committed_goal != before.committed_goal:
            self.on_commit(stack)

    def api(
        self, method: str, path: str, body: Json = None, microversion: str | None = None
    ) -> tuple[int, Json]:
        """A request by someone else in the project. Returns its status and its body."""
        if self._token not in self.cloud.tables["tokens"]:
            self._log_in()
        headers = {"X-Auth-Token": self._token, "Content-Type": "application/json"}
        if microversion:
            headers["OpenStack-API-Version"] = microversion
        response = self.cloud.handle(method, path, headers, body and msgspec.json.encode(body))
        if response.status == 401:
            self._token = ""
            return self.api(method, path, body, microversion)
        content = cast(bytes, response.body)
        is_json = content.startswith((b"{", b"["))  # Swift's errors are pages.
        return response.status, msgspec.json.decode(content) if is_json else None

    def _log_in(self) -> None:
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
    def stack(self) -> Stack | None:
        """The latest one, even if it is deleted."""
        return self.store.stack(next(reversed(self._stack_ids))) if self._stack_ids else None

    @property
    def writes(self) -> list[Call]:
        """Those sent since the latest command that ran to its end began."""
        return self.wire.writes[self._first_write :]

    def events(self, after: int = 0) -> list[Event]:
        events = [event for id in self._stack_ids for event in self.store.events(id, after)]
        return sorted(events, key=lambda event: event.id)

    def ledger(self) -> list[Object]:
        return [row for id in self._stack_ids for row in self.store.objects(id)]

    def say(self, line: str | None) -> None:
        if not self.trace:
            return
        for event in self.events(self._last_traced_event):
            self._last_traced_event = event.id
            about = f"[{event.operation}] {event.resource or NAME} {event.status} {event.reason}"
            self.trace(f"{event.at - EPOCH:8.3f}     {about}")
        if line:
            self.trace(f"{self.clock.time - EPOCH:8.3f} {line}")


async def _sweep(process: Process, but: str | None = None) -> None:
    for stack in process.setting.store.stacks_in_doubt():
        if stack.id != but and not stack.operation.running:
            await process.driver.sweep(stack.id)
