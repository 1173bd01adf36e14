"""Fetches the observations that the planner asks for, each once, and many in one request."""

import asyncio
import math
from collections import Counter
from collections.abc import Callable, Coroutine, Iterable
from typing import Any

from heatproof.engine import batching
from heatproof.engine.setting import Setting
from heatproof.model.errors import HeatproofError
from heatproof.model.requests import Outcome, Read, Reply
from heatproof.plan.facts import Facts
from heatproof.resources.collections import Collection

Spawn = Callable[[Coroutine[Any, Any, None]], None]

_LISTS_AT_ONCE = 2  # For one collection. Further reads gather meanwhile, and share the next.
_GATHER_READS, _LONGEST_GATHER_S = 2, 1.0  # As long as so many reads take.
_ERROR_PATIENCE_S = 30.0
_FEWEST_TRIES = 3


class Outage(HeatproofError):
    """A service has stopped answering. The operation is not failed, only interrupted."""

    def __init__(self, reply: Reply) -> None:
        super().__init__(f"the cloud has stopped answering: {reply.message}")


class Observer:
    def __init__(self, setting: Setting, facts: Facts, spawn: Spawn) -> None:
        self._setting, self._facts, self._spawn = setting, facts, spawn
        self._wanted: dict[Read, None] = {}
        self._in_flight: set[Read] = set()
        self._listing = Counter[Collection]()
        self._crowded: set[Collection] = set()  # A page of these shows mostly others' objects.
        self._ever_listed: set[Read] = set()  # An admin's list lacks another project's objects.
        self._unlisted: set[Read] = set()  # In flight by themselves, since a list lacked them.
        self._too_soon_until: dict[str, float] = {}  # By id.
        self.due_at = math.inf  # When the reads that are being gathered have to go.
        self.read_s = 0.0  # How long reads have taken lately.

    @property
    def busy(self) -> bool:
        return bool(self._wanted or self._in_flight)

    def want(self, read: Read) -> None:
        """If it is in flight but began too early, the planner asks again when it arrives."""
        if read not in self._in_flight:
            self._wanted[read] = None

    def expect_change(self, ids: Iterable[str]) -> None:
        """For a write that is answered first and carried out afterwards, so not to ask at once."""
        self._too_soon_until |= dict.fromkeys(ids, self._setting.now() + self._gather_s)

    @property
    def _gather_s(self) -> float:
        return min(_GATHER_READS * self.read_s, _LONGEST_GATHER_S)

    def start(self, *, more_to_come: bool = False) -> None:
        """Requests that end together lead to reads together, so those may wait a moment."""
        batches: dict[Collection, list[Read]] = {}
        wanted, self._wanted, now = self._wanted, {}, self._setting.now()
        self.due_at = min(self.due_at, now + self._gather_s)
        is_early = now < self.due_at
        gathers = is_early and (more_to_come or bool(self._unlisted))
        for read in wanted:
            collection = batching.collection_of(read)
            if collection is None or collection in self._crowded:
                self._start_one(read)
            elif not gathers and self._listing[collection] < _LISTS_AT_ONCE:
                batches.setdefault(collection, []).append(read)
            else:
                self._wanted[read] = None
        for collection, reads in list(batches.items()):
            if is_early and all(self._is_too_soon(read, now) for read in reads):
                self._wanted |= dict.fromkeys(batches.pop(collection))
                gathers = True
        if not (gathers and self._wanted):
            self.due_at = math.inf
        for collection, reads in batches.items():
            self._in_flight.update(reads)
            for listing, some in batching.lists(collection, reads, self._facts):
                self._listing[collection] += 1
                self._spawn(self._fetch_many(collection, listing, some))

    def _is_too_soon(self, read: Read, now: float) -> bool:
        return now < self._too_soon_until.get(batching.id_in(read), 0)

    def _start_one(self, read: Read) -> None:
        self._in_flight.add(read)
        self._spawn(self._fetch_one(read))

    async def _fetch_one(self, read: Read) -> None:
        self._arrived(read, *await self._fetch(read))

    async def _fetch_many(self, collection: Collection, listing: Read, reads: list[Read]) -> None:
        try:
            if len(reads) == 1:
                await self._fetch_one(reads[0])
                return
            tick, reply = await self._fetch(listing)
        finally:
            self._listing[collection] -= 1
        listed = (reply.body or {}).get(collection.listing) if reply.outcome is Outcome.OK else None
        found = {each["id"]: each for each in listed or ()}
        missed = [read for read in reads if batching.id_in(read) not in found]
        is_full = listed is not None and batching.is_cut_short(collection, listing, reply)
        if listed is None or (is_full and len(missed) > len(reads) / 2):
            self._crowded.add(collection)
        for read in reads:
            if body := found.get(batching.id_in(read)):
                self._ever_listed.add(read)
                self._arrived(read, tick, Reply(Outcome.OK, 200, {collection.member: body}))
        for read in missed:
            would_show = read.service == "network" or read in self._ever_listed
            has_left = listed is not None and not is_full and would_show
            if has_left and batching.is_gone(read, self._facts):
                self._arrived(read, tick, Reply(Outcome.NOT_FOUND, 404))
            else:
                self._unlisted.add(read)
                self._start_one(read)

    async def _fetch(self, read: Read) -> tuple[int, Reply]:
        setting = self._setting
        began = setting.now()
        tries = 0
        while True:
            tick = self._facts.next_tick()
            reply = await setting.read(read)
            waited_s, tries = setting.now() - began, tries + 1
            # The time alone says little: one reply may be slow, or this process suspended.
            persists_s = waited_s if tries >= _FEWEST_TRIES else 0.0
            if reply.outcome in (Outcome.UNAVAILABLE, Outcome.LOST) and not read.ask:
                if persists_s > setting.pace.outage_s:
                    raise Outage(reply)
            elif reply.outcome is not Outcome.ERROR or read.ask or persists_s > _ERROR_PATIENCE_S:
                self.read_s = (self.read_s + waited_s) / 2
                return tick, reply
            await asyncio.sleep(min(1 + waited_s / 4, 10))

    def _arrived(self, read: Read, tick: int, reply: Reply) -> None:
        self._in_flight.discard(read)
        self._unlisted.discard(read)
        self._facts.observe(read, tick, reply)
