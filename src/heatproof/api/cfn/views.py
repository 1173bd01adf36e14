"""The native API's views, under AWS's names."""

from heatproof.api import resources, stack_views
from heatproof.api.targets import Target
from heatproof.model.values import Json
from heatproof.resources.heat.signals import stack_arn

_STACK = {
    "CreationTime": "creation_time",
    "LastUpdatedTime": "updated_time",
    "StackStatus": "stack_status",
    "StackStatusReason": "stack_status_reason",
}
_SETTINGS = {
    "Capabilities": "capabilities",
    "Description": "description",
    "DisableRollback": "disable_rollback",
    "NotificationARNs": "notification_topics",
    "TimeoutInMinutes": "timeout_mins",
}
_OUTPUT = {"Description": "description", "OutputKey": "output_key", "OutputValue": "output_value"}
_RESOURCE = {
    "LogicalResourceId": "resource_name",
    "PhysicalResourceId": "physical_resource_id",
    "ResourceStatus": "resource_status",
    "ResourceStatusReason": "resource_status_reason",
    "ResourceType": "resource_type",
}


def _renamed(view: Json, names: dict[str, str]) -> dict[str, Json]:
    return {new: view[old] for new, old in names.items() if view[old] is not None}


def _named(target: Target) -> dict[str, Json]:
    return {"StackId": stack_arn(target.identity), "StackName": target.identity.name}


async def summary(target: Target) -> Json:
    view = await stack_views.details(target, False)
    return _named(target) | _renamed(view, _STACK | {"TemplateDescription": "description"})


async def stack(target: Target) -> Json:
    view = await stack_views.details(target, True)
    parameters = view["parameters"].items()
    return {
        **_named(target),
        **_renamed(view, _STACK | _SETTINGS),
        "Outputs": [_renamed(each, _OUTPUT) for each in view["outputs"]],
        "Parameters": [{"ParameterKey": k, "ParameterValue": v} for k, v in parameters],
    }


def event(target: Target, view: Json) -> Json:
    names = _RESOURCE | {"EventId": "id", "Timestamp": "event_time"}
    return _named(target) | _renamed(view, names)


def resource(
    found: resources.Resource, *, described: bool = False, time: str = "LastUpdatedTimestamp"
) -> dict[str, Json]:
    view = _renamed(resources.view(found, []), _RESOURCE | {time: "updated_time"})
    return view | (_named(found.stack) | {"Description": ""} if described else {})


def validation(view: Json) -> Json:
    parameters = [
        {"ParameterKey": name, "DefaultValue": each.get("Default", "")}
        | {key: each[key] for key in ("Description", "NoEcho")}
        for name, each in view["Parameters"].items()
    ]
    return {"Description": view["Description"], "Parameters": parameters}
