"""Bounds on how hard one service is pressed."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Hashable
from contextlib import asynccontextmanager, nullcontext
from dataclasses import dataclass


@dataclass(frozen=True)
class Limits:
    """Per service: requests in flight, and requests a second after a first burst of as many."""

    concurrency: int = 8
    rate_per_s: float = 100


_SLOW_S, _SLOW_FACTOR = 2.0, 4  # A reply is slow if it is over both: so long, and so much longer.


class Slots:
    """Requests in flight. Errors and slow replies halve their number, and good ones bring it back.

    An async context manager, held for the length of one request.
    """

    def __init__(self, most: int, fewest: int) -> None:
        self._most, self._fewest = most, min(most, fewest)
        self.allowed = float(most)
        self._taken = 0
        self._waiting = deque[asyncio.Future[None]]()
        self._usual_s: dict[Hashable, float] = {}
        self._halved_at = float("-inf")

    async def __aenter__(self) -> None:
        if self._taken < int(self.allowed) and not self._waiting:
            self._taken += 1
            return
        self._waiting.append(turn := asyncio.get_running_loop().create_future())
        try:
            await turn
        except asyncio.CancelledError:
            self._taken -= not turn.cancelled()
            self._hand_out()
            raise

    async def __aexit__(self, *_: object) -> None:
        self._taken -= 1
        self._hand_out()

    def _hand_out(self) -> None:
        while self._waiting and (self._waiting[0].done() or self._taken < int(self.allowed)):
            if not (turn := self._waiting.popleft()).done():
                self._taken += 1
                turn.set_result(None)

    def learn(self, kind: Hashable, began: float, ended: float, *, failed: bool) -> None:
        """Requests of one `kind` should take about as long as each other."""
        took_s = ended - began
        usual_s = self._usual_s.get(kind, took_s)
        if not failed:  # It follows a quicker reply at once, and a slower one by degrees.
            self._usual_s[kind] = min(took_s, usual_s + (took_s - usual_s) / 200)
        if not failed and took_s < max(_SLOW_S, usual_s * _SLOW_FACTOR):
            self.allowed = min(self._most, self.allowed + 1 / self.allowed)
        elif began >= self._halved_at:  # One that began earlier says nothing of the new number.
            self.allowed, self._halved_at = max(self._fewest, self.allowed / 2), ended


class Throttle:
    """One client's use of one service. `shared` bounds all the clients of a process together."""

    def __init__(self, limits: Limits, shared: Slots | None = None) -> None:
        self._slots = [Slots(limits.concurrency, 2), *([shared] if shared else [])]
        self._interval_s = 1 / limits.rate_per_s
        self._burst_s = (min(limits.concurrency, max(limits.rate_per_s, 1)) - 1) * self._interval_s
        self._next_turn = float("-inf")
        self._paused_until = float("-inf")

    @asynccontextmanager
    async def room(self) -> AsyncIterator[None]:
        """Held for the length of one request. A pause holds up nobody who shares the slots."""
        async with self._slots[0]:
            await self._wait_for_turn()
            async with self._slots[1] if self._slots[1:] else nullcontext():
                yield

    def learn(self, kind: Hashable, began: float, *, failed: bool) -> None:
        for slots in self._slots:
            slots.learn(kind, began, asyncio.get_running_loop().time(), failed=failed)

    def pause(self, seconds: float) -> None:
        """Send nothing for a while, as a Retry-After header asks."""
        self._paused_until = max(self._paused_until, asyncio.get_running_loop().time() + seconds)

    async def _wait_for_turn(self) -> None:
        loop = asyncio.get_running_loop()
        while True:
            now, paused_until = loop.time(), self._paused_until
            turn = max(self._next_turn, now - self._burst_s, paused_until)
            self._next_turn = turn + self._interval_s
            if turn > now:
                await asyncio.sleep(turn - now)
            if paused_until == self._paused_until:
                return
