"""Foretells whether the servers fit on the other hosts. Nova's scheduler has the last word."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from heatproof.recovery.nova import Nova, Refused
from heatproof.recovery.records import Amounts, Candidates, Group, Provider, Server, Services

_Claim: TypeAlias = dict[tuple[str, str], int]  # By provider and resource class.


@dataclass(frozen=True)
class Verdict:
    fits: bool
    note: str = ""


@dataclass
class Room:
    """What is free on the hosts that may take servers, less what `take` has given out."""

    zones: dict[str, str | None]  # Of those hosts.
    providers: dict[str, Provider]
    groups: Sequence[Group]
    host_of: dict[str, str | None]  # For the members of those groups.

    def __post_init__(self) -> None:
        self._free: _Claim = {}

    def take(self, server: Server, candidates: Candidates) -> Verdict:
        if not self.zones:
            return Verdict(False, "no other host is up and enabled")
        for provider, summary in candidates.provider_summaries.items():
            for kind, usage in summary.resources.items():
                self._free.setdefault((provider, kind), usage.capacity - usage.used)
        ways = list(self._ways(candidates))
        if not ways:
            return Verdict(False, "no host has room for it")
        if server.pinned_zone:
            ways = [way for way in ways if self.zones[way[0]] in server.pinned_zone.split(",")]
            if not ways:
                return Verdict(False, f"no host in zone {server.pinned_zone} has room for it")
        note = ""
        for group in (each for each in self.groups if server.id in each.members):
            others = Counter(self.host_of.get(each) for each in group.members if each != server.id)
            del others[None]
            if group.has("anti-affinity"):
                limit = group.rules.get("max_server_per_host", 1)
                ways = [way for way in ways if others[way[0]] < limit]
            elif others:
                ways = [way for way in ways if way[0] in others]
            else:
                note = f"Nova may keep it to its host, for affinity group {group.name}"
            if not ways:
                return Verdict(False, f"server group {group.name} allows no host that has room")
        ways = [way for way in ways if self._share_left(way[1]) >= 0]
        if not ways:
            return Verdict(False, "no host has room for it once the others have moved")
        if server.pinned_zone == "" and server.zone:
            in_zone = [way for way in ways if self.zones[way[0]] == server.zone]
            if not in_zone:
                note = f"it fits only outside zone {server.zone}, and fails if it was booted for it"
            ways = in_zone or ways
        # Nova's default weighers spread servers too.
        host, claim = max(ways, key=lambda way: self._share_left(way[1]))
        for key, amount in claim.items():
            self._free[key] -= amount
        self.host_of[server.id] = host
        return Verdict(True, note)

    def _ways(self, candidates: Candidates) -> Iterator[tuple[str, _Claim]]:
        for request in candidates.allocation_requests:
            known = (self.providers[each] for each in request.allocations if each in self.providers)
            host = next((each.host for each in known if each.host), None)
            claim = {
                (provider, kind): amount
                for provider, allocation in request.allocations.items()
                for kind, amount in allocation.resources.items()
            }
            if host is not None and host in self.zones:
                yield host, claim

    def _share_left(self, claim: _Claim) -> float:
        """How many more such claims would fit after this one. Negative if it does not fit."""
        return min(self._free.get(key, 0) / amount for key, amount in claim.items()) - 1


async def foretell(
    nova: Nova, services: Services, host: str, target: str | None, servers: Sequence[Server]
) -> dict[str, Verdict]:
    """By server id, in the order to move them: the largest first, as they are hardest to place."""
    if not servers:
        return {}
    providers = await nova.providers()
    held = await nova.allocations(each.uuid for each in providers.values() if each.host == host)
    ids = {each.id for each in servers}
    groups = [each for each in await nova.groups() if each.is_strict and ids & {*each.members}]
    zones = {
        name: service.zone
        for name, service in services.computes.items()
        if service.takes_servers and name != host and target in (None, name)
    }
    if target and not zones:
        return {each.id: Verdict(False, f"{target} is down or disabled") for each in servers}
    host_of = {each.id: each.host for each in await nova.servers()} if groups else {}
    room = Room(zones, providers, groups, host_of)
    asked: dict[tuple[tuple[str, str], ...], Candidates] = {}
    verdicts = {}
    for server in sorted(
        servers, key=lambda it: (-it.flavor.ram, -it.flavor.vcpus, it.name, it.id)
    ):
        query = _query(server, list(held.get(server.id, {}).values()))
        try:
            if query not in asked:
                asked[query] = await nova.candidates(query)
            verdicts[server.id] = room.take(server, asked[query])
        except Refused as error:  # One odd flavor must not hold up the other servers.
            verdicts[server.id] = Verdict(True, f"it is not known to fit: {error}")
    return verdicts


def _query(server: Server, held: Sequence[Amounts]) -> tuple[tuple[str, str], ...]:
    """A server needs what it holds now. Its flavor stands in if that has been lost."""
    flavor = server.flavor
    demand = sum(map(Counter, held), Counter[str]())
    if not demand:
        disk = flavor.disk * bool(server.image) + flavor.ephemeral
        demand = +Counter(VCPU=flavor.vcpus, MEMORY_MB=flavor.ram, DISK_GB=disk)
    resources = ",".join(f"{kind}:{amount}" for kind, amount in sorted(demand.items()))
    traits = ",".join(
        "!" * (value == "forbidden") + name.removeprefix("trait:")
        for name, value in sorted(flavor.extra_specs.items())
        if name.startswith("trait:")
    )
    return (("resources", resources), *[("required", traits)] * bool(traits))
