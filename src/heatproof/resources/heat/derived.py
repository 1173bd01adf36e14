"""The config that a guest is given for one run of a deployment: its source, with inputs."""

from heatproof.model.objects import Object
from heatproof.model.values import Json
from heatproof.resources.heat import signals, stack_users
from heatproof.resources.heat.configs import UNGROUPED
from heatproof.resources.swift import boxes
from heatproof.resources.world import Refusal, World

_OF_THE_USER = ("auth_url", "username", "user_id", "password", "project_id", "region_name")


def object_of(run: int) -> str:
    """In Swift. Each run has its own, so that no answer to one can end the next."""
    return f"run-{run}"


def _about_the_run(row: Object, action: str, world: World) -> dict[str, Json]:
    """The heat-agents read these, each under `deploy_` and its name."""
    stack, name = signals.address_of(row, world.stack)
    transport, run = (
        row.properties["signal_transport"],
        row.data.get("run", {}).get("number", 0) + 1,
    )
    values = {
        "server_id": row.properties["server"],
        "action": action,
        "stack_id": signals.stack_path(stack),
        "resource_name": name,
        "signal_transport": transport,
    }
    if transport == "CFN_SIGNAL":
        values |= {"signal_id": signals.signed_url(row, world), "signal_verb": "POST"}
    elif box := boxes.box_of(row, world):
        values |= {"signal_id": boxes.temp_url(box, "PUT", object_of(run)), "signal_verb": "PUT"}
    elif user := stack_users.credentials(row, world):
        values |= {key: user[key] for key in _OF_THE_USER if user[key]}
    return {f"deploy_{key}": value for key, value in values.items()}


def _inputs(row: Object, source: Json, action: str, world: World) -> list[Json]:
    values = dict(row.properties.get("input_values") or {})
    declared = [
        each | {"value": values.pop(each["name"], each.get("default"))} for each in source["inputs"]
    ]
    values |= _about_the_run(row, action, world)
    return declared + [{"name": k, "type": "String", "value": v} for k, v in values.items()]


def _filled(part: Json, key: str, values: dict[str, Json], strict: bool) -> Json:
    if isinstance(part, list):
        return [_filled(each, key, values, strict) for each in part]
    if not isinstance(part, dict):
        return part
    if len(part) == 1 and isinstance(name := part.get(key), str):
        if strict and name not in values:
            raise Refusal(f"the config uses the input {name!r}, which has no value")
        return values.get(name)
    return {name: _filled(each, key, values, strict) for name, each in part.items()}


def derive(row: Object, source: Json, action: str, world: World) -> dict[str, Json]:
    given, inputs = row.properties, _inputs(row, source, action, world)
    config = source["config"] or ""
    if "input_key" in given:
        values = {each["name"]: each["value"] for each in inputs}
        strict = given["input_values_validate"] == "STRICT"
        config = _filled(config, given["input_key"], values, strict) or {}
    return {
        "name": given.get("name") or source["name"] or row.default_name,
        "group": source["group"] or UNGROUPED,
        "config": config,
        "inputs": inputs,
        "outputs": source["outputs"],
        "options": source["options"],
    }
