"""The CFN API's actions. Each is the native one, asked and answered in AWS's words."""

import dataclasses
import json
import re
from collections.abc import Awaitable, Callable

from heatproof.api import (
    callers,
    changes,
    events,
    faults,
    resources,
    stack_lists,
    stacks,
    targets,
    validation,
)
from heatproof.api.call import Call, Reply
from heatproof.api.cfn import signatures, views
from heatproof.api.cfn.wire import AwsFault, aws_errors, params_of, reply
from heatproof.api.targets import Target
from heatproof.model.values import Json
from heatproof.resources.heat.signals import stack_arn

Params = dict[str, str]
_PARAMETER_KEY = re.compile(r"(Parameters\.member\.[0-9]+\.Parameter)Key")
_ON_FAILURE = {"DO_NOTHING": "true", "ROLLBACK": "false", "DELETE": "false"}


def _required(params: Params, name: str) -> str:
    if not params.get(name):
        raise AwsFault(400, "MissingParameter", f"The parameter {name} is missing.")
    return params[name]


def _not_both(params: Params, one: str, other: str) -> None:
    if one in params and other in params:
        message = f"{one} and {other} may not be used together."
        raise AwsFault(400, "InvalidParameterCombination", message)


def _native(call: Call, body: Json = None) -> Call:
    return dataclasses.replace(call, body=json.dumps(body).encode(), query={}, query_string="")


def _target(call: Call, params: Params) -> Target:
    target = targets.look_up(call, _required(params, "StackName"))
    if target.deleted:
        raise faults.not_found("Stack", params["StackName"])
    return target


def _at(target: Target) -> tuple[str, str]:
    return target.identity.name, target.identity.id


async def _all(call: Call, params: Params) -> list[Target]:
    return [_target(call, params)] if "StackName" in params else await stack_lists.listed(call)


def _template(params: Params) -> dict[str, Json]:
    url = params.get("TemplateUrl") or params.get("TemplateURL")
    if not (url or params.get("TemplateBody")):
        raise AwsFault(400, "MissingParameter", "TemplateBody or TemplateUrl were not given.")
    return {"template": params.get("TemplateBody") or None, "template_url": url}


def _goal(params: Params) -> dict[str, Json]:
    _not_both(params, "DisableRollback", "OnFailure")
    on_failure = params.get("OnFailure")
    if on_failure and on_failure not in _ON_FAILURE:
        raise faults.bad_request(f"OnFailure must be one of {', '.join(_ON_FAILURE)}.")
    keys = filter(None, map(_PARAMETER_KEY.fullmatch, params))
    return _template(params) | {
        "stack_name": _required(params, "StackName"),
        "parameters": {params[key[0]]: params.get(f"{key[1]}Value", "") for key in keys},
        "timeout_mins": params.get("TimeoutInMinutes"),
        "disable_rollback": _ON_FAILURE[on_failure]
        if on_failure
        else params.get("DisableRollback"),
    }


async def _create(call: Call, params: Params) -> Json:
    made = await changes.create(_native(call, _goal(params)))
    return {"StackId": stack_arn(targets.look_up(call, made.body["stack"]["id"]).identity)}


async def _update(call: Call, params: Params) -> Json:
    native, target = _native(call, _goal(params)), _target(call, params)
    native.method = "PUT"
    await changes.update(native, *_at(target))
    return {"StackId": stack_arn(target.identity)}


async def _cancel(call: Call, params: Params) -> Json:
    await changes.act(_native(call, {"cancel_update": None}), *_at(_target(call, params)))
    return {}


async def _delete(call: Call, params: Params) -> Json:
    await changes.delete(call, *_at(_target(call, params)))
    return ""


async def _list(call: Call, params: Params) -> Json:
    return {
        "StackSummaries": [await views.summary(each) for each in await stack_lists.listed(call)]
    }


async def _describe(call: Call, params: Params) -> Json:
    return {"Stacks": [await views.stack(each) for each in await _all(call, params)]}


async def _events(call: Call, params: Params) -> Json:
    found = []
    for target in await _all(call, params):
        typed = dataclasses.replace(call, query={"sort_keys": ["resource_type"]})
        listed = (await events.index(typed, *_at(target))).body["events"]
        found += [views.event(target, each) for each in sorted(listed, key=lambda e: e["id"])]
    return {"StackEvents": found}


async def _resource(call: Call, params: Params) -> Json:
    name = _required(params, "LogicalResourceId")
    found = resources.find(call, *_at(_target(call, params)), name)
    metadata = await resources.metadata_of(found)
    return {"StackResourceDetail": views.resource(found, described=True) | {"Metadata": metadata}}


async def _resources(call: Call, params: Params) -> Json:
    _not_both(params, "StackName", "PhysicalResourceId")
    if id := params.get("PhysicalResourceId"):
        inside = map(resources.resources_in, await stack_lists.listed(call, nested=True))
        listed = next((e for e in inside if any(r.report.physical_id == id for r in e)), None)
        if listed is None:
            raise faults.not_found("Resource", id)
    else:
        listed = resources.resources_in(_target(call, params))
    named = [each for each in listed if params.get("LogicalResourceId") in (None, each.name)]
    return {"StackResources": [views.resource(e, described=True, time="Timestamp") for e in named]}


async def _list_resources(call: Call, params: Params) -> Json:
    guest, listed = call.caller.guest, resources.resources_in(_target(call, params))
    shown = [each for each in listed if not guest or each.path in guest.resources]
    return {"StackResourceSummaries": [views.resource(each) for each in shown]}


async def _get_template(call: Call, params: Params) -> Json:
    return {"TemplateBody": stacks.template_of(_target(call, params))}


async def _validate(call: Call, params: Params) -> Json:
    return views.validation((await validation.validate(_native(call, _template(params)))).body)


async def _cost(call: Call, params: Params) -> Json:
    """Nobody is charged. This is Heat's answer."""
    return {"Url": "http://en.wikipedia.org/wiki/Gratis"}


_ACTIONS: dict[str, Callable[[Call, Params], Awaitable[Json]]] = {
    "CancelUpdateStack": _cancel,
    "CreateStack": _create,
    "DeleteStack": _delete,
    "DescribeStackEvents": _events,
    "DescribeStackResource": _resource,
    "DescribeStackResources": _resources,
    "DescribeStacks": _describe,
    "EstimateTemplateCost": _cost,
    "GetTemplate": _get_template,
    "ListStackResources": _list_resources,
    "ListStacks": _list,
    "UpdateStack": _update,
    "ValidateTemplate": _validate,
}


@aws_errors
async def _answer(call: Call) -> Reply:
    params, call.caller = params_of(call), await signatures.identify(call)
    call.project_id, name = call.caller.credentials.project_id, params.get("Action")
    if not name:
        raise AwsFault(400, "MissingAction", "The request names no action.")
    if name not in _ACTIONS:
        raise AwsFault(400, "InvalidAction", f"There is no action {name[:80]}.")
    call.enforce(f"cloudformation:{name}")
    result = await _ACTIONS[name](_native(call), params)
    return reply(call, 200, f"{name}Response", {f"{name}Result": result})


async def answer(call: Call) -> Reply:
    """The native API has the same root, and nothing at it."""
    if call.query_string or call.body:
        return await _answer(call)
    await callers.identify(call)
    raise faults.Fault(404, "HTTPNotFound", "The resource could not be found.")
