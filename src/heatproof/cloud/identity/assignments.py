"""The report of all grants, as they are stored or as they take effect."""

from collections.abc import Iterator
from itertools import product

from heatproof.cloud.identity import accounts, grants, projects, roles, rules
from heatproof.cloud.state import State
from heatproof.cloud.tables import Row
from heatproof.cloud.web import Refusal, Reply, Request

_INHERITED = "OS-INHERIT:inherited_to"
_FILTERS = {
    **{f"{kind}.id": f"{kind}_id" for kind in ("user", "group", "role")},
    **{f"scope.{kind}.id": f"{kind}_id" for kind in ("project", "domain")},
}


def _effects(state: State, row: Row) -> Iterator[Row]:
    """A grant, spelled out for each member of its group, each heir and each implied role."""
    kind = grants.source(row)
    members = state.memberships.where("group_id", row.get("group_id", ""))
    user_ids = [row["user_id"]] if kind.actor == "user" else [each["user_id"] for each in members]
    field = f"{kind.target}_id"
    scopes = [{field: row[field]}]
    if kind.inherited:
        scopes = [{"project_id": heir["id"]} for heir in projects.descendants(state, row[field])]
    role_ids = roles.with_implied(state, [row["role_id"]])
    for user_id, scope, role_id in product(user_ids, scopes, role_ids):
        if not state.roles[role_id]["domain_id"]:
            yield {"user_id": user_id, "role_id": role_id, **scope}


def _wanted(request: Request) -> dict[str, set[str]]:
    wanted = {f: {value} for name, f in _FILTERS.items() if (value := request.param(name))}
    if request.param("scope.system"):
        wanted["system_id"] = {grants.SYSTEM}
    if len(wanted.keys() & {"project_id", "domain_id", "system_id"}) > 1:
        raise Refusal(400, "Specify a domain, a project or the system, not two of them.")
    if "group_id" in wanted and ("user_id" in wanted or accounts.is_on(request, "effective")):
        raise Refusal(400, "A group filter goes with neither a user filter nor `effective`.")
    if accounts.is_on(request, "include_subtree"):
        if not (project_id := request.param("scope.project.id")):
            raise Refusal(400, "scope.project.id must be specified with include_subtree")
        wanted["project_id"] |= {r["id"] for r in projects.descendants(request.state, project_id)}
    return wanted


def index(request: Request) -> Reply:
    state, own = request.state, request.token["domain_id"]
    for_tree = "_for_tree" if accounts.is_on(request, "include_subtree") else ""
    rules.enforce(request, f"list_role_assignments{for_tree}", domain={"id": own})
    wanted, is_effective = _wanted(request), accounts.is_on(request, "effective")
    found = [
        _view(request, row, each)
        for row in state.assignments.rows.values()
        if row.get("inherited") or request.param(f"scope.{_INHERITED}") != "projects"
        if own in (None, (state.projects.get(row.get("project_id", "")) or row).get("domain_id"))
        for each in (_effects(state, row) if is_effective else [row])
        if all(each.get(field) in values for field, values in wanted.items())
    ]
    return accounts.listing(request, "role_assignments", found)


def _view(request: Request, stored: Row, row: Row) -> Row:
    state, kind = request.state, grants.source(stored)

    def ends(*names: str) -> Row:
        ids = {name: row[f"{name}_id"] for name in names if f"{name}_id" in row}
        if not accounts.is_on(request, "include_names"):
            return {name: {"id": row_id} for name, row_id in ids.items()}
        return {name: accounts.named(state, state.tables[f"{name}s"][i]) for name, i in ids.items()}

    scope = ends("project", "domain") or {"system": {grants.SYSTEM: True}}
    if kind.inherited:
        scope[_INHERITED] = "projects"
    path = kind.path(*(stored[f"{name}_id"] for name in (kind.target, kind.actor, "role")))
    links = {"assignment": accounts.url(request, path)}
    if kind.actor == "group" and "user_id" in row:
        membership = f"groups/{stored['group_id']}/users/{row['user_id']}"
        links["membership"] = accounts.url(request, membership)
    if row["role_id"] != stored["role_id"]:
        implication = f"prior_role/{stored['role_id']}/implies/{row['role_id']}"
        links["prior_role"] = accounts.url(request, implication)
    return {**ends("user", "group", "role"), "scope": scope, "links": links}
