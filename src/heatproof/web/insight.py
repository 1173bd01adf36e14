"""Why, history and drift: the same answers as the commands of those names give."""

from heatproof.api import faults
from heatproof.api.call import Reply
from heatproof.engine import drift, history
from heatproof.engine.comparison import compare
from heatproof.engine.why import Explanation, explain
from heatproof.installed import CATALOGUE
from heatproof.model.recent import Recent
from heatproof.web.viewer import Viewer

_FRESH_S = 5.0  # What a stack waits for can change without an event.
_explanations = Recent[Explanation](most_weight=2000)  # In findings.


async def why(viewer: Viewer, id: str) -> Reply:
    viewer.enforce("stacks:show")
    pulse, store = viewer.pulse(id), viewer.store
    key = id, pulse.revision, store.has_engine(id) and store.now() // _FRESH_S
    if (told := _explanations.get(key)) is None:
        told = explain(store, store.stack(id), CATALOGUE, locate_waits=False)
        _explanations.put(key, told, 1 + len(told.failures) + len(told.waits))
    return Reply(200, told)


async def revisions(viewer: Viewer, id: str) -> Reply:
    return Reply(200, history.revisions(viewer.store, viewer.stack(id)))


async def difference(viewer: Viewer, id: str) -> Reply:
    viewer.enforce("stacks:show", "stacks:environment", "stacks:files")
    stack, old, new = viewer.stack(id), viewer.call.number("old"), viewer.call.number("new")
    if old is None or new is None:
        raise faults.bad_request('Name two revisions, as "old" and "new".')
    return Reply(200, compare(viewer.store, stack, CATALOGUE, old, new))


async def last_drift(viewer: Viewer, id: str) -> Reply:
    viewer.pulse(id)
    return Reply(200, {"drift": drift.last_check(viewer.store, id)})


async def check_drift(viewer: Viewer, id: str) -> Reply:
    viewer.enforce("resource:show")
    stack = viewer.live_stack(id)
    async with viewer.online(stack) as setting:
        return Reply(200, {"drift": await drift.check(setting, stack)})
