"""The control plane, three agents and the cables between them, with the switches to break each."""

import heapq
import json
from pathlib import Path
from random import Random
from unittest.mock import patch

import msgspec

from heatproof.cloud import state as cloud_state
from heatproof.cloud.core import Cloud
from heatproof.cloud.disk import FORMAT
from heatproof.cloud.host.agent import Agent
from heatproof.cloud.host.protocol import HEARTBEAT_S, Answer
from heatproof.cloud.storage import Storage
from tests.cloud.world import World as Client
from tests.hosts.machine import Machine
from tests.hosts.promises import Judge

HOSTS = ("host1", "host2", "host3")
CONTROL = "control"
START = 1_800_000_000.0


class Killed(BaseException):
    """Unwinds the process that was running when it was killed."""


class Journal:
    """In place of the SQLite file. A restarted control plane has only what was written here."""

    format = FORMAT

    def __init__(self, world):
        self._world, self._rows = world, {}

    def read(self):
        rows = [(kind, msgspec.json.decode(body)) for (kind, _), body in self._rows.items()]
        return sorted(rows, key=lambda pair: pair[1]["_serial"])

    def write(self, changes):
        self._world.step(CONTROL, "commit")
        for kind, row_id, row in changes:
            if row is None:
                self._rows.pop((kind, row_id), None)
            else:
                self._rows[kind, row_id] = msgspec.json.encode(row)
        self._world.step(CONTROL, "committed")


class World(Client):
    def __init__(self, seed, trace=None):
        self.seed, self.random, self.now, self._trace = seed, Random(f"{seed} world"), START, trace
        self.machines = {name: Machine(name, self) for name in HOSTS}
        self.judge = Judge(self)
        self.traps = []  # Each is [steps to go, what to call].
        self.off, self.dark, self.isolated = set(), set(), set()
        self.frozen_until = dict.fromkeys(HOSTS, 0.0)
        self.noise = 0.0  # The chance that a message is lost, late or doubled.
        self._events, self._count, self._running = [], 0, None
        self._agents, self._waiting, self._timer = {}, {}, None
        self._journal = Journal(self)
        self.replies, self.token, self.control_is_up = [], "", False
        self.start_control()
        self.token, self.admin = self.log_in("demo"), self.log_in("admin")
        self.image = next(iter(self.cloud.tables["images"]))
        [self.network] = [n["id"] for n in self.rows("networks") if n["name"] == "private"]
        self._secrets = {row["id"]: row["secret"] for row in self.rows("hosts")}
        for name in HOSTS:
            self.start_host(name)
        self.spawn(self._supervise())

    # Time

    def say(self, *words):
        if self._trace:
            self._trace(f"{self.now - START:8.3f}", *words)

    def after(self, seconds, action, *args):
        self._count += 1
        heapq.heappush(self._events, (self.now + seconds, self._count, action, args))

    def spawn(self, process):
        """A process is a generator that yields how long it sleeps."""
        seconds = next(process, None)
        if seconds is not None:
            self.after(seconds, self.spawn, process)

    def run(self, seconds, until=lambda: False):
        end = self.now + seconds
        while self._events[0][0] <= end:
            due, _, action, args = heapq.heappop(self._events)
            self.now = max(self.now, due)
            action(*args)
            if until():
                return True
        self.now = end
        return False

    def step(self, actor, what, key=None):
        """A moment at which a trap may spring."""
        if key:
            self.say(actor, what, key.server_id[:4], key.epoch)
        for trap in list(self.traps):
            trap[0] -= 1
            if trap[0] < 0:
                self.traps.remove(trap)
                self.say("trap at", actor, what)
                trap[1]()
        if not (self.control_is_up if actor == CONTROL else actor in self._agents):
            raise Killed

    # The control plane

    def start_control(self):
        if self.control_is_up:
            return
        self.control_is_up = True
        random = Random(f"{self.seed} cloud {self._count}")
        with (
            patch.object(cloud_state, "Disk", lambda path: self._journal),
            patch.object(cloud_state, "FolderStorage", lambda folder: Storage()),
        ):
            self.cloud = Cloud(lambda: self.now, random, path=Path("memory"), has_agents=True)
        self.say("the control plane starts")
        self._timer = None
        self.on_control(lambda: None)

    def kill_control(self):
        self.say("the control plane is killed")
        self.control_is_up = False

    def on_control(self, work, *args):
        """None if the control plane is dead, or dies meanwhile."""
        if not self.control_is_up:
            return None
        try:
            result = work(*args)
        except Killed:
            return None
        for name in HOSTS:
            if name in self._waiting and self.cloud.has_news(name) and name not in self.isolated:
                self.after(0.001, self._resume, name, *self._waiting.pop(name))
        if (due := self.cloud.next_due()) not in (None, self._timer):
            self._timer = due
            self.after(due - self.now + 1e-6, self.on_control, lambda: self.cloud.advance())
        return result

    def _supervise(self):
        while True:
            self.on_control(lambda: self.cloud.watch_hosts(self.dark))
            for machine in self.machines.values():  # Each host's watchdog.
                if (lease := machine.lease()) and lease[1] <= self.now:
                    machine.cut_power()
            self.judge.watch()
            yield 1.0

    def ask(self, method, path, body=None, service="compute"):
        """A request of the admin's. Returns the status, or None if no reply came."""
        response = self.on_control(self.send, service, method, path, body, self.admin)
        self.replies.clear()
        status = response and response.status
        self.say(method, path[:13], json.dumps(body)[:60], status)
        assert status is None or status < 500, response.body
        return status

    # The hosts

    def start_host(self, name):
        self.off.discard(name)
        self.dark.discard(name)
        self.start_agent(name)

    def kill_host(self, name, known=True):
        self.say(name, "loses power")
        self.off.add(name)
        self.dark.update([name] * known)
        self.kill_agent(name)
        self.machines[name].cut_power()

    def start_agent(self, name):
        if name not in self._agents and name not in self.off:
            self.say(name, "starts its agent")
            self._agents[name] = process = self._agent(name)
            self.after(0.1, self._resume, name, process, [])

    def kill_agent(self, name):
        self._agents.pop(name, None)
        self._waiting.pop(name, None)

    def _resume(self, name, process, woken):
        if self._agents.get(name) is not process or woken:
            return
        if self.now < self.frozen_until[name]:
            self.after(
                self.frozen_until[name] - self.now + 1e-6, self._resume, name, process, woken
            )
            return
        woken.append(True)
        self._waiting.pop(name, None)
        try:
            seconds, listening = next(process)
        except Killed:
            return
        woken = []
        if listening:
            self._waiting[name] = process, woken
            self.on_control(lambda: None)
        self.after(seconds, self._resume, name, process, woken)

    def _agent(self, name):
        """As `host.process` runs it. Yields how long it sleeps, and whether news wakes it."""
        agent, next_heartbeat = Agent(name, self.machines[name], lambda: self.now), 0.0
        while True:
            if heartbeat := self.now >= next_heartbeat:
                next_heartbeat = self.now + HEARTBEAT_S
            reply = self._carry(name, msgspec.json.encode(agent.report(heartbeat)))
            yield self.random.choice((0.002, 0.002, 0.03)), False
            if reply is None or name in self.isolated:
                agent.give_up()
                next_heartbeat = 0.0
                yield 1.0, False
                continue
            agent.obey(msgspec.json.decode(reply.body, type=Answer))
            if agent.is_busy:
                yield 0.002, False  # It may freeze here, with an answer in hand.
                agent.work()
            if not agent.has_news:
                yield 0.3 if agent.is_busy else max(0.0, next_heartbeat - self.now) + 1e-6, True

    def _carry(self, name, report):
        def deliver():
            headers = {"X-Host-Secret": self._secrets[name]}
            path = f"/hosts/{name}/report"
            return self.on_control(lambda: self.cloud.handle("POST", path, headers, report))

        if name in self.isolated:
            return None
        mishap = self.random.random() < self.noise and self.random.choice(MISHAPS)
        if mishap in ("late", "doubled"):
            self.after(self.random.uniform(0.01, 15), deliver)
        reply = None if mishap in ("late", "lost") else deliver()
        return None if mishap == "unanswered" else reply


MISHAPS = ("lost", "unanswered", "late", "doubled")
