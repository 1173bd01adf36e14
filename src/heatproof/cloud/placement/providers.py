"""Resource providers, with their aggregates and traits."""

from collections.abc import Iterator

from heatproof.cloud import checks
from heatproof.cloud.placement import common, ledger, names, wishes
from heatproof.cloud.placement.common import GENERATION
from heatproof.cloud.state import State
from heatproof.cloud.tables import Row
from heatproof.cloud.web import Refusal, Reply, Request

_PARENT = "parent_provider_uuid"
_FILTERS = {"name": 0, "uuid": 0, "member_of": 3, "resources": 4, "in_tree": 14, "required": 18}
_LINKS = {"inventories": 0, "usages": 0, "aggregates": 1, "traits": 6, "allocations": 11}
_AGGREGATES = common.distinct(common.uuid)


def lineage(state: State, row: Row) -> Iterator[str]:
    """The ids of a provider and of its ancestors, up to the root."""
    yield row["id"]
    while row["parent_id"]:
        row = state.resource_providers[row["parent_id"]]
        yield row["id"]


def place_in_tree(row: Row) -> Row:
    return {_PARENT: row["parent_id"], "root_provider_uuid": row["root_id"]}


def _view(request: Request, row: Row) -> Row:
    url = f"/placement/resource_providers/{row['id']}"
    parts = (part for part, since in _LINKS.items() if request.version >= since)
    links = [{"rel": "self", "href": url}, *({"rel": p, "href": f"{url}/{p}"} for p in parts)]
    shown = {"uuid": row["id"], "name": row["name"], "generation": row["generation"]}
    return shown | {"links": links} | (place_in_tree(row) if request.version >= 14 else {})


def index(request: Request) -> Reply:
    common.only_parameters(request, _FILTERS)
    wish, name, wanted_id = wishes.read(request), request.param("name"), request.param("uuid")
    if wanted_id is not None:
        checks.checked("uuid", wanted_id, checks.uuid)
    found = [
        _view(request, row)
        for row in request.state.resource_providers.rows.values()
        if (not name or name == row["name"])
        and wanted_id in (None, row["id"])
        and wish.suits(row)
        and ledger.fits(row, wish.resources)
    ]
    return 200, {"resource_providers": found}


def show(request: Request, provider_id: str) -> Reply:
    return 200, _view(request, common.provider(request, provider_id))


def _fields(request: Request, **more: checks.Check) -> tuple[Row, Row | None]:
    """The body, and the parent that it names."""
    if request.version >= 14:
        more[_PARENT] = checks.nullable(common.uuid)
    fields = common.body(request, checks.record({"name": checks.text(200), **more}, ["name"]))
    parent = request.state.resource_providers.get(fields.get(_PARENT))
    if fields.get(_PARENT) and parent is None:
        raise Refusal(400, "Unable to save resource provider: parent provider UUID does not exist.")
    return fields, parent


def _duplicate(what: str) -> Refusal:
    message = f"Conflicting resource provider {what} already exists."
    return Refusal(409, message, "placement.duplicate_name")


def create(request: Request) -> Reply:
    table = request.state.resource_providers
    fields, parent = _fields(request, uuid=common.uuid)
    if fields.get("uuid") in table.rows:
        raise _duplicate(f"uuid: {fields['uuid']}")
    if table.first("name", fields["name"]):
        raise _duplicate(f"name: {fields['name']}")
    row = ledger.add_provider(request.state, fields["name"], fields.get("uuid", ""), parent)
    common.locate(request, f"resource_providers/{row['id']}")
    return (200, _view(request, row)) if request.version >= 20 else (201, None)


def update(request: Request, provider_id: str) -> Reply:
    state, row = request.state, common.provider(request, provider_id)
    table = state.resource_providers
    fields, parent = _fields(request)
    if table.first("name", fields["name"]) not in (None, row):
        raise _duplicate(fields["name"])
    table.update(row, name=fields["name"])
    if fields.get(_PARENT, row["parent_id"]) != row["parent_id"]:
        problem = f"Unable to save resource provider {provider_id}: "
        if row["parent_id"] and request.version < 37:
            raise Refusal(400, problem + "re-parenting a provider needs microversion 1.37.")
        if parent and provider_id in lineage(state, parent):
            raise Refusal(400, problem + "creating loop in the provider tree is not allowed.")
        table.update(row, parent_id=fields[_PARENT])
        for other in table.rows.values():
            if (root_id := list(lineage(state, other))[-1]) != other["root_id"]:
                table.update(other, root_id=root_id)
    return 200, _view(request, row)


def delete(request: Request, provider_id: str) -> Reply:
    state, row = request.state, common.provider(request, provider_id)
    if any(other["parent_id"] == provider_id for other in state.resource_providers.rows.values()):
        raise Refusal(
            409,
            f"Unable to delete parent resource provider {provider_id}: It has child resource "
            "providers.",
            "placement.resource_provider.cannot_delete_parent",
        )
    if state.allocations.where("_providers", provider_id):
        message = f"Unable to delete resource provider {provider_id}: It has allocations."
        raise Refusal(409, message, "placement.resource_provider.inuse")
    state.resource_providers.remove(row)
    return 204, None


def _replacement(request: Request, row: Row, name: str, check: checks.Check) -> list[str]:
    schema = checks.record({name: check, GENERATION: common.integer()}, [name, GENERATION])
    fields = common.body(request, schema)
    common.check_generation(row, fields)
    return list(dict.fromkeys(fields[name]))


def list_aggregates(request: Request, provider_id: str) -> Reply:
    row = common.provider(request, provider_id)
    shown = {"aggregates": row["aggregates"]}
    return 200, common.with_generation(row, **shown) if request.version >= 19 else shown


def set_aggregates(request: Request, provider_id: str) -> Reply:
    state, row = request.state, common.provider(request, provider_id)
    if request.version >= 19:
        ledger.revise(state, row, aggregates=_replacement(request, row, "aggregates", _AGGREGATES))
    else:
        state.resource_providers.update(row, aggregates=common.body(request, _AGGREGATES))
    return list_aggregates(request, provider_id)


def list_traits(request: Request, provider_id: str) -> Reply:
    row = common.provider(request, provider_id)
    return 200, common.with_generation(row, traits=row["traits"])


def set_traits(request: Request, provider_id: str) -> Reply:
    row = common.provider(request, provider_id)
    traits = _replacement(request, row, "traits", checks.array(checks.text(empty=False)))
    names.check_traits(request.state, traits)
    if set(traits) != set(row["traits"]):
        ledger.revise(request.state, row, traits=traits)
    return list_traits(request, provider_id)


def clear_traits(request: Request, provider_id: str) -> Reply:
    row = common.provider(request, provider_id)
    if row["traits"]:
        ledger.revise(request.state, row, traits=[])
    return 204, None
