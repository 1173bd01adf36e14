"""What a user can ask of a stack. A request needs no lease: it is stored, and an engine acts on it.

Each request is one conditional change to the stack's record, tried again if it loses a race.
"""

import re
import uuid
from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from heatproof.engine import protection
from heatproof.engine.setting import Setting
from heatproof.model.errors import BadInput, Busy, HeatproofError, NameTaken, Overtaken
from heatproof.model.goal import Goal
from heatproof.model.objects import Object
from heatproof.model.requests import STACK_DOMAIN
from heatproof.model.stacks import (
    Access,
    Action,
    Event,
    GuestSite,
    Operation,
    Progress,
    Repair,
    Reviewed,
    Stack,
    StackSnapshot,
)
from heatproof.plan.graph import Graph
from heatproof.plan.removal import with_status
from heatproof.store.store import Changes, Store

CANCELLED = "cancelled without rollback"
_NAME = re.compile(r"[a-zA-Z][a-zA-Z0-9_.-]{0,254}")
_REPAIRS: dict[Repair | None, str] = {
    Repair.ASKED: "a repair of drift",
    Repair.UNATTENDED: "an unattended repair of drift",
}


@dataclass(frozen=True)
class Options:
    timeout_s: float | None = None
    rollback_on_failure: bool = False
    retain: tuple[str, ...] = ()
    access: Access | None = None  # These two replace the stack's.
    site: GuestSite | None = None
    lent: Access | None = None
    is_final: bool = True  # If not, it rests on the operation that it follows.
    action: Action | None = None  # In place of the one that the goal implies.
    snapshot: StackSnapshot | None = None  # To take, or to restore.
    returns_to: int | None = None
    reviewed: Reviewed | None = None
    repair: Repair | None = None


def check_name(name: str) -> None:
    if not _NAME.fullmatch(name):
        raise BadInput(
            f"{name[:80]!r} cannot name a stack: start with a letter, and go on with up to 254 "
            "letters, digits, '_', '.' and '-'"
        )


def find_here(setting: Setting, name: str) -> Stack | None:
    """The live stack of this name or id. Refuses one that belongs to another cloud or project."""
    store = setting.store
    elsewhere = (each for each in store.named(name) if not each.access)
    stack = store.find_in(setting.place.project_id, name) or next(elsewhere, None)
    if stack is None and (by_id := store.stack_by_id(name)) and not by_id.deleted:
        stack = by_id
    if stack:
        require_here(setting, stack)
    return stack


def require_here(setting: Setting, stack: Stack) -> None:
    if not stack.place.same_as(setting.place):
        raise HeatproofError(
            f"stack {stack.name} lives in {stack.place}, but this login is for {setting.place}"
        )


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
    if not operation.running or operation.stopping or operation.scope:
        return False
    if operation.action not in (Action.CREATE, Action.UPDATE, Action.DELETE):
        return False
    return setting.store.goal(stack.id, operation.goal) == goal


def next_operation(stack: Stack, graph: Graph, options: Options, now: float) -> Operation:
    last, number = stack.operation, stack.operation.number + 1
    absent = graph.template is None
    # What an unfinished delete was told to retain stays retained.
    retain = (*(last.retain if last.action is Action.DELETE else ()), *options.retain)
    heals = stack.shown.status == "CHECK_FAILED" and not absent and not options.action
    repair = options.repair or (Repair.CHECKED if heals else None)
    return Operation(
        number=number,
        action=options.action
        or (Action.DELETE if absent else Action.UPDATE if last.number else Action.CREATE),
        goal=None if absent else number,
        started_at=now,
        timeout_s=options.timeout_s,
        rollback_on_failure=options.rollback_on_failure,
        retain=tuple(dict.fromkeys(retain)) if absent else (),
        resources={name: node.definition.written_type for name, node in graph.nodes.items()},
        restores=options.snapshot.operation if options.snapshot else 0,
        returns_to=options.returns_to,
        reviewed=options.reviewed,
        repair=repair,
        cause=_REPAIRS.get(repair, ""),
    )


def _with(stack: Stack, operation: Operation, options: Options) -> Stack:
    if options.snapshot and operation.action is Action.SNAPSHOT:
        taken = replace(options.snapshot, operation=operation.number, goal=stack.shown_goal)
        stack = replace(stack, snapshots=(*stack.snapshots, taken))
    return replace(
        stack,
        operation=operation,
        own_operation=stack.shown if operation.scope else None,
        last_goal=operation.goal or stack.shown_goal,
        access=options.access or stack.access,
        lent=options.lent,
        site=options.site or stack.site,
    )


def _has_users(setting: Setting, stack: Stack) -> bool:
    kinds = (setting.catalogue[row.type] for row in setting.store.objects(stack.id) if row.alive)
    return any(kind.collection and kind.collection.service == STACK_DOMAIN for kind in kinds)


def set_goal(
    setting: Setting,
    stack: Stack,
    goal: Goal | None,
    graph: Graph,
    options: Options,
) -> Stack:
    """Accepted at any time. If the goal is under way already, that operation goes on."""
    is_repair = bool(options.repair and options.repair.keeps_goal)
    store, follows = setting.store, (stack.operation if is_repair else stack.shown).number
    if stack.access and not setting.own and _has_users(setting, stack):
        raise HeatproofError(
            f"stack {stack.name} has Keystone users, which only the service manages; use its API"
        )
    while True:
        now = setting.now()
        if goal is None:
            protection.refuse_delete(stack)
        operation = replace(next_operation(stack, graph, options, now), by=setting.user)
        asked = (
            replace(stack, tags=goal.tags, rolls_back=options.rollback_on_failure)
            if goal and not is_repair
            else stack
        )
        if goal is not None and not stack.operation.number:
            new = _with(asked, operation, options)
            if not store.add(new, goal, _started(operation)):
                raise NameTaken(f"stack {stack.name} is busy: another command has just created it")
            return new
        if goal is not None and stack.origin and stack.committed_goal is None:
            raise HeatproofError(
                f"the import of {stack.name} is not finished, so this would double its objects; "
                f"run `heatproof import {stack.name}` again"
            )
        if goal is not None and stack.shown.action is Action.SUSPEND:
            raise HeatproofError(
                f"stack {stack.name} is suspended; resume it first with `openstack stack resume`"
            )
        # An API client that has asked for an update waits for an update's status and events.
        carries_on = goal is None or not options.access
        if (
            carries_on
            and is_under_way(setting, stack, goal)
            and operation.retain == stack.operation.retain
            and options.reviewed in (None, stack.operation.reviewed)
        ):
            going_on = replace(
                stack.operation, started_at=now, timeout_s=options.timeout_s,
                rollback_on_failure=options.rollback_on_failure,
                first_started_at=stack.operation.began_at,
            )  # fmt: skip
            changed = store.change(stack, _with(asked, going_on, options), [])
        else:
            new = _with(asked, operation, options)
            changed = store.change(stack, new, [_started(operation)], goal)
        if changed:
            return changed
        stack = store.stack(stack.id)
        latest = stack.operation if is_repair else stack.shown  # A repair gives way to scaling too.
        if not options.is_final and latest.number != follows:
            raise Overtaken(f"stack {stack.name} is busy: another request has just changed it")
        if stack.deleted:
            if goal is None:
                return stack
            raise HeatproofError(f"stack {stack.name} was deleted meanwhile; run the command again")


def cancel(setting: Setting, stack: Stack, *, roll_back: bool, lent: Access | None = None) -> Stack:
    """`lent` is used only if no service works on the stack yet."""
    store = setting.store
    while True:
        asked = stack if stack.login else replace(stack, lent=lent)
        operation, now = stack.shown, setting.now()
        if roll_back and not operation.action.has_goal:
            raise HeatproofError(f"stack {stack.name} is {operation.status}: there is no update")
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
            protection.refuse_rollback(store, stack)
            rollback, event = rollback_of(
                stack, f"the {operation.action.lower()} was cancelled", now
            )
            rollback = replace(rollback, by=setting.user)
            changed = store.change(stack, replace(asked, operation=rollback), [event])
        else:
            why = operation.stopping or CANCELLED
            stopping = replace(operation, stopping=why, rollback_on_failure=False)
            changed = store.change(stack, replace(asked, operation=stopping), [])
        if changed:
            return changed
        stack = store.stack(stack.id)


def act(setting: Setting, stack: Stack, action: Action, options: Options, path: str = "") -> Stack:
    """Suspends, resumes, checks or snapshots the stack, or the nested one at this path.

    A nested one can also be deleted. The root's next update makes it again.
    """
    while True:
        last = stack.shown
        if stack.operation.running:
            raise Busy(f"stack {stack.name} is busy: it is {stack.operation.status}")
        if last.action is Action.DELETE:
            raise HeatproofError(f"stack {stack.name} is {last.status}")
        if action is Action.DELETE:
            protection.refuse_delete(stack, path=path)
        operation = Operation(
            number=stack.operation.number + 1, action=action,
            goal=None if action is Action.DELETE else last.goal,
            started_at=setting.now(), timeout_s=last.timeout_s, resources=last.resources,
            scope=(path,) if path else (), by=setting.user,
        )  # fmt: skip
        told = [] if path else [_started(operation)]
        if changed := setting.store.change(stack, _with(stack, operation, options), told):
            return changed
        stack = setting.store.stack(stack.id)


def scoped_update(stack: Stack, paths: Sequence[str], now: float) -> Stack | str | None:
    """The stack with an operation that brings these resources in line with the committed goal.

    None if the one under way will, and the reason if none can.
    """
    operation, own, goal = stack.operation, stack.shown, stack.committed_goal
    builds = operation.running and operation.action.has_goal and operation.goal is not None
    builds = builds and not operation.stopping
    if own.action in (Action.DELETE, Action.SUSPEND) or (operation.running and not builds):
        return f"the stack is {(operation if operation.running else own).status}"
    if builds and all(map(operation.covers, paths)):
        return None
    if goal is None:
        return f"the stack is {own.status}, and has to be updated first"
    scoped = Operation(
        number=operation.number + 1, action=Action.UPDATE, goal=goal, started_at=now,
        timeout_s=own.timeout_s, resources=own.resources, scope=tuple(paths),
    )  # fmt: skip
    earlier = [path for path in (operation.scope if builds else ()) if not scoped.covers(path)]
    scoped = replace(scoped, scope=(*earlier, *paths))
    return _with(stack, scoped, Options())


def clear_hook(store: Store, stack: Stack, resource: str, hook: str, status: str) -> Stack:
    """`status` is the resource's, for the event."""
    while (resource, hook) in (operation := stack.operation).paused:
        paused = tuple(each for each in operation.paused if each != (resource, hook))
        going_on = replace(operation, paused=paused, cleared=(*operation.cleared, (resource, hook)))
        event = Event(
            at=store.now(), operation=operation.number, resource=resource, status=status,
            reason=f"Hook {hook} is cleared",
        )  # fmt: skip
        if changed := store.change(stack, replace(stack, operation=going_on), [event]):
            return changed
        stack = store.stack(stack.id)
    raise BadInput(f"The {hook!r} hook is not defined on {resource}")


def tell(store: Store, stack: Stack, row: Object, reason: str) -> None:
    """Adds an event about a resource, which keeps its status."""
    event = Event(
        at=store.now(), operation=stack.operation.number, resource=row.resource, status=row.status,
        reason=reason,
    )  # fmt: skip
    while not store.change(stack, stack, [event]):
        stack = store.stack(stack.id)


def entrust(store: Store, stack: Stack, access: Access) -> None:
    """From now on a service works on the stack."""
    while not store.change(stack, replace(stack, access=access), []):
        stack = store.stack(stack.id)


def fail(store: Store, stack: Stack, reason: str) -> None:
    """Ends an operation that no engine can go on with. Its objects stay for the next."""
    operation, now = stack.operation, store.now()
    if not operation.running or not (lease := store.acquire(stack.id)):
        return
    failed = replace(operation, progress=Progress.FAILED, reason=reason, paused=(), ended_at=now)
    changes = Changes(
        events=[] if failed.scope else [replace(_started(failed), at=now, reason=reason)]
    )
    for row in store.objects(stack.id):
        if row.alive and row.status.endswith("IN_PROGRESS"):
            status = row.status.replace("IN_PROGRESS", "FAILED")
            changes.rows[row.key] = with_status(row, status, now, reason)
    # The stack's own event comes last. A scoped operation has none, so its resources tell.
    told = {row.resource: row.status for row in changes.rows.values() if not row.owner}
    changes.events[:0] = [
        Event(at=now, operation=failed.number, resource=path, status=status, reason=reason)
        for path, status in (dict.fromkeys(failed.scope, failed.status) | told).items()
    ]
    store.save(
        lease, changes, store.doubt_until(stack.id), (stack, replace(stack, operation=failed))
    )
    store.release(lease)


def forget(store: Store, stack: Stack) -> None:
    """Drops the record and leaves the cloud alone, for when the cloud itself is gone."""
    protection.refuse_delete(stack, "forgotten")
    if (lease := store.acquire(stack.id)) is None:
        raise HeatproofError(f"stack {stack.name} is busy: an engine is working on it")
    operation = Operation(
        number=stack.operation.number + 1, action=Action.DELETE, goal=None, started_at=store.now(),
        progress=Progress.COMPLETE, cause="forgotten; its objects were left as they are",
        ended_at=store.now(),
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
