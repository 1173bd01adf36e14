"""Sorting and paging of lists."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

from heatproof.cloud.checks import whole_number
from heatproof.cloud.tables import Row
from heatproof.cloud.web import Refusal, Request

LARGEST_PAGE = 1000
PARAMETERS = ("limit", "marker", "offset", "sort", "sort_key", "sort_dir")
_ALIASES = {"display_name": "name", "uuid": "id"}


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
        pairs = [entry.strip().partition(":")[::2] for entry in sort.split(",")]
    else:
        keys, directions = request.query.get("sort_key", []), request.query.get("sort_dir", [])
        pairs = list(zip(keys, directions + [""] * len(keys), strict=False))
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
    """One page as Nova, Cinder and Glance cut it, and the query for the next if it is full.

    `marked` finds the marker's row, or raises the service's own refusal.
    """
    limit = min(number_param(request, "limit", default_limit), LARGEST_PAGE) or default_limit
    found = list(rows)
    marker = request.param("marker")
    last_seen = marked(marker) if marker else None
    if last_seen and not any(row is last_seen for row in found):
        found.append(last_seen)
    found.sort(key=lambda row: -row["_serial"])
    sort_rows(found, sort_order(request, "desc"))
    start = next(n for n, row in enumerate(found, 1) if row is last_seen) if last_seen else 0
    start += number_param(request, "offset", 0)
    page = found[start : start + limit]
    return page, request.query_with(marker=page[-1]["id"]) if len(page) == limit else None


def listing(request: Request, name: str, views: list[Row], next_query: str | None) -> Row:
    body: Row = {name: views}
    if next_query:
        body[f"{name}_links"] = [{"rel": "next", "href": f"{request.url}?{next_query}"}]
    return body
