"""What a user can ask of a stack. A request needs no lease: it is stored, and an engine acts on it.

Each request is one conditional change to the stack's record, tried again if it loses a race.
"""

import re
import uuid
from dataclasses import dataclass

from msgspec.structs import replace

from heatproof.engine.setting import Setting
from heatproof.model.errors import BadInput, HeatproofError
from heatproof.model.goal import Goal
from heatproof.model.stacks import Action, Event, Operation, Progress, Stack
from heatproof.plan.graph import Graph
from heatproof.store.store import Changes, Store

_NAME = re.compile(r"[a-zA-Z][a-zA-Z0-9_.-]{0,254}")


@dataclass(frozen=True)
class Options:
    timeout_s: float | None = None
    rollback_on_failure: bool = False
    retain: tuple[str, ...] = ()


def check_name(name: str) -> None:
    if not _NAME.fullmatch(name):
        raise BadInput(
            f"{name[:80]!r} cannot name a stack: start with a letter, and go on with up to 254 "
            "letters, digits, '_', '.' and '-'"
        )


def find_here(setting: Setting, name: str) -> Stack | None:
    """The live stack of this name. Refuses one that belongs to another cloud or project."""
    stack = setting.store.find(name)
    if stack and not stack.place.same_as(setting.place):
        raise HeatproofError(
            f"stack {name} lives in {stack.place}, but this login is for {setting.place}"
        )
    return stack


def draft(setting: Setting, name: str) -> Stack:
    """A stack that is not stored yet, and has had no operation."""
    now, id = setting.now(), str(uuid.UUID(int=setting.random.getrandbits(128), version=4))
    nothing = Operation(
        number=0, action=Action.CREATE, goal=None, started_at=now, progress=Progress.COMPLETE
    )
    return Stack(id=id, name=name, place=setting.place, created_at=now, operation=nothing)


def is_under_way(setting: Setting, stack: Stack, goal: Goal | None) -> bool:
    """Whether asking for this goal would only be carrying on."""
    operation = stack.operation
    if not operation.running or operation.stopping or operation.action is Action.ROLLBACK:
        return False
    return setting.store.goal(stack.id, operation.goal) == goal


def next_operation(stack: Stack, graph: Graph, options: Options, now: float) -> Operation:
    last, number = stack.operation, stack.operation.number + 1
    absent = graph.template is None
    # What an unfinished delete was told to retain stays retained.
    retain = (*(last.retain if last.action is Action.DELETE else ()), *options.retain)
    return Operation(
        number=number,
        action=Action.DELETE if absent else Action.UPDATE if last.number else Action.CREATE,
        goal=None if absent else number,
        started_at=now,
        timeout_s=options.timeout_s,
        rollback_on_failure=options.rollback_on_failure,
        retain=tuple(dict.fromkeys(retain)) if absent else (),
        resources={name: node.definition.written_type for name, node in graph.nodes.items()},
    )


def set_goal(
    setting: Setting, stack: Stack, goal: Goal | None, graph: Graph, options: Options
) -> Stack:
    """Accepted at any time. If the goal is under way already, that operation goes on."""
    store = setting.store
    while True:
        now = setting.now()
        operation = next_operation(stack, graph, options, now)
        if goal is not None and not stack.operation.number:
            new = replace(stack, operation=operation)
            if not store.add(new, goal, _started(operation)):
                raise HeatproofError(
                    f"stack {stack.name} is busy: another command has just created it"
                )
            return new
        if is_under_way(setting, stack, goal) and operation.retain == stack.operation.retain:
            going_on = replace(
                stack.operation, started_at=now, timeout_s=options.timeout_s,
                rollback_on_failure=options.rollback_on_failure,
            )  # fmt: skip
            changed = store.change(stack, replace(stack, operation=going_on), [])
        else:
            changed = store.change(
                stack, replace(stack, operation=operation), [_started(operation)], goal
            )
        if changed:
            return changed
        stack = store.stack(stack.id)
        if stack.deleted:
            if goal is None:
                return stack
            raise HeatproofError(f"stack {stack.name} was deleted meanwhile; run the command again")


def cancel(setting: Setting, stack: Stack, *, roll_back: bool) -> Stack:
    store = setting.store
    while True:
        operation, now = stack.operation, setting.now()
        failed_update = operation.progress is Progress.FAILED and stack.committed_goal is not None
        if operation.action is Action.ROLLBACK and operation.running:
            if roll_back:
                return stack
            if operation.committed:
                raise HeatproofError("the rollback is already applied; only clean-up remains")
        elif not operation.running and not (
            roll_back and failed_update and not operation.committed
        ):
            raise HeatproofError(
                f"stack {stack.name} is {operation.status}: there is nothing to cancel"
            )
        elif operation.committed:
            raise HeatproofError(
                f"the {operation.action.lower()} is already applied; only clean-up remains"
            )
        if roll_back:
            rollback, event = rollback_of(
                stack, f"the {operation.action.lower()} was cancelled", now
            )
            changed = store.change(stack, replace(stack, operation=rollback), [event])
        else:
            why = operation.stopping or "cancelled without rollback"
            stopping = replace(operation, stopping=why, rollback_on_failure=False)
            changed = store.change(stack, replace(stack, operation=stopping), [])
        if changed:
            return changed
        stack = store.stack(stack.id)


def forget(store: Store, stack: Stack) -> None:
    """Drops the record and leaves the cloud alone, for when the cloud itself is gone."""
    if (lease := store.acquire(stack.id)) is None:
        raise HeatproofError(f"stack {stack.name} is busy: an engine is working on it")
    operation = Operation(
        number=stack.operation.number + 1, action=Action.DELETE, goal=None, started_at=store.now(),
        progress=Progress.COMPLETE, cause="forgotten; its objects were left as they are",
    )  # fmt: skip
    changes = Changes(
        dropped=[row.key for row in store.objects(stack.id)], events=[_started(operation)]
    )
    forgotten = store.save(
        lease, changes, 0.0, (stack, replace(stack, operation=operation, outputs={}))
    )
    store.release(lease)
    if not forgotten:
        raise HeatproofError(f"stack {stack.name} has just changed; run the command again")


def rollback_of(stack: Stack, cause: str, now: float) -> tuple[Operation, Event]:
    """A rollback is an operation like any other. Its goal is the last committed one."""
    operation = Operation(
        number=stack.operation.number + 1, action=Action.ROLLBACK, goal=stack.committed_goal,
        started_at=now, resources=stack.committed_resources, cause=cause,
    )  # fmt: skip
    return operation, _started(operation)


def _started(operation: Operation) -> Event:
    return Event(
        at=operation.started_at, operation=operation.number, resource=None, status=operation.status,
        reason=operation.cause,
    )  # fmt: skip
