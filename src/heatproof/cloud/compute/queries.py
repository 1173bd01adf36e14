"""The query of a list: which parameters it may have, its span of time and its page."""

from collections.abc import Callable, Collection, Iterable
from datetime import UTC, datetime

from heatproof.cloud import checks, paging
from heatproof.cloud.tables import Row
from heatproof.cloud.web import Refusal, Request

PAGING = ("limit", "marker")


def invalid(name: str, value: object, why: object) -> Refusal:
    return Refusal(400, f"Invalid input for query parameters {name}. Value: {value}. {why}")


def only(request: Request, since: int, known: Collection[str]) -> None:
    """From that microversion on, any other parameter is refused instead of ignored."""
    for name in request.query if request.version >= since else ():
        if name not in known:
            why = f"Additional properties are not allowed ({name!r} was unexpected)"
            raise invalid(name, request.param(name), why)


def boolean(request: Request, name: str) -> bool:
    value = request.param(name)
    try:
        return value is not None and checks.boolean(value)
    except checks.Invalid as why:
        raise invalid(name, value, why) from None


def _moment(request: Request, name: str) -> str | None:
    if (value := request.param(name)) is None:
        return None
    try:
        moment = datetime.fromisoformat(value)
        moment = moment.astimezone(UTC) if moment.tzinfo else moment
    except (ValueError, OverflowError):
        raise invalid(name, value, f"{value!r} is not a 'date-time'") from None
    return moment.replace(tzinfo=None).isoformat(timespec="seconds")


def span(request: Request, since: int) -> Callable[[str], bool] | None:
    """A test of a stamp, if `changes-since` or `changes-before` is given and counts."""
    first = _moment(request, "changes-since") if request.version >= since else None
    last = _moment(request, "changes-before") if request.version >= 66 else None
    if first and last and last < first:
        raise Refusal(
            400, "The value of changes-since must be less than or equal to changes-before."
        )
    if not (first or last):
        return None
    return lambda stamp: (first or stamp) <= stamp <= (last or stamp)


def oldest_first(rows: Iterable[Row]) -> list[Row]:
    return sorted(rows, key=lambda row: row["_serial"])


def newest_first(rows: Iterable[Row]) -> list[Row]:
    return oldest_first(rows)[::-1]


def directions(request: Request, default: str) -> list[bool]:
    """For each `sort_key`, whether it descends. One without a `sort_dir` takes the first."""
    keys, given = request.query.get("sort_key", []), request.query.get("sort_dir", [])
    if any(way not in ("asc", "desc") for way in given):
        raise Refusal(400, "Unknown sort direction, must be 'desc' or 'asc'")
    if len(given) > max(len(keys), 1):
        raise Refusal(400, "Sort direction size exceeds sort key size")
    return [way == "desc" for way in given + (given or [default])[:1] * (len(keys) + 1)]


def page(
    request: Request,
    rows: Iterable[Row],
    marked: Callable[[str], Row | None],
    order: Callable[[Iterable[Row]], list[Row]] = newest_first,
    marker_field: str = "id",
) -> tuple[list[Row], str | None]:
    """One page, and the query for the next if it is full. The marker need not pass the filters."""
    limit = min(paging.number_param(request, "limit", paging.LARGEST_PAGE), paging.LARGEST_PAGE)
    if marker := request.param("marker"):
        if (last := marked(marker)) is None:
            raise Refusal(400, f"marker [{marker}] not found")
        found = order([last, *(row for row in rows if row["id"] != last["id"])])
        found = found[next(n for n, row in enumerate(found, 1) if row is last) :]
    else:
        found = order(rows)
    del found[limit:]
    is_full = found and len(found) == limit
    return found, request.query_with(marker=found[-1][marker_field]) if is_full else None


def window(request: Request, rows: Iterable[Row]) -> list[Row]:
    """A page by `offset` and `limit`, for the few lists that have no marker."""
    start, limit = (paging.number_param(request, name, 0) for name in ("offset", "limit"))
    return oldest_first(rows)[start:][: min(limit or paging.LARGEST_PAGE, paging.LARGEST_PAGE)]
