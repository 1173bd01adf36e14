"""Cinder's lists. An admin may filter on any field, and anyone else on a few."""

import ast
from collections.abc import Callable, Collection, Iterable

from heatproof.cloud import checks, paging
from heatproof.cloud.state import ZONE
from heatproof.cloud.tables import Row, Table
from heatproof.cloud.volume import common
from heatproof.cloud.web import Refusal, Reply, Request

View = Callable[[Request, Row], Row]

# For each resource, the filters that are open to all, and the microversion that brought each.
FILTERS = {
    "volume": dict.fromkeys(("name", "status", "metadata", "bootable", "availability_zone"), 0)
    | {"migration_status": 0, "size": 0, "group_id": 10}
    | {"created_at": 60, "updated_at": 60, "consumes_quota": 65},
    "snapshot": dict.fromkeys(("name", "status", "volume_id", "availability_zone"), 0)
    | {"metadata": 22, "consumes_quota": 65},
    "backup": dict.fromkeys(("name", "status", "volume_id"), 0),
    "attachment": dict.fromkeys(("volume_id", "status", "instance_id", "attach_status"), 0),
    "volume_type": {"is_public": 0, "extra_specs": 52},
    "transfer": {"name": 0, "volume_id": 0},
}
_ALIASES = {
    "display_name": "name",
    "display_description": "description",
    "glance_metadata": "volume_image_metadata",
}
_IMPLIED = {"availability_zone": ZONE, "consumes_quota": True}
_MAPPINGS = ("metadata", "volume_image_metadata", "extra_specs")
_SORT_KEYS = (
    *("id", "name", "description", "status", "size", "created_at", "updated_at", "project_id"),
    *("user_id", "volume_id", "volume_type_id", "snapshot_id", "source_volid", "bootable"),
    *("multiattach", "availability_zone", "container"),
)
_STRICT_SINCE = 31


def filters(request: Request, resource: str) -> dict[str, str]:
    found = {}
    for name, values in request.query.items():
        if name in (*paging.PARAMETERS, "all_tenants", "with_count"):
            continue
        if request.caller.is_admin or FILTERS[resource].get(name, 999) <= request.version:
            found[_ALIASES.get(name, name)] = values[-1]
        elif request.version >= _STRICT_SINCE:
            raise Refusal(400, common.INCORRECT)
    return found


def owned(request: Request, wanted: dict[str, str]) -> dict[str, str]:
    if request.caller.is_admin and request.flag("all_tenants"):
        return wanted
    return wanted | {"project_id": request.caller.project_id}


def _mapping(text: str) -> dict[str, str]:
    try:
        return {str(key): str(value) for key, value in ast.literal_eval(text).items()}
    except (ValueError, SyntaxError, TypeError, AttributeError, RecursionError, MemoryError):
        raise Refusal(400, common.INCORRECT) from None


def _test(name: str, wanted: str) -> Callable[[Row], bool]:
    if name in _MAPPINGS:
        pairs = _mapping(wanted).items()
        return lambda row: pairs <= (row.get(name) or {}).items()
    if name in ("created_at", "updated_at"):
        tests = [paging.time_test(name, condition) for condition in wanted.split(",")]
        return lambda row: name in row and all(test(row) for test in tests)
    field = name.removesuffix("~")

    def test(row: Row) -> bool:
        value = row.get(field, _IMPLIED.get(field))
        if value is None or field.startswith("_"):
            return False
        if isinstance(value, bool):
            return value is checks.checked(field, wanted, checks.boolean)
        return wanted.lower() in str(value).lower() if field != name else str(value) == wanted

    return test


def matching(rows: Iterable[Row], wanted: dict[str, str]) -> list[Row]:
    tests = [_test(name, value) for name, value in wanted.items()]
    return [row for row in rows if all(test(row) for test in tests)]


def select(request: Request, table: Table) -> list[Row]:
    wanted = owned(request, filters(request, table.kind[:-1]))
    keys = list(wanted.items())
    keys += [("_metadata", f"{k}={v}") for k, v in _mapping(wanted.get("metadata", "{}")).items()]
    buckets = [table.where(name, key) for name, key in keys if key and name in table.indexes]
    fewest: Collection[Row] = min(buckets, key=len, default=table.rows.values())
    return matching(fewest, wanted)


def index(request: Request, table: Table, view: View) -> Reply:
    rows = select(request, table)
    page, following = paging.strict_page(
        request, rows, lambda marker: common.find(table, request.caller, marker), _SORT_KEYS
    )
    body = paging.listing(request, table.kind, [view(request, row) for row in page], following)
    is_counted = request.version >= 45 and request.flag("with_count")
    return 200, body | ({"count": len(rows)} if is_counted else {})


def show_filters(request: Request) -> Reply:
    request.require_version(33)
    return 200, {
        "resource_filters": [
            {"resource": resource, "filters": list(names)}
            for resource, names in FILTERS.items()
            if request.param("resource") in (None, resource)
        ]
    }
