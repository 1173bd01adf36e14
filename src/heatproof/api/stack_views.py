"""A stack, root or nested, as Heat shows one."""

import json
import time

from msgspec import Struct

from heatproof.api.targets import Target, identity_at
from heatproof.model.recent import Recent
from heatproof.model.stacks import Action, Operation, Progress
from heatproof.model.values import Json, is_known
from heatproof.plan.graph import Graph
from heatproof.resources.heat.stack_users import project_alias
from heatproof.template.problems import MASK


class Face(Struct, frozen=True):
    """What is shown of a goal."""

    description: str = ""
    parameters: dict[str, str] = {}
    has_outputs: bool = False


_faces = Recent[Face](most_weight=500_000)  # Of root stacks. A goal never changes.


def timestamp(at: float | None) -> str | None:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(at)) if at else None


def _text(value: Json) -> str:
    if isinstance(value, list) and all(isinstance(each, str) for each in value):
        return ",".join(value)
    return json.dumps(value) if isinstance(value, dict | list) else str(value)


def face_of(graph: Graph | None) -> Face:
    if graph is None or graph.template is None:
        return Face()
    template = graph.template
    parameters = {
        name: MASK if each.hidden else _text(each.value) if is_known(each.value) else ""
        for name, each in template.parameters.items()
    }
    parameters |= {name: str(value) for name, value in template.pseudo_parameters.items()}
    return Face(template.description or "No description", parameters, bool(template.outputs))


def _face(target: Target) -> Face:
    if target.row or target.deleted:
        return face_of(target.graph)
    key = target.root.id, target.root.shown_goal
    if (face := _faces.get(key)) is None:
        face = face_of(target.graph)
        _faces.put(
            key, face, 1000 + len(face.description) + sum(map(len, face.parameters.values()))
        )
    return face


def stack_reason(status: str, reason: str) -> str:
    """In Heat's words, where there is nothing more to say."""
    action, _, progress = status.partition("_")
    if progress == Progress.FAILED:
        return reason
    usual = "started" if progress == Progress.IN_PROGRESS else "completed successfully"
    return f"Stack {action} {usual}" + (f": {reason}" if reason else "")


def _reason(operation: Operation) -> str:
    reason = operation.reason or operation.stopping or operation.cause
    if operation.progress is Progress.FAILED and (operation.failures or operation.undeletable):
        path, _, text = reason.partition(": ")
        if path in operation.failures:  # Heat names its exception, and then each level.
            exception = "ValueError" if text.startswith("Test Resource failed") else "Error"
            reason = f"{exception}: resources.{path.replace('/', '.resources.')}: {text}"
        return f"Resource {operation.action} failed: {reason}"
    return stack_reason(operation.status, reason)


def summary(target: Target) -> dict[str, Json]:
    root, row, operation = target.root, target.row, target.root.shown
    if row:
        status, reason = row.status, stack_reason(row.status, row.reason)
        asked = root.operation
        is_its = asked.running and asked.scope == (row.resource,)
        if is_its and asked.action is not Action.UPDATE and row.status_at < asked.started_at:
            status, reason = asked.status, stack_reason(asked.status, "")  # No engine has begun.
        created_at = row.created_at or root.created_at
        updated_at = None if status.startswith("CREATE") else row.status_at
    else:
        status, reason, created_at = operation.status, _reason(operation), root.created_at
        is_first = operation.action in (Action.CREATE, Action.ADOPT)
        updated_at = None if is_first else operation.started_at
    ended_at = row.status_at if row else operation.ended_at or operation.started_at
    return {
        "id": target.identity.id,
        "links": [{"href": target.url(), "rel": "self"}],
        "stack_name": target.identity.name,
        "description": "",
        "stack_status": status,
        "stack_status_reason": reason,
        "creation_time": timestamp(created_at),
        "updated_time": timestamp(updated_at),
        "deletion_time": timestamp(ended_at) if target.deleted else None,
        "stack_owner": root.owner or None,
        "parent": identity_at(root, row.resource.rpartition("/")[0]).id if row else None,
        "stack_user_project_id": None,
        "tags": None if row else list(root.tags) or None,
    }


def settings(face: Face, operation: Operation) -> dict[str, Json]:
    return {
        "description": face.description,
        "template_description": face.description,
        "parameters": face.parameters,
        "disable_rollback": not operation.rollback_on_failure,
        "timeout_mins": operation.timeout_s and round(operation.timeout_s / 60),
        "capabilities": [],
        "notification_topics": [],
    }


async def details(target: Target, with_outputs: bool) -> dict[str, Json]:
    face = _face(target)
    view = summary(target) | settings(face, target.root.shown)
    view["tags"] = view["tags"] or []
    projects = target.call.service.store.aliased(project_alias(target.root.id))
    view["stack_user_project_id"] = next((row.id for _, row in projects), None)
    view["disable_rollback"] = not (target.root.rolls_back and not target.row)
    if with_outputs and not target.deleted:
        view["outputs"] = await outputs(target) if face.has_outputs else []
    return view


def output_names(target: Target) -> list[dict[str, Json]]:
    template = target.graph.template if target.graph else None
    return [
        {"output_key": name, "description": each.description or "No description given"}
        for name, each in (template.outputs if template else {}).items()
    ]


async def outputs(target: Target, only: str | None = None) -> list[dict[str, Json]]:
    """As the cloud has them now."""
    values = await target.inspection.outputs(target.path, only)
    return [
        view | {"output_value": each.value} | ({"output_error": each.error} if each.error else {})
        for view in output_names(target)
        if (each := values.get(view["output_key"]))
    ]
