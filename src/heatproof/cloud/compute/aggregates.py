"""Host aggregates. A row's id is the uuid that placement knows it by."""

from collections.abc import Iterable
from typing import Any

from heatproof.cloud import checks
from heatproof.cloud.compute import common, hosts
from heatproof.cloud.compute.rules import rule
from heatproof.cloud.placement import ledger
from heatproof.cloud.state import ZONE, State
from heatproof.cloud.tables import Row
from heatproof.cloud.web import Refusal, Reply, Request

_ZONE = "availability_zone"
_ZONE_NAME = checks.text(empty=False, pattern=r"^(?!\s)[^:]*(?<!\s)\Z")
_FIELDS = {"name": common.NAME, _ZONE: checks.nullable(_ZONE_NAME)}


def _metadata(value: Any) -> Any:
    """A null removes its key."""
    is_object = isinstance(value, dict)
    checks.metadata({k: "" if v is None else v for k, v in value.items()} if is_object else value)
    return value


def _view(request: Request, aggregate: Row) -> Row:
    view = {name: aggregate[name] for name in ("name", "hosts", "metadata")}
    view |= {name: common.exact_time(aggregate[name]) for name in ("created_at", "updated_at")}
    view |= {"id": aggregate["_serial"], "deleted": False, "deleted_at": None}
    view[_ZONE] = aggregate["metadata"].get(_ZONE)
    return view | ({"uuid": aggregate["id"]} if request.version >= 41 else {})


def _find(state: State, number: str) -> Row:
    if checks.whole_number(number) is None:
        raise Refusal(400, "Invalid input received: id must be an integer")
    for aggregate in state.aggregates.rows.values():
        if aggregate["_serial"] == int(number):
            return aggregate
    raise Refusal(404, f"Aggregate {number} could not be found.")


def _require_free(state: State, name: str) -> None:
    if any(row["name"] == name for row in state.aggregates.rows.values()):
        raise Refusal(409, f"Aggregate {name} already exists.")


def index(request: Request) -> Reply:
    rows = request.state.aggregates.rows.values()
    return 200, {"aggregates": [_view(request, row) for row in rows]}


def show(request: Request, number: str) -> Reply:
    return 200, {"aggregate": _view(request, _find(request.state, number))}


def create(request: Request) -> Reply:
    state = request.state
    fields = checks.member(request.json(), "aggregate", checks.record(_FIELDS, ["name"]))
    _require_free(state, fields["name"])
    aggregate = {"id": state.uuid(), "name": fields["name"], "hosts": []}
    aggregate |= {"metadata": {_ZONE: fields[_ZONE]} if fields.get(_ZONE) else {}}
    aggregate |= {"created_at": state.stamp(), "updated_at": None}
    view = _view(request, state.aggregates.add(aggregate))
    return 200, {"aggregate": {k: v for k, v in view.items() if k not in ("hosts", "metadata")}}


def _require_one_zone(
    state: State, aggregate: Row, names: Iterable[str], zone: str | None, status: int
) -> None:
    for name in names if zone else ():
        for other in state.aggregates.where("hosts", name):
            if other is not aggregate and (held := other["metadata"].get(_ZONE, zone)) != zone:
                raise Refusal(status, f"One or more hosts already in availability zone(s) {held}")


def _change_metadata(state: State, aggregate: Row, changes: Row) -> None:
    if changes.get(_ZONE, ZONE) in (None, ""):
        raise Refusal(
            400, f"Aggregate {aggregate['name']} does not support empty named availability zone"
        )
    if (zone := changes.get(_ZONE)) and zone != aggregate["metadata"].get(_ZONE):
        _require_one_zone(state, aggregate, aggregate["hosts"], zone, 400)
        if any(state.servers.where("host", name) for name in aggregate["hosts"]):
            raise Refusal(400, "One or more hosts contain instances in this zone")
    merged = {k: v for k, v in (aggregate["metadata"] | changes).items() if v is not None}
    state.aggregates.update(aggregate, metadata=merged, updated_at=state.stamp())


def update(request: Request, number: str) -> Reply:
    state = request.state
    fields = checks.member(request.json(), "aggregate", checks.record(_FIELDS))
    if not fields:
        raise Refusal(400, "An aggregate's update needs a name or an availability_zone.")
    aggregate = _find(state, number)
    if (name := fields.pop("name", aggregate["name"])) != aggregate["name"]:
        _require_free(state, name)
        state.aggregates.update(aggregate, name=name)
    _change_metadata(state, aggregate, fields)
    return show(request, number)


def delete(request: Request, number: str) -> Reply:
    aggregate = _find(request.state, number)
    if aggregate["hosts"]:
        raise Refusal(
            400, f"Cannot remove aggregate {number}. Reason: Host aggregate is not empty."
        )
    request.state.aggregates.remove(aggregate)
    return 200, None


def set_member(state: State, aggregate: Row, host: Row, is_member: bool) -> None:
    names = [name for name in aggregate["hosts"] if name != host["id"]]
    state.aggregates.update(aggregate, hosts=names + [host["id"]] * is_member)
    if provider := state.resource_providers.get(host["provider_id"]):
        ids = [other for other in provider["aggregates"] if other != aggregate["id"]]
        ledger.revise(state, provider, aggregates=ids + [aggregate["id"]] * is_member)


def _move(state: State, aggregate: Row, host: Row, is_member: bool) -> None:
    """A server that asked for a zone must not find itself in another."""
    before = hosts.zone_of(state, host["id"])
    set_member(state, aggregate, host, is_member)
    is_moved = hosts.zone_of(state, host["id"]) != before
    if is_moved and any(row["zone"] for row in state.servers.where("host", host["id"])):
        raise Refusal(
            409, f"Host {host['id']} cannot leave zone {before}: it has servers that asked for it."
        )


def _add_host(state: State, aggregate: Row, body: Any) -> None:
    host = hosts.find(state, common.argument("add_host", body, "host", common.NAME), 404)
    if host["id"] in aggregate["hosts"]:
        raise Refusal(409, f"Aggregate {aggregate['_serial']} already has host {host['id']}.")
    _require_one_zone(state, aggregate, [host["id"]], aggregate["metadata"].get(_ZONE), 409)
    _move(state, aggregate, host, True)


def _remove_host(state: State, aggregate: Row, body: Any) -> None:
    host = hosts.find(state, common.argument("remove_host", body, "host", common.NAME), 404)
    if host["id"] not in aggregate["hosts"]:
        raise Refusal(404, f"Cannot remove host {host['id']} in aggregate {aggregate['_serial']}")
    _move(state, aggregate, host, False)


def _set_metadata(state: State, aggregate: Row, body: Any) -> None:
    _change_metadata(state, aggregate, common.argument("set_metadata", body, "metadata", _metadata))


_ACTIONS = {
    name: (change, rule(f"os-aggregates:{name}", "admin"))
    for name, change in (
        ("add_host", _add_host),
        ("remove_host", _remove_host),
        ("set_metadata", _set_metadata),
    )
}


def act(request: Request, number: str) -> Reply:
    name, body = common.action(request, _ACTIONS)
    change, needed = _ACTIONS[name]
    request.enforce(needed)
    change(request.state, _find(request.state, number), body)
    return show(request, number)
