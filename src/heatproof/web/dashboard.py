"""Takes a request under /ui to a file, or through the guards and the policy to its handler."""

from heatproof.api import faults, logs
from heatproof.api.admission import Admission
from heatproof.api.call import Call, Reply
from heatproof.api.routing import Route, Router
from heatproof.model.errors import HeatproofError
from heatproof.template.problems import InvalidTemplate
from heatproof.web import actions, files, guard, insight, resources, stacks
from heatproof.web.viewer import Gate

S = "/stacks/{id}"
# A handler takes the viewer, and then each variable part of the path.
_ROUTER = Router(
    [
        Route("GET", "/stacks", stacks.index, "stacks:index"),
        Route("GET", S, stacks.show, "stacks:show"),
        Route("GET", S + "/events", stacks.events, "events:index"),
        Route("GET", S + "/outputs", stacks.outputs, "stacks:list_outputs"),
        Route("POST", S + "/outputs", stacks.reveal, "stacks:show_output"),
        Route("GET", S + "/resources", resources.index, "resource:index"),
        Route("GET", S + "/resources/{key}", resources.show, "resource:show"),
        Route("GET", S + "/why", insight.why, "resource:index"),
        Route("GET", S + "/history", insight.revisions, "stacks:show"),
        Route("GET", S + "/difference", insight.difference, "stacks:template"),
        Route("GET", S + "/drift", insight.last_drift, "resource:show"),
        Route("POST", S + "/drift", insight.check_drift, "actions:check"),
        Route("GET", S + "/plans/{action}", actions.plan, ""),
        Route("POST", S + "/actions/{action}", actions.act, ""),
    ]
)


async def answer(gate: Gate, call: Call, path: list[str], admission: Admission) -> Reply:
    try:
        reply = await _dispatch(gate, call, path, admission)
    except faults.Fault as fault:
        reply = Reply(fault.status, fault.body(), fault.headers)
    except InvalidTemplate as error:
        reply = Reply(400, faults.bad_request(error.without_commands()).body())
    except HeatproofError as error:
        reply = Reply((told := faults.fault_of(error)).status, told.body(), told.headers)
    return reply._replace(headers={**guard.HEADERS, **reply.headers})


async def _dispatch(gate: Gate, call: Call, path: list[str], admission: Admission) -> Reply:
    logs.note(route="/ui")
    if path[:1] != ["api"]:
        with admission.turn(f"{call.address} /ui"):
            return files.send(call, path)
    guard.refuse_other_sites(call)
    if path[1:] == ["session"]:
        logs.note(route="/ui/api/session")
        with admission.turn(f"{call.address} /ui/api/session"):
            return await gate.session(call)
    viewer = await gate.viewer(call)
    if (found := _ROUTER.find(path[1:]).get(call.method)) is None:
        raise faults.Fault(404, "HTTPNotFound", "The resource could not be found.")
    route, arguments = found
    logs.note(route=f"/ui/api{route.path}")
    if route.rule:
        viewer.enforce(route.rule)
    with admission.turn(viewer.project_id or ""):
        return await route.handler(viewer, *arguments)
