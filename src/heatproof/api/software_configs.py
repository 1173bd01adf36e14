"""Software configs. Those of a stack can only be read."""

import uuid

from heatproof.api import faults
from heatproof.api.call import Call, Reply, paged
from heatproof.api.stack_views import timestamp
from heatproof.engine.inspection import Inspection
from heatproof.engine.software import CONFIG, DEPLOYMENT, config_in, find_config, rows_by_alias
from heatproof.model.values import Json
from heatproof.resources.heat import configs
from heatproof.resources.heat.deployments import DEPLOYMENT_TYPES, server_alias
from heatproof.template.properties import PropertyError, normalise

_SUMMARY = ("id", "name", "group", "creation_time")


class Masking:
    """Takes each stack's hidden parameters out of what it holds. Only a guest is given them."""

    def __init__(self, call: Call) -> None:
        self._call, self._inspections = call, dict[str, Inspection]()

    def __call__(self, value: Json, stack_id: str | None) -> Json:
        call = self._call
        if stack_id is None or call.caller.guest:
            return value
        if stack_id not in self._inspections:
            stack = call.service.store.stack(stack_id)
            self._inspections[stack_id] = Inspection(call.setting(stack), stack)
        return self._inspections[stack_id].redact_parameters.value(value)


def view(config: Json) -> dict[str, Json]:
    shown = {key: value for key, value in config.items() if key not in ("at", "project")}
    return shown | {"creation_time": timestamp(config["at"])}


def short_text(call: Call, name: str, default: str | None = None, most: int = 255) -> Json:
    value = call.member(name, str, default)
    if value and (len(value) > most or "\x00" in value):
        raise faults.bad_request(f'"{name}" should be text of no more than {most} characters.')
    return value


def find(call: Call, id: str) -> tuple[Json, str | None]:
    config, stack_id = find_config(call.service.store, call.project_id, id)
    if config is None:
        raise faults.Fault(404, "NotFound", f"Software config with id {id[:255]} not found")
    return config, stack_id


def _of_project(call: Call, project_id: str) -> list[tuple[Json, str | None]]:
    store = call.service.store
    rows = store.aliased_of(project_id, [*configs.NAMES, *DEPLOYMENT_TYPES])
    return [
        *((each, None) for each in store.documents.find(CONFIG, dict, project_id=project_id)),
        *((config, id) for id, row in rows if row.alive and (config := config_in(row))),
    ]


async def index(call: Call) -> Reply:
    store, mask, projects = call.service.store, Masking(call), {call.project_id}
    if call.flag("global_tenant"):
        call.enforce("software_configs:global_index")
        projects |= {stack.place.project_id for stack in store.stacks_of(None)}
        projects |= {each["project"] for each in store.documents.find(CONFIG, dict)}
    listed = [(*each, project) for project in projects for each in _of_project(call, project)]
    views = [
        {key: view(config)[key] for key in _SUMMARY}
        | {"name": mask(config["name"], stack_id)}
        | ({"project": project} if call.is_admin else {})
        for config, stack_id, project in sorted(listed, key=lambda e: (e[0]["at"], e[0]["id"]))
    ]
    return Reply(200, {"software_configs": paged(call, views, {}, descending=False)})


async def show(call: Call, id: str) -> Reply:
    config, stack_id = find(call, id)
    return Reply(200, {"software_config": Masking(call)(view(config), stack_id)})


def _slots(call: Call) -> dict[str, Json]:
    """An input may bring its value, as those do that a client derives for a deployment."""
    inputs, outputs = call.member("inputs", list, []), call.member("outputs", list, [])
    if not all(isinstance(each, dict) for each in (*inputs, *outputs)):
        raise faults.bad_request("Each input and output must be a map.")
    bare = [{key: each[key] for key in each.keys() - {"value"}} for each in inputs]
    try:
        checked = normalise(configs.SoftwareConfig(), {"inputs": bare, "outputs": outputs})
    except PropertyError as error:
        raise faults.bad_request(str(error)) from None
    valued = [
        each | ({"value": given["value"]} if "value" in given else {})
        for each, given in zip(configs.shown_inputs(checked["inputs"]), inputs, strict=True)
    ]
    return {"inputs": valued, "outputs": checked["outputs"]}


def check_room(call: Call, kind: str, most: int) -> None:
    if call.service.store.documents.count(kind, project_id=call.project_id) >= most:
        raise faults.over_limit(f"You have reached the maximum {kind}s per tenant, {most}.")


async def create(call: Call) -> Reply:
    store = call.service.store
    config = {
        "id": str(uuid.uuid4()),
        "name": short_text(call, "name"),
        "group": short_text(call, "group"),
        "config": call.json.get("config"),
        **_slots(call),
        "options": call.member("options", dict, {}),
        "at": store.now(),
        "project": call.project_id,
    }
    check_room(call, CONFIG, call.service.config.limits.software_configs_per_project)
    store.documents.add(CONFIG, config["id"], config, call.project_id)
    return Reply(200, {"software_config": view(config)})


async def delete(call: Call, id: str) -> Reply:
    documents = call.service.store.documents
    if find(call, id)[1]:
        raise faults.not_supported("Deleting a stack's software config by itself")
    deployments = documents.find(DEPLOYMENT, dict, project_id=call.project_id)
    if any(each["config_id"] == id for each in deployments):
        message = f"Software config with id {id} can not be deleted as it is referenced."
        raise faults.bad_request(message, "InvalidRestrictedAction")
    documents.remove(CONFIG, id)
    return Reply(204)


def deployed_on(call: Call, project_id: str, server_id: str) -> list[Json]:
    """The configs for a server's guest to apply, in the order of their names."""
    store, alias, mask = call.service.store, server_alias(server_id), Masking(call)
    stored = store.documents.find(DEPLOYMENT, dict, project_id=project_id, owner=alias)
    found = [find_config(store, project_id, each["config_id"]) for each in stored]
    found += [(config_in(row), id) for id, row in rows_by_alias(store, project_id, alias)]
    views = [mask(view(config), stack_id) for config, stack_id in found if config]
    return sorted(views, key=lambda view: (view["name"] or "", view["creation_time"], view["id"]))
