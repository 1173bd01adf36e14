"""What a create or an update would do, from the same choices that the engine would make."""

from msgspec.structs import replace

from heatproof.api import changes, faults, goals, stack_views, targets
from heatproof.api.call import Call, Reply, truth
from heatproof.api.resources import Resource, resources_in
from heatproof.api.targets import Target
from heatproof.engine.foresight import foresee
from heatproof.engine.requests import Options
from heatproof.model.goal import Goal
from heatproof.model.stacks import Stack
from heatproof.model.values import Json
from heatproof.plan.graph import Graph, Node
from heatproof.plan.preview import Entry, Verb
from heatproof.resources.heat.composite import Composite

_NO_ID = "None"  # Heat's word for the id of a stack that is not stored.
_SECTIONS = {
    Verb.CREATE: "added",
    Verb.UPDATE: "updated",
    Verb.REPLACE: "replaced",
    Verb.MAY_REPLACE: "replaced",
    Verb.DELETE: "deleted",
    Verb.RETAIN: "deleted",
    Verb.UNCHANGED: "unchanged",
}


async def _plan(call: Call, stack: Stack, goal: Goal) -> tuple[Graph, list[Entry]]:
    graph = await changes.admitted(call, stack, goal)
    stack = replace(stack, site=changes.site_of(call, stack))
    plan = await foresee(call.setting(stack), stack, graph, Options(repair=changes.repair_of(call)))
    if plan.problems:
        lines = "\n".join(f"{note.resource}: {note.text}" for note in plan.problems)
        raise faults.bad_request(lines, "StackValidationFailed")
    return graph, plan.resources


def _view(
    stack: Stack, entry: Entry, node: Node | None, users: list[str], present: Resource | None
) -> dict[str, Json]:
    *outer, name = entry.name.split("/")
    inside = targets.identity_at(stack, "/".join(outer))
    is_new = stack.id == _NO_ID
    identity = {
        "stack_name": "-".join([stack.name, *outer]) if is_new else inside.name,
        "stack_id": _NO_ID if is_new else inside.id,
        "tenant": stack.place.project_id,
    }
    row = present and present.row
    action, _, progress = (row.status if row else "INIT_COMPLETE").partition("_")
    return {
        "resource_name": name,
        "resource_type": entry.type if node or not present else present.report.type,
        "resource_action": action,
        "resource_status": progress,
        "resource_status_reason": entry.reason,
        "physical_resource_id": entry.physical_id or "",
        "creation_time": stack_views.timestamp(row.created_at if row else None),
        "updated_time": stack_views.timestamp(row.status_at if row else None),
        "description": "",
        "metadata": {},
        "attributes": dict.fromkeys(
            each for each in (node.kind.attributes or () if node else ()) if each != "show"
        ),
        "required_by": users,
        "stack_name": identity["stack_name"],
        "stack_identity": identity | {"path": ""},
        "resource_identity": identity | {"path": f"/resources/{name}"},
    } | ({"parent_resource": outer[-1]} if outer else {})


def _nodes(graph: Graph) -> dict[str, Node]:
    found = dict(graph.nodes)
    for node in graph.nodes.values():
        found |= _nodes(node.inner) if node.inner else {}
    return found


def _users(nodes: dict[str, Node]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {path: [] for path in nodes}
    for node in nodes.values():
        for path in node.after:
            found[path].append(node.definition.name)
    return found


async def create(call: Call) -> Reply:
    stack, goal = replace(changes.draft(call), id=_NO_ID), await goals.goal_of(call)
    root, planned = await _plan(call, stack, goal)
    entries, users = {each.name: each for each in planned}, _users(_nodes(root))

    def shown(node: Node) -> Json:
        """A nested stack is a list of its resources."""
        if node.inner:
            return [shown(each) for each in node.inner.nodes.values()]
        entry = entries[node.name]
        given = {change.property: change.new for change in entry.changes}
        properties = dict.fromkeys(node.kind.properties or ()) | given
        return _view(stack, entry, node, users[node.name], None) | {"properties": properties}

    timeout_s, rolls_back = changes.limits_of(call, stack)
    operation = replace(stack.operation, timeout_s=timeout_s, rollback_on_failure=rolls_back)
    view = stack_views.summary(Target(call, stack))
    view |= stack_views.settings(stack_views.face_of(root), operation)
    del view["stack_status"], view["stack_status_reason"]
    resources = [shown(node) for node in root.nodes.values()]
    return Reply(200, {"stack": view | {"tags": list(goal.tags) or None, "resources": resources}})


def _present(target: Target, nested: bool) -> dict[str, Resource]:
    found = {each.path: each for each in resources_in(target)}
    for each in list(found.values()) if nested else ():
        found |= _present(inner, nested) if (inner := each.nested) else {}
    return found


async def update(call: Call, name: str, id: str) -> Reply:
    target = targets.find_live(call, name, id)
    nested = call.flag("show_nested") or truth("show_nested", call.json.get("show_nested") or False)
    graph, entries = await _plan(call, target.root, await changes.goal_for_update(call, target))
    nodes, present = _nodes(graph), _present(target, nested)
    users = _users(nodes)
    sections: dict[str, list[Json]] = {each: [] for each in _SECTIONS.values()}
    for entry in (each for each in entries if nested or "/" not in each.name):
        node, action = nodes.get(entry.name), entry.action
        is_stack = node is not None and isinstance(node.kind, Composite)
        if is_stack and action in (Verb.UNCHANGED, Verb.MAY_REPLACE):
            action = Verb.UPDATE  # Heat says so of every nested stack that stays.
        view = _view(target.root, entry, node, users.get(entry.name, []), present.get(entry.name))
        sections[_SECTIONS[action]].append(view)
    return Reply(200, {"resource_changes": sections})
