"""Server groups. The scheduler honours their policies."""

from heatproof.cloud import checks
from heatproof.cloud.compute import limits, queries
from heatproof.cloud.compute.common import NAME
from heatproof.cloud.compute.rules import rule
from heatproof.cloud.tables import Row
from heatproof.cloud.web import Refusal, Reply, Request

_ALL_PROJECTS = rule("os-server-groups:index:all_projects", "admin")
_POLICIES = ("anti-affinity", "affinity", "soft-anti-affinity", "soft-affinity")
_RULES = checks.record({"max_server_per_host": checks.integer(1)})


def find(request: Request, group_id: str, status: int = 404) -> Row:
    group = request.state.server_groups.get(group_id)
    if group is None or not request.caller.owns(group):
        raise Refusal(status, f"Instance group {group_id} could not be found.")
    return group


def _view(request: Request, group: Row) -> Row:
    members = [row["id"] for row in request.state.servers.where("group_id", group["id"])]
    view = {"id": group["id"], "name": group["name"], "members": members}
    if request.version >= 13:
        view |= {"project_id": group["project_id"], "user_id": group["user_id"]}
    if request.version >= 64:
        return view | {"policy": group["policy"], "rules": group["rules"]}
    return view | {"policies": [group["policy"]], "metadata": {}}


def create(request: Request) -> Reply:
    state, caller = request.state, request.caller
    policy = checks.one_of(*(_POLICIES if request.version >= 15 else _POLICIES[:2]))
    if request.version >= 64:
        check = checks.record({"name": NAME, "policy": policy, "rules": _RULES}, ["name", "policy"])
    else:
        known = {"name": NAME, "policies": checks.array(policy, 1, 1)}
        check = checks.record(known, required=known)
    fields = {"rules": {}, **checks.member(request.json(), "server_group", check)}
    if "policies" in fields:
        (fields["policy"],) = fields.pop("policies")
    if fields["rules"] and fields["policy"] != "anti-affinity":
        raise Refusal(400, "Only anti-affinity policy supports rules.")
    try:
        limits.check_room(state, caller.project_id, caller.user_id, server_groups=1)
    except Refusal:
        raise Refusal(403, "Quota exceeded, too many server groups.") from None
    fields |= {"id": state.uuid(), "project_id": caller.project_id, "user_id": caller.user_id}
    return 200, {"server_group": _view(request, state.server_groups.add(fields))}


def index(request: Request) -> Reply:
    table = request.state.server_groups
    queries.only(request, 75, ("all_projects", "limit", "offset"))
    everyone = "all_projects" in request.query and request.allows(_ALL_PROJECTS)
    rows = table.rows.values() if everyone else table.where("project_id", request.caller.project_id)
    return 200, {"server_groups": [_view(request, row) for row in queries.window(request, rows)]}


def show(request: Request, group_id: str) -> Reply:
    return 200, {"server_group": _view(request, find(request, group_id))}


def delete(request: Request, group_id: str) -> Reply:
    request.state.server_groups.remove(find(request, group_id))
    return 204, None
