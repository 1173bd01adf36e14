"""What emptying a host would take, read from the cloud alone."""

import asyncio
from collections.abc import Sequence
from enum import StrEnum

from msgspec import Struct

from heatproof.model.errors import BadInput, HeatproofError
from heatproof.recovery import power
from heatproof.recovery.nova import Nova
from heatproof.recovery.records import Migration, Server, Services
from heatproof.recovery.room import foretell

_EVACUABLE = ("active", "stopped", "error")
_RECENT_S = 24 * 3600  # An older move is not an interrupted run's, and its server is left alone.


class Step(StrEnum):
    MOVE = "move"
    WAIT = "wait"  # An evacuation is open already.
    ARRIVED = "arrived"  # An earlier run moved it.
    NO_ROOM = "no_room"
    BLOCKED = "blocked"  # Nova does not evacuate a server in this state.


class Entry(Struct, frozen=True):
    server: Server
    step: Step
    stopped: bool  # The power state to leave it in.
    note: str = ""

    @property
    def loses(self) -> list[str]:
        return [] if self.step in (Step.ARRIVED, Step.BLOCKED) else self.server.local_disks

    @property
    def may_write(self) -> bool:
        if self.step is Step.ARRIVED:
            return self.stopped and self.server.vm_state != "stopped"
        return self.step is not Step.BLOCKED


async def make_plan(nova: Nova, host: str, target: str | None) -> list[Entry]:
    """Refuses unless the host is down."""
    services = await nova.services()
    _check(services, host, target)
    # A server that leaves between these two reads is in the first, and its move in the second.
    servers = {each.id: each for each in await nova.servers_on(host)}
    moves = await nova.migrations(source_compute=host, migration_type="evacuation")
    open_moves = {each.server_id: each for each in reversed(moves) if each.is_open}

    async def entry(server: Server, step: Step, note: str) -> Entry:
        stopped = await power.was_stopped(nova, server, is_moving=step is Step.WAIT)
        return Entry(server, step, stopped, note)

    steps, movable = [], []
    for server in servers.values():
        if move := open_moves.get(server.id):
            steps.append((server, Step.WAIT, f"evacuation {move.uuid} is {move.status}"))
        elif why := obstacle(server):
            steps.append((server, Step.BLOCKED, why))
        else:
            movable.append(server)
    for server_id, verdict in (await foretell(nova, services, host, target, movable)).items():
        step = Step.MOVE if verdict.fits else Step.NO_ROOM
        steps.append((servers[server_id], step, verdict.note))
    entries = await asyncio.gather(*(entry(*each) for each in steps))
    recent = [it for it in moves if it.server_id not in servers and services.age_s(it) < _RECENT_S]
    return sorted([*entries, *await _arrivals(nova, recent)], key=lambda it: [*Step].index(it.step))


def obstacle(server: Server) -> str:
    if server.task == "deleting":
        return "it is being deleted"
    if server.vm_state in _EVACUABLE:
        return ""
    return (
        f"Nova does not evacuate a server that is {server.status}; "
        f"`openstack server set --state error {server.id}` lets it, and gives up that state"
    )


def _check(services: Services, host: str, target: str | None) -> None:
    computes = services.computes
    for name in (host, target):
        if name is not None and name not in computes:
            names = sorted(computes)
            shown = ", ".join(names[:10]) + ", ..." * (len(names) > 10)
            raise BadInput(f"there is no compute host {name!r}; the cloud has {shown or 'none'}")
    if target == host:
        raise BadInput("--target must be another host than the one to evacuate")
    if not computes[host].is_down:
        raise HeatproofError(
            f"the compute service of {host} is {computes[host].state}, so nothing was changed.\n"
            "Fence the host first: cut its power, or a server may run twice and ruin its volumes.\n"
            "Then wait until Nova shows it as down, or force that:\n"
            "  openstack --os-compute-api-version 2.11 compute service set --down "
            f"{host} nova-compute"
        )


async def _arrivals(nova: Nova, moves: Sequence[Migration]) -> list[Entry]:
    """The servers that have left the host since it went down, or that have not yet settled."""

    async def arrival(move: Migration) -> Entry | None:
        server = await nova.server(move.server_id)
        if server is None or server.host != move.destination:
            return None
        to_stop = server.vm_state != "stopped" and power.was_started_by_mistake(
            await nova.actions(server.id)
        )
        if move.status == "completed" and not (to_stop or server.is_rebuilding):
            return None
        note = f"it is on {server.host}{', and is to be stopped again' * to_stop}"
        return Entry(server, Step.ARRIVED, to_stop or server.vm_state == "stopped", note)

    good = (each for each in reversed(moves) if each.status not in ("accepted", "error", "failed"))
    latest = {each.server_id: each for each in good}
    return [each for each in await asyncio.gather(*map(arrival, latest.values())) if each]
