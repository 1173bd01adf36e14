"""A Keystone user of a service. What they ask for takes the API's own way, under its policy."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from heatproof.api import changes, faults
from heatproof.api.call import Call
from heatproof.engine import history, requests
from heatproof.engine.foresight import checked_plan
from heatproof.engine.requests import Options
from heatproof.engine.setting import Setting
from heatproof.model.stacks import Stack
from heatproof.web.viewer import Viewer


class ServedViewer(Viewer):
    def __init__(self, call: Call) -> None:
        super().__init__(call)
        self.project_id = call.project_id  # An admin too sees one project at a time.

    def allows(self, rule: str) -> bool:
        return self.call.allows(rule)

    def offline(self, stack: Stack) -> Setting:
        return self.call.setting(stack)

    @asynccontextmanager
    async def online(self, stack: Stack) -> AsyncIterator[Setting]:
        yield self.call.setting(stack)

    async def cancel(self, stack: Stack, *, roll_back: bool) -> None:
        lent = changes.lending(self.call, stack).lent
        requests.cancel(self.call.setting(stack), stack, roll_back=roll_back, lent=lent)
        self.call.service.nudge(stack.id)

    async def delete(self, stack: Stack) -> None:
        options = await changes.options_for(self.call, stack, is_delete=True)
        changes.set_goal(self.call, stack, None, self.offline(stack).graph(stack, None), options)

    async def roll_back(self, stack: Stack, revision: int | None) -> None:
        call, setting = self.call, self.call.setting(stack)
        back = history.rollback_to(setting, stack, revision)
        await changes.admitted(call, stack, back.goal)
        await checked_plan(setting, stack, back.graph, Options())
        options = back.options(await changes.options_for(call, stack))
        changes.set_goal(call, stack, back.goal, back.graph, options)

    async def resume(self, stack: Stack) -> None:
        raise faults.bad_request("A service resumes its own stacks unasked.")
