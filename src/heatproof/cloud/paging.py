"""Sorting, paging and time filters of lists."""

import operator
from collections.abc import Callable, Container, Iterable, Sequence
from datetime import UTC, datetime
from functools import partial
from typing import Any

from heatproof.cloud.checks import whole_number
from heatproof.cloud.tables import Row
from heatproof.cloud.web import Refusal, Request

LARGEST_PAGE = 1000
PARAMETERS = ("limit", "marker", "offset", "sort", "sort_key", "sort_dir")
_ALIASES = {"display_name": "name", "uuid": "id", "volume_size": "size"}
_COMPARISONS = {
    "gt": operator.gt,
    "gte": operator.ge,
    "eq": operator.eq,
    "neq": operator.ne,
    "lt": operator.lt,
    "lte": operator.le,
}


def refuse_empty_id(request: Request, segments: list[str]) -> list[str]:
    """`/v3/volumes/` names a volume whose id is empty, and not the list."""
    if len(segments) == 2 and request.url.endswith("/") and request.method != "POST":
        raise Refusal(404, "The resource could not be found.")
    return segments


def moment(text: str) -> datetime | None:
    """A time in ISO 8601, which is in UTC unless it says otherwise."""
    try:
        parsed = datetime.fromisoformat(text)
    except ValueError:
        return None
    return parsed if parsed.tzinfo else parsed.replace(tzinfo=UTC)


def time_test(field: str, condition: str) -> Callable[[Row], bool]:
    """For a filter such as `created_at=gte:2030-01-01T00:00:00Z`."""
    how, _, text = condition.partition(":")
    if how not in _COMPARISONS or (threshold := moment(text)) is None:
        raise Refusal(
            400,
            f"Filter {field} by one of {', '.join(_COMPARISONS)}, a colon and an ISO 8601 time.",
        )
    return lambda row: bool(row[field]) and _COMPARISONS[how](_stored(row[field]), threshold)


def _stored(stamp: str) -> datetime:
    return datetime.fromisoformat(stamp).replace(tzinfo=UTC)


def number_param(request: Request, name: str, default: int) -> int:
    value = request.param(name)
    if value is None:
        return default
    number = whole_number(value)
    if number is None:
        raise Refusal(400, f"{name} param must be an integer")
    if number < 0:
        raise Refusal(400, f"{name} param must be positive")
    return number


def sort_order(request: Request, default_direction: str) -> list[tuple[str, bool]]:
    """Each key asked for, and whether it descends."""
    if sort := request.param("sort"):
        pairs = [entry.replace(" ", "").partition(":")[::2] for entry in sort.split(",")]
    else:
        keys, directions = request.query.get("sort_key", []), request.query.get("sort_dir", [])
        pairs = list(zip(keys, directions + (directions[:1] or [""]) * len(keys), strict=False))
    if any(direction not in ("", "asc", "desc") for _, direction in pairs):
        raise Refusal(400, "Unknown sort direction, must be 'desc' or 'asc'.")
    return [(_ALIASES.get(key, key), (way or default_direction) == "desc") for key, way in pairs]


def _sort_value(key: str, row: Row) -> tuple[bool, Any]:
    if key not in row or key.startswith("_") or isinstance(row[key], list | dict):
        raise Refusal(400, f"Invalid sort key: {key}")
    return row[key] is not None, row[key]


def sort_rows(rows: list[Row], order: Sequence[tuple[str, bool]]) -> None:
    for key, descending in reversed(order):
        rows.sort(key=partial(_sort_value, key), reverse=descending)


def newest_first(
    request: Request,
    rows: Iterable[Row],
    marked: Callable[[str], Row],
    default_limit: int = LARGEST_PAGE,
) -> tuple[list[Row], str | None]:
    """One page as Nova cuts it, and the query for the next if it is full.

    `marked` finds the marker's row, or raises the service's own refusal.
    """
    limit = min(number_param(request, "limit", default_limit), LARGEST_PAGE) or default_limit
    found = list(rows)
    marker = request.param("marker")
    last_seen = marked(marker) if marker else None
    if last_seen and not any(row is last_seen for row in found):
        found.append(last_seen)
    order = sort_order(request, "desc")
    descends = order[0][1] if order else request.param("sort_dir") != "asc"
    found.sort(key=lambda row: row["_serial"], reverse=descends)
    sort_rows(found, order)
    start = next(n for n, row in enumerate(found, 1) if row is last_seen) if last_seen else 0
    start += number_param(request, "offset", 0)
    page = found[start : start + limit]
    return page, request.query_with(marker=page[-1]["id"]) if len(page) == limit else None


def strict_page(
    request: Request,
    rows: Iterable[Row],
    marked: Callable[[str], Row],
    sort_keys: Container[str],
    default_limit: int = LARGEST_PAGE,
) -> tuple[list[Row], str | None]:
    """As Cinder and Glance cut it: a limit of 0 means no rows, and there is one way to sort."""
    if "sort" in request.query and request.query.keys() & {"sort_key", "sort_dir"}:
        raise Refusal(400, "'sort' cannot be combined with 'sort_key' or 'sort_dir'.")
    if request.param("sort_dir") not in (None, "asc", "desc"):
        raise Refusal(400, "Unknown sort direction, must be 'desc' or 'asc'.")
    for key, _ in sort_order(request, "desc"):
        if key not in sort_keys:
            raise Refusal(400, f"Invalid sort key: {key}")
    if number_param(request, "limit", default_limit) == 0:
        return [], None
    return newest_first(request, rows, marked, default_limit)


def listing(request: Request, name: str, views: list[Row], next_query: str | None) -> Row:
    body: Row = {name: views}
    if next_query:
        body[f"{name}_links"] = [{"rel": "next", "href": f"{request.url}?{next_query}"}]
    return body
