"""Reading one stack."""

from heatproof.api import faults, goals, stack_views, targets
from heatproof.api.call import Call, Reply
from heatproof.api.targets import Target
from heatproof.engine.contents import nested_template
from heatproof.model.goal import Goal
from heatproof.model.values import Json
from heatproof.template.problems import MASK


async def look_up(call: Call, text: str, *rest: str) -> Reply:
    """Clients read the stack's name and id out of the redirect."""
    location = targets.look_up(call, text).url(*rest)
    location += f"?{call.query_string}" if call.query_string else ""
    return Reply(302, b"", {"Location": location})


async def show(call: Call, name: str, id: str) -> Reply:
    target = targets.find(call, name, id)
    return Reply(
        200, {"stack": await stack_views.details(target, call.flag("resolve_outputs", True))}
    )


def goal_of(target: Target) -> Goal:
    """The root's."""
    goal = target.call.service.store.goal(target.root.id, target.root.shown_goal)
    if goal is None:
        raise faults.not_found("Stack", target.identity.name)
    return goal


def template_of(target: Target) -> Json:
    if target.row is None:
        return goals.plain(goal_of(target).template)
    graph = target.graph
    if graph is None or graph.template is None:
        raise faults.not_found("Stack", target.identity.name)
    return nested_template(target.inspection, graph.template)


async def template(call: Call, name: str, id: str) -> Reply:
    return Reply(200, template_of(targets.find_live(call, name, id)))


async def environment(call: Call, name: str, id: str) -> Reply:
    target = targets.find_live(call, name, id)
    merged = goals.environment_of(goal_of(target))
    declared = target.graph.template.parameters if target.graph and target.graph.template else {}
    if target.row:
        merged["parameters"] = {key: each.value for key, each in declared.items() if each.given}
    hidden = target.inspection.hidden_parameters
    for section in ("parameters", "parameter_defaults"):
        merged[section] = {
            key: MASK if key in hidden or (key in declared and declared[key].hidden) else value
            for key, value in merged[section].items()
        }
    return Reply(200, merged)


async def files(call: Call, name: str, id: str) -> Reply:
    target = targets.find_live(call, name, id)
    goal, hidden = goal_of(target), target.inspection.hidden_parameters
    sent = [each for each in goal.environments if each.name in goal.files]
    return Reply(200, goal.files | {each.name: goals.masked(each, hidden) for each in sent})


async def list_outputs(call: Call, name: str, id: str) -> Reply:
    return Reply(200, {"outputs": stack_views.output_names(targets.find_live(call, name, id))})


async def show_output(call: Call, name: str, id: str, key: str) -> Reply:
    found = await stack_views.outputs(targets.find_live(call, name, id), key)
    if not found:
        raise faults.Fault(404, "NotFound", f"Specified output key {key[:255]} not found.")
    return Reply(200, {"output": found[0]})
