"""What consumers hold."""

from collections import Counter, defaultdict
from typing import Any

from heatproof.cloud import checks
from heatproof.cloud.placement import common, inventories, ledger, names
from heatproof.cloud.tables import Row
from heatproof.cloud.web import Refusal, Reply, Request

_NOBODY = "00000000-0000-0000-0000-000000000000"  # Owns what is written before 1.8.
_AMOUNTS = common.mapping(common.NAME, common.integer(1), fewest=1)
_HELD = checks.record({"resources": _AMOUNTS, "generation": common.integer()}, ["resources"])
_LISTED = checks.record(
    {"resource_provider": checks.record({"uuid": common.uuid}, ["uuid"]), "resources": _AMOUNTS},
    ["resource_provider", "resources"],
)
_MAPPINGS = common.mapping(checks.text(64), checks.array(common.uuid, shortest=1))


def _from_list(value: Any) -> Row:
    entries = checks.array(_LISTED, shortest=1)(value)
    return {entry["resource_provider"]["uuid"]: entry for entry in entries}


def _schema(version: int, *, may_be_empty: bool) -> checks.Check:
    by_provider = common.mapping(common.uuid, _HELD, fewest=0 if may_be_empty else 1)
    fields = {"allocations": by_provider if version >= 12 else _from_list}
    if version >= 8:
        fields |= dict.fromkeys(("project_id", "user_id"), checks.text(empty=False))
    if version >= 28:
        fields["consumer_generation"] = checks.nullable(common.integer())
    if version >= 38:
        fields["consumer_type"] = common.NAME
    return checks.record(fields | ({"mappings": _MAPPINGS} if version >= 34 else {}), list(fields))


def _by_consumer(request: Request, fewest: int) -> checks.Check:
    return common.mapping(common.uuid, _schema(request.version, may_be_empty=True), fewest)


def _write(request: Request, wanted: Row) -> None:
    """Every consumer lets go before any takes, so that one may take what another had."""
    state = request.state
    earlier = {consumer_id: ledger.release(state, consumer_id) or {} for consumer_id in wanted}
    for consumer_id, fields in wanted.items():
        before = earlier[consumer_id]
        generation = before.get("generation")
        if (given := fields.get("consumer_generation", generation)) != generation:
            expected = "null" if generation is None else generation
            message = f"consumer generation conflict - expected {expected} but got {given}"
            raise Refusal(409, message, common.CONCURRENT_UPDATE)
        resources = {key: entry["resources"] for key, entry in fields["allocations"].items()}
        for provider_id, amounts in resources.items():
            if provider_id not in state.resource_providers.rows:
                message = f"Allocation for resource provider '{provider_id}' that does not exist."
                raise Refusal(400, message)
            names.check_classes(state, amounts)
        owner = {name: fields.get(name, _NOBODY) for name in ("project_id", "user_id")}
        kind = fields.get("consumer_type", before.get("consumer_type"))
        ledger.allocate(state, consumer_id, owner, kind, resources)
        if generation and (row := state.allocations.get(consumer_id)):
            state.allocations.update(row, generation=generation + 1)


def put(request: Request, consumer_id: str) -> Reply:
    if not checks.is_uuid(consumer_id):
        raise Refusal(400, f"Malformed consumer_uuid: {consumer_id}")
    fields = common.body(request, _schema(request.version, may_be_empty=request.version >= 28))
    _write(request, {common.uuid(consumer_id): fields})
    return 204, None


def put_many(request: Request) -> Reply:
    _write(request, common.body(request, _by_consumer(request, fewest=1)))
    return 204, None


def reshape(request: Request) -> Reply:
    """Replace inventories and the allocations against them in one step."""
    state = request.state
    parts = {
        "inventories": common.mapping(common.uuid, inventories.ALL, fewest=1),
        "allocations": _by_consumer(request, fewest=0),
    }
    fields = common.body(request, checks.record(parts, list(parts)))
    final = []
    for provider_id, given in fields["inventories"].items():
        row = state.resource_providers.get(provider_id)
        if row is None:
            message = f"Resource provider {provider_id} in inventories not found."
            raise Refusal(400, message, "placement.resource_provider.not_found")
        common.check_generation(row, given)
        final.append((row, inventories.completed(request, given["inventories"])))
        inventories.replace(request, row, row["inventories"] | final[-1][1])
    _write(request, fields["allocations"])
    for row, wanted in final:
        inventories.replace(request, row, wanted)
    return 204, None


def delete(request: Request, consumer_id: str) -> Reply:
    if ledger.release(request.state, consumer_id) is None:
        raise Refusal(404, f"No allocations for consumer '{consumer_id}'")
    return 204, None


def of_consumer(request: Request, consumer_id: str) -> Reply:
    state, row = request.state, request.state.allocations.get(consumer_id)
    if row is None:
        return 200, {"allocations": {}}
    held = {
        key: {"resources": amounts, "generation": state.resource_providers[key]["generation"]}
        for key, amounts in row["resources"].items()
    }
    shown: Row = {"allocations": held}
    if request.version >= 12:
        shown |= {"project_id": row["project_id"], "user_id": row["user_id"]}
    if request.version >= 28:
        shown["consumer_generation"] = row["generation"]
    if request.version >= 38:
        shown["consumer_type"] = row["consumer_type"] or "unknown"
    return 200, shown


def of_provider(request: Request, provider_id: str) -> Reply:
    provider = common.provider(request, provider_id)
    held = {
        row["id"]: {"resources": row["resources"][provider_id]}
        | ({"consumer_generation": row["generation"]} if request.version >= 28 else {})
        for row in request.state.allocations.where("_providers", provider_id)
    }
    return 200, common.with_generation(provider, allocations=held)


def usages(request: Request) -> Reply:
    common.only_parameters(request, {"project_id": 9, "user_id": 9, "consumer_type": 38})
    if not (project_id := request.param("project_id")):
        raise common.bad_query("'project_id' is a required property")
    wanted = request.param("consumer_type") if request.version >= 38 else "all"
    if wanted not in (None, "all", "unknown"):
        checks.checked("consumer_type", wanted, common.NAME)
    totals: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for row in request.state.allocations.where("project_id", project_id):
        kind = "all" if wanted == "all" else row["consumer_type"] or "unknown"
        if wanted in (None, kind) and request.param("user_id") in (None, row["user_id"]):
            for amounts in row["resources"].values():
                totals[kind].update(amounts)
            if request.version >= 38:
                totals[kind]["consumer_count"] += 1
    return 200, {"usages": totals if request.version >= 38 else totals["all"]}
