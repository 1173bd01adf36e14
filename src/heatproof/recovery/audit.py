"""Reads the cloud until what is wrong can be told from what is merely changing."""

import asyncio
from collections import Counter
from contextlib import suppress
from dataclasses import replace

from msgspec import Struct

from heatproof.recovery.findings import Finding, Reading, findings
from heatproof.recovery.nova import Nova, ReadFailed
from heatproof.recovery.records import Migration, Server, Services

SETTLE_S = 2.0  # Between two readings. Nova and placement are not changed in one transaction.
SCHEDULING_S = 15.0  # An evacuation that stays `accepted` for this long is not being scheduled.
HEARTBEATS_S = 25.0  # Long enough for two of Nova's heartbeats.


class Report(Struct, frozen=True):
    findings: list[Finding]
    under_way: list[Migration]
    servers: int
    providers: int


async def audit(nova: Nova, stuck_after_s: float) -> Report:
    """`stuck_after_s` is how long a live destination may take to rebuild a server."""
    reading = await _read(nova)
    found, stuck = [], set[str]()
    # Until an open evacuation has been watched, it is not known whether it hides a finding.
    if suspects := [*findings(reading, {each.uuid for each in reading.open_evacuations})]:
        await asyncio.sleep(SETTLE_S)
        halted = await _watch(nova, reading, stuck_after_s)
        reading = await _read(nova)
        stuck = {each.uuid for each in reading.open_evacuations if each in halted}
        seen = set(map(_identity, suspects))
        found = [each for each in findings(reading, stuck) if _identity(each) in seen]
    under_way = [each for each in reading.open_evacuations if each.uuid not in stuck]
    return Report(found, under_way, len(reading.servers), len(reading.providers))


def _identity(finding: Finding) -> object:
    return finding.kind, finding.consumer_id or finding.migration_id, finding.providers


async def _read(nova: Nova) -> Reading:
    """A consumer is made before its allocation, so allocations are read first."""
    services, providers = await nova.services(), await nova.providers()
    allocations = await nova.allocations(providers)
    servers = {each.id: each for each in await nova.servers()}
    reading = Reading(services, providers, allocations, servers, await nova.migrations())
    unknown = allocations.keys() - servers.keys() - {each.uuid for each in reading.migrations}
    return replace(reading, servers=servers | await _unlisted(nova, unknown))


async def _unlisted(nova: Nova, ids: set[str]) -> dict[str, Server]:
    """The list leaves out soft-deleted servers, and those of a cell that does not answer."""
    found: list[Server | None] = []
    if ids:
        with suppress(ReadFailed):  # It only saves requests.
            listed = await nova.servers(status="SOFT_DELETED", deleted="true")
            found += [each for each in listed if each.status == "SOFT_DELETED"]
        rest = ids - {each.id for each in found if each}
        found += await asyncio.gather(*map(nova.server, sorted(rest)))
    return {each.id: each for each in found if each and each.id in ids and each.status != "DELETED"}


async def _watch(nova: Nova, reading: Reading, stuck_after_s: float) -> list[Migration]:
    """The open evacuations that nothing is working on, as they were when that was decided."""
    now = asyncio.get_running_loop().time
    started, services = now() - SETTLE_S, reading.services
    watched = reading.open_evacuations
    stuck: list[Migration] = []
    beats: Counter[tuple[str, str]] = Counter()
    while watched:
        before, services = services, await nova.services()
        beats.update(_beats(before, services))
        still_open = [
            *await nova.migrations(migration_type="evacuation", status="accepted"),
            *await nova.migrations(migration_type="evacuation", status="pre-migrating"),
        ]
        watched_s = now() - started
        undecided: list[Migration] = []
        for move in (each for each in watched if each in still_open):
            server = reading.servers.get(move.server_id)
            age_s = max(watched_s, services.age_s(move))
            if move.status == "accepted":
                (stuck if age_s >= SCHEDULING_S else undecided).append(move)
            elif (
                services.is_down(move.destination)
                or age_s >= stuck_after_s
                or (server is not None and not server.task and age_s >= SCHEDULING_S)
            ):
                stuck.append(move)
            elif beats["nova-compute", move.destination or ""]:
                continue  # Its destination is alive.
            elif watched_s < HEARTBEATS_S:
                undecided.append(move)
            elif max(beats.values(), default=0) >= 2:
                # Nova takes a minute to call a service down, but this one has missed its turn.
                stuck.append(move)
        if watched := undecided:
            await asyncio.sleep(1)
    return stuck


def _beats(before: Services, after: Services) -> list[tuple[str, str]]:
    last = {(each.binary, each.host): each.updated_at for each in before.all}
    names = (((each.binary, each.host), each.updated_at) for each in after.all)
    return [name for name, at in names if last.get(name, at) != at]
