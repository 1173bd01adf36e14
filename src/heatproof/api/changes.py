"""Creating, updating and deleting stacks, and acting on them. A reply means that it is stored."""

import dataclasses

from msgspec.structs import replace

from heatproof.api import exposure, faults, goals, stacks, targets
from heatproof.api.admission import overloaded
from heatproof.api.call import Call, Reply, truth, whole_number
from heatproof.api.targets import Target
from heatproof.engine import protection, requests
from heatproof.engine.foresight import foresee, immutable_changes
from heatproof.engine.requests import Options
from heatproof.installed import CATALOGUE
from heatproof.model.errors import BadInput
from heatproof.model.goal import Goal
from heatproof.model.stacks import Action, GuestSite, Repair, Stack
from heatproof.plan.graph import Graph
from heatproof.resources.heat.composite import Composite
from heatproof.resources.heat.groups import ResourceGroup
from heatproof.template.problems import InvalidTemplate, Kind

ACCEPTED = Reply(202, b"202 Accepted\n", {"Content-Type": "text/plain"})
_ACTIONS = {"suspend": Action.SUSPEND, "resume": Action.RESUME, "check": Action.CHECK}
_CANCELS = {"cancel_update": True, "cancel_without_rollback": False}


def site_of(call: Call, stack: Stack) -> GuestSite:
    """A stack keeps the address that its guests were given, unless it was the command line's."""
    service, site = call.service, stack.site
    base = service.config.api.guest_url.rstrip("/") or call.base_url
    if site is None or site.listen:
        site = GuestSite(f"{base}/v1/{stack.place.project_id}", f"{base}/v1")
    return replace(site, auth_url=f"{service.account.identity_url}/v3", **service.stack_domain)


def limits_of(call: Call, stack: Stack) -> tuple[float | None, bool]:
    """The timeout, and whether a failure is rolled back."""
    minutes, no_rollback = call.json.get("timeout_mins"), call.json.get("disable_rollback")
    timeout_s = stack.shown.timeout_s
    if minutes is not None:
        timeout_s = whole_number("timeout_mins", minutes) * 60.0 or None
    rolls_back = stack.rolls_back
    if no_rollback is not None:
        rolls_back = not truth("disable_rollback", no_rollback)
    return timeout_s, rolls_back


def repair_of(call: Call) -> Repair | None:
    """Heat's `converge` has an update compare with the cloud, and not only with the record."""
    asked = call.json.get("converge")
    return Repair.CONVERGE if asked is not None and truth("converge", asked) else None


async def options_for(call: Call, stack: Stack, *, is_delete: bool = False) -> Options:
    """For a new goal, after which the stack acts as the caller. It may make a trust: call it last.

    An admin acts in another project as the stack's owner, and can delete it even without them.
    """
    trusts, access = call.service.trusts, stack.access
    options = Options(*limits_of(call, stack), site=site_of(call, stack), is_final=False)
    if call.owns(stack):
        return dataclasses.replace(options, access=await trusts.access_for(call.user, stack))
    if access and await trusts.is_honoured(access):
        return dataclasses.replace(options, access=access)
    if not is_delete:
        raise faults.forbidden("Only the stack's own project can change it: it has no trust.")
    return dataclasses.replace(options, lent=call.token)


def lending(call: Call, stack: Stack) -> Options:
    """For an action. It runs on the caller's token, and the stack keeps the trust that it has."""
    return Options(
        site=site_of(call, stack), lent=call.token if call.owns(stack) or not stack.access else None
    )


def draft(call: Call) -> Stack:
    service, name = call.service, call.member("stack_name", str)
    if name is None:
        raise faults.bad_request("No stack name specified")
    if "converge" in call.json:
        raise faults.bad_request("converge flag only supported in stack update or its preview.")
    try:
        requests.check_name(name)
    except BadInput as error:
        raise faults.bad_request(f"Invalid stack name: {error}", "StackValidationFailed") from None
    setting = call.setting()
    if service.store.find_in(setting.place.project_id, name):
        raise faults.Fault(409, "StackExists", f"The Stack ({name}) already exists.")
    most = service.config.limits.stacks_per_project
    if service.store.count_stacks(setting.place.project_id) >= most:
        raise faults.over_limit(f"You have reached the maximum stacks per tenant, {most}.")
    stack = replace(requests.draft(setting, name), owner=call.user.token.user_name)
    return replace(stack, site=site_of(call, stack))


def _names_the_cloud(graph: Graph) -> bool:
    if (template := graph.template) is None:
        return False
    kinds = map(CATALOGUE.get, template.types_used - {ResourceGroup.name})  # Its members' count.
    return any(each.cloud_constraints for each in template.parameters.values()) or any(
        kind is None or kind.collection or kind.is_link or isinstance(kind, Composite)
        for kind in kinds
    )


async def admitted(call: Call, stack: Stack, goal: Goal) -> Graph:
    """The part of `checked` that needs no plan."""
    queued, most = call.service.pool.queued, call.service.config.limits.queued_stacks
    if queued.total() >= most and queued[stack.place.project_id]:
        raise overloaded("Too many stacks are waiting for an engine.")
    setting = call.setting(stack)
    await setting.take_turn()
    try:
        graph = setting.graph(stack, goal)
    except InvalidTemplate as error:  # Policy has the first word, even on a type that we lack.
        lacking = [each.subject for each in error.problems if each.kind is Kind.UNAVAILABLE]
        exposure.require_allowed(call, lacking)
        raise
    await exposure.check_types(call, graph)
    if changed := immutable_changes(setting, stack, graph):
        names = ", ".join(note.resource.removeprefix("parameter ") for note in changed)
        message = f"The following parameters are immutable and may not be updated: {names}"
        raise faults.bad_request(message, "ImmutableParameterModified")
    return graph


async def checked(call: Call, stack: Stack, goal: Goal) -> Graph:
    """Refuses what Heat refuses before it answers. Any other fault fails the operation."""
    setting, graph = call.setting(stack), await admitted(call, stack, goal)
    # The names in the goal that the stack has reached were looked up then.
    if stack.protected or (
        _names_the_cloud(graph) and goal != setting.store.goal(stack.id, stack.committed_goal)
    ):
        stack = replace(stack, site=site_of(call, stack))
        plan = await foresee(setting, stack, graph, Options())
        if plan.missing:
            lines = "\n".join(f"{note.resource}: {note.text}" for note in plan.missing)
            raise faults.bad_request(lines, "StackValidationFailed")
        protection.refuse_plan(stack, plan)
    return graph


def set_goal(call: Call, stack: Stack, goal: Goal | None, graph: Graph, options: Options) -> Stack:
    stack = requests.set_goal(call.setting(stack), stack, goal, graph, options)
    call.service.pool.nudge(stack.id)
    return stack


def created(call: Call, stack: Stack) -> Reply:
    url = Target(call, stack).url()
    body = {"stack": {"id": stack.id, "links": [{"href": url, "rel": "self"}]}}
    return Reply(201, body, {"Location": url})


async def create(call: Call) -> Reply:
    stack, goal = draft(call), await goals.goal_of(call)
    graph = await checked(call, stack, goal)
    return created(call, set_goal(call, stack, goal, graph, await options_for(call, stack)))


def root_only(target: Target, what: str) -> Stack:
    if target.row:
        raise faults.not_supported(f"{what} a nested stack by itself")
    return target.root


async def goal_for_update(call: Call, target: Target) -> Goal:
    stack = root_only(target, "Updating")
    if stack.shown.action in (Action.DELETE, Action.SUSPEND):
        state = "deleting" if stack.shown.action is Action.DELETE else "suspended"
        raise faults.not_supported(f"Updating a stack when it is {state}")
    return await goals.goal_of(call, stacks.goal_of(target) if call.method == "PATCH" else None)


async def update(call: Call, name: str, id: str) -> Reply:
    target = targets.find_live(call, name, id)
    stack, goal = target.root, await goal_for_update(call, target)
    repair, graph = repair_of(call), await checked(call, stack, goal)
    options = dataclasses.replace(await options_for(call, stack), repair=repair)
    set_goal(call, stack, goal, graph, options)
    return ACCEPTED


async def patch(call: Call, name: str, id: str) -> Reply:
    changes = ("template", "template_url", "environment", "environment_files", "files", "tags")
    is_plain = not any(map(call.json.get, (*changes, "parameters", "clear_parameters")))
    call.enforce("stacks:update_no_change" if is_plain else "stacks:update_patch")
    return await update(call, name, id)


async def delete(call: Call, name: str, id: str) -> Reply:
    target = targets.find_live(call, name, id)
    stack, setting = target.root, call.setting(target.root)
    if target.row:
        requests.act(setting, stack, Action.DELETE, lending(call, stack), target.path)
        call.service.pool.nudge(stack.id)
    else:
        protection.refuse_delete(stack)
        options = dataclasses.replace(await options_for(call, stack, is_delete=True), is_final=True)
        set_goal(call, stack, None, setting.graph(stack, None), options)
    return Reply(204)


async def act(call: Call, name: str, id: str) -> Reply:
    if len(call.json) != 1:
        raise faults.bad_request(f"{'Multiple actions' if call.json else 'No action'} specified")
    [asked] = call.json
    if asked not in (*_ACTIONS, *_CANCELS):
        raise faults.bad_request(f"Invalid action {asked[:80]} specified")
    call.enforce(f"actions:{asked}")
    target = targets.find_live(call, name, id)
    stack, setting = target.root, call.setting(target.root)
    if asked in _CANCELS:
        operation, rolls_back = root_only(target, "Cancelling").shown, _CANCELS[asked]
        allowed = (Action.UPDATE,) if rolls_back else (Action.UPDATE, Action.CREATE)
        if not (operation.running and operation.action in allowed):
            raise faults.not_supported(f"Cancelling update when stack is {operation.status}")
        requests.cancel(setting, stack, roll_back=rolls_back, lent=lending(call, stack).lent)
    else:
        requests.act(setting, stack, _ACTIONS[asked], lending(call, stack), target.path)
    call.service.pool.nudge(stack.id)
    return Reply(200)
