"""Fetches the observations that the planner asks for, each once, and many ports in one request."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any

from heatproof.engine.setting import Setting
from heatproof.model.errors import HeatproofError
from heatproof.model.requests import Outcome, Read, Reply
from heatproof.plan.facts import Facts
from heatproof.resources.collections import BY_NOUN, Collection

Spawn = Callable[[Coroutine[Any, Any, None]], None]

_BATCH = 40  # Ids in one query string.
_ERROR_PATIENCE_S = 30.0
_FEWEST_TRIES = 3
# Neutron takes a repeated id filter, and lists an object just as it shows it.
_BATCHED = {each.path: each for each in BY_NOUN.values() if each.service == "network"}


class Outage(HeatproofError):
    """A service has stopped answering. The operation is not failed, only interrupted."""

    def __init__(self, reply: Reply) -> None:
        super().__init__(f"the cloud has stopped answering: {reply.message}")


class Observer:
    def __init__(self, setting: Setting, facts: Facts, spawn: Spawn) -> None:
        self._setting, self._facts, self._spawn = setting, facts, spawn
        self._wanted: dict[Read, None] = {}
        self._in_flight: set[Read] = set()
        self.read_s = 0.0  # How long reads have taken lately.

    @property
    def busy(self) -> bool:
        return bool(self._wanted or self._in_flight)

    def want(self, read: Read) -> None:
        """If it is in flight but began too early, the planner asks again when it arrives."""
        if read not in self._in_flight:
            self._wanted[read] = None

    def start(self) -> None:
        batches: dict[Collection, list[Read]] = {}
        self._in_flight.update(self._wanted)
        for read in self._wanted:
            collection = _BATCHED.get(read.path.rpartition("/")[0])
            if (
                collection
                and read.service == "network"
                and not read.listing
                and "%" not in read.path
            ):
                batches.setdefault(collection, []).append(read)
            else:
                self._spawn(self._fetch_one(read))
        self._wanted.clear()
        for collection, reads in batches.items():
            if len(reads) == 1:
                self._spawn(self._fetch_one(reads[0]))
                continue
            for start in range(0, len(reads), _BATCH):
                self._spawn(self._fetch_many(collection, reads[start : start + _BATCH]))

    async def _fetch_one(self, read: Read) -> None:
        self._arrived(read, *await self._fetch(read))

    async def _fetch_many(self, collection: Collection, reads: list[Read]) -> None:
        ids = [read.path.rpartition("/")[2] for read in reads]
        query = tuple(("id", id) for id in ids)
        tick, reply = await self._fetch(Read("network", collection.path, query, collection.listing))
        listed = reply.body[collection.listing] if reply.outcome is Outcome.OK else ()
        found = {each["id"]: each for each in listed}
        for id, read in zip(ids, reads, strict=True):
            if id in found:
                self._arrived(read, tick, Reply(Outcome.OK, 200, {collection.member: found[id]}))
            else:  # Only the object's own address can say that it is gone.
                self._spawn(self._fetch_one(read))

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
        self._facts.observe(read, tick, reply)
