"""The promises of the design, as checks on the cloud's own tables."""

import json
import re

from heatproof.model.stacks import Action, Progress
from tests.simulation import picture
from tests.simulation.design import SECRET_VALUE, mentions, of_kind
from tests.simulation.expected import Expectation, differences
from tests.simulation.faults import BUILD_FAULT
from tests.simulation.nests import flatten
from tests.simulation.render import shown

_ALWAYS_A_BUG = re.compile(r"could not find a|timed out|gave up waiting|cannot plan now")
_FAIR_REFUSAL = re.compile(
    r"nothing to cancel|already applied|deleted meanwhile|another command has just created it"
)
# What the design leaves open. The links are checked against the design, like all else.
_WIRING = ("id", "address", "addresses", "network", "subnets", "own_ports")
# A change in what one of these refers to replaces the resource.
_REPLACING = (
    *("block_device_mapping_v2", "scheduler_hints", "user_data", "security_groups", "network"),
    "key_name",
)


class Broken(Exception):
    def __init__(self, promise, detail):
        super().__init__(f"{promise}: {detail}")
        self.promise, self.detail = promise, detail


def require_none(promise, findings):
    if findings:
        raise Broken(promise, "; ".join(findings[:4]))


class Judge:
    """`designs` holds each goal that was asked for, with its design."""

    def __init__(self, world, faults, bystanders, designs):
        self._world, self._faults, self._bystanders = world, faults, bystanders
        self._designs = designs
        self._events = []
        self._ledger = []  # Like the events, as of the last rest.
        self._secrets = {SECRET_VALUE}
        self._told = set()  # The processes whose refusal has been judged.
        self._committed = {}, {}, 0  # The design, its picture, and its operation's number.
        self._lost = []
        world.on_commit = self._remember_commit

    def committed_goal(self, stack):
        return self._world.store.goal(stack.id, stack.committed_goal)

    def committed_design(self, stack):
        goal = self.committed_goal(stack)
        return next(design for asked, design in self._designs if asked == goal) if goal else {}

    def _remember_commit(self, stack):
        design, seen = flatten(self.committed_design(stack)), self._world.picture(stack)
        self._lost += self._lost_volumes(design, seen)
        self._committed = design, seen, stack.operation.number

    def _strings(self):
        rows = [row for row in self._ledger if row.type.endswith("RandomString")]
        self._secrets.update(row.data["value"] for row in rows)
        return {row.resource: row.data["value"] for row in rows if row.committed}

    # 1. It finishes

    def check_ending(self):
        """Every failure since the last rest must have a cause that we gave it."""
        world = self._world
        new = world.events(self._events[-1].id if self._events else 0)
        self._events += new
        self._ledger = world.ledger()
        if (stack := world.stack) and stack.operation.running:
            raise Broken("it finishes", f"left in {stack.operation.status}")
        reasons = [e.reason for e in new if e.resource is None and e.status.endswith("FAILED")]
        for name, process in world.processes.items():
            if name not in self._told and process.refusal:
                self._told.add(name)
                reasons += [] if _FAIR_REFUSAL.search(process.refusal) else [process.refusal]
        require_none("it fails only with cause", [r for r in reasons if not self._has_cause(r)])
        self._strings()
        said = [*reasons, *(event.reason for event in new)]
        require_none("no secret is told", [t for t in said if any(s in t for s in self._secrets)])

    def _has_cause(self, reason):
        episode = self._faults.episode
        injected = {
            "cancel without rollback": "cancelled without rollback",
            "full quota": "[Qq]uota|LimitExceeded|Maximum number of",
            "deletion behind the stack": "Build of instance .* aborted|Invalid key_name",
            "failed build": rf"{BUILD_FAULT}|volume \S+ is in error",
        }
        return not _ALWAYS_A_BUG.search(reason) and (
            any(re.search(injected[kind], reason) for kind in episode.struck if kind in injected)
            or any(id in reason for id in episode.vanished)
            or self._is_earned(reason)
        )

    def _is_earned(self, reason):
        """Two goals that can each be built, of which one cannot follow the other."""
        designs = [flatten(design) for _, design in self._designs]
        if shrinks := re.search(r"([\w/]+): volume \S+ has (\d+) GiB and cannot shrink", reason):
            name, size = shrinks[1], int(shrinks[2])
            return any(name in d and d[name].properties["size"] == size for d in designs)
        if clash := re.search(r"needs the CIDR (\S+), but \S+ still uses", reason):
            subnets = [each for d in designs for each in of_kind(d, "Subnet").items()]
            return len({name for name, given in subnets if given["cidr"] == clash[1]}) > 1
        if taken := re.search(r"IP address (\S+) already allocated", reason):
            # A port keeps an address that an earlier goal fixed, and the last one left open.
            design, seen, _ = self._committed
            return f"'{taken[1]}'" in str(seen) and f"'{taken[1]}'" not in str(design)
        return False

    # 2. Nothing leaks or doubles

    def check_tracked(self):
        world = self._world
        tracked = {row.id for row in self._ledger if row.alive}
        self._clear_late_keypairs(tracked)
        unfound = [row.mark for row in self._ledger if row.alive and row.id is None]
        leaks = [
            f"{kind} {row['id']} ({row.get('name') or row.get('description')})"
            for kind, row in picture.new_rows(world.cloud.tables, world.foreign)
            if picture.public_id(kind, row) not in tracked
            and not any(mark in str(row) for mark in unfound)
        ]
        require_none("nothing leaks", leaks)
        require_none("what is not ours is left alone", self._bystanders.disturbed())

    def _clear_late_keypairs(self, tracked):
        """One that is made after its operation has ended has no mark to find it by.

        That is a documented limit, so the user removes it.
        """
        world = self._world
        ends = [e.at for e in self._events if not e.resource and "PROGRESS" not in e.status]
        for write in world.wire.writes[self._faults.episode.first_write :]:
            made = write.late and write.path.endswith("os-keypairs") and write.status == 201
            if made and write.landed_at > max(ends, default=0):
                name = json.loads(write.body)["keypair"]["name"]
                if name not in tracked:
                    world.api("DELETE", f"{write.path}/{name}")
                    world.say(f"the user removes keypair {name}")

    # 3. COMPLETE is true, and 5. delete works

    def check_complete(self, stack):
        nested = self.committed_design(stack)
        design, seen = flatten(nested), self._world.picture(stack)
        stale = self.not_undone(stack)
        expectation = Expectation(design, seen, self._strings(), stale)
        want = expectation.picture()
        for name in self.overgrown(design, seen):
            want[name]["size"] = seen[name]["size"]
        for name in stale:
            for field in ("group", "user_data"):
                want.get(name, {}).pop(field, None)
        status = stack.operation.status
        require_none(f"{status} is true", differences(want, seen))
        outputs = {name: output.value for name, output in stack.outputs.items()}
        wrong = differences(expectation.outputs(shown(nested)), outputs)
        require_none(f"the outputs at {status} are true", wrong)
        if stack.operation.action is Action.ROLLBACK:
            self._check_restored(seen)
        self._lost += self._lost_volumes(design, seen)
        require_none("no volume that is wanted is lost", self._lost)
        self._committed = design, seen, stack.operation.number

    def check_plan(self):
        """After an operation that kept its course: it replaced what its plan said, and no more."""
        plan, ids = self._world.plan, self._world.physical_ids()
        kept = {"unchanged": True, "update": True, "replace": False}
        wrong = [
            f"{entry.name} was to {entry.action}"
            for entry in (plan.resources if plan and not plan.problems else ())
            if entry.action in kept
            and entry.name in ids  # A stand-in of a rolling update has gone again.
            and entry.type.rpartition("::")[2] in ("Server", "Volume", "Port", "Net", "FloatingIP")
            and kept[entry.action] != (ids[entry.name] == entry.physical_id)
        ]
        require_none("the plan is true", wrong)

    def not_undone(self, stack):
        """What a rollback kept, and said so, though it was made from something that is gone."""
        return [
            event.resource
            for event in self._events
            if stack.operation.action is Action.ROLLBACK
            and event.operation > (stack.committed_goal or 0)
            and "refers to what is gone" in event.reason
        ]

    def overgrown(self, design, seen):
        """The volumes that are larger than asked for, by an extension that an event told of."""
        told = {e.physical_id for e in self._events if "cannot shrink again" in e.reason}
        return [
            name
            for name, given in of_kind(design, "Volume").items()
            if name in seen and seen[name]["id"] in told and seen[name]["size"] > given["size"]
        ]

    # 4. Cancel restores

    def _check_restored(self, seen):
        design, before, number = self._committed
        vanished = self._faults.vanished
        excused = {
            event.resource
            for event in self._events
            if event.operation > number
            and event.reason.startswith("deleted early")
            and "cannot be undone" in event.reason
        }
        for name, entry in before.items():
            if any(each["id"] in vanished for each in (entry, *entry.get("own_ports", ()))):
                excused.add(name)
        for _ in design:
            for name, resource in design.items():
                given = resource.properties
                keys = (*_REPLACING, "value", "config")
                if excused.intersection(mentions([given.get(key) for key in keys])):
                    excused.add(name)
        want, have = {}, {}
        for name in (name for name in before if name in design and name not in excused):
            want[name] = {key: before[name][key] for key in _WIRING if key in before[name]}
            have[name] = seen[name]
        require_none("a rollback restores", differences(want, have))

    def _lost_volumes(self, design, seen):
        earlier, before, _ = self._committed
        return [
            f"{name} was {before[name]['id']}"
            for name, given in of_kind(design, "Volume").items()
            if name in earlier
            and name in before
            and earlier[name].properties.get("image") == given.get("image")
            and before[name]["id"] not in self._faults.vanished
            and before[name]["id"] != seen.get(name, {}).get("id")
            and not self._made_room(before[name]["id"])
        ]

    def _made_room(self, id):
        """Over quota and with rollback off, what a goal removes may be deleted early."""
        return any(
            event.physical_id == id and re.match("deleted early: .* is over quota", event.reason)
            for event in self._world.events()
        )


def is_complete(stack):
    return stack is not None and stack.operation.progress is Progress.COMPLETE
