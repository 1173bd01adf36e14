"""All that can befall an operation. A fault is armed beforehand, and counts only if it strikes."""

import json
from collections import Counter
from dataclasses import dataclass, field

from heatproof.rig.wire import MISHAPS
from tests.simulation import picture

WEIGHTS = {
    "kill": 6,
    "freeze": 3,
    "cancel": 5,
    "cancel without rollback": 1.5,
    "new goal": 3,
    "down": 0.7,
    **dict.fromkeys(MISHAPS, 2),
    "expired tokens": 1,
    "full quota": 2,
    "failed build": 3,
    "deletion behind the stack": 3,
}
# These two are set, and do not strike.
KINDS = (*WEIGHTS, "rollback on failure", "cloud delay")
BUILD_FAULT = "The hypervisor choked"

_QUOTAS = {  # By the last part of a create's path.
    "servers": ("compute", "instances"),
    "volumes": ("volume", "volumes"),
    "ports": ("network", "port"),
    "floatingips": ("network", "floatingip"),
    "networks": ("network", "network"),
}
_DELETABLE = {
    "servers": "/compute/v2.1/servers",
    "keypairs": "/compute/v2.1/os-keypairs",
    "server_groups": "/compute/v2.1/os-server-groups",
    "volumes": "/volume/v3/volumes",
    "ports": "/network/v2.0/ports",
    "floatingips": "/network/v2.0/floatingips",
    "security_groups": "/network/v2.0/security-groups",
}


@dataclass
class Episode:
    """What has struck since the stack was last at rest."""

    first_write: int
    struck: list = field(default_factory=list)
    vanished: list = field(default_factory=list)  # Ids, deleted behind the stack in mid-flight.
    vanished_at: float = 0.0


class Faults:
    """`start_next_goal` is called when a user is to ask for something else in mid-flight."""

    def __init__(self, world, random, start_next_goal):
        self._world, self._random, self._start_next_goal = world, random, start_next_goal
        self.counts = Counter()
        self.vanished = set()  # All ids ever deleted behind the stack.
        self.episode = Episode(0)
        self._full = []

    def begin_episode(self):
        self.episode = Episode(len(self._world.wire.writes))

    def note(self, kind, detail=""):
        self.counts[kind] += 1
        self.episode.struck.append(kind)
        self._world.say(f"FAULT {kind} {detail}")

    def arm(self, count, writes):
        """`writes` is a guess at how many the operation will take."""
        for kind in self._random.choices(list(WEIGHTS), list(WEIGHTS.values()), k=count):
            self._arm(kind, writes)

    def stop(self):
        self._world.disarm()
        self._world.cloud.clear_faults()
        while self._full:
            service, name = self._full.pop()
            self._world.cloud.set_quota(service, self._world.user, **{name: -1})

    def _arm(self, kind, writes):
        world, random = self._world, self._random

        def when(point, most, action, only=None):
            world.when(point, random.randint(1, most), lambda p, c: action(kind, p, c), only)

        if kind in MISHAPS:
            if kind in ("late request", "doubled request") or random.random() < 0.85:
                when("write", writes, self._spoil, self.can_be_told_apart)
            else:
                when("read", 3 * writes, self._spoil)
        elif kind == "full quota":
            when("write", 1 + writes // 4, self._fill_quota, lambda c: _created(c) in _QUOTAS)
        elif kind == "failed build":
            when("write", 1, self._fail_build, lambda c: _created(c) in ("servers", "volumes"))
        else:
            points = {"write": writes, "step": 12 * writes}
            if kind == "kill":
                points |= {"before commit": 2 * writes, "after commit": 2 * writes}
            when(*random.choice(list(points.items())), self._strike)

    def can_be_told_apart(self, call):
        """A server group that the template names carries no mark. That is a documented limit."""
        return _created(call) != "os-server-groups" or b'"name":"sim-' in call.body

    def _spoil(self, kind, process, call):
        if not call.mishap:
            call.mishap = kind
            self.note(kind, call)

    def _fill_quota(self, kind, process, call):
        world, table = self._world, _created(call)
        rows = world.cloud.tables[table].values()
        used = sum(row["project_id"] == world.place.project_id for row in rows)
        service, name = _QUOTAS[table]
        world.cloud.set_quota(service, world.user, **{name: used})
        self._full.append((service, name))
        self.note(kind, name)

    def _fail_build(self, kind, process, call):
        """The cloud's message quotes the request, secrets and all."""
        cloud, (noun, sent) = self._world.cloud, next(iter(json.loads(call.body).items()))
        fail = cloud.fail_builds if noun == "server" else cloud.fail_volumes
        fail(text=f"{BUILD_FAULT} on {sent.get('metadata')}")
        self.note(kind, noun)

    def _strike(self, kind, process, call):
        world, random = self._world, self._random
        if kind == "deletion behind the stack":
            if gone := self.delete_something():
                self.episode.vanished += gone
                self.episode.vanished_at = world.clock.time
            return
        if kind == "new goal":
            if self._start_next_goal():
                self.note(kind)
            return
        self.note(kind, f"at {process.name}")
        if kind == "kill":
            process.kill()
            if random.random() < 0.7:
                world.clock.after(random.choice((0.0, 0.01, 1.0, 15.0)), self._follow_a_kill)
        elif kind == "freeze":
            process.freeze(random.uniform(11, 45))
            world.clock.after(random.uniform(0, 12), world.start_resume)
        elif kind == "expired tokens":
            world.cloud.expire_tokens()
        elif kind == "down":
            world.start_down()
        else:
            world.start_cancel(roll_back=kind == "cancel")

    def _follow_a_kill(self):
        """What the user does next, while faults still strike."""
        kind = self._random.choices(("resume", "cancel", "new goal", "down"), (6, 2, 2, 1))[0]
        if kind == "resume" or (kind == "new goal" and not self._start_next_goal()):
            self._world.start_resume()
        elif kind == "cancel":
            self._world.start_cancel()
        elif kind == "down":
            self._world.start_down()

    def delete_something(self):
        """Returns the ids that go, a server's volumes among them if it takes them along."""
        world, tables = self._world, self._world.cloud.tables
        rows = [each for each in picture.new_rows(tables, world.foreign) if each[0] in _DELETABLE]
        for kind, row in self._random.sample(rows, min(len(rows), 3)):
            id = picture.public_id(kind, row)
            gone = [id, *picture.goes_with(tables, id)]
            if world.api("DELETE", f"{_DELETABLE[kind]}/{id}")[0] < 300:
                self.vanished.update(gone)
                self.note("deletion behind the stack", f"{kind} {id}")
                return gone
        return []


def _created(call):
    return call.path.rpartition("/")[2] if call.method == "POST" else None
