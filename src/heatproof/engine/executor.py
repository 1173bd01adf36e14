"""Carries out a planner's steps. It decides nothing about the cloud.

Steps that touch only the ledger are applied at once. A write goes out after the commit of its
intent, and its result is recorded when it ends.
"""

from collections import Counter

from heatproof.engine.flights import Flights
from heatproof.engine.journal import Journal
from heatproof.engine.observer import Observer, Outage
from heatproof.engine.setting import Setting
from heatproof.engine.timers import Timers
from heatproof.model.requests import Outcome, Reply
from heatproof.model.steps import Blocked, Fail, Observe, Pause, Record, Reserve, Send, Wait, Write
from heatproof.plan.facts import SWEEPS, Task
from heatproof.plan.planner import Planner
from heatproof.plan.writes import conclude

_OUTAGE_TRIES = 4
_TURN = "turn of "


def _lane(write: Write) -> str:
    return _TURN + write.turn if write.turn else write.request.service


class Executor:
    def __init__(self, setting: Setting, journal: Journal) -> None:
        self._setting, self._journal, self._facts = setting, journal, journal.facts
        self._flights = Flights()
        self._observer = Observer(setting, self._facts, self._flights.start)
        self._timers = Timers(setting.pace)
        self._writing = Counter[str]()
        self._intended: list[Send] = []
        self._started_at = setting.now()
        self._progress_tick = 0  # An observation that is not newer than this has to be verified.

    def begin(self, planner: Planner) -> None:
        self.planner = planner
        self._active: dict[Task, None] = {}
        self._recording: dict[Task, Record | Reserve] = {}
        self._sending: dict[str, dict[Task, Send]] = {}
        self._turns: dict[str, Task] = {}  # Who wrote last in each lane.
        self._failing: dict[Task, Fail] = {}
        self._confirmed: set[Task] = set()
        self.pauses: dict[Task, Pause] = {}
        self._waiting: dict[Task, list[Wait]] = {}

    @property
    def writing(self) -> bool:
        return any(self._writing.values())

    @property
    def idle(self) -> bool:
        return not (self._active or self.writing or self._observer.busy or self._facts.dirty)

    def waits(self) -> list[Wait]:
        return [wait for waits in self._waiting.values() for wait in waits]

    async def settle(self) -> list[Fail]:
        """Plans and records until only the cloud can move things on. Returns what has failed."""
        facts = self._facts
        facts.now = self._setting.now()
        for key in self._timers.fire(facts.now):
            self._progress_tick = facts.refresh(key)
        while True:
            for task in self.planner.advance(self._setting.pace.decisions_per_turn):
                self._file(task)
            if self.planner.is_behind:
                self._journal.check_lease()
                await self._setting.take_turn()
            elif self._recording:
                self._record()
            elif unconfirmed := [task for task in self._failing if task not in self._confirmed]:
                for task in unconfirmed:  # No failure is declared on old observations.
                    self._confirmed.add(task)
                    facts.refresh(task)
            else:
                return list(self._failing.values())

    def _file(self, task: Task) -> None:
        self._active.pop(task, None)
        self._recording.pop(task, None)
        self._failing.pop(task, None)
        self.pauses.pop(task, None)
        for queue in self._sending.values():
            queue.pop(task, None)
        steps = self.planner.plans[task].steps
        if waits := [step for step in steps if isinstance(step, Wait)]:
            self._waiting[task] = waits
        elif not any(isinstance(step, Observe) for step in steps):  # A poll is part of the wait.
            self._waiting.pop(task, None)
        for step in steps:
            if not isinstance(step, Blocked):
                self._active[task] = None
            match step:
                case Observe():
                    self._observer.want(step.read)
                case Record() | Reserve():
                    self._recording.setdefault(task, step)
                case Send():
                    self._sending.setdefault(_lane(step.write), {}).setdefault(task, step)
                case Pause():
                    self.pauses[task] = step
                case Fail():
                    self._failing[task] = step
                case Wait() if not self._timers.set(step, self._facts.now, self._observer.read_s):
                    row = self._facts.objects[step.key]
                    resource, key = (
                        (row.resource, task[1]) if task[0] == "object" else (task[1], None)
                    )
                    self._failing[task] = Fail(resource, key, f"gave up waiting for {step.why}")

    def _record(self) -> None:
        recording, self._recording = self._recording, {}
        for task, step in recording.items():
            if task in self._facts.dirty:
                continue  # An earlier record has changed what this one was decided on.
            self._facts.dirty[task] = None
            if isinstance(step, Reserve):
                self.planner.add_object(self._journal.reserve(step.row).key)
                self._confirmed.discard(task)
            else:
                if step.row.key not in self._facts.objects:
                    self.planner.add_object(step.row.key)
                self._journal.put(step.row, step.note)
                if step.afresh:
                    self._facts.refresh(step.row.key)

    @property
    def can_send(self) -> bool:
        return any(queue and self._has_room(lane) for lane, queue in self._sending.items())

    def _has_room(self, lane: str) -> bool:
        """A turn lasts until whoever took it has seen what came of their write."""
        if not lane.startswith(_TURN):
            return self._writing[lane] < self._setting.pace.writes_per_service
        steps = self.planner.plans[self._turns[lane]].steps if lane in self._turns else ()
        return not (self._writing[lane] or any(isinstance(each, Observe | Wait) for each in steps))

    def act(self, *, may_write: bool = True) -> None:
        """Commits, and then starts the reads and as many writes as there is room for."""
        for lane, queue in self._sending.items() if may_write else ():
            while queue and self._has_room(lane):
                task = next(iter(queue))
                step = queue.pop(task)
                if task not in self._facts.dirty:
                    self._journal.put(
                        step.row, step.write.loses and f"cannot be undone: {step.write.loses}"
                    )
                    self._facts.dirty[task] = None
                    self._confirmed.discard(task)
                    self._writing[lane] += 1
                    self._turns[lane] = task
                    self._intended.append(step)
        self._journal.flush()
        for step in self._intended:
            self._flights.start(self._write(step))
        self._intended.clear()
        self._observer.start(more_to_come=self.writing)

    def verify(self) -> bool:
        """Reads again what the plan rests on, if it predates the last change. True if none."""
        observations = self._facts.observations
        for plan in self.planner.plans.values():
            for read in plan.reads:
                if observations[read].tick <= self._progress_tick:
                    self._observer.want(read)
        return not self._observer.busy

    async def _write(self, step: Send) -> None:
        setting, facts, write = self._setting, self._facts, step.write
        reply = await setting.write(write.request, self._journal.check_lease)
        facts.now = now = setting.now()
        kind = setting.catalogue[step.row.type]
        row = conclude(kind, facts.objects[step.row.key], write, reply, now)
        self._journal.put(row)
        self._writing[_lane(write)] -= 1
        self._timers.reset(row.key)
        self._progress_tick = tick = facts.refresh(row.key)
        if reply.outcome is Outcome.OK:
            if write.request.service in ("compute", "volume"):
                self._observer.expect_change(filter(None, (row.id, *facts.needs(row))))
            shows = write.shows
            if write.creates and write.request.service == "network" and kind.collection and row.id:
                shows = kind.collection.item(row.id)
            if shows and reply.body:
                facts.observe(shows, tick, Reply(Outcome.OK, 200, reply.body))
            return
        facts.refresh(SWEEPS)
        silent = reply.outcome in (Outcome.UNAVAILABLE, Outcome.LOST)
        if silent and row.intent and row.intent.tries[reply.outcome] >= _OUTAGE_TRIES:
            silent_s = now - max(row.intent.first_at, self._started_at)
            if silent_s > setting.pace.outage_s:
                raise Outage(reply)

    def wake(self) -> None:
        self._flights.wake()

    async def pause(self, until: float) -> None:
        """Until a request ends or a timer is due. Raises what a request has raised."""
        longest_s = min(until, self._timers.next_at, self._observer.due_at) - self._setting.now()
        await self._flights.pause(None if self._facts.dirty else longest_s)

    async def await_writes(self) -> None:
        """Records the end of each write in flight, and plans no more."""
        self._journal.flush()
        while self.writing:
            await self._flights.pause(self._setting.pace.shortest_poll_s)
            self._journal.flush()

    async def stop(self) -> None:
        """A write that is cut short keeps its open intent, for the next engine to look into."""
        await self._flights.stop()
