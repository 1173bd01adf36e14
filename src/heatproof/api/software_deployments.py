"""Software deployments. One that is in a stack can only be read, or told how it has ended."""

import uuid

from heatproof.api import faults, resources, software_configs
from heatproof.api.call import Call, Reply
from heatproof.api.software_configs import Masking, short_text
from heatproof.api.stack_views import timestamp
from heatproof.api.targets import Target
from heatproof.engine.report import ResourceReport
from heatproof.engine.software import DEPLOYMENT, feeder_of, rows_by_alias
from heatproof.model.objects import Object
from heatproof.model.values import Json
from heatproof.resources.heat.deployments import DEPLOYMENT_TYPES, server_alias, state_of
from heatproof.resources.swift.feeds import closed_to_others
from heatproof.store.reading import Found


def _view(row: Object) -> dict[str, Json]:
    run, (status, reason) = row.data["run"], state_of(row)
    updated_at = run.get("ended_at", run["at"] if run["number"] > 1 else None)
    return {
        "id": row.id,
        "server_id": row.properties["server"],
        "config_id": run["config"]["id"],
        "input_values": run["input_values"],
        "output_values": row.data.get("outputs"),
        "action": run["action"],
        "status": status,
        "status_reason": reason,
        "creation_time": timestamp(row.created_at),
    } | ({"updated_time": timestamp(updated_at)} if updated_at else {})


def _started(found: list[Found]) -> list[Found]:
    rows = (each for each in found if each.row.type in DEPLOYMENT_TYPES and each.row.alive)
    return [each for each in rows if "run" in each.row.data]


def _find(call: Call, id: str) -> tuple[Json, Found | None]:
    store = call.service.store
    for record in store.documents.find(DEPLOYMENT, dict, id=id, project_id=call.project_id):
        return record, None
    for found in _started(rows_by_alias(store, call.project_id, id)):
        if found.row.id == id:
            return Masking(call)(_view(found.row), found.stack_id), found
    raise faults.Fault(404, "NotFound", f"Deployment with id {id[:255]} not found")


async def index(call: Call) -> Reply:
    store, project_id, mask = call.service.store, call.project_id, Masking(call)
    if server_id := call.param("server_id"):
        where = {"owner": server_alias(server_id)}
        found = rows_by_alias(store, project_id, where["owner"])
    else:
        where, found = {}, store.aliased_of(project_id, DEPLOYMENT_TYPES)
    views = store.documents.find(DEPLOYMENT, dict, project_id=project_id, **where)
    views += [mask(_view(row), stack_id) for stack_id, row in _started(found)]
    views.sort(key=lambda view: view["creation_time"])
    return Reply(200, {"software_deployments": views})


async def show(call: Call, id: str) -> Reply:
    return Reply(200, {"software_deployment": _find(call, id)[0]})


async def metadata(call: Call, server_id: str) -> Reply:
    project_id = call.project_id
    if guest := call.caller.guest:
        if not (guest.rows and guest.rows[0].id == server_id):
            raise faults.forbidden()
        project_id = call.service.store.stack(guest.stack_id).place.project_id
    return Reply(200, {"metadata": software_configs.deployed_on(call, project_id, server_id)})


def _fields(call: Call) -> dict[str, Json]:
    fields = {name: short_text(call, name) for name in ("config_id", "action", "status")}
    fields |= {name: call.member(name, dict) for name in ("input_values", "output_values")}
    fields["status_reason"] = call.member("status_reason", str)
    if fields["config_id"]:
        software_configs.find(call, fields["config_id"])
    return fields


async def create(call: Call) -> Reply:
    store, fields, server_id = call.service.store, _fields(call), short_text(call, "server_id")
    if not (fields["config_id"] and server_id):
        raise faults.bad_request("A deployment needs a config_id and a server_id.")
    if feeder := feeder_of(store, call.project_id, server_id):
        raise faults.bad_request(f"Server {server_id} {closed_to_others(feeder)}.")
    short_text(call, "stack_user_project_id", most=64)
    most = call.service.config.limits.software_deployments_per_project
    software_configs.check_room(call, DEPLOYMENT, most)
    id, now = str(uuid.uuid4()), timestamp(store.now())
    record = fields | {"id": id, "server_id": server_id, "creation_time": now}
    store.documents.add(DEPLOYMENT, id, record, call.project_id, server_alias(server_id))
    return Reply(200, {"software_deployment": record})


async def update(call: Call, id: str) -> Reply:
    store, (record, found) = call.service.store, _find(call, id)
    changes = {name: value for name, value in _fields(call).items() if value}
    if found:
        await _end(call, found, {k: v for k, v in changes.items() if v != record[k]})
        return await show(call, id)
    record |= changes | {"updated_time": timestamp(store.now())}
    store.documents.put(DEPLOYMENT, id, record)
    return Reply(200, {"software_deployment": record})


async def _end(call: Call, found: Found, changes: dict[str, Json]) -> None:
    """It comes to the signal that the guest has not sent."""
    status, row = changes.get("status"), found.row
    if status not in ("COMPLETE", "FAILED") or changes.keys() & {"config_id", "input_values"}:
        raise faults.not_supported("Changing a stack's deployment, other than by ending it,")
    details = changes.get("output_values", {})
    if status == "FAILED" and not details.get("deploy_status_code"):
        details |= {"deploy_status_code": 1, "deploy_stderr": changes.get("status_reason")}
    stack = Target(call, call.service.store.stack(found.stack_id))
    resource = resources.Resource(stack, ResourceReport(row.resource, row.type), None, row)
    await resources.send_signal(resource, details)


async def delete(call: Call, id: str) -> Reply:
    if _find(call, id)[1]:
        raise faults.not_supported("Deleting a stack's deployment by itself")
    call.service.store.documents.remove(DEPLOYMENT, id)
    return Reply(204)
