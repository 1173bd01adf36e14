"""Domains, and the trees of projects in them."""

from collections.abc import Callable, Iterator
from typing import Any

from heatproof.cloud import checks
from heatproof.cloud.identity import accounts, collection, rules
from heatproof.cloud.identity.accounts import FLAG
from heatproof.cloud.identity.collection import DESCRIPTION, OPTIONAL_ID, OPTIONS, Collection
from heatproof.cloud.state import State
from heatproof.cloud.tables import Row
from heatproof.cloud.tags import TAG_FILTERS
from heatproof.cloud.web import Refusal, Reply, Request, not_implemented

DEEPEST = 5
_TAG_LIST = checks.array(checks.text(empty=False, pattern=r"^[^,/]*\Z"), longest=80)


def _tags(value: Any) -> Any:
    if len(set(_TAG_LIST(value))) < len(value):
        raise checks.Invalid(f"{value!r} has non-unique elements")
    return value


def ancestors(state: State, project: Row) -> Iterator[Row]:
    """The nearest first. The parent of a project at the top is its domain, which is left out."""
    while project["parent_id"] != project["domain_id"]:
        project = state.projects[project["parent_id"]]
        yield project


def descendants(state: State, parent_id: str) -> Iterator[Row]:
    """Of a project or of a domain."""
    for child in state.projects.where("parent_id", parent_id):
        yield child
        yield from descendants(state, child["id"])


def _as_project(domain: Row) -> Row:
    return domain | {"is_domain": True, "domain_id": None, "parent_id": None}


def _settle_domain(state: State, row: Row, old: Row | None) -> None:
    if (chosen := row.pop("explicit_domain_id", None)) and not old:
        if chosen in state.domains.rows or chosen in state.projects.rows:
            raise accounts.duplicate("domain", f"Duplicate entry found with ID {chosen}")
        row["id"] = chosen


def _before_domain_goes(state: State, row: Row) -> None:
    if row["enabled"]:
        raise accounts.forbidden("Cannot delete a domain that is enabled, please disable it first.")


def _settle(state: State, row: Row, old: Row | None) -> None:
    if row["is_domain"]:
        raise not_implemented("making a domain through /v3/projects")
    row["parent_id"] = parent_id = row["parent_id"] or row["domain_id"]
    if old and parent_id != old["parent_id"]:
        raise accounts.forbidden("Update of `parent_id` is not allowed.")
    if parent_id != row["domain_id"]:
        parent = state.domains.get(parent_id) or accounts.find(state.projects, parent_id)
        if parent.get("domain_id") != row["domain_id"]:
            raise Refusal(400, "Cannot create project: its parent is in a different domain.")
    above = list(ancestors(state, row))
    if len(above) >= DEEPEST:
        raise accounts.forbidden(f"Max hierarchy depth reached for {parent_id} branch.")
    if (row["enabled"] or not old) and not all(each["enabled"] for each in above):
        raise Refusal(403 if old else 400, "The project is in a branch with a disabled project.")
    if not row["enabled"] and any(each["enabled"] for each in descendants(state, row["id"])):
        raise accounts.forbidden("Cannot disable a project whose subtree has enabled projects.")


def _before_delete(state: State, row: Row) -> None:
    """As in OpenStack, what the project holds in the other services stays behind."""
    if state.projects.where("parent_id", row["id"]):
        why = f"Cannot delete the project {row['id']} since it is not a leaf in the hierarchy."
        raise accounts.forbidden(why)
    for user in state.users.rows.values():
        if user.get("default_project_id") == row["id"]:
            state.users.update(user, default_project_id=None)


def _select(request: Request, rows: list[Row]) -> list[Row]:
    if accounts.is_on(request, "is_domain"):
        rows = [_as_project(domain) for domain in request.state.domains.rows.values()]
    for name, keeps in TAG_FILTERS.items():
        if wanted := request.param(name):
            rows = [row for row in rows if keeps(set(wanted.split(",")), set(row["tags"]))]
    return rows


_FIELDS = {"name": collection.name(64), "description": DESCRIPTION, "enabled": FLAG}
_FIELDS |= {"tags": _tags, "options": OPTIONS}
_DEFAULTS = {"description": "", "enabled": True, "tags": [], "options": {}}

DOMAINS = Collection(
    "domain",
    _FIELDS | {"explicit_domain_id": checks.nullable(checks.text(pattern=r"^[0-9a-f]{32}\Z"))},
    _DEFAULTS,
    filters=("name", "enabled"),
    settle=_settle_domain,
    before_delete=_before_domain_goes,
)
PROJECTS = Collection(
    "project",
    _FIELDS | {"domain_id": OPTIONAL_ID, "parent_id": OPTIONAL_ID, "is_domain": FLAG},
    _DEFAULTS | {"domain_id": accounts.DEFAULT_DOMAIN, "parent_id": None, "is_domain": False},
    filters=("name", "enabled", "domain_id", "parent_id"),
    settle=_settle,
    before_delete=_before_delete,
    select=_select,
)


def show(request: Request, project_id: str, reachable: Callable[[Request], list[Row]]) -> Reply:
    """A list of relatives has only the projects that are `reachable` by the caller."""
    state = request.state
    if domain := state.domains.get(project_id):
        rules.enforce(request, "get_project", project=_as_project(domain))
        return 200, {"project": PROJECTS.view(request, _as_project(domain))}
    [row] = accounts.permitted(request, "get_project", project=project_id)
    shown, above = PROJECTS.view(request, row), list(ancestors(state, row))
    parent_ids: Row = {row["domain_id"]: None}
    for parent in reversed(above):
        parent_ids = {parent["id"]: parent_ids}
    for name, rows, ids in (
        ("parents", above, parent_ids),
        ("subtree", descendants(state, project_id), _subtree_ids(state, project_id)),
    ):
        as_list, as_ids = (accounts.is_on(request, f"{name}_as_{way}") for way in ("list", "ids"))
        if as_list and as_ids:
            raise Refusal(400, f"Cannot use {name}_as_list and {name}_as_ids at the same time.")
        if as_list:
            mine = reachable(request)
            shown[name] = [{"project": PROJECTS.view(request, r)} for r in rows if r in mine]
        elif as_ids:
            shown[name] = ids
    return 200, {"project": shown}


def _subtree_ids(state: State, project_id: str) -> Row | None:
    children = state.projects.where("parent_id", project_id)
    return {child["id"]: _subtree_ids(state, child["id"]) for child in children} or None


def _tagged(request: Request, action: str, project_id: str, tag: str | None = None) -> Row:
    [row] = accounts.permitted(request, action, project=project_id)
    if tag is not None and tag not in row["tags"]:
        raise accounts.not_found("project tag", tag)
    return row


def _retag(request: Request, row: Row, tags: Any) -> Row:
    PROJECTS.refuse_if_immutable(row)
    request.state.projects.update(row, tags=checks.checked("tags", tags, _tags))
    return {"tags": row["tags"]}


def list_tags(request: Request, project_id: str) -> Reply:
    return 200, {"tags": _tagged(request, "list_project_tags", project_id)["tags"]}


def set_tags(request: Request, project_id: str) -> Reply:
    row = _tagged(request, "update_project_tags", project_id)
    return 200, _retag(request, row, request.json().get("tags"))


def clear_tags(request: Request, project_id: str) -> Reply:
    _retag(request, _tagged(request, "delete_project_tags", project_id), [])
    return 204, None


def check_tag(request: Request, project_id: str, tag: str) -> Reply:
    _tagged(request, "get_project_tag", project_id, tag)
    return 204, None


def add_tag(request: Request, project_id: str, tag: str) -> Reply:
    row = _tagged(request, "create_project_tag", project_id)
    _retag(request, row, [*row["tags"], tag])
    request.reply_headers["Location"] = request.url
    return 201, None


def delete_tag(request: Request, project_id: str, tag: str) -> Reply:
    row = _tagged(request, "delete_project_tag", project_id, tag)
    _retag(request, row, [other for other in row["tags"] if other != tag])
    return 204, None
