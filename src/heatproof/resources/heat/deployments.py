"""Deployments. Each action that one runs on is a *run*, which is noted in its row.

The API shows the latest run in the server's metadata, under a config id of its own, since an agent
applies each id once. The run is open until a signal closes it, and later signals change nothing.
"""

import hashlib
import json
import uuid
from collections.abc import Mapping
from typing import ClassVar

from msgspec.structs import replace

from heatproof.model.messages import Signal
from heatproof.model.objects import Object
from heatproof.model.stacks import Action
from heatproof.model.steps import Write
from heatproof.model.values import Json, Properties
from heatproof.resources.base import INHERITED, Attribute, Signalled, attributes
from heatproof.resources.collections import SERVERS
from heatproof.resources.heat import configs, signals, transports
from heatproof.resources.heat.deployed_server import DeployedServer
from heatproof.resources.heat.derived import derive, object_of
from heatproof.resources.neutron.base import ports_where
from heatproof.resources.swift import boxes, feeds
from heatproof.resources.world import Noting, Refusal, Waiting, World
from heatproof.template.schema import REPLACE, UPDATE, List, Map, OnChange, Property, String

RESULTS = ("deploy_stdout", "deploy_stderr", "deploy_status_code")
COMMON: dict[str, Property] = {
    "config": String(on_change=UPDATE),
    "input_values": Map(on_change=UPDATE),
    "actions": List(
        String(allowed=("CREATE", "UPDATE", "DELETE", "SUSPEND", "RESUME")),
        default=["CREATE", "UPDATE"],
        on_change=UPDATE,
        doc="A component's own actions count in their place.",
    ),
    "name": String(on_change=UPDATE, doc="A guest applies its deployments in the order of these."),
    "signal_transport": String(default="CFN_SIGNAL", allowed=transports.SIGNALS),
}
STRUCTURED: dict[str, Property] = {
    "input_key": String(default="get_input"),
    "input_values_validate": String(default="LAX", allowed=("LAX", "STRICT")),
}
_NO_CONFIG: Json = {
    "name": "",
    "group": "",
    "config": None,
    "inputs": [],
    "outputs": [],
    "options": None,
}
_NOT_RUNNING = ("ERROR", "PAUSED", "SHELVED", "SHELVED_OFFLOADED", "SHUTOFF", "SUSPENDED")
_LOOK_AGAIN_S = 10.0  # At a server that has a DELETE to run.


def server_alias(server_id: str) -> str:
    return f"on {hashlib.sha256(server_id.encode()).hexdigest()}"


def _digest(properties: Properties) -> str:
    given = {key: value for key, value in properties.items() if key[:1] != "$"}
    return hashlib.sha256(json.dumps(given, sort_keys=True).encode()).hexdigest()[:16]


def state_of(row: Object) -> tuple[str, str]:
    """Of the latest run. One that nobody waits for any more has failed."""
    run = row.data["run"]
    if run["status"] == "IN_PROGRESS" and not row.status.endswith("IN_PROGRESS"):
        return "FAILED", "Deployment cancelled."
    return run["status"], run["reason"]


def _actions(row: Object, source: Json) -> list[str]:
    if source["group"] == "component" and isinstance(source["config"], dict):
        return configs.actions_of(source["config"])
    return list(row.properties["actions"])


def _refuse_closed_server(row: Object, world: World) -> None:
    if why := feeds.why_closed(server_id := row.properties["server"], world):
        raise Refusal(f"server {server_id} {why}")


def _new_run(row: Object, action: str, source: Json, world: World) -> Json:
    if action not in _actions(row, source):
        return None
    _refuse_closed_server(row, world)
    number = row.data.get("run", {}).get("number", 0) + 1
    config_id = uuid.uuid5(uuid.UUID(row.data[signals.ACCESS_KEY]), str(number))
    waits = row.properties["signal_transport"] != "NO_SIGNAL"
    return {
        "number": number,
        "action": action,
        "of": _digest(row.properties),
        "at": world.now,
        "config": {"id": str(config_id), **derive(row, source, action, world)},
        "input_values": row.properties.get("input_values") or {},
        "status": "IN_PROGRESS" if waits else "COMPLETE",
        "reason": "Deploy data available" if waits else "Not waiting for outputs signal",
    }


def _is_open(row: Object, action: str) -> bool:
    run = row.data.get("run", {})
    is_current = (run.get("action"), run.get("of")) == (action, _digest(row.properties))
    return is_current and run["status"] == "IN_PROGRESS"


def _refuse_deaf_server(row: Object, world: World) -> None:
    server = world.ours(row.properties["server"])
    if server is None or "software_config_transport" not in server.properties:
        return
    if server.properties.get("user_data_format", "SOFTWARE_CONFIG") != "SOFTWARE_CONFIG":
        raise Refusal(f"the user_data_format of {server.resource} should be SOFTWARE_CONFIG")
    if not transports.collector(server, world):
        raise Refusal(
            f"{server.resource} does not poll for deployments: it was booted by Heat, with no "
            "address to poll, or with a transport that is not available; replace it"
        )


def _why_not_there(server_id: str, world: World) -> str | None:
    if why := feeds.why_closed(server_id, world):
        return why
    row = world.ours(server_id)
    if row and row.alive and feeds.is_lost(row, world):
        return "no longer has its container in Swift"
    if row and row.alive and row.type == DeployedServer.name:
        return None
    server = world.get(SERVERS, server_id) if server_id else None
    if server is None or "DELETED" in server["status"]:
        return "is gone"
    if server["status"] in _NOT_RUNNING:
        return f"is {server['status']}"
    return None if ports_where(world, "device_id", server_id) else "has no ports"


class _Outputs(dict[str, Attribute]):
    """Any name may be an output of the config, which is known only when it is built."""

    def __contains__(self, name: object) -> bool:
        return True

    def __missing__(self, name: str) -> Attribute:
        return Attribute()


class SoftwareDeployment(transports.Signalling):
    name: ClassVar[str] = "OS::Heat::SoftwareDeployment"
    properties: ClassVar[Mapping[str, Property]] = {"server": String(required=True), **COMMON}
    attributes = _Outputs(
        attributes(
            *RESULTS[1:], deploy_stdout=Attribute("The config's outputs are attributes too.")
        )
    )
    signalled_when_suspended = True

    def aliases(self, row: Object) -> tuple[str, ...]:
        run, server = row.data.get("run"), server_alias(row.properties["server"])
        ids = (*super().aliases(row), row.id, *((run["config"]["id"], server) if run else ()))
        return tuple(dict.fromkeys(filter(None, ids)))

    def attribute(self, name: str, row: Object, body: Json, world: World, key: Json = None) -> Json:
        outputs, source = row.data.get("outputs", {}), row.data.get("source") or _NO_CONFIG
        outputs = row.data.get(INHERITED, {}) | outputs
        if name == "show":
            return {"id": row.id, "server_id": row.properties["server"], "output_values": outputs}
        if "source" not in row.data and INHERITED in row.data:
            return outputs.get(name)
        if name not in (*RESULTS, *outputs, *(each["name"] for each in source["outputs"])):
            raise Refusal(f"the config of {row.resource} has no output {name!r}")
        return outputs.get(name)

    def needs_address(self, properties: Properties) -> bool | None:
        """Whether its server needs one in order to poll is for the server to say."""
        return None if transports.uses_swift(properties) else True

    def create(self, row: Object, world: World) -> Write | None:
        if self.needs_address(row.properties):
            signals.require_site(row, world)
        _refuse_deaf_server(row, world)
        _refuse_closed_server(row, world)
        return None

    def created_id(self, row: Object, reply: Json) -> str:
        return str(row.data[signals.ACCESS_KEY])

    def read(self, row: Object, world: World) -> Json:
        inputs = row.data["run"]["config"]["inputs"] if "run" in row.data else ()
        return {"fixed_inputs": [each for each in inputs if each.get("replace_on_change")]}

    def effect(self, key: str, want: Properties, body: Json) -> OnChange:
        values = want.get("input_values") or {}
        for each in body["fixed_inputs"] if key == "input_values" else ():
            is_map = isinstance(values, dict)
            if not is_map or values.get(each["name"], each.get("default")) != each["value"]:
                return REPLACE
        return super().effect(key, want, body)

    def await_rest(self, row: Object, body: Json, world: World) -> None:
        action = row.status.removesuffix("_IN_PROGRESS")
        if action not in ("CREATE", "UPDATE"):
            return
        if row.data.get("applied") != (digest := _digest(row.properties)):
            config_id = row.properties.get("config")
            source = configs.look_up(config_id, world) if config_id else _NO_CONFIG
            if source is None:
                raise Refusal(f"there is no software config {config_id!r}")
            if INHERITED in row.data and action in _actions(row, source):
                _refuse_deaf_server(row, world)
            run = _new_run(row, action, source, world)
            raise Noting({"applied": digest, "source": source} | ({"run": run} if run else {}))
        if _is_open(row, action) and not feeds.publish(row, world):
            self._await_signal(row, world, float("inf"))

    def update(self, row: Object, body: Json, world: World) -> Write | None:
        return feeds.publish(row, world)

    def _await_signal(self, row: Object, world: World, until: float) -> None:
        box, run = boxes.box_of(row, world), row.data["run"]
        if box and (came := boxes.arrivals(box, object_of(run["number"]), world)):
            details = boxes.details_of(boxes.text_of(box, came[-1][1], world))
            if details is None:
                details = {"deploy_status_code": 1, "deploy_stderr": "The signal is not JSON."}
            signalled = self.signal(row, Signal(row.key, max(world.now, run["at"]), details), world)
            raise Noting(signalled.rows[0].data, signalled.note)
        transports.await_guest("the server's signal", world, None if box else until)

    def failure(self, row: Object, body: Json) -> str | None:
        run = row.data.get("run")
        if run is None or run["of"] != _digest(row.properties):
            return None
        status, reason = state_of(row)
        if status == "FAILED":
            return f"Deployment to server failed: {reason}"
        return "it has run its DELETE action" if run["action"] == "DELETE" else None

    def _run_once(self, action: str, row: Object, world: World, until: float) -> Write | None:
        """In each operation."""
        turn = [action, world.operation.number]
        if row.data.get("turn") != turn:
            if run := "source" in row.data and _new_run(row, action, row.data["source"], world):
                raise Noting({"turn": turn, "run": run})
        elif row.data["run"]["status"] == "FAILED":
            raise Refusal(f"Deployment to server failed: {row.data['run']['reason']}")
        elif write := feeds.publish(row, world):
            return write
        elif row.data["run"]["status"] == "IN_PROGRESS":
            self._await_signal(row, world, until)
        return None

    def act(self, action: Action, row: Object, body: Json, world: World) -> Write | None:
        if action in (Action.SUSPEND, Action.RESUME):
            return self._run_once(action.value, row, world, float("inf"))
        return super().act(action, row, body, world)

    def delete(self, row: Object, body: Json, world: World) -> Write | None:
        number = world.operation.number
        if row.data.get(feeds.WITHDRAWN) == number:
            return feeds.publish(row, world)
        if row.data.get("skipped_in") != number and (write := self._run_last(row, world)):
            return write
        if "run" in row.data and feeds.of_server(row, world):
            raise Noting({feeds.WITHDRAWN: number})
        return None

    def _run_last(self, row: Object, world: World) -> Write | None:
        try:
            return self._run_once("DELETE", row, world, world.now + _LOOK_AGAIN_S)
        except (Waiting, Refusal):
            server_id = row.properties["server"]
            if why := _why_not_there(server_id, world):
                event = f"its DELETE action is skipped: server {server_id} {why}"
                raise Noting({"skipped_in": world.operation.number}, event) from None
            raise

    def signal(self, row: Object, signal: Signal, world: World) -> Signalled:
        run, details = row.data.get("run"), signal.details or {}
        if run is None or run["status"] != "IN_PROGRESS" or signal.at < run["at"]:
            return Signalled()
        declared = [each for each in run["config"]["outputs"] if each["name"] in details]
        names = [*(each["name"] for each in declared), *RESULTS]
        faults = [f"{e['name']} : {details[e['name']]}" for e in declared if e.get("error_output")]
        if (code := details.get("deploy_status_code")) and str(code) != "0":
            faults[:0] = [
                f"deploy_status_code : Deployment exited with non-zero status code: {code}"
            ]
        ended = run | {
            "status": "FAILED" if faults else "COMPLETE",
            "reason": ", ".join(faults)[:1000] or "Outputs received",
            "ended_at": signal.at,
        }
        outputs = row.data.get("outputs", {}) | {name: details.get(name) for name in names}
        noted = replace(row, data=row.data | {"run": ended, "outputs": outputs})
        return Signalled(
            [noted], f"Signal: deployment {row.id} {'failed' if faults else 'succeeded'}"
        )


class StructuredDeployment(SoftwareDeployment):
    name = "OS::Heat::StructuredDeployment"
    properties = {**SoftwareDeployment.properties, **STRUCTURED}


DEPLOYMENT_TYPES = [SoftwareDeployment.name, StructuredDeployment.name]
