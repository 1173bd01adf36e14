"""Projects, users, roles and the assignments that join them."""

import hashlib
import hmac
from collections.abc import Iterable

from heatproof.cloud import checks
from heatproof.cloud.checks import OPTIONAL_TEXT
from heatproof.cloud.state import State
from heatproof.cloud.tables import Row, Table, public
from heatproof.cloud.web import Refusal, Reply, Request, not_implemented

DOMAIN = {"id": "default", "name": "Default"}
ROLES = ("admin", "manager", "member", "reader")  # Each implies those after it.

_COMMON = {"description": OPTIONAL_TEXT, "domain_id": OPTIONAL_TEXT, "enabled": checks.boolean}
_PROJECT_FIELDS = {
    **_COMMON,
    "name": checks.text(64, empty=False),
    "parent_id": OPTIONAL_TEXT,
    "tags": checks.array(checks.text(empty=False, pattern="^[^,/]*$"), longest=80),
}
_USER_FIELDS = {
    **_COMMON,
    "name": checks.text(empty=False),
    **dict.fromkeys(("password", "email", "default_project_id"), OPTIONAL_TEXT),
}
_PROJECT = checks.record(_PROJECT_FIELDS, required=["name"], extra=True)
_USER = checks.record(_USER_FIELDS, required=["name"], extra=True)
_ROLE = checks.record({"name": checks.text(empty=False)}, required=["name"], extra=True)


def digest(state: State, secret: str) -> str:
    """A salted hash. It is a fast one, since simulations log in thousands of times a second."""
    salt = state.hex_id()
    return f"{salt}${hashlib.sha256((salt + secret).encode()).hexdigest()}"


def secret_matches(row: Row, secret: str) -> bool:
    salt, _, expected = row["_secret"].partition("$")
    return hmac.compare_digest(hashlib.sha256((salt + secret).encode()).hexdigest(), expected)


def require(request: Request, action: str, *, unless: bool = False) -> None:
    if not (request.caller.is_admin or unless):
        raise Refusal(
            403, f"You are not authorized to perform the requested action: identity:{action}."
        )


def find(table: Table, row_id: str) -> Row:
    row = table.get(row_id)
    if row is None:
        raise Refusal(404, f"Could not find {table.kind.removesuffix('s')}: {row_id}.")
    return row


def duplicate(kind: str, what: str) -> Refusal:
    return Refusal(409, f"Conflict occurred attempting to store {kind} - {what}.")


def view(request: Request, kind: str, row: Row) -> Row:
    link = f"{request.state.base_url}/identity/v3/{kind}/{row['id']}"
    return {**public(row), "links": {"self": link}}


def listing(request: Request, kind: str, rows: Iterable[Row]) -> Reply:
    for name in ("name", "domain_id", "parent_id", "enabled"):
        if (wanted := request.param(name)) is not None:
            rows = [row for row in rows if str(row.get(name)).lower() == wanted.lower()]
    return 200, {kind: [view(request, kind, row) for row in rows], "links": _links(request)}


def _links(request: Request) -> Row:
    return {"self": request.url, "next": None, "previous": None}


def _check_domain(domain_id: str | None) -> None:
    if domain_id not in (None, "default"):
        raise Refusal(404, f"Could not find domain: {domain_id}.")


def list_domains(request: Request) -> Reply:
    require(request, "list_domains")
    return listing(request, "domains", [{**DOMAIN, "enabled": True}])


def show_domain(request: Request, domain_id: str) -> Reply:
    _check_domain(domain_id)
    return 200, {"domain": view(request, "domains", {**DOMAIN, "enabled": True})}


# Projects


def add_project(state: State, fields: Row) -> Row:
    _check_domain(fields.pop("domain_id", None))
    if fields.pop("parent_id", None) not in (None, "default"):
        raise not_implemented("projects within projects")
    project_id = state.hex_id()
    if state.projects.first("name", fields["name"]):
        raise duplicate(
            "project",
            "it is not permitted to have two projects with either the same name or same id in "
            f"the same domain: name is {fields['name']}, project id {project_id}",
        )
    defaults = {"description": "", "enabled": True, "is_domain": False, "tags": [], "options": {}}
    return state.projects.add(
        {"id": project_id, "domain_id": "default", "parent_id": "default", **defaults, **fields}
    )


def create_project(request: Request) -> Reply:
    require(request, "create_project")
    project = add_project(request.state, checks.member(request.json(), "project", _PROJECT))
    return 201, {"project": view(request, "projects", project)}


def list_projects(request: Request) -> Reply:
    require(request, "list_projects")
    return listing(request, "projects", request.state.projects.rows.values())


def list_projects_of(request: Request, user_id: str | None = None) -> Reply:
    state, user_id = request.state, user_id or request.caller.user_id
    require(request, "list_user_projects", unless=user_id == request.caller.user_id)
    ids = dict.fromkeys(row["project_id"] for row in state.assignments.where("user_id", user_id))
    return listing(request, "projects", [state.projects[project_id] for project_id in ids])


def show_project(request: Request, project_id: str) -> Reply:
    project = find(request.state.projects, project_id)
    require(request, "get_project", unless=project_id == request.caller.project_id)
    return 200, {"project": view(request, "projects", project)}


def delete_project(request: Request, project_id: str) -> Reply:
    """As in OpenStack, what the project holds in the other services stays behind."""
    state = request.state
    require(request, "delete_project")
    state.projects.remove(find(state.projects, project_id))
    for assignment in list(state.assignments.where("project_id", project_id)):
        _unassign(state, assignment)
    return 204, None


# Users


def add_user(state: State, fields: Row) -> Row:
    _check_domain(fields.pop("domain_id", None))
    if state.users.first("name", name := fields["name"]):
        raise duplicate("user", f"Duplicate entry found with name {name} at domain ID default")
    password = fields.pop("password", None)
    defaults = {"domain_id": "default", "enabled": True, "password_expires_at": None, "options": {}}
    secret = digest(state, password) if password else ""
    return state.users.add({"id": state.hex_id(), **defaults, **fields, "_secret": secret})


def create_user(request: Request) -> Reply:
    require(request, "create_user")
    user = add_user(request.state, checks.member(request.json(), "user", _USER))
    return 201, {"user": view(request, "users", user)}


def list_users(request: Request) -> Reply:
    require(request, "list_users")
    return listing(request, "users", request.state.users.rows.values())


def show_user(request: Request, user_id: str) -> Reply:
    user = find(request.state.users, user_id)
    require(request, "get_user", unless=user_id == request.caller.user_id)
    return 200, {"user": view(request, "users", user)}


def delete_user(request: Request, user_id: str) -> Reply:
    state = request.state
    require(request, "delete_user")
    state.users.remove(find(state.users, user_id))
    for table in (state.assignments, state.tokens, state.application_credentials):
        table.remove_where("user_id", user_id)
    return 204, None


# Roles


def add_role(state: State, name: str) -> Row:
    if state.roles.first("name", name):
        raise duplicate("role", f"Duplicate entry found with name {name}")
    return state.roles.add(
        {"id": state.hex_id(), "name": name, "domain_id": None, "description": None, "options": {}}
    )


def create_role(request: Request) -> Reply:
    require(request, "create_role")
    role = add_role(request.state, checks.member(request.json(), "role", _ROLE)["name"])
    return 201, {"role": view(request, "roles", role)}


def list_roles(request: Request) -> Reply:
    require(request, "list_roles")
    return listing(request, "roles", request.state.roles.rows.values())


def show_role(request: Request, role_id: str) -> Reply:
    require(request, "get_role")
    return 200, {"role": view(request, "roles", find(request.state.roles, role_id))}


def with_implied(names: Iterable[str]) -> list[str]:
    implied = (ROLES[ROLES.index(name) :] if name in ROLES else (name,) for name in names)
    return list(dict.fromkeys(name for group in implied for name in group))


def _assigned(state: State, user_id: str, project_id: str) -> list[Row]:
    rows = state.assignments.where("user_id", user_id)
    return [state.roles[row["role_id"]] for row in rows if row["project_id"] == project_id]


def role_names(state: State, user_id: str, project_id: str) -> list[str]:
    return with_implied(role["name"] for role in _assigned(state, user_id, project_id))


def roles_named(state: State, names: list[str]) -> list[Row]:
    return [role for name in names for role in state.roles.where("name", name)]


def assign(state: State, project_id: str, user_id: str, role_id: str) -> None:
    ends = {"project_id": project_id, "user_id": user_id, "role_id": role_id}
    state.assignments.put({"id": " ".join(ends.values()), **ends})


def _unassign(state: State, assignment: Row) -> None:
    state.assignments.remove(assignment)
    for table in (state.tokens, state.application_credentials):
        for row in list(table.where("user_id", assignment["user_id"])):
            if row["project_id"] == assignment["project_id"]:
                table.remove(row)


def grant(request: Request, project_id: str, user_id: str, role_id: str) -> Reply:
    state = request.state
    require(request, "create_grant")
    find(state.roles, role_id)
    find(state.users, user_id)
    find(state.projects, project_id)
    assign(state, project_id, user_id, role_id)
    return 204, None


def check_grant(request: Request, *ends: str) -> Reply:
    require(request, "check_grant")
    find(request.state.assignments, " ".join(ends))
    return 204, None


def revoke_grant(request: Request, *ends: str) -> Reply:
    require(request, "revoke_grant")
    _unassign(request.state, find(request.state.assignments, " ".join(ends)))
    return 204, None


def list_grants(request: Request, project_id: str, user_id: str) -> Reply:
    require(request, "list_grants")
    return listing(request, "roles", _assigned(request.state, user_id, project_id))


def list_assignments(request: Request) -> Reply:
    state = request.state
    require(request, "list_role_assignments")
    filters = {"user.id": "user_id", "role.id": "role_id", "scope.project.id": "project_id"}

    def end(table: Table, row_id: str) -> Row:
        if not request.flag("include_names"):
            return {"id": row_id}
        named = {"id": row_id, "name": table[row_id]["name"]}
        return named if table is state.roles else {**named, "domain": DOMAIN}

    found = [
        {
            "scope": {"project": end(state.projects, row["project_id"])},
            "user": end(state.users, row["user_id"]),
            "role": end(state.roles, row["role_id"]),
        }
        for row in state.assignments.rows.values()
        if all(request.param(name) in (None, row[field]) for name, field in filters.items())
    ]
    return 200, {"role_assignments": found, "links": _links(request)}
