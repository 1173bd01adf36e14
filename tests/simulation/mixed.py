"""One seed of mixed examples: the same faults as in any story, and the same promises.

What the cloud should hold is what it held when the same goal was created with no faults.
"""

import re
from random import Random

from heatproof.model.stacks import Action
from heatproof.rig.pictures import differences
from tests.simulation import mixtures
from tests.simulation.bystanders import Bystanders
from tests.simulation.faults import Faults
from tests.simulation.promises import Judge, require_none
from tests.simulation.story import Story


class MixedFaults(Faults):
    def can_be_told_apart(self, call):
        return not _writes_unmarked(self._world)

    def delete_something(self):
        """Any object that nothing else of the stack's uses, where its service has shown it."""
        world = self._world
        rows = [row for row in world.ledger() if row.alive and row.id]
        # What was only made from it counts too: a server keeps an image's id after it has gone.
        used = str([(row.properties, row.names) for row in rows])
        used += str([list(world.catalogue[r.type].needs(r.properties, r.seen)) for r in rows])
        paths = {path.rpartition("/")[2]: path for path in world.wire.paths if "?" not in path}
        rows = [r for r in rows if r.id in paths and r.id not in used and _is_object(world, r)]
        for row in self._random.sample(rows, min(len(rows), 3)):
            if world.api("DELETE", paths[row.id])[0] < 300:
                self.vanished.add(row.id)
                self.note("deletion behind the stack", paths[row.id])
                return [row.id]
        return []


def _is_object(world, row):
    kind = world.catalogue[row.type]
    return kind.collection and not kind.is_link and kind.retainable


def _writes_unmarked(world):
    return any(
        row.writing and not world.catalogue[row.type].is_marked(row) for row in world.ledger()
    )


class MixedJudge(Judge):
    def __init__(self, world, faults, bystanders, designs):
        super().__init__(world, faults, bystanders, designs)
        self._empty = mixtures.picture_of(world)
        self._ids, self._ids_in = {}, 0  # At the last commit, and its operation's number.

    def _own_ids(self):
        rows = (row for row in self._world.ledger() if row.alive and row.committed)
        return {r.resource: r.id for r in rows if not r.owner and _is_object(self._world, r)}

    def _remember_commit(self, stack):
        self._ids, self._ids_in = self._own_ids(), stack.operation.number

    def _is_earned(self, reason):
        return False

    def check_tracked(self):
        """A leak shows in the next picture, and every story ends with one."""
        require_none("what is not ours is left alone", self._bystanders.disturbed())

    def check_complete(self, stack):
        mixture = self.committed_design(stack)
        more, less = mixture.adds if mixture else ({}, {})
        want = self._empty + more - less if mixture else self._empty
        found = differences(want, mixtures.picture_of(self._world))
        told = [event for event in self._events if event.operation > self._ids_in]
        if stack.operation.action is Action.ROLLBACK:
            self._check_ids(told)
            if any(re.search("not undone|cannot be undone: ", e.reason) for e in told):
                found = []
        require_none(f"{stack.operation.status} is true", found)
        self._remember_commit(stack)

    def _check_ids(self, told):
        if self._faults.vanished or any(e.reason.startswith("deleted early") for e in told):
            return
        ids = self._own_ids()
        changed = [f"{name} was {id}" for name, id in self._ids.items() if ids.get(name) != id]
        require_none("a rollback restores", changed)


class MixedStory(Story):
    def __init__(self, seed, trace, trace_reads):
        self._seed, self._random = seed, Random(f"{seed} story")
        self._trace = {"trace": trace, "trace_reads": trace_reads}
        self.asked, self._designs, self._drifted_after = [], [], None
        self._begin([])

    def _begin(self, types):
        self.world = mixtures.new_world(self._seed, types, **self._trace)
        self.faults = MixedFaults(self.world, Random(f"{self._seed} faults"), self._start_next_goal)

    def _draw(self):
        return mixtures.draw(self._seed)

    def play(self):
        types, self._mixtures = self._draw()
        self._goals_left = len(self._mixtures)
        self._begin(types)
        super().play()

    def _new_judge(self):
        choosing = any(each.nova_chooses for each in self._mixtures)
        bystanders = Bystanders(self.world, self._random, with_network=not choosing)
        return MixedJudge(self.world, self.faults, bystanders, self._designs)

    def _next_goal(self):
        mixture = self._mixtures[len(self.asked)]
        self.asked.append(mixture)
        self._designs.append((mixture.goal, mixture))
        self.world.say(f"GOAL {len(self.asked)}: {mixture.parts}")
        return mixture.goal

    def _last_picture(self):
        """Every goal is compared with its creation already."""

    def sizes(self):
        return [mixture.size for mixture in self.asked]

    def types(self):
        return {type for mixture in self.asked for type, stage, _ in mixture.parts if stage}
