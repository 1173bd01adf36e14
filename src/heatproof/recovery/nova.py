"""Every request that recovery makes of Nova and placement."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from typing import TypeVar
from urllib.parse import quote

import msgspec
from msgspec.structs import replace

from heatproof.model.errors import HeatproofError
from heatproof.model.requests import Outcome, Read, Reply, Request
from heatproof.model.values import Json
from heatproof.openstack.client import Client
from heatproof.recovery.records import (
    Action,
    Allocation,
    Amounts,
    Candidates,
    Group,
    Hypervisor,
    Migration,
    Provider,
    Server,
    Service,
    Services,
)

T = TypeVar("T")

# Below 2.95 Nova itself keeps a server's power state, so no kill of ours can lose it.
_COMPUTE = "2.60"
_GROUP_RULES = "2.64"
_PINNED_ZONES = "2.96"
_PLACEMENT = "1.29"


class ReadFailed(HeatproofError):
    def __init__(self, read: Read, reply: Reply) -> None:
        self.may_pass = reply.outcome.in_doubt or reply.outcome is Outcome.UNAVAILABLE
        if reply.outcome is Outcome.FORBIDDEN:
            start = f"this needs an admin's login; the {read.service} service refused {read.path}"
        else:
            start = f"cannot read {read.path} from the {read.service} service"
        super().__init__(f"{start}: {reply.message}")


class Refused(ReadFailed):
    pass


class _Gone(ReadFailed):
    pass


_FAILURES = {Outcome.REFUSED: Refused, Outcome.NOT_FOUND: _Gone}


class Nova:
    def __init__(self, client: Client) -> None:
        self._client = client

    async def services(self) -> Services:
        return Services(await self._list(list[Service], "/os-services", "services"))

    async def servers(self, **filters: str) -> list[Server]:
        return await self._list(
            list[Server], "/servers/detail", "servers", all_tenants="1", **filters
        )

    async def servers_on(self, host: str) -> list[Server]:
        found = await self._newer_if_possible(
            list[Server], "/servers/detail", "servers", _PINNED_ZONES, all_tenants="1", host=host
        )
        if any(each.host is None for each in found):
            # Nova drops the filter, rather than refuse it, if policy keeps hosts from the caller.
            raise HeatproofError("this needs an admin's login; Nova does not show servers' hosts")
        return [each for each in found if each.host == host]

    async def server(self, server_id: str) -> Server | None:
        read = Read("compute", f"/servers/{quote(server_id, '')}", microversion=_COMPUTE)
        return await self._unless_gone(Server, read, "server")

    async def migrations(self, **filters: str) -> list[Migration]:
        """Newest first."""
        return await self._list(list[Migration], "/os-migrations", "migrations", **filters)

    async def actions(self, server_id: str) -> list[Action]:
        """Newest first."""
        path = f"/servers/{server_id}/os-instance-actions"
        read = Read("compute", path, (), "instanceActions", _COMPUTE)
        return await self._unless_gone(list[Action], read, "instanceActions") or []

    async def groups(self) -> list[Group]:
        """This list is cut short without a link to the rest."""
        found: dict[str, Group] = {}
        while True:
            query = {"all_projects": "1", "offset": str(len(found))}
            page = await self._newer_if_possible(
                list[Group], "/os-server-groups", "server_groups", _GROUP_RULES, **query
            )
            if all(each.id in found for each in page):
                return list(found.values())
            found |= {each.id: each for each in page}

    async def providers(self) -> dict[str, Provider]:
        read = Read("placement", "/resource_providers", (), "resource_providers", _PLACEMENT)
        providers = await self._get(list[Provider], read, "resource_providers")
        nodes = await self._list(list[Hypervisor], "/os-hypervisors/detail", "hypervisors")
        by_name = {each.hypervisor_hostname: each.service.host for each in nodes}
        hosts = {each.uuid: by_name.get(each.name) for each in providers}
        hosts |= {each.id: each.service.host for each in nodes}
        return {each.uuid: replace(each, host=hosts.get(each.root)) for each in providers}

    async def allocations(self, providers: Iterable[str]) -> dict[str, dict[str, Amounts]]:
        """By consumer, then by provider."""
        held: dict[str, dict[str, Amounts]] = defaultdict(dict)

        async def on(provider: str) -> dict[str, Allocation]:
            path = f"/resource_providers/{provider}/allocations"
            read = Read("placement", path, microversion=_PLACEMENT)
            return await self._unless_gone(dict[str, Allocation], read, "allocations") or {}

        ids = sorted(providers)
        for provider, found in zip(ids, await asyncio.gather(*map(on, ids)), strict=True):
            for consumer, allocation in found.items():
                held[consumer][provider] = allocation.resources
        return dict(held)

    async def candidates(self, query: tuple[tuple[str, str], ...]) -> Candidates:
        read = Read("placement", "/allocation_candidates", query, microversion=_PLACEMENT)
        return await self._get(Candidates, read, None)

    async def act(self, server_id: str, action: str, body: Json = None) -> Reply:
        path = f"/servers/{server_id}/action"
        request = Request("compute", "POST", path, {action: body}, _COMPUTE)
        return await self._client.write(request, lambda: None)

    async def _list(self, shape: type[T], path: str, key: str, /, **query: str) -> T:
        return await self._get(shape, Read("compute", path, (*query.items(),), key, _COMPUTE), key)

    async def _newer_if_possible(
        self, shape: type[T], path: str, key: str, version: str, /, **query: str
    ) -> T:
        read = Read("compute", path, (*query.items(),), key, version)
        with suppress(Refused):
            return await self._get(shape, read, key)
        return await self._list(shape, path, key, **query)

    async def _unless_gone(self, shape: type[T], read: Read, key: str) -> T | None:
        with suppress(_Gone):
            return await self._get(shape, read, key)
        return None

    async def _get(self, shape: type[T], read: Read, key: str | None) -> T:
        reply = await self._client.read(read)
        if reply.outcome is not Outcome.OK:
            raise _FAILURES.get(reply.outcome, ReadFailed)(read, reply)
        try:
            body = reply.body or {}
            return msgspec.convert(body.get(key) if key else body, shape, strict=False)
        except msgspec.ValidationError as error:
            odd = Reply(Outcome.LOST, message=f"the reply is not as expected: {error}")
            raise ReadFailed(read, odd) from None
