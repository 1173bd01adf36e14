"""One seed of scaling: two groups are signalled at random moments, while goals and faults come."""

import re
from random import Random

from heatproof.engine.requests import Options
from tests.engine.kit import attr, hot, ref, resource, server
from tests.simulation.bystanders import Bystanders
from tests.simulation.design import Resource
from tests.simulation.faults import Faults
from tests.simulation.promises import Judge, is_complete, require_none
from tests.simulation.replanning import check_planner
from tests.simulation.serving import post_signal, start_engine
from tests.simulation.story import OfDesigns
from tests.simulation.world import World, goal_of

GROUPS = ("web", "aws")
POLICIES = {  # What each does to a size.
    "up": ("change_in_capacity", 1, lambda size: size + 1),
    "down": ("change_in_capacity", -1, lambda size: size - 1),
    "three": ("exact_capacity", 3, lambda size: 3),
    "halve": ("percent_change_in_capacity", -50, lambda n: n - max(n // 2, n > 0)),
}
CHOICES = {
    "least": (0, 1, 1, 2),
    "most": (3, 4),
    "desired": (None, 2, 2, 3),
    "cooldown": (0, 0, 0, 5),
    "flavor": ("m1.tiny", "m1.small"),
    "text": ("one", "two", "three"),
    "in_service": (0, 1, 3),
    "batch": (1, 2),
    "pause": (0, 3),
}
_MEMBER = hot({"vm": server(flavor={"get_param": "f"}, user_data={"get_param": "t"})}, {}, "ft")


def _policies(group, type, keys, spelt):
    return {
        f"{group}_{name}": resource(
            type, **dict(zip(keys, (ref(group), spelt(kind), step), strict=True))
        )
        for name, (kind, step, _) in POLICIES.items()
    }


def _template(wish, nested):
    web, aws = wish["web"], wish["aws"]
    member = server(flavor=web["flavor"], user_data=web["text"])
    member = resource("member.yaml", f=web["flavor"], t=web["text"]) if nested else member
    rolling = {"MinInstancesInService": aws["in_service"], "MaxBatchSize": aws["batch"]}
    resources = {
        "web": resource(
            "OS::Heat::AutoScalingGroup", resource=member, min_size=web["least"],
            max_size=web["most"], desired_capacity=web["desired"], cooldown=web["cooldown"],
            rolling_updates={
                "min_in_service": web["in_service"], "max_batch_size": web["batch"],
                "pause_time": web["pause"],
            },
        ),
        "launch": resource(
            "AWS::AutoScaling::LaunchConfiguration", ImageId="cirros", InstanceType=aws["flavor"],
            UserData=f"text {aws['text']}",
        ),
        "aws": resource(
            "AWS::AutoScaling::AutoScalingGroup", LaunchConfigurationName=ref("launch"),
            AvailabilityZones=["nova"], VPCZoneIdentifier=["private-subnet"], MinSize=aws["least"],
            MaxSize=aws["most"], DesiredCapacity=aws["desired"], Cooldown=aws["cooldown"],
        ) | {"update_policy": {"AutoScalingRollingUpdate": rolling}},
        "front": server(user_data=wish["front"]) | {"metadata": {"to": attr("web", "refs")}},
        **_policies(
            "web", "OS::Heat::ScalingPolicy",
            ("auto_scaling_group_id", "adjustment_type", "scaling_adjustment"), str,
        ),
        **_policies(
            "aws", "AWS::AutoScaling::ScalingPolicy",
            ("AutoScalingGroupName", "AdjustmentType", "ScalingAdjustment"),
            lambda kind: kind.title().replace("_", ""),
        ),
    }  # fmt: skip
    return hot(resources, {"web": attr("web", "current_size"), "aws": attr("aws", "InstanceList")})


def _bounded(size, group):
    return max(group["least"], min(size, group["most"]))


class SizeJudge(Judge):
    """It follows the commits and the signals that counted, to the sizes that a group may have."""

    def __init__(self, world, faults, bystanders, wishes):
        super().__init__(world, faults, bystanders, [])
        self._wishes, self._read, self._stack_id = wishes, 0, None
        self._judged = None

    def wish(self, stack, number):
        goal = self._world.store.goal(stack.id, number)
        return next((wish for asked, wish in self._wishes if asked == goal), None)

    def _follow(self, stack):
        if stack.id != self._stack_id:
            self._stack_id, self._last = stack.id, None
            self._sizes = {name: {0} for name in GROUPS}
            self._in_an_update = set()  # Groups that took a signal before an update's commit.
        for event in self._world.store.events(stack.id, self._read):
            self._read, name = event.id, (event.resource or "").partition("/")[0]
            if event.resource is None:
                self._update = event.operation  # A scoped operation has no such event.
            elif went := re.fullmatch(r"(\w+) goes from \d+ to (\d+)", event.reason):
                self._sizes[went[1]] = {int(went[2])}
                if event.operation == self._update:
                    self._in_an_update.add(went[1])
            elif name in GROUPS and event.status.endswith("FAILED"):
                # Members that could not be added are given up.
                self._sizes[name] |= {*range(max(self._sizes[name]))}

    def _remember_commit(self, stack):
        self._follow(stack)
        wish, last = self.wish(stack, stack.committed_goal), self._last
        for name in GROUPS if wish else ():
            desired, sizes = wish[name]["desired"], self._sizes[name]
            if desired is not None and name in self._in_an_update:
                sizes = {*sizes, desired}
            elif desired is not None and (last is None or desired != last[name]["desired"]):
                sizes = {desired}
            self._sizes[name] = {_bounded(size, wish[name]) for size in sizes}
        self._last, self._in_an_update = wish, set()

    def check_ending(self):
        super().check_ending()
        stack = self._world.stack
        if stack and stack.operation.scope and not is_complete(stack):
            if stack.operation == self._judged:
                return  # Nothing has acted since, and its cause struck earlier.
            self._judged = stack.operation
            reason = stack.operation.reason
            require_none("it fails only with cause", [] if self._has_cause(reason) else [reason])

    def members(self, name):
        return {k: v for k, v in self._world.picture().items() if k.startswith(f"{name}/")}

    def check_complete(self, stack):
        self._follow(stack)
        if (wish := self.wish(stack, stack.operation.goal)) is None:
            require_none("down works", list(self._world.picture()))
            return
        wrong = [] if stack.operation.scope else [k for k in self._world.picture() if "stray" in k]
        for name in filter(stack.operation.covers, GROUPS):
            group, members = wish[name], self.members(name)
            if len(members) not in (sizes := {_bounded(n, group) for n in self._sizes[name]}):
                wrong.append(f"{name} has {len(members)} servers, and should have {sizes}")
            shown = stack.outputs[name].value or 0
            if (shown.count(",") + 1 if isinstance(shown, str) else shown) != len(members):
                wrong.append(f"{name} has {len(members)} servers, and its output is {shown}")
            wrong += [
                f"{path} is not as {name} defines it"
                for path, vm in members.items()
                if (vm["vm_state"], vm["flavor"], len(vm["own_ports"]))
                != ("active", group["flavor"], 1)
                or (group["text"] if name == "web" else f"text {group['text']}")
                not in vm["user_data"]
            ]
            self._sizes[name] = {len(members)}
        require_none(f"the groups at {stack.operation.status} are true", wrong)


class ScalingStory(OfDesigns):
    def __init__(self, seed, trace, trace_reads):
        self._random = random = Random(f"{seed} scaling")
        self.world = World(seed, trace=trace, trace_reads=trace_reads)
        self.faults = Faults(self.world, Random(f"{seed} faults"), self._start_next_goal)
        self.asked, self._wishes = [], []
        self._goals_left, self._is_nested = 4, random.random() < 0.3

    def play(self):
        world, random, faults = self.world, self._random, self.faults
        self._judge = SizeJudge(world, faults, Bystanders(world, random), self._wishes)
        if random.random() < 0.35:
            world.cloud.settings.delay_s = random.choice((0.3, 1.0, 3.0))
            faults.note("cloud delay", world.cloud.settings.delay_s)
        if random.random() < 0.15:
            world.on_step = lambda process: random.random() < 0.02 and check_planner(process)
        for round in range(random.randint(3, 5)):
            faults.begin_episode()
            faults.arm(random.choice((0, 1, 1, 2, 3)) if round else 0, 4)
            for _ in range(random.choice((0, 1, 2, 3))):
                world.when("step", random.randint(1, 60), lambda *_: self._signal())
            is_live = round and not world.stack.deleted
            if (is_live and random.random() < 0.55) or not self._start_next_goal():
                self._signal()
            self._see_through()
        self._goals_left = 0
        if is_complete(stack := world.stack) and stack.operation.goal:
            self._signal_in_peace(stack)
        faults.begin_episode()
        world.start_down()
        self._see_through()
        require_none("down works", list(world.picture()))

    def _start_next_goal(self):
        if not self._goals_left:
            return False
        self._goals_left -= 1
        random, last = self._random, self._wishes[-1][1] if self._wishes else None
        wish = {"front": random.choice(CHOICES["text"])}
        for name in GROUPS:
            changing = random.sample(list(CHOICES), random.choice((0, 1, 3))) if last else CHOICES
            wish[name] = (last or {}).get(name, {}) | {
                k: random.choice(CHOICES[k]) for k in changing
            }
        template = _template(wish, self._is_nested)
        goal = goal_of(template, files={"member.yaml": _MEMBER})
        self._wishes.append((goal, wish))
        written = template["resources"].items()
        self.asked.append({name: Resource(each["type"], {}) for name, each in written})
        self.world.say(f"GOAL {len(self.asked)}: {wish}")
        options = Options(rollback_on_failure=random.random() < 0.35)
        self.world.start_up(goal, options, plan_first=random.random() < 0.3)
        return True

    def _signal(self):
        name = f"{self._random.choice(GROUPS)}_{self._random.choice(list(POLICIES))}"
        if post_signal(self.world, name):
            self.world.say(f"SIGNAL {name}")
            start_engine(self.world)

    def _see_through(self):
        world, judge = self.world, self._judge
        world.settle()
        self.faults.stop()
        start_engine(world)
        world.settle()
        world.resume()
        judge.check_ending()
        judge.check_tracked()
        if not is_complete(stack := world.stack):
            return
        if self.faults.episode.vanished and not stack.deleted:  # Perhaps too late to be noticed.
            self.faults.begin_episode()
            world.start_up(judge.committed_goal(stack), Options())
            self._see_through()
        else:
            judge.check_complete(stack)

    def _signal_in_peace(self, stack):
        """Whatever has gone before, the next signal acts, and on its group alone."""
        world, judge = self.world, self._judge
        name = self._random.choice([each for each in GROUPS if stack.operation.covers(each)])
        policy, before = self._random.choice(list(POLICIES)), world.picture()
        had = judge.members(name)
        size = _bounded(
            POLICIES[policy][2](len(had)), judge.wish(stack, stack.committed_goal)[name]
        )
        world.clock.time += max(CHOICES["cooldown"])
        self.faults.begin_episode()
        post_signal(world, f"{name}_{policy}")
        self._see_through()
        after, members = world.picture(), judge.members(name)
        oldest_first = sorted(had, key=lambda path: int(path.split("/")[1]))
        going = oldest_first[: max(len(had) - size, 0)]
        wrong = [k for k in before if after.get(k) != (None if k in going else before[k])]
        wrong += [] if len(members) == size else [f"{name} has {len(members)}, and not {size}"]
        require_none("a signal does what its policy says", wrong)
