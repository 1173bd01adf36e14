"""One seed: a stack is created, changed a few times and deleted, while faults strike."""

from random import Random

from heatproof.engine.requests import Options
from heatproof.rig.wire import MISHAPS
from tests.simulation.bystanders import Bystanders
from tests.simulation.design import mapped
from tests.simulation.edits import Editor
from tests.simulation.expected import differences
from tests.simulation.faults import WEIGHTS, Faults
from tests.simulation.nests import flatten
from tests.simulation.picture import canonical
from tests.simulation.promises import Judge, is_complete, require_none
from tests.simulation.render import render
from tests.simulation.replanning import check_planner
from tests.simulation.world import World

_CHANGES_OF_COURSE = {*WEIGHTS} - {*MISHAPS, "expired tokens"}


class OfDesigns:
    """What a story has asked for, where `asked` holds designs."""

    def sizes(self):
        return [len(flatten(design)) for design in self.asked]

    def types(self):
        return {each.type for design in self.asked for each in design.values()}


class Story(OfDesigns):
    def __init__(self, seed, trace, trace_reads):
        self._seed, self._random = seed, Random(f"{seed} story")
        self._editor = Editor(Random(f"{seed} designs"))
        self.world = World(seed, trace=trace, trace_reads=trace_reads)
        self.faults = Faults(self.world, Random(f"{seed} faults"), self._start_next_goal)
        self.asked = []
        self._designs = []
        self._drifted_after = None  # The number of the last operation before a deletion at rest.
        self._goals_left = self._random.choice((2, 3, 3, 3, 4, 4))

    def play(self):
        world, random, faults = self.world, self._random, self.faults
        self._judge = self._new_judge()
        if random.random() < 0.35:
            world.cloud.settings.delay_s = random.choice((0.3, 1.0, 3.0))
            faults.note("cloud delay", world.cloud.settings.delay_s)
        if random.random() < 0.25:
            self._replan_at = random.randint(1, 100)
            world.on_step = self._replan_now_and_then
        while self._goals_left:
            first = not self.asked
            if not first and random.random() < 0.08 and faults.delete_something():
                self._drifted_after = (stack := world.stack) and stack.operation.number
                world.settle()
            faults.begin_episode()
            faults.arm(
                random.choice((0, 0, 1, 2) if first else (1, 2, 2, 3, 3)), 10 if first else 5
            )
            self._start_next_goal()
            self._see_through()
            if is_complete(world.stack) and not {*faults.episode.struck} & _CHANGES_OF_COURSE:
                self._judge.check_plan()
        twin = self._last_picture() if random.random() < 0.2 else None
        faults.begin_episode()
        faults.arm(random.choice((0, 0, 1)), 8)
        self._goals_left = 0
        world.start_down()
        self._see_through()
        if not world.stack or not world.stack.deleted:  # Faults stopped it. Now there are none.
            faults.begin_episode()
            world.start_down()
            self._see_through()
        require_none("down works", [] if world.picture() == {} else [str(world.picture())])
        if twin:
            self._compare_with_creating(*twin)

    def _new_judge(self):
        return Judge(self.world, self.faults, Bystanders(self.world, self._random), self._designs)

    def _replan_now_and_then(self, process):
        self._replan_at -= 1
        if not self._replan_at:
            self._replan_at = 37
            check_planner(process)

    def _start_next_goal(self):
        if not self._goals_left:
            return False
        self._goals_left -= 1
        goal, random = self._next_goal(), self._random
        if rolls_back := random.random() < 0.35:
            self.faults.note("rollback on failure")
        options = Options(rollback_on_failure=rolls_back, site=self.world.site)
        self.world.start_up(goal, options, plan_first=random.random() < 0.5)  # The API does not.
        return True

    def _next_goal(self):
        random, earlier = self._random, self.asked[-1] if self.asked else {}
        if not self.asked:
            design, made = self._editor.first_design(random.randint(6, 10)), ["the first"]
        elif random.random() < 0.1:
            design, made = random.choice(self.asked), ["an earlier one again"]
        else:
            design, made = self._editor.edited(earlier, random.randint(1, 4))
        self.asked.append(design)
        goal = render(design)
        self._designs.append((goal, design))
        if self.world.trace:
            self._describe(earlier, design, made)
        return goal

    def _describe(self, earlier, design, made):
        self.world.say(f"GOAL {len(self.asked)}: {', '.join(made)}")
        for name in {**earlier, **design}:
            if earlier.get(name) != design.get(name):
                sign = "+" if name not in earlier else "~" if name in design else "-"
                self.world.say(f"  {sign} {name} {design.get(name, '')}")

    def _see_through(self):
        """Lets the faults strike, stops them, lets the stack come to rest, and judges it."""
        world, judge, episode = self.world, self._judge, self.faults.episode
        world.settle()
        self.faults.stop()
        if (stack := world.stack) and stack.operation.running:
            world.resume()
        writes = world.wire.writes[episode.first_write :]
        # An engine reads everything back after its last write. Until then nothing may escape it.
        last_write_at = max((w.landed_at or 0 for w in writes if not w.late), default=0)
        shows_within_s = 2 * world.cloud.settings.delay_s + 0.1
        stack = world.stack
        if any(w.late and (w.landed_at or 0) + shows_within_s > last_write_at for w in writes) or (
            not is_complete(stack)
        ):
            world.resume()
        judge.check_ending()
        judge.check_tracked()
        if not is_complete(stack):
            return
        # A sweep may write after the operation has ended, and does not make it COMPLETE again.
        seen_until = min(last_write_at, stack.operation.ended_at)
        too_late = episode.vanished and episode.vanished_at >= seen_until
        if (too_late or stack.operation.number == self._drifted_after) and not stack.deleted:
            self._repair(stack)
        else:
            judge.check_complete(stack)

    def _repair(self, stack):
        """Something was deleted too late to be noticed. The same goal again has to put it back."""
        if goal := self._judge.committed_goal(stack):
            self.faults.begin_episode()
            self.world.start_up(goal, Options(site=self.world.site))
            self._see_through()

    def _last_picture(self):
        stack, judge = self.world.stack, self._judge
        if not is_complete(stack) or stack.deleted or not (design := judge.committed_design(stack)):
            return None
        seen = _comparable(self.world)
        marred = judge.not_undone(stack) or judge.overgrown(flatten(design), self.world.picture())
        return None if marred else (design, seen)

    def _compare_with_creating(self, design, reached):
        self.world.say("CREATING THE LAST GOAL AFRESH")
        self.faults.begin_episode()
        self.world.start_up(render(design), Options(), plan_first=False)
        self._see_through()
        created = _comparable(self.world)
        require_none("the way to a goal leaves no trace", differences(created, reached))


def _comparable(world):
    strings = {row.data["value"] for row in world.ledger() if row.type.endswith("RandomString")}
    return canonical(mapped(world.picture(), lambda v: "a random string" if v in strings else v))
