"""Grants: a role for a user or group, on a project, a domain or the system.

A row has only the fields of its own ends. An `inherited` grant counts on every project below its
project or domain, and not on that itself.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from heatproof.cloud.identity import accounts, projects, roles, rules, users
from heatproof.cloud.state import State
from heatproof.cloud.tables import Row
from heatproof.cloud.web import Refusal, Reply, Request, Route

SYSTEM = "all"


def _of_user(state: State, user_id: str) -> Iterator[Row]:
    yield from state.assignments.where("user_id", user_id)
    for membership in state.memberships.where("user_id", user_id):
        yield from state.assignments.where("group_id", membership["group_id"])


def held(state: State, user_id: str, kind: str, target_id: str) -> list[str]:
    """The ids of a user's effective roles on a "project", a "domain" or the "system"."""

    def counts(row: Row) -> bool:
        if not row.get("inherited"):
            return row.get(f"{kind}_id") == target_id
        if kind != "project":
            return False
        project = state.projects[target_id]
        above = (each["id"] for each in projects.ancestors(state, project))
        return row.get("domain_id") == project["domain_id"] or row.get("project_id") in above

    return roles.with_implied(state, (r["role_id"] for r in _of_user(state, user_id) if counts(r)))


def source(row: Row) -> "Grants":
    target = next(kind for kind in ("project", "domain", "system") if f"{kind}_id" in row)
    return Grants(target, "user" if "user_id" in row else "group", row.get("inherited", False))


@dataclass(frozen=True)
class Grants:
    """Those with one kind of target and one kind of actor. Handlers take the ids in that order."""

    target: str
    actor: str
    inherited: bool = False

    def path(self, target_id: str, actor_id: str, role_id: str = "") -> str:
        start = "system" if self.target == "system" else f"{self.target}s/{target_id}"
        path = f"{start}/{self.actor}s/{actor_id}/roles/{role_id}".removesuffix("/")
        return f"OS-INHERIT/{path}/inherited_to_projects" if self.inherited else path

    def routes(self) -> list[Route]:
        one = self.path("{target}", "{actor}", "{role}")
        return [
            ("GET", self.path("{target}", "{actor}"), self.index),
            ("GET", one, self.check),
            ("PUT", one, self.create),
            ("DELETE", one, self.revoke),
        ]

    def row(self, *ids: str) -> Row:
        fields = (f"{self.target}_id", f"{self.actor}_id", "role_id")
        row_id = " ".join((*ids, "inherited") if self.inherited else ids)
        return {"id": row_id, **dict(zip(fields, ids, strict=False)), "inherited": self.inherited}

    def _permitted(self, request: Request, action: str, ids: tuple[str, ...]) -> tuple[str, ...]:
        kinds = [self.target, self.actor, "role"]
        if self.target == "system":
            action = f"{action.replace('_', '_system_')}_for_{self.actor}"
            accounts.permitted(request, action, **dict(zip(kinds[1:], ids, strict=False)))
            return SYSTEM, *ids
        accounts.permitted(request, action, **dict(zip(kinds, ids, strict=False)))
        return ids

    def _find(self, request: Request, action: str, ids: tuple[str, ...]) -> Row:
        target_id, actor_id, role_id = ids = self._permitted(request, action, ids)
        row = request.state.assignments.get(self.row(*ids)["id"])
        if row is None:
            ends = f"role: {role_id}, user or group: {actor_id}, project, domain, or system: "
            raise Refusal(404, f"Could not find role assignment with {ends}{target_id}.")
        return row

    def index(self, request: Request, *ids: str) -> Reply:
        state = request.state
        target_id, actor_id = self._permitted(request, "list_grants", ids)
        found = (
            state.roles[row["role_id"]]
            for row in state.assignments.where(f"{self.actor}_id", actor_id)
            if row["id"] == self.row(target_id, actor_id, row["role_id"])["id"]
        )
        return roles.ROLES.listing(request, found)

    def check(self, request: Request, *ids: str) -> Reply:
        self._find(request, "check_grant", ids)
        return 204, None

    def create(self, request: Request, *ids: str) -> Reply:
        state, row = request.state, self.row(*self._permitted(request, "create_grant", ids))
        if role_domain := state.roles[row["role_id"]]["domain_id"]:
            project = state.projects.get(row.get("project_id", "")) or row
            if project.get("domain_id") != role_domain:
                raise Refusal(403, f"Role {row['role_id']} can only be granted in its own domain.")
        state.assignments.put(row)
        return 204, None

    def revoke(self, request: Request, *ids: str) -> Reply:
        request.state.assignments.remove(self._find(request, "revoke_grant", ids))
        return 204, None


ALL = [
    Grants(target, actor, inherited)
    for target in ("project", "domain", "system")
    for actor in ("user", "group")
    for inherited in (False, True)
    if not (inherited and target == "system")
]


def projects_of(request: Request, user_id: str = "") -> list[Row]:
    state = request.state
    found: dict[str, Row] = {}
    for row in _of_user(state, user_id or request.caller.user_id):
        if row.get("inherited"):
            below = projects.descendants(state, row.get("project_id") or row["domain_id"])
            found |= {project["id"]: project for project in below}
        elif "project_id" in row:
            found[row["project_id"]] = state.projects[row["project_id"]]
    return list(found.values())


def list_user_projects(request: Request, user_id: str) -> Reply:
    accounts.permitted(request, "list_user_projects", user=user_id)
    return projects.PROJECTS.listing(request, projects_of(request, user_id))


def list_own_projects(request: Request) -> Reply:
    rules.enforce(request, "get_auth_projects")
    rows = (row for row in projects_of(request) if users.is_enabled(request.state, row))
    return projects.PROJECTS.listing(request, rows)


def list_own_domains(request: Request) -> Reply:
    state, user_id = request.state, request.caller.user_id
    rules.enforce(request, "get_auth_domains")
    rows = (row for row in state.domains.rows.values() if held(state, user_id, "domain", row["id"]))
    return projects.DOMAINS.listing(request, rows)


def show_own_system(request: Request) -> Reply:
    rules.enforce(request, "get_auth_system")
    has_role = held(request.state, request.caller.user_id, "system", SYSTEM)
    return 200, {"system": [{SYSTEM: True}] if has_role else [], "links": {"self": request.url}}
