"""Who is looking. A service and `heatproof ui` differ in this alone."""

from abc import ABC, abstractmethod
from contextlib import AbstractAsyncContextManager
from typing import Protocol

from heatproof.api import faults
from heatproof.api.call import Call, Reply
from heatproof.engine.setting import Setting
from heatproof.model.stacks import Stack
from heatproof.store.watching import Pulse, pulse


class Viewer(ABC):
    """The author of one request."""

    project_id: str | None = None  # None sees every stack in the state.

    def __init__(self, call: Call) -> None:
        self.call, self.store = call, call.service.store

    def pulse(self, id: str) -> Pulse:
        """Every stack is reached through this. Another project's does not exist."""
        found = pulse(self.store, id)
        if found is None or self.project_id not in (None, found.project_id):
            raise faults.not_found("Stack", id)
        return found

    def stack(self, id: str) -> Stack:
        self.pulse(id)
        return self.store.stack(id)

    def live_stack(self, id: str) -> Stack:
        if (stack := self.stack(id)).deleted:
            raise faults.Fault(404, "EntityNotFound", f"{stack.name} has been deleted.")
        return stack

    def enforce(self, *rules: str) -> None:
        for rule in rules:
            if not self.allows(rule):
                raise faults.forbidden(f"The policy rule {rule} does not allow you this.")

    def trouble(self, stack_id: str) -> str:
        """Why an engine that this viewer started has stopped."""
        return ""

    @abstractmethod
    def allows(self, rule: str) -> bool:
        """By Heat's name for the rule."""

    @abstractmethod
    def offline(self, stack: Stack) -> Setting:
        """For reading the store and templates."""

    @abstractmethod
    def online(self, stack: Stack) -> AbstractAsyncContextManager[Setting]:
        """For reading the cloud."""

    # Each of these returns once the request is stored, and an engine will see it through.

    @abstractmethod
    async def cancel(self, stack: Stack, *, roll_back: bool) -> None: ...

    @abstractmethod
    async def delete(self, stack: Stack) -> None: ...

    @abstractmethod
    async def roll_back(self, stack: Stack, revision: int | None) -> None: ...

    @abstractmethod
    async def resume(self, stack: Stack) -> None: ...


class Gate(Protocol):
    """It logs people in, and knows them again."""

    async def session(self, call: Call) -> Reply:
        """Answers any method on /ui/api/session."""

    async def viewer(self, call: Call) -> Viewer: ...
