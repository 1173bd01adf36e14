"""What each provider has, and how much of it is used."""

from typing import Any

from heatproof.cloud import checks
from heatproof.cloud.placement import common, ledger, names
from heatproof.cloud.placement.common import CONCURRENT_UPDATE, GENERATION
from heatproof.cloud.tables import Row
from heatproof.cloud.web import Refusal, Reply, Request

_IN_USE = "placement.inventory.inuse"
_LARGEST_RATIO = 3.40282e38


def _ratio(value: Any) -> float:
    if type(value) not in (int, float) or abs(value) > _LARGEST_RATIO:
        raise checks.Invalid(f"{value!r} is not a number up to {_LARGEST_RATIO}")
    return float(value)


_FIELDS = {
    **dict.fromkeys(("total", "min_unit", "max_unit", "step_size"), common.integer(1)),
    "reserved": common.integer(0),
    "allocation_ratio": _ratio,
    GENERATION: common.integer(),
}
_NEW = checks.record({**_FIELDS, "resource_class": common.NAME}, ["total", "resource_class"])
_ONE = checks.record(_FIELDS, ["total", GENERATION])
_BY_CLASS = common.mapping(common.NAME, checks.record(_FIELDS, ["total"]))
ALL = checks.record(
    {"inventories": _BY_CLASS, GENERATION: common.integer()}, ["inventories", GENERATION]
)


def completed(request: Request, given: Row) -> Row:
    """Inventories by class, checked and with their defaults."""
    names.check_classes(request.state, given)
    whole = {}
    for name, fields in given.items():
        whole[name] = inventory = ledger.INVENTORY_DEFAULTS | fields
        inventory.pop(GENERATION, None)
        if ledger.capacity(inventory) < (0 if request.version >= 26 else 1):
            raise Refusal(400, f"Invalid inventory for '{name}'. The reserved value is too great.")
    return whole


def replace(request: Request, row: Row, inventories: Row, code: str = _IN_USE) -> None:
    if lost := [name for name, used in row["used"].items() if used and name not in inventories]:
        message = f"Inventory for '{', '.join(lost)}' on resource provider '{row['id']}' in use."
        raise Refusal(409, message, code)
    ledger.revise(request.state, row, inventories=inventories)


def index(request: Request, provider_id: str) -> Reply:
    row = common.provider(request, provider_id)
    return 200, common.with_generation(row, inventories=row["inventories"])


def set_all(request: Request, provider_id: str) -> Reply:
    row, fields = common.provider(request, provider_id), common.body(request, ALL)
    common.check_generation(row, fields)
    replace(request, row, completed(request, fields["inventories"]))
    return index(request, provider_id)


def delete_all(request: Request, provider_id: str) -> Reply:
    if request.version < 5:
        raise Refusal(405, "The method DELETE is not allowed for this resource.")
    replace(request, common.provider(request, provider_id), {})
    return 204, None


def _having(request: Request, provider_id: str, name: str, status: int = 404) -> Row:
    row = common.provider(request, provider_id)
    names.check_classes(request.state, [name], 404)
    if name not in row["inventories"]:
        raise Refusal(status, f"No inventory of class {name} for {provider_id}")
    return row


def show(request: Request, provider_id: str, name: str) -> Reply:
    row = _having(request, provider_id, name)
    return 200, common.with_generation(row, **row["inventories"][name])


def create(request: Request, provider_id: str) -> Reply:
    row, fields = common.provider(request, provider_id), common.body(request, _NEW)
    name = fields.pop("resource_class")
    if name in row["inventories"]:
        raise Refusal(409, f"Update conflict: there is an inventory of {name}.", CONCURRENT_UPDATE)
    replace(request, row, row["inventories"] | completed(request, {name: fields}))
    common.locate(request, f"resource_providers/{provider_id}/inventories/{name}")
    return 201, show(request, provider_id, name)[1]


def update(request: Request, provider_id: str, name: str) -> Reply:
    row, fields = common.provider(request, provider_id), common.body(request, _ONE)
    common.check_generation(row, fields)
    _having(request, provider_id, name, 400)
    replace(request, row, row["inventories"] | completed(request, {name: fields}))
    return show(request, provider_id, name)


def delete(request: Request, provider_id: str, name: str) -> Reply:
    row = _having(request, provider_id, name)
    rest = {other: each for other, each in row["inventories"].items() if other != name}
    replace(request, row, rest, CONCURRENT_UPDATE)
    return 204, None


def usages(request: Request, provider_id: str) -> Reply:
    row = common.provider(request, provider_id)
    used = {name: row["used"].get(name, 0) for name in row["inventories"]}
    return 200, common.with_generation(row, usages=used)
