"""Moves one server, deciding each step from what the cloud shows.

Nova takes a second `evacuate` while the first is running, and makes a second migration of it. So
the request is sent only just after reading that none is open, and a request in doubt is given time
to show before it is sent again.
"""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from enum import StrEnum
from typing import TypeVar

from msgspec import Struct

from heatproof.model.requests import Outcome, Reply
from heatproof.recovery import power
from heatproof.recovery.nova import Nova, ReadFailed
from heatproof.recovery.plan import Entry, Step, obstacle
from heatproof.recovery.records import Migration, Server

T = TypeVar("T")

GRACE_S = 5.0  # For a request in doubt to show, and for Nova to finish a change of two records.
_SENDS = 4
_OUTAGE_S = 60.0


class End(StrEnum):
    MOVED = "moved"
    DELETED = "deleted"
    FAILED = "failed"
    STUCK = "stuck"
    UNFINISHED = "unfinished"
    SKIPPED = "skipped"


class Result(Struct, frozen=True):
    end: End
    server: Server  # As it was last seen.
    reason: str = ""
    migration_id: str | None = None


@dataclass
class Run:
    """What the moves of one run share. Once `halted` gives a reason, no new move starts."""

    nova: Nova
    host: str
    target: str | None
    deadline: float
    stuck_after_s: float
    retry_stuck: bool
    say: Callable[[str], None] = lambda line: None
    halted: str = ""
    has_explained: bool = False


class _Ended(Exception):
    def __init__(self, end: End, reason: str = "") -> None:
        self.end, self.reason = end, reason


class Move:
    def __init__(self, run: Run, entry: Entry) -> None:
        self._run, self._nova, self._entry = run, run.nova, entry
        self._now = asyncio.get_running_loop().time
        self._server = entry.server
        self._migrations: list[Migration] = []
        self._past: set[tuple[str, str]] = set()  # The migrations, as they were, of other attempts.
        self._sent = False
        self._was_rebuilding = True  # Until it is known, that task is no sign of a new attempt.
        self._pause_s = 0.05

    async def carry_out(self) -> Result:
        try:
            await self._look()
            self._past = {(it.uuid, it.status) for it in self._migrations if not it.is_open}
            if self._entry.step is not Step.ARRIVED:
                await self._leave()
            await self._settle()
            end, reason = End.MOVED, ""
        except _Ended as ended:
            end, reason = ended.end, ended.reason
        except ReadFailed as error:
            end, reason = End.UNFINISHED, str(error)
            self._run.halted = "the cloud cannot be read"
        latest = next(iter(self._current() or self._migrations[: end is End.MOVED]), None)
        return Result(end, self._server, reason, latest.uuid if latest else None)

    async def _leave(self) -> None:
        # Nova marks the server before it makes the migration.
        await self._wait(lambda: self._has_begun() or not self._server.is_rebuilding, GRACE_S)
        if self._has_begun():
            try:
                await self._follow()
                return
            except _Ended as ended:
                if not (ended.end is End.STUCK and self._run.retry_stuck):
                    raise
            self._past = {(each.uuid, each.status) for each in self._migrations}
        elif self._entry.step is Step.WAIT and self._migrations:
            raise self._failure(self._migrations[0])  # It ended after the plan was made.
        self._was_rebuilding = self._server.is_rebuilding
        await self._ask()
        await self._follow()

    async def _ask(self) -> None:
        run = self._run
        body = {"host": run.target} if run.target else {}
        for _ in range(_SENDS):
            await self._check_host()
            await self._look()
            if self._has_begun():
                return
            if self._now() > run.deadline:
                run.halted = run.halted or "the time ran out"
            if why := run.halted or obstacle(self._server):
                raise _Ended(End.UNFINISHED if self._sent else End.SKIPPED, why)
            reply = await self._nova.act(self._server.id, "evacuate", body)
            if reply.outcome is Outcome.OK:
                self._sent = True
                await self._look()
                return
            self._sent |= reply.outcome.in_doubt
            if await self._wait(self._has_begun, GRACE_S * _may_pass(reply), look_first=True):
                return
            if not _may_pass(reply):
                await self._check_host()
                raise _Ended(End.FAILED, f"Nova refused: {reply.message}")
        end = End.UNFINISHED if self._sent else End.FAILED
        raise _Ended(end, f"no evacuation began in {_SENDS} tries: {reply.message}")

    async def _check_host(self) -> None:
        run = self._run
        if not run.halted and not (await self._read(self._nova.services)).is_down(run.host):
            run.halted = f"{run.host} is up again"

    async def _follow(self) -> None:
        """Until Nova names another host as the server's."""
        since, seen = self._now(), self._current()
        while not self._has_left():
            if (current := self._current()) != seen:
                since, seen = self._now(), current
            if live := [each for each in current if each.is_open]:
                await self._check_progress(live, self._now() - since)
            elif current and current[0].status in ("error", "failed"):
                await self._wait(lambda: not self._server.task, GRACE_S)
                raise self._failure(current[0])
            elif self._now() - since > self._run.stuck_after_s:
                raise _Ended(End.STUCK, "no evacuation is open, and the server has not moved")
            await self._pause()
            await self._look()

    async def _check_progress(self, live: list[Migration], watched_s: float) -> None:
        services = await self._read(self._nova.services)
        for move in live:
            if move.status == "accepted":
                if max(watched_s, services.age_s(move)) < self._run.stuck_after_s:
                    return
            elif not services.is_down(move.destination) or watched_s < GRACE_S:
                return
        if self._sent and move.status == "accepted":
            # Each further request would put one more server's disk at risk.
            self._run.halted = self._run.halted or "Nova is not scheduling evacuations"
        cause = "is nova-conductor up?" if move.status == "accepted" else "its destination is down"
        raise _Ended(
            End.STUCK,
            f"its evacuation stays {move.status} ({cause}). Keep {self._run.host} off, "
            "or Nova destroys the server's disk there; `heatproof audit` gives the remedy",
        )

    async def _settle(self) -> None:
        """Waits for the server to come to rest on its new host, in the right power state."""
        if not await self._wait(lambda: not self._server.task, 2 * GRACE_S):
            await self._explain_wait()
        await self._wait(lambda: not self._server.task)
        await self._wait(lambda: all(it.status != "pre-migrating" for it in self._current()), 1)
        server, stopped = self._server, self._entry.stopped
        if server.vm_state == "error":
            raise _Ended(End.FAILED, f"it is on {server.host}, but in ERROR: {_fault(server)}")
        if server.vm_state != ("active" if stopped else "stopped"):
            return
        if self._entry.step is Step.ARRIVED and not self._entry.may_write:
            return
        if power.is_untouched(await self._read(lambda: self._nova.actions(server.id))):
            await self._switch(*(("os-stop", "stopped") if stopped else ("os-start", "active")))

    async def _explain_wait(self) -> None:
        """Nova is done with a move once the guest runs. The local cloud first wants proof."""
        run = self._run
        if not run.has_explained and any(each.status == "done" for each in self._migrations):
            run.has_explained = True
            run.say(
                f"Servers have moved, and wait to start until {run.host} is known to be off. If it "
                f"is, say so: openstack compute service set --down {run.host} nova-compute"
            )

    async def _switch(self, action: str, wanted: str) -> None:
        def has_begun() -> bool:
            return bool(self._server.task) or self._server.vm_state == wanted

        for _ in range(_SENDS):
            reply = await self._nova.act(self._server.id, action)
            again = _may_pass(reply)
            if await self._wait(has_begun, GRACE_S * again, look_first=True) or not again:
                break
        await self._wait(lambda: not self._server.task)
        if (server := self._server).vm_state != wanted:
            why = reply.message or _fault(server)
            raise _Ended(End.FAILED, f"it is on {server.host}, but is not {wanted} again: {why}")

    def _failure(self, move: Migration) -> _Ended:
        if self._server.vm_state == "error":
            return _Ended(End.FAILED, _fault(self._server))
        where = f" on {move.destination}" if move.destination else ""
        hint = f"`openstack server event list {self._server.id}` leads to the cause"
        return _Ended(End.FAILED, f"its evacuation ended as {move.status}{where}; {hint}")

    def _current(self) -> list[Migration]:
        """A retry may go on in an earlier attempt's record, so a changed one counts as new."""
        return [each for each in self._migrations if (each.uuid, each.status) not in self._past]

    def _has_left(self) -> bool:
        return self._server.host != self._run.host

    def _has_begun(self) -> bool:
        newly_marked = self._server.is_rebuilding and not self._was_rebuilding
        return self._has_left() or bool(self._current()) or newly_marked

    async def _look(self) -> None:
        """In this order, a move that ends between the two reads shows in the second."""
        server_id = self._server.id
        found = await self._read(
            lambda: self._nova.migrations(instance_uuid=server_id, migration_type="evacuation")
        )
        self._migrations = [each for each in found if each.source == self._run.host]
        server = await self._read(lambda: self._nova.server(server_id))
        if server is None or server.vm_state in ("deleted", "soft-delete"):
            raise _Ended(End.DELETED, "it was deleted meanwhile")
        self._server = server

    async def _wait(
        self, until: Callable[[], bool], limit_s: float | None = None, *, look_first: bool = False
    ) -> bool:
        started = self._now()
        if look_first:
            await self._look()
        while not until():
            if limit_s is not None and self._now() - started >= limit_s:
                return False
            await self._pause()
            await self._look()
        return True

    async def _pause(self) -> None:
        if self._now() > self._run.deadline:
            raise _Ended(End.UNFINISHED, "the time ran out; Nova may still finish the move")
        await asyncio.sleep(self._pause_s)
        self._pause_s = min(self._pause_s * 1.5, 2)

    async def _read(self, read: Callable[[], Awaitable[T]]) -> T:
        give_up = min(self._now() + _OUTAGE_S, self._run.deadline)
        while True:
            try:
                return await read()
            except ReadFailed as error:
                if not error.may_pass or self._now() > give_up:
                    raise
            await asyncio.sleep(1)


def _may_pass(reply: Reply) -> bool:
    return reply.outcome.in_doubt or reply.outcome in (Outcome.UNAVAILABLE, Outcome.BUSY)


def _fault(server: Server) -> str:
    return str(server.fault.get("message") or "Nova gives no reason").strip()
