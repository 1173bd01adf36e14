"""Creating, reading, changing and deleting a load balancer or any part of one."""

from heatproof.cloud import quotas
from heatproof.cloud.balancer import work
from heatproof.cloud.balancer.common import FORBIDDEN, Resource
from heatproof.cloud.state import State
from heatproof.cloud.tables import Row
from heatproof.cloud.web import Refusal, Reply, Request


def _find(resource: Resource, request: Request, path: tuple[str, ...]) -> Row:
    """A member's or a rule's path starts with the id of what it is in."""
    row = resource.find(request, path[-1])
    if path[:-1] and row["_parent_id"] != path[0]:
        raise Refusal(404, f"{resource.noun} {path[-1]} not found.")
    return row


def _check_quota(resource: Resource, state: State, project_id: str) -> None:
    name = "l7rule" if resource.member == "rule" else resource.member
    limit = quotas.limits(state, "load-balancer", project_id)[name]
    if 0 <= limit <= len(resource.table(state).where("project_id", project_id)):
        raise Refusal(403, f"Quota has been met for resources: {resource.noun}")


def _reorder(state: State, row: Row) -> None:
    if row["_kind"] == "lb_policies":
        work.renumber(state, row["listener_id"], row)


def create(resource: Resource, request: Request, parent_id: str = "") -> Reply:
    state, given = request.state, resource.given(request, creating=True)
    row = given | {"id": state.uuid(), "created_at": state.stamp()}
    row["project_id"] = row.pop("tenant_id") or row["project_id"] or request.caller.project_id
    if parent_id:
        row["_parent_id"] = parent_id
    resource.place(request, row)
    resource.check(request, row, given)
    _check_quota(resource, state, row["project_id"])
    if "_balancer_id" in row:
        work.check_mutable(state, row)
    resource.refuse_twin(state, row)
    work.begin(state, resource.table(state).add(row), "PENDING_CREATE")
    _reorder(state, row)
    return resource.reply(request, row, 201)


def index(resource: Resource, request: Request) -> Reply:
    table, caller = resource.table(request.state), request.caller
    if not caller.owns({"project_id": request.param("project_id") or caller.project_id}):
        raise Refusal(403, FORBIDDEN)
    rows = table.rows.values() if caller.is_admin else table.where("project_id", caller.project_id)
    return resource.listing(request, rows)


def index_inside(resource: Resource, outer: Resource, request: Request, outer_id: str) -> Reply:
    outer.find(request, outer_id)
    return resource.listing(request, resource.table(request.state).where("_parent_id", outer_id))


def show(resource: Resource, request: Request, *path: str) -> Reply:
    return resource.reply(request, _find(resource, request, path))


def update(resource: Resource, request: Request, *path: str) -> Reply:
    state, given = request.state, resource.given(request, creating=False)
    row = _find(resource, request, path)
    changed = row | given
    resource.check(request, changed, given)
    work.check_mutable(state, row)
    resource.table(state).update(row, changed)
    work.begin(state, row, "PENDING_UPDATE")
    _reorder(state, row)
    return resource.reply(request, row)


def delete(resource: Resource, request: Request, *path: str) -> Reply:
    row = _find(resource, request, path)
    resource.check_delete(request, row)
    work.check_mutable(request.state, row, deleting=True)
    work.begin(request.state, row, "PENDING_DELETE")
    return 204, None


def put_inside(row: Row, outer: Row) -> None:
    """A part belongs to the project of its load balancer, whatever the request says."""
    row["_parent_id"], row["project_id"] = outer["id"], outer["project_id"]
    row["_balancer_id"] = outer.get("_balancer_id", outer["id"])


def operating(row: Row, otherwise: str = "ONLINE") -> Row:
    is_off = not row["admin_state_up"] or row["provisioning_status"] == "PENDING_CREATE"
    return {"operating_status": "OFFLINE" if is_off else otherwise}
