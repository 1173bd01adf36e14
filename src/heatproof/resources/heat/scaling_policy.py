"""Scaling policies: what a signal does to a group's size."""

import math
from typing import ClassVar, NamedTuple

from msgspec.structs import replace

from heatproof.model.messages import Signal
from heatproof.model.objects import Object
from heatproof.model.stacks import Action, Progress
from heatproof.model.values import Json, Properties, is_known
from heatproof.resources.base import Attribute, Mistakes, Signalled, attributes
from heatproof.resources.heat import signals
from heatproof.resources.heat.scaling import ScalingGroup, is_asked_to_resize, is_sound
from heatproof.resources.world import Refusal, World
from heatproof.template import limits
from heatproof.template.schema import UPDATE, Integer, Number, Property, String

ALARM_URL = Attribute(
    "POST to it, with no token.", lambda row, _, world: signals.signed_url(row, world), (), True
)


class PolicyKeys(NamedTuple):
    """The names of the properties."""

    group: str
    adjustment: str
    kind: str
    cooldown: str
    least_step: str


class Kinds(NamedTuple):
    change: str
    exact: str
    percent: str


def policy_properties(
    keys: PolicyKeys, kinds: Kinds, number: type[Property]
) -> dict[str, Property]:
    return {
        keys.group: String(required=True),
        keys.adjustment: number(required=True, on_change=UPDATE),
        keys.kind: String(required=True, on_change=UPDATE, allowed=tuple(kinds)),
        keys.cooldown: number(on_change=UPDATE, doc="In seconds."),
        keys.least_step: Integer(on_change=UPDATE, minimum=0),
    }


def percent_step(size: int, percent: float, least: int) -> int:
    """Rounded towards zero, but less than one member is one."""
    exact = size * percent / 100
    step = max(math.trunc(min(abs(exact), 1e9)), exact != 0, least)
    return step if percent > 0 else -step


class Policy(signals.Reachable):
    keys: ClassVar[PolicyKeys]
    kinds: ClassVar[Kinds]

    def needs_address(self, properties: Properties) -> bool | None:
        return None

    def mistakes(self, properties: Properties) -> Mistakes:
        keys = self.keys
        kind, adjustment = properties[keys.kind], properties[keys.adjustment]
        for key in (keys.adjustment, keys.cooldown):
            if isinstance(value := properties.get(key), int | float) and not abs(value) < 1e12:
                yield key, f"{key} is too large"
        if not is_known(kind) or kind == self.kinds.percent:
            return
        if keys.least_step in properties:
            yield keys.least_step, f"{keys.least_step} needs {keys.kind} {self.kinds.percent}"
        if isinstance(adjustment, float) and not adjustment.is_integer():
            yield keys.adjustment, f"with {kind}, {keys.adjustment} must be a whole number"

    def adjusted(self, given: Properties, size: int) -> int:
        kind, adjustment = given[self.keys.kind], given[self.keys.adjustment]
        if kind == self.kinds.percent:
            return size + percent_step(size, adjustment, given.get(self.keys.least_step, 0))
        return int(adjustment) + (size if kind == self.kinds.change else 0)

    def signal(self, row: Object, signal: Signal, world: World) -> Signalled:
        """Like Heat, it acts whatever state an alarm reports, and is silent if nothing changes."""
        group, kind = self._group(row, world)
        if obstacle := _obstacle(group, world):
            raise Refusal(f"Nothing was done: {obstacle}")
        is_at_work = world.operation.running and world.operation.covers(group.resource)
        is_moving = is_at_work and group.status.endswith("IN_PROGRESS")
        if world.now < group.data.get("cool_at", 0) or (is_moving and kind.cooldown_s(group)):
            return Signalled()
        members = group.properties["$members"]
        if not is_at_work:
            size = sum(is_sound(group.resource, name, world) for name in members)
        elif is_asked_to_resize(group.data, group.properties):
            size = group.data["size"]
        else:
            size = len(members)
        new_size = kind.bounded(group.properties, self.adjusted(row.properties, size))
        if new_size == size:
            return Signalled()
        if new_size > limits.current().group_size:
            raise Refusal(str(limits.OverLimit("group_size", "the group would be too large")))
        cooldown_s = max(row.properties.get(self.keys.cooldown, 0), kind.cooldown_s(group))
        state = {
            "signals": group.data.get("signals", 0) + 1,
            "size": new_size,
            "desired": group.properties.get(kind.keys.desired),
            "cooldown_s": cooldown_s,
            "cool_at": world.now + cooldown_s,
        }
        note = f"{_cause(signal.details)}{group.resource} goes from {size} to {new_size}"
        return Signalled([replace(group, data=group.data | state)], note, rebuild=(group.resource,))

    def _group(self, policy: Object, world: World) -> tuple[Object, ScalingGroup]:
        """By its id or, beside the policy, by its resource's name."""
        named = policy.properties[self.keys.group]
        beside = "/".join([*policy.ancestors[-1:], named])
        rows = world.rows(("id", named)) or world.rows(("resource", beside))
        for row in sorted(rows, key=lambda row: (row.chosen_in, row.serial), reverse=True):
            kind = world.kind(row)
            if row.alive and isinstance(kind, ScalingGroup) and kind.keys.cooldown:
                return row, kind
        raise Refusal(f"the stack has no autoscaling group {named}")


def _obstacle(group: Object, world: World) -> str | None:
    """A resize is committed by itself, and must not take half of an update with it."""
    operation, own = world.operation, world.stack.shown
    if group.status.startswith(("SUSPEND", "DELETE")) or group.seen is None:
        return f"{group.resource} is {group.status}"
    is_changed = _is_changed(group)
    if operation.running and not operation.scope:
        unfinished = group.status.endswith("IN_PROGRESS") or group.chosen_in != operation.number
        return f"{group.resource} is being updated" if is_changed and unfinished else None
    failed_rollback = own.action is Action.ROLLBACK and own.progress is Progress.FAILED
    if failed_rollback or own.goal != world.stack.committed_goal:
        inside = world.rows(("under", group.resource))
        is_changed |= any(r.alive and r.chosen_in <= own.number and _is_changed(r) for r in inside)
    if is_changed:
        return f"an operation that failed has changed {group.resource}; update the stack first"
    return None


def _is_changed(row: Object) -> bool:
    """By a template, since the last commit."""
    if row.committed is None:
        return True
    now, then = row.properties, row.committed.properties
    keys = (key for key in now | then if key[:1] != "$" or key in ("$definition", "$source"))
    return any(now.get(key) != then.get(key) for key in keys)


def _cause(details: Json) -> str:
    if isinstance(details, dict) and details.keys() >= {"previous", "current", "reason"}:
        return "alarm state changed from {previous} to {current} ({reason}): ".format_map(details)
    return ""


class ScalingPolicy(Policy):
    name = "OS::Heat::ScalingPolicy"
    keys = PolicyKeys(
        "auto_scaling_group_id", "scaling_adjustment", "adjustment_type", "cooldown",
        "min_adjustment_step",
    )  # fmt: skip
    kinds = Kinds("change_in_capacity", "exact_capacity", "percent_change_in_capacity")
    properties = policy_properties(keys, kinds, Number)
    attributes = attributes(
        alarm_url=ALARM_URL,
        signal_url=Attribute(
            "POST to it, with a token.", lambda row, _, world: signals.native_url(row, world), ()
        ),
    )
