"""Taking, showing, deleting and restoring a stack's snapshots."""

import uuid
from dataclasses import replace

from heatproof.api import changes, faults, targets
from heatproof.api.call import Call, Reply
from heatproof.api.exporting import exported
from heatproof.api.stack_views import stack_reason, timestamp
from heatproof.engine import requests, snapshots
from heatproof.model.errors import Busy
from heatproof.model.objects import Object
from heatproof.model.requests import Outcome, Read
from heatproof.model.stacks import Action, Progress, Stack, StackSnapshot
from heatproof.model.values import Json
from heatproof.resources.copies import COPY_TYPES
from heatproof.store.documents import SNAPSHOT


def _stack(call: Call, name: str, id: str) -> Stack:
    return changes.root_only(targets.find_live(call, name, id), "A snapshot of")


def _find(stack: Stack, id: str) -> StackSnapshot:
    for each in stack.snapshots:
        if each.id == id:
            return each
    message = f"The Snapshot ({id[:80]}) for Stack ({stack.name}) could not be found."
    raise faults.Fault(404, "SnapshotNotFound", message)


def _data(call: Call, snapshot: StackSnapshot, rows: list[Object]) -> dict[str, Json] | None:
    """The stack as it was exported, with the id of each copy where Heat has it."""
    found: list[Json] = call.service.store.documents.find(SNAPSHOT, dict, id=snapshot.id)
    for row in rows if found else ():
        if row.snapshot == snapshot.operation and row.id and row.alive:
            entry = found[0]
            for step in row.properties["resource"].split("/"):
                entry = entry.get("resources", {}).get(step, {})
            entry.setdefault("resource_data", {})[COPY_TYPES[row.type].exported_as] = row.id
    return found[0] if found else None


def _view(call: Call, stack: Stack, snapshot: StackSnapshot, rows: list[Object]) -> Json:
    action, data = "CREATE", _data(call, snapshot, rows)
    progress, reason = snapshots.progress_of(call.service.store, stack, snapshot)
    reason = stack_reason(f"SNAPSHOT_{progress}", reason)
    data = data and data | {"action": "SNAPSHOT", "status": progress}
    if snapshot.deleting or snapshot.failure:
        action, reason = "DELETE", snapshot.failure or "Snapshot delete started"
        progress = Progress.FAILED if snapshot.failure else Progress.IN_PROGRESS
    return {
        "id": snapshot.id,
        "name": snapshot.name,
        "action": action,
        "status": progress,
        "status_reason": reason,
        "creation_time": timestamp(snapshot.created_at),
        "data": data,
    }


async def _has_backups(call: Call) -> bool:
    """Only an admin is told. If the service's login is not, the backup is simply tried."""
    reply = await call.service.own.read(Read("volume", "/os-services"))
    if reply.outcome is not Outcome.OK:
        return True
    return any(each["binary"] == "cinder-backup" for each in reply.body["services"])


async def create(call: Call, name: str, id: str) -> Reply:
    service, target = call.service, targets.find_live(call, name, id)
    stack, label = changes.root_only(target, "A snapshot of"), call.member("name", str)
    if label and len(label) > 255:
        raise faults.bad_request("A snapshot's name has at most 255 characters.")
    if stack.operation.running:
        raise Busy(f"stack {stack.name} is busy: it is {stack.operation.status}")
    most = service.config.limits.snapshots_per_stack
    if sum(not each.deleting for each in stack.snapshots) >= most and not call.is_admin:
        raise faults.over_limit(f"You have reached the maximum snapshots per stack, {most}.")
    has_backups = await _has_backups(call)
    snapshot = StackSnapshot(str(uuid.uuid4()), label, service.store.now(), may_back_up=has_backups)
    options = replace(changes.lending(call, stack), snapshot=snapshot)
    data = exported(target, with_secrets=False)
    stack = requests.act(call.setting(stack), stack, Action.SNAPSHOT, options)
    service.store.documents.add(SNAPSHOT, snapshot.id, data, stack.place.project_id, stack.id)
    service.pool.nudge(stack.id)
    return Reply(200, _view(call, stack, _find(stack, snapshot.id), []))


async def index(call: Call, name: str, id: str) -> Reply:
    target = targets.find_live(call, name, id)
    stack, rows = target.root, call.service.store.objects(target.root.id)
    listed = () if target.row else stack.snapshots
    return Reply(200, {"snapshots": [_view(call, stack, each, rows) for each in listed]})


async def show(call: Call, name: str, id: str, snapshot_id: str) -> Reply:
    stack = _stack(call, name, id)
    rows = call.service.store.objects(stack.id)
    return Reply(200, {"snapshot": _view(call, stack, _find(stack, snapshot_id), rows)})


async def delete(call: Call, name: str, id: str, snapshot_id: str) -> Reply:
    store, stack = call.service.store, _stack(call, name, id)
    snapshot = _find(stack, snapshot_id)
    if snapshots.progress_of(store, stack, snapshot)[0] is Progress.IN_PROGRESS:
        raise faults.not_supported("Deleting in-progress snapshot")
    access = stack.access or (await changes.options_for(call, stack)).access
    snapshots.discard(store, stack, snapshot.id, access)
    call.service.pool.nudge(stack.id)
    store.documents.remove(SNAPSHOT, snapshot.id)
    return Reply(204)


async def restore(call: Call, name: str, id: str, snapshot_id: str) -> Reply:
    store, stack = call.service.store, _stack(call, name, id)
    snapshot = _find(stack, snapshot_id)
    is_whole = snapshots.progress_of(store, stack, snapshot)[0] is Progress.COMPLETE
    goal = store.goal(stack.id, snapshot.goal)
    if not is_whole or snapshot.deleting or snapshot.failure or goal is None:
        raise faults.not_supported("Restoring incomplete snapshot")
    if stack.shown.action in (Action.DELETE, Action.SUSPEND):
        raise faults.not_supported(f"Restoring a stack that is {stack.shown.status}")
    graph, options = (
        await changes.admitted(call, stack, goal),
        await changes.options_for(call, stack),
    )
    options = replace(options, action=Action.RESTORE, snapshot=snapshot)
    changes.set_goal(call, stack, goal, graph, options)
    return changes.ACCEPTED
