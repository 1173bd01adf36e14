"""Lists of alarms and of their history."""

import json
import operator
from collections.abc import Callable, Iterable
from typing import Any

from heatproof.cloud import checks, paging, wsme
from heatproof.cloud.alarming import alarms
from heatproof.cloud.tables import Row, public
from heatproof.cloud.web import Refusal, Reply, Request, not_implemented

_FLAGS = ("all_projects", "enabled", "repeat_actions")
_FIELDS = (*_FLAGS, "user_id", "project_id", "type", "name", "state", "severity", "timestamp")
_TESTS: dict[str, Callable[[Any, Any], Any]] = {
    "=": operator.eq,
    "!=": operator.ne,
    "in": lambda value, among: value in among,
}


def _filters(request: Request, allowed: Iterable[str]) -> Row:
    fields, values = request.query.get("q.field", []), request.query.get("q.value", [])
    if unknown := set(fields) - set(allowed):
        raise wsme.invalid("field", min(unknown), f"only fields {sorted(allowed)} are allowed")
    if others := set(request.query.get("q.op", ())) - {"eq"}:
        raise wsme.invalid("op", min(others), "only operations {'eq'} are allowed")
    if len(fields) != len(values):
        raise wsme.invalid("value", None, "Mandatory field missing.")
    return {
        name: wsme.read(name, value, checks.boolean) if name in _FLAGS else value
        for name, value in zip(fields, values, strict=True)
    }


def _page(request: Request, views: list[Row], filters: Row, key: str) -> Reply:
    """`views` come oldest first, and go newest first unless they are sorted."""
    found = [view for view in reversed(views) if filters.items() <= view.items()]
    order = (each.partition(":") for each in request.query.get("sort", ()))
    paging.sort_rows(found, [(name, way == "desc") for name, _, way in order])
    if marker := request.param("marker"):
        ids = [view[key] for view in found]
        if marker not in ids:
            raise Refusal(400, f"Marker {marker} not found.")
        found = found[ids.index(marker) + 1 :]
    return 200, found[: paging.number_param(request, "limit", 0) or None]


def index(request: Request) -> Reply:
    filters, caller = _filters(request, _FIELDS), request.caller
    if not filters.pop("all_projects", False):
        project_id = filters.setdefault("project_id", caller.project_id)
        if not caller.owns(filters):
            raise Refusal(401, f"Not Authorized to access project {project_id}")
    elif not caller.is_admin:
        raise Refusal(403, "RBAC Authorization Failed")
    views = [alarms.view(row) for row in request.state.alarms.rows.values()]
    return _page(request, views, filters, "alarm_id")


def history(request: Request, alarm_id: str) -> Reply:
    alarms.find(request, alarm_id)
    views = [public(row) for row in request.state.alarm_events.where("alarm_id", alarm_id)]
    for view in views:
        view["event_id"] = view.pop("id")
    return _page(request, views, _filters(request, ("type", "user_id", "project_id")), "event_id")


def query(request: Request) -> Reply:
    given = request.json()
    if given.get("orderby") or given.get("limit"):
        raise not_implemented("orderby or limit in a query of alarms")
    views = [alarms.view(r) for r in request.state.alarms.rows.values() if request.caller.owns(r)]
    try:
        condition = json.loads(given.get("filter") or "null")
        return 200, [view for view in views if condition is None or _holds(condition, view)]
    except (AttributeError, KeyError, TypeError, ValueError, RecursionError):
        message = "Filter expression not valid: it takes and, or, not, =, != and in."
        raise Refusal(400, message) from None


def _holds(condition: Any, view: Row) -> bool:
    [(name, operands)] = condition.items()
    if name in ("and", "or"):
        return (all if name == "and" else any)(_holds(each, view) for each in operands)
    if name == "not":
        return not _holds(operands, view)
    [(field, value)] = operands.items()
    return bool(_TESTS[name](view[field], value))
