"""A stack's revisions, and the way back to one. Listing them needs the store alone.

A revision has the number of the operation that asked for it. The store keeps every operation
until the stack is purged, and every goal until the stack is deleted.
"""

from dataclasses import dataclass, replace
from enum import StrEnum
from itertools import zip_longest

from msgspec import Struct

from heatproof.engine import requests
from heatproof.engine.foresight import checked_plan, foresee
from heatproof.engine.requests import Options
from heatproof.engine.setting import Setting
from heatproof.model.errors import BadInput, HeatproofError
from heatproof.model.goal import Goal
from heatproof.model.stacks import ROLLED_BACK, Action, Operation, Progress, Stack, Takeover
from heatproof.plan.graph import Graph
from heatproof.plan.preview import Preview
from heatproof.store.store import Store


class Outcome(StrEnum):
    RUNNING = "in progress"
    COMPLETE = "complete"
    FAILED = "failed"
    CANCELLED = "cancelled"
    SUPERSEDED = "superseded"  # Another goal took its place before it ended.


class Revision(Struct, frozen=True, kw_only=True):
    number: int
    action: Action
    status: str  # In Heat's words. One that was cut short is FAILED.
    outcome: Outcome
    reason: str
    by: str  # Empty if the engine began it, or if it is older than this record.
    started_at: float
    ended_at: float | None
    goal: int | None  # The revision that brought its goal. None is "absent".
    returns_to: int | None  # For a rollback of either kind.
    repairs: bool  # It is a repair of drift, to the goal that the stack had.
    applied: bool  # Its goal was committed.
    current: bool  # It is the last that was applied.
    takeovers: tuple[Takeover, ...]


def revisions(store: Store, stack: Stack) -> list[Revision]:
    """Oldest first. Scaling and actions such as suspend leave gaps in the numbers."""
    past = [each for each in store.operations(stack.id) if each.number < stack.operation.number]
    operations = [*past, stack.operation]
    pairs = [
        (operation, following)
        for operation, following in zip_longest(operations, operations[1:])
        if operation.action.has_goal and not operation.scope
    ]
    current = max((operation.number for operation, _ in pairs if operation.committed), default=0)
    return [_revision(operation, following, current) for operation, following in pairs]


def _revision(operation: Operation, following: Operation | None, current: int) -> Revision:
    outcome, reason = outcome_of(operation, following)
    was_cut_short = operation.running and following
    return Revision(
        number=operation.number,
        action=operation.action,
        status=f"{operation.action}_FAILED" if was_cut_short else operation.status,
        outcome=outcome,
        reason=reason,
        by=operation.by,
        started_at=operation.began_at,
        ended_at=following.began_at if following and was_cut_short else operation.ended_at,
        goal=operation.goal,
        returns_to=operation.goal if operation.action is Action.ROLLBACK else operation.returns_to,
        repairs=bool(operation.repair and operation.repair.keeps_goal),
        applied=operation.committed,
        current=operation.number == current,
        takeovers=operation.takeovers,
    )


def outcome_of(operation: Operation, following: Operation | None) -> tuple[Outcome, str]:
    """One that another cut short was stored as it stood then, so the other tells how it ended."""
    if operation.progress is Progress.COMPLETE:
        return Outcome.COMPLETE, operation.reason or operation.cause
    if operation.progress is Progress.FAILED:
        is_cancel = operation.reason.startswith(requests.CANCELLED)
        return Outcome.CANCELLED if is_cancel else Outcome.FAILED, operation.reason
    if following is None:
        return Outcome.RUNNING, operation.stopping or operation.cause
    if following.action is not Action.ROLLBACK:
        return Outcome.SUPERSEDED, operation.stopping or ""
    if following.cause.startswith(ROLLED_BACK):
        return Outcome.FAILED, following.cause.removeprefix(ROLLED_BACK)
    return Outcome.CANCELLED, operation.stopping or ""


def goal_at(store: Store, stack: Stack, number: int) -> tuple[Revision, Goal]:
    listed = {each.number: each for each in revisions(store, stack)}
    if (revision := listed.get(number)) is None:
        raise BadInput(
            f"stack {stack.name} has no revision {number}; "
            f"`heatproof history {stack.name}` lists them"
        )
    if stack.deleted:
        raise HeatproofError(f"stack {stack.name} is deleted, and its templates went with it")
    if (goal := store.goal(stack.id, revision.goal)) is None:
        raise BadInput(f"revision {number} deletes the stack, so it has no template")
    return revision, goal


def previous(store: Store, stack: Stack) -> int:
    """Where a rollback goes if no revision is named: to the last good one that is not this."""
    *earlier, latest = revisions(store, stack)
    if latest.outcome is Outcome.RUNNING and latest.action is Action.UPDATE and latest.returns_to:
        return latest.returns_to  # The same command carries on after a kill.
    present = store.goal(stack.id, latest.goal) if latest.applied else None
    for each in reversed(earlier):
        if each.applied and each.goal and store.goal(stack.id, each.goal) != present:
            return each.goal
    raise HeatproofError(
        f"stack {stack.name} has no earlier revision that was applied; "
        f"`heatproof history {stack.name}` lists what there is"
    )


@dataclass(frozen=True)
class Rollback:
    """An update to an earlier goal. It becomes a revision of its own."""

    revision: Revision
    goal: Goal
    graph: Graph

    def options(self, base: Options) -> Options:
        return replace(base, returns_to=self.revision.number)


def rollback_to(setting: Setting, stack: Stack, number: int | None = None) -> Rollback:
    """It stores nothing."""
    store = setting.store
    revision, goal = goal_at(store, stack, previous(store, stack) if number is None else number)
    return Rollback(revision, goal, setting.graph(stack, goal))


async def plan_rollback(setting: Setting, stack: Stack, rollback: Rollback) -> Preview:
    """With any `problems`, `ask_rollback` refuses."""
    return await foresee(setting, stack, rollback.graph, Options())


async def ask_rollback(
    setting: Setting, stack: Stack, rollback: Rollback, options: Options
) -> Stack:
    """Plans it and stores the request. An engine has to be run or nudged."""
    await checked_plan(setting, stack, rollback.graph, options)
    return requests.set_goal(
        setting, stack, rollback.goal, rollback.graph, rollback.options(options)
    )
