"""A stack's resources: listing them, reading one, and sending one a signal or a health mark."""

import asyncio
from dataclasses import dataclass

from heatproof.api import faults, software_configs, targets
from heatproof.api.call import Call, Reply, truth
from heatproof.api.stack_views import timestamp
from heatproof.api.targets import NESTING_TYPES, Target
from heatproof.engine import requests
from heatproof.engine.contents import reports_in
from heatproof.engine.inspection import Inspection
from heatproof.engine.report import ResourceReport, resources_of
from heatproof.installed import CATALOGUE
from heatproof.model.messages import HealthMark, Message, Signal
from heatproof.model.objects import Object
from heatproof.model.stacks import Action
from heatproof.model.values import Json
from heatproof.plan.graph import Node
from heatproof.resources.aws import balancing
from heatproof.template.registry import HOOKS

_FILTERS = ("type", "status", "name", "action", "id", "physical_resource_id")
_DELIVERY_S = 5.0  # How long a reply waits for a stored message to take effect.


@dataclass
class Resource:
    """It has no row until it has started, and no node once it has left the template."""

    stack: Target
    report: ResourceReport
    node: Node | None
    row: Object | None

    @property
    def path(self) -> str:
        return self.report.name

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def nested(self) -> Target | None:
        row = self.row
        return self.stack.inside(row) if row and row.id and row.type in NESTING_TYPES else None


def resources_in(target: Target) -> list[Resource]:
    inspection, graph = target.inspection, target.graph
    nodes = graph.nodes if graph else {}
    return [
        Resource(target, report, nodes.get(path), inspection.rows.get(path))
        for path, report in reports_in(inspection, target.path).items()
    ]


def find(
    call: Call, name: str, id: str, resource_name: str, *, or_physical_id: bool = False
) -> Resource:
    target, guest = targets.find_live(call, name, id), call.caller.guest
    path = target.prefix + resource_name
    if guest and ("/" in resource_name or path not in guest.resources):
        raise faults.forbidden()
    if own := next((row for row in guest.rows if row.resource == path), None) if guest else None:
        reports = resources_of(target.root, [own], CATALOGUE, nested=True)
        return Resource(target, next(each for each in reports if each.name == path), None, own)
    listed = resources_in(target)
    found = [each for each in listed if each.name == resource_name]
    if or_physical_id and not found:
        found = [each for each in listed if each.report.physical_id == resource_name]
    if not found:
        message = f"The Resource ({resource_name[:255]}) could not be found in Stack {name}."
        raise faults.Fault(404, "ResourceNotFound", message)
    return found[0]


def view(resource: Resource, required_by: list[str]) -> dict[str, Json]:
    stack, report, row = resource.stack, resource.report, resource.row
    links = [
        {"href": stack.url("resources", resource.name), "rel": "self"},
        {"href": stack.url(), "rel": "stack"},
    ]
    if nested := resource.nested:
        links.append({"href": nested.url(), "rel": "nested"})
    created_at = (row and row.created_at) or stack.root.created_at
    is_new = row is None or row.status.startswith("CREATE")
    shown = {
        "resource_name": resource.name,
        "logical_resource_id": resource.name,
        "resource_type": report.type,
        "resource_status": report.status,
        "resource_status_reason": report.status_reason or ("state changed" if row else ""),
        "physical_resource_id": report.physical_id or "",
        "creation_time": timestamp(created_at),
        "updated_time": timestamp(row.status_at if row and not is_new else created_at),
        "required_by": required_by,
        "links": links,
    }
    return shown | ({"parent_resource": stack.path.rpartition("/")[2]} if stack.row else {})


def dependents(target: Target) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for node in target.graph.nodes.values() if target.graph else ():
        for path in node.after:
            found.setdefault(path, []).append(node.definition.name)
    return found


async def _attributes(resource: Resource, more: list[str]) -> dict[str, Json]:
    """The object as the cloud shows it or, for one that is not in the cloud, each attribute."""
    inspection, node = resource.stack.inspection, resource.node
    declared = list(node.kind.attributes or ()) if node else []
    if node and node.definition.is_template and (nested := resource.nested):
        declared = list(await inspection.outputs(nested.path))
    shown = (
        (await inspection.attributes(resource.path, ["show"]))["show"]
        if "show" in declared
        else None
    )
    if not (isinstance(shown, dict) and shown):
        shown, more = {}, [*(name for name in declared if name != "show"), *more]
    shown |= await inspection.attributes(
        resource.path, [name for name in more if name not in shown]
    )
    return dict(inspection.redact_parameters.value(shown))


async def _detailed(resource: Resource, required_by: list[str], more: list[str]) -> dict[str, Json]:
    attributes = await _attributes(resource, more)
    return view(resource, required_by) | {"description": "", "attributes": attributes}


def _matches(call: Call, resource: Resource) -> bool:
    report = resource.report
    action, _, progress = report.status.partition("_")
    fields: dict[str, list[object]] = {
        "type": [report.type, resource.node and resource.node.definition.type],
        "status": [progress],
        "name": [resource.name],
        "action": [action],
        "id": [resource.row and resource.row.key],
        "physical_resource_id": [report.physical_id],
    }
    return all(
        any(v in fields[name] for v in call.query[name]) for name in fields if name in call.query
    )


async def index(call: Call, name: str, id: str) -> Reply:
    if unknown := call.query.keys() - {*_FILTERS, "nested_depth", "with_detail"}:
        raise faults.bad_request(f"Invalid filter parameters {sorted(unknown)}")
    pending, views = [(targets.find(call, name, id), call.number("nested_depth") or 0)], []
    for target, depth in pending:
        users = dependents(target)
        for resource in resources_in(target):
            required_by = users.get(resource.path, [])
            if _matches(call, resource):
                detailed = call.flag("with_detail")
                views.append(
                    await _detailed(resource, required_by, [])
                    if detailed
                    else view(resource, required_by)
                )
            if depth and (nested := resource.nested):
                pending.append((nested, depth - 1))
    return Reply(200, {"resources": views})


async def show(call: Call, name: str, id: str, resource_name: str) -> Reply:
    resource = find(call, name, id, resource_name)
    required_by = dependents(resource.stack).get(resource.path, [])
    return Reply(
        200, {"resource": await _detailed(resource, required_by, call.query.get("with_attr", []))}
    )


async def metadata_of(resource: Resource) -> Json:
    """A guest needs the secrets in it. Nobody else is shown them."""
    inspection, row = resource.stack.inspection, resource.row
    if row is None:
        return {}
    kind, call, root = CATALOGUE[row.type], resource.stack.call, resource.stack.root
    is_own = call.caller.guest and row in call.caller.guest.rows
    if is_own and not balancing.may_be_balancer(row):  # Every guest polls, all the time.
        inspection = Inspection.of_one(call.setting(root), root, row)
    found = await inspection.work_out({"": lambda context: kind.metadata(row, context.about(None))})
    metadata = found[""].value or {}
    if not call.caller.guest:
        metadata = inspection.redact_parameters.value(metadata)
    if row.id and isinstance(metadata, dict) and "software_config_transport" in row.properties:
        deployed = software_configs.deployed_on(call, root.place.project_id, row.id)
        metadata = metadata | ({"deployments": deployed} if deployed else {})
    return metadata


async def metadata(call: Call, name: str, id: str, resource_name: str) -> Reply:
    return Reply(200, {"metadata": await metadata_of(find(call, name, id, resource_name))})


async def post(call: Call, stack_id: str, message: Message) -> None:
    """Stores it, and waits a little so that the caller's next request sees its effect."""
    service = call.service
    if (number := service.store.post(stack_id, message)) is None:
        raise faults.Fault(429, "TooManyRequests", "The stack's inbox is full.", faults.RETRY)
    service.nudge(stack_id)
    waited_s, pause_s = 0.0, 0.005
    while waited_s < _DELIVERY_S and service.store.is_waiting(number):
        await asyncio.sleep(pause_s := min(pause_s * 2, 0.5))
        waited_s += pause_s


async def send_signal(resource: Resource, details: Json) -> None:
    call, root, row = resource.stack.call, resource.stack.root, resource.row
    kind = CATALOGUE[row.type] if row else resource.node.kind if resource.node else None
    if not (kind and kind.takes_signals):
        message = f"signal is not supported for resource {resource.name}."
        raise faults.bad_request(message, "ResourceActionNotSupported")
    if row is None:
        raise faults.Fault(
            404, "ResourceNotAvailable", f"The Resource ({resource.name}) is not available."
        )
    if root.shown.action is Action.SUSPEND and not kind.signalled_when_suspended:
        requests.tell(call.service.store, root, row, "Cannot signal resource during SUSPEND")
        raise faults.not_supported("Signal resource during SUSPEND")
    if mistake := kind.signal_mistake(row, details):
        raise faults.bad_request(mistake)
    await _attend(call, resource)
    await post(call, root.id, Signal(row.key, call.service.store.now(), details))


async def _attend(call: Call, resource: Resource) -> None:
    """A stack that the command line made has nobody to read its inbox until it has a trust."""
    root = resource.stack.root
    if root.access is None and not call.caller.guest and not call.service.store.has_engine(root.id):
        call.enforce("stacks:update")
        if root.place.project_id != call.user.token.project_id:
            raise faults.forbidden("Only the stack's own project can change it: it has no trust.")
        requests.entrust(
            call.service.store, root, await call.service.trusts.access_for(call.user, root)
        )


async def signal(call: Call, name: str, id: str, resource_name: str) -> Reply:
    resource, details = find(call, name, id, resource_name), call.json or None
    if details and "unset_hook" in details:
        hook = details["unset_hook"]
        if call.caller.guest:
            raise faults.forbidden()
        if hook not in HOOKS or (resource.path, hook) not in resource.stack.root.operation.paused:
            message = f'The "{str(hook)[:40]}" hook is not defined on {resource.name}'
            raise faults.bad_request(message, "InvalidBreakPointHook")
        root = resource.stack.root
        requests.clear_hook(call.service.store, root, resource.path, hook, resource.report.status)
        call.service.pool.nudge(root.id)
    else:
        await send_signal(resource, details)
    return Reply(200)


async def mark(call: Call, name: str, id: str, resource_name: str) -> Reply:
    if unknown := call.json.keys() - {"mark_unhealthy", "resource_status_reason"}:
        raise faults.bad_request(f"Invalid keys in resource mark unhealthy {sorted(unknown)}")
    if "mark_unhealthy" not in call.json:
        raise faults.bad_request(
            "Missing mandatory (mark_unhealthy) key from mark unhealthy request"
        )
    unhealthy = truth("mark_unhealthy", call.json["mark_unhealthy"])
    reason = (
        call.member("resource_status_reason", str) or "state changed by resource_mark_unhealthy api"
    )
    resource = find(call, name, id, resource_name, or_physical_id=True)
    if resource.report.status.endswith("IN_PROGRESS"):
        raise faults.Fault(409, "ActionInProgress", f"{resource.name} is {resource.report.status}.")
    if resource.row:
        await _attend(call, resource)
        await post(call, resource.stack.root.id, HealthMark(resource.row.key, unhealthy, reason))
    return Reply(200)
