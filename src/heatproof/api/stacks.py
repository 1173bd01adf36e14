"""Reading stacks."""

from dataclasses import replace

from heatproof.api import faults, goals, stack_views, targets
from heatproof.api.call import Call, Reply, paged
from heatproof.api.targets import NESTING_TYPES, Target
from heatproof.engine.contents import nested_template
from heatproof.model.goal import Goal
from heatproof.model.values import Json
from heatproof.template.problems import MASK

_SORTABLE = {
    name: name for name in ("stack_name", "stack_status", "creation_time", "updated_time")
} | {"name": "stack_name", "status": "stack_status", "updated_at": "updated_time"}


def _listed(call: Call) -> list[Target]:
    """Oldest first."""
    store, with_deleted = call.service.store, call.flag("show_deleted")
    if everyone := call.flag("global_tenant"):
        call.enforce("stacks:global_index")
    project_id = None if everyone or call.is_admin else call.caller.credentials.project_id
    roots = {
        each.id: each for each in reversed(store.stacks_of(project_id, or_deleted=with_deleted))
    }
    found = [Target(call, root) for root in roots.values()]
    if call.flag("show_nested"):
        for each_id in dict.fromkeys(root.place.project_id for root in roots.values()):
            nested = store.aliased_of(each_id, NESTING_TYPES)
            found += [
                Target(call, roots[id], row) for id, row in nested if row.alive and id in roots
            ]
    return found


def listed(call: Call, *, nested: bool = False) -> list[Target]:
    """The live ones that a list shows if it is asked for nothing else."""
    plain = replace(call, query={"show_nested": [str(nested)]})
    return [target for target, _ in _page(plain)[0]]


def _matches(call: Call, target: Target, view: Json) -> bool:
    action, _, progress = view["stack_status"].partition("_")
    fields = {
        "id": [view["id"]],
        "name": [view["stack_name"]],
        "status": [progress, view["stack_status"]],
        "action": [action],
        "tenant": [target.root.place.project_id],
        "username": [view["stack_owner"]],
        "owner_id": [view["parent"]],
    }
    for name in fields.keys() & call.query.keys():
        wanted = [v.upper() if name in ("status", "action") else v for v in call.query[name]]
        if not any(value in fields[name] for value in wanted):
            return False
    tags = set(view["tags"] or ())
    for name in {"tags", "tags_any", "not_tags", "not_tags_any"} & call.query.keys():
        asked = [tag in tags for value in call.query[name] for tag in value.split(",") if tag]
        if asked and (any if name.endswith("any") else all)(asked) == name.startswith("not"):
            return False
    return call.flag("show_hidden") or tags.isdisjoint(call.service.config.api.hidden_tags)


def _page(call: Call) -> tuple[list[tuple[Target, Json]], int]:
    pairs = [(target, stack_views.summary(target)) for target in _listed(call)]
    by_id = {view["id"]: (target, view) for target, view in pairs if _matches(call, target, view)}
    if call.flag("global_tenant") or call.is_admin:
        for target, view in by_id.values():
            view["project"] = target.root.place.project_id
    page = paged(call, [view for _, view in by_id.values()], _SORTABLE, descending=True)
    return [by_id[view["id"]] for view in page], len(by_id)


async def index(call: Call) -> Reply:
    page, count = _page(call)
    body: dict[str, Json] = {"stacks": [view for _, view in page]}
    if page and len(page) == call.number("limit"):
        kept = [pair for pair in call.query_string.split("&") if not pair.startswith("marker=")]
        href = f"{call.base_url}{call.path}?{'&'.join(kept)}&marker={page[-1][1]['id']}"
        body["links"] = [{"rel": "next", "href": href}]
    return Reply(200, body | ({"count": count} if call.flag("with_count") else {}))


async def detail(call: Call) -> Reply:
    shown = [await stack_views.details(target, False) for target, _ in _page(call)[0]]
    return Reply(200, {"stacks": shown})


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
