"""The cloud's own Heat, through what its public API lets a project's member do."""

import asyncio
from typing import TypeVar
from urllib.parse import quote

import msgspec
from msgspec import Struct

from heatproof.engine.setting import Setting
from heatproof.model.errors import HeatproofError
from heatproof.model.requests import Outcome, Read, Reply, Request
from heatproof.model.values import Json
from heatproof.resources.collections import Collection

Shape = TypeVar("Shape")
_SERVICE = "orchestration"
_AT_ONCE = 4  # Heat loads a whole stack for each request.
_ABANDON_S = 600.0


class HeatStack(Struct, frozen=True):
    id: str
    stack_name: str
    stack_status: str = ""
    stack_status_reason: str | None = None
    tags: list[str] | None = None
    project: str | None = None  # Told only to an admin, who is shown every project's stacks.

    @property
    def path(self) -> str:
        return f"/stacks/{quote(self.stack_name, safe='')}/{quote(self.id, safe='')}"


class Link(Struct):
    rel: str
    href: str


class HeatResource(Struct):
    resource_name: str
    resource_type: str
    resource_status: str
    physical_resource_id: str | None = None
    creation_time: str | None = None
    links: list[Link] = []


class HeatEvent(Struct):
    resource_name: str
    resource_status: str
    physical_resource_id: str | None = None


class Heat:
    def __init__(self, setting: Setting) -> None:
        self._setting, self._turns = setting, asyncio.Semaphore(_AT_ONCE)

    async def _read(self, path: str, *query: tuple[str, str], listing: str | None = None) -> Reply:
        async with self._turns:
            return await self._setting.read(Read(_SERVICE, path, query, listing))

    async def get(self, path: str, shape: type[Shape], key: str = "") -> Shape:
        """The reply, or its member of this name."""
        return _decoded(await self._read(path), path, shape, key)

    async def optional(self, path: str, key: str, *query: tuple[str, str]) -> dict[str, Json]:
        """Empty if Heat will not tell. No answer at all is an error."""
        reply = await self._read(path, *query)
        if reply.outcome in (Outcome.FORBIDDEN, Outcome.NOT_FOUND, Outcome.REFUSED):
            return {}
        return _decoded(reply, path, dict[str, Json], key)

    async def stacks(self) -> list[HeatStack]:
        """The project's own. Nested ones are not listed."""
        reply = await self._read("/stacks", ("show_hidden", "true"), listing="stacks")
        listed = _decoded(reply, "/stacks", list[HeatStack], "stacks")
        listed = [each for each in listed if each.stack_status != "DELETE_COMPLETE"]
        return [each for each in listed if each.project in (None, self._setting.place.project_id)]

    async def is_there(self, collection: Collection, id: str) -> bool:
        return (await self._setting.read(collection.item(id))).outcome is Outcome.OK

    async def export(self, stack: HeatStack) -> Reply:
        """It is refused wherever abandon is turned off."""
        return await self._read(f"{stack.path}/export")

    async def _now(self, stack: HeatStack) -> HeatStack | None:
        reply = await self._read(stack.path, ("resolve_outputs", "false"))
        if reply.outcome is Outcome.NOT_FOUND:
            return None
        found = _decoded(reply, stack.path, HeatStack, "stack")
        return None if found.stack_status == "DELETE_COMPLETE" else found

    async def abandon(self, stack: HeatStack) -> None:
        """Returns once Heat has dropped its record."""
        why = ""
        if stack.stack_status != "DELETE_IN_PROGRESS":
            request = Request(_SERVICE, "DELETE", f"{stack.path}/abandon")
            why = (await self._setting.write(request, lambda: None)).message
        deadline, pause_s = self._setting.now() + _ABANDON_S, 0.1
        while found := await self._now(stack):
            if found.stack_status != "DELETE_IN_PROGRESS" or self._setting.now() > deadline:
                why = why or f"it is {found.stack_status} ({found.stack_status_reason})"
                raise HeatproofError(f"Heat has not abandoned {stack.stack_name}: {why}")
            await asyncio.sleep(pause_s := min(pause_s * 2, 3))


def _decoded(reply: Reply, path: str, shape: type[Shape], key: str) -> Shape:
    if reply.outcome is not Outcome.OK:
        raise HeatproofError(f"could not read {path} from Heat: {reply.message}")
    try:
        return msgspec.convert((reply.body or {}).get(key) if key else reply.body, shape)
    except msgspec.ValidationError as error:
        raise HeatproofError(f"Heat's reply to {path} is not as expected: {error}") from None
