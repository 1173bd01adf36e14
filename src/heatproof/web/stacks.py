"""The list, and what a stack's page polls. While nothing changes, a poll opens no record."""

import hashlib

from heatproof.api import faults
from heatproof.api.call import Reply
from heatproof.engine.inspection import Inspection
from heatproof.model.recent import Recent
from heatproof.model.stacks import Stack
from heatproof.model.values import Json
from heatproof.store import watching
from heatproof.web import actions
from heatproof.web.outlines import outline_of
from heatproof.web.viewer import Viewer

_PAGE, _MOST_EVENTS = 500, 10_000
_summaries = Recent[Json](most_weight=4000)


def _summary(stack: Stack) -> Json:
    operation = stack.shown
    return {
        "id": stack.id,
        "name": stack.name,
        "project": stack.place.project_name,
        "status": operation.status,
        "reason": operation.reason or operation.stopping or operation.cause,
        "running": stack.operation.running,
        "unattended": not stack.login,  # No service will take it up.
        "tags": stack.tags,
        "protected": list(stack.protected),
        "owner": stack.owner,
        "created_at": stack.created_at,
        "started_at": operation.began_at,
        "ended_at": operation.ended_at,
    }


def _remembered(viewer: Viewer, id: str, revision: int) -> Json:
    if (summary := _summaries.get((id, revision))) is None:
        _summaries.put((id, revision), summary := _summary(viewer.store.stack(id)))
    is_left = summary["running"] and summary["unattended"]
    return summary | {"interrupted": is_left and not viewer.store.has_engine(id)}


def _stamp(*facts: object) -> str:
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:20]


def _number(viewer: Viewer, name: str) -> int | None:
    """An event's id may be too large for the API's numbers."""
    text = viewer.call.param(name)
    if text is not None and not (text.isascii() and text.isdecimal() and len(text) < 19):
        raise faults.bad_request(f'"{name}" must be a whole number.')
    return None if text is None else int(text)


async def index(viewer: Viewer) -> Reply:
    revisions = watching.revisions(viewer.store, viewer.project_id)
    listed = [_remembered(viewer, id, revision) for id, revision in revisions]
    stamp = _stamp(revisions, [each["interrupted"] for each in listed])
    if viewer.call.param("seen") == stamp:
        return Reply(204)
    hidden = set(viewer.call.service.config.api.hidden_tags if viewer.project_id else ())
    listed = [each for each in listed if hidden.isdisjoint(each["tags"])]
    return Reply(200, {"stamp": stamp, "now": viewer.store.now(), "stacks": listed})


async def show(viewer: Viewer, id: str) -> Reply:
    """With the events after `after`, of which there may be more than it gives."""
    pulse = viewer.pulse(id)
    summary = _remembered(viewer, id, pulse.revision) | {"trouble": viewer.trouble(id)}
    stamp = _stamp(pulse, summary["interrupted"], summary["trouble"])
    if viewer.call.param("seen") == stamp:
        return Reply(204)
    stack, after, told = viewer.store.stack(id), _number(viewer, "after") or 0, []
    if viewer.allows("events:index"):
        told = watching.newest_events(viewer.store, id, _PAGE, after=after)
    operation = stack.operation
    shown = summary | {
        "revision": pulse.revision,
        "event": pulse.last_event,
        "operation": {
            "number": operation.number,
            "action": operation.action,
            "scope": operation.scope,
            "goal": operation.goal,
            "applied": operation.committed,
            "started_at": operation.began_at,
            "ended_at": operation.ended_at,
            "takeovers": operation.takeovers,
        },
        "actions": actions.offered(viewer, stack, summary["interrupted"]),
    }
    body = {"stamp": stamp, "now": viewer.store.now(), "stack": shown}
    return Reply(200, body | {"events": told, "more": len(told) == _PAGE})


async def events(viewer: Viewer, id: str) -> Reply:
    """A page of those before an id, or those of an operation."""
    viewer.pulse(id)
    operation, after = viewer.call.number("operation"), _number(viewer, "after") or 0
    most = _PAGE if operation is None else _MOST_EVENTS
    told = watching.newest_events(
        viewer.store, id, most, after=after, before=_number(viewer, "before"), operation=operation
    )
    return Reply(200, {"events": told, "more": len(told) == most})


async def outputs(viewer: Viewer, id: str) -> Reply:
    """As of the last complete operation. A secret one's value is left out."""
    viewer.enforce("stacks:show", "stacks:show_output")
    stack = viewer.stack(id)
    outline = outline_of(Inspection(viewer.offline(stack), stack))
    listed = [
        {"name": name, "description": outline.outputs.get(name, ""), "error": each.error}
        | ({"secret": True} if each.secret else {"value": each.value})
        for name, each in stack.outputs.items()
    ]
    awaited = [name for name in outline.outputs if name not in stack.outputs]
    about = {"description": outline.description, "parameters": outline.parameters}
    return Reply(200, about | {"outputs": listed, "awaited": awaited})


async def reveal(viewer: Viewer, id: str) -> Reply:
    name = viewer.call.member("name", str, "")
    if (output := viewer.stack(id).outputs.get(name)) is None:
        raise faults.not_found("Output", name)
    return Reply(200, {"value": output.value})
