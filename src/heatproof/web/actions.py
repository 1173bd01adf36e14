"""What can be done to a stack, and the plan that is shown before it is confirmed."""

from heatproof.api import faults
from heatproof.api.call import Reply
from heatproof.engine import history, protection
from heatproof.engine.foresight import foresee
from heatproof.engine.requests import Options
from heatproof.model.goal import Goal
from heatproof.model.stacks import Action, Stack
from heatproof.web.viewer import Viewer

_RULES = {
    "cancel": ("actions:cancel_update",),
    "stop": ("actions:cancel_without_rollback",),
    "rollback": ("stacks:update",),
    "delete": ("stacks:delete",),
    "resume": ("stacks:update",),
}


def _rules(stack: Stack, action: str) -> tuple[str, ...]:
    deletes_all = action == "cancel" and stack.committed_goal is None
    return _RULES[action] + _RULES["delete"] * deletes_all


def _fitting(viewer: Viewer, stack: Stack, is_interrupted: bool) -> dict[str, bool]:
    last = stack.shown
    builds = last.running and last.action in (Action.CREATE, Action.UPDATE) and not last.committed
    is_settled = not last.running and last.action not in (Action.DELETE, Action.SUSPEND)
    return {
        "resume": is_interrupted and viewer.project_id is None,
        "cancel": builds,
        "stop": builds and not last.stopping,
        "rollback": is_settled and last.number > 1 and stack.committed_goal is not None,
        "delete": not stack.deleted and not (last.running and last.action is Action.DELETE),
    }


def offered(viewer: Viewer, stack: Stack, is_interrupted: bool) -> list[str]:
    fitting = _fitting(viewer, stack, is_interrupted)
    return [
        action
        for action, fits in fitting.items()
        if fits and all(map(viewer.allows, _rules(stack, action)))
    ]


def _admit(viewer: Viewer, stack: Stack, action: str) -> None:
    if action not in _RULES:
        raise faults.not_found("Action", action)
    viewer.enforce(*_rules(stack, action))
    if not _fitting(viewer, stack, not viewer.store.has_engine(stack.id))[action]:
        applied = ", and is already applied" * (stack.shown.running and stack.shown.committed)
        message = f"That cannot be done now: {stack.name} is {stack.shown.status}{applied}."
        raise faults.Fault(409, "ActionInProgress", message)
    if action == "delete":
        protection.refuse_delete(stack)
    elif action == "cancel":
        protection.refuse_rollback(viewer.store, stack)


async def plan(viewer: Viewer, id: str, action: str) -> Reply:
    """Against the live cloud. That of "rest" is what the last operation has left to do."""
    stack, number, options = viewer.live_stack(id), None, Options()
    goal: Goal | None
    if action != "delete":
        viewer.enforce("stacks:preview" if action == "rest" else "stacks:preview_update")
    if action != "rest":
        _admit(viewer, stack, action)
    if action == "rollback":
        asked = viewer.call.number("revision")
        number = history.previous(viewer.store, stack) if asked is None else asked
        goal = history.goal_at(viewer.store, stack, number)[1]
    elif action == "cancel":
        number, options = stack.committed_goal, Options(action=Action.ROLLBACK)
        goal = viewer.store.goal(id, number)
    else:
        goal = None if action == "delete" else viewer.store.goal(id, stack.shown.goal)
    async with viewer.online(stack) as setting:
        planned = await foresee(setting, stack, setting.graph(stack, goal), options)
    parts = ("resources", "moves", "irreversible", "problems")
    body = {"operation": stack.operation.number, "revision": number}
    return Reply(200, body | {name: getattr(planned, name) for name in parts})


async def act(viewer: Viewer, id: str, action: str) -> Reply:
    """`operation` is the stack's last, as the person who confirmed knew it."""
    stack, call = viewer.live_stack(id), viewer.call
    _admit(viewer, stack, action)
    if call.member("operation", int) != stack.operation.number:
        message = f"Somebody has changed {stack.name} meanwhile, so nothing was done. Look again."
        raise faults.Fault(409, "ActionInProgress", message)
    if action == "delete":
        await viewer.delete(stack)
    elif action == "rollback":
        await viewer.roll_back(stack, call.member("revision", int))
    elif action == "resume":
        await viewer.resume(stack)
    else:
        await viewer.cancel(stack, roll_back=action == "cancel")
    return Reply(202, {})
