"""Bounds on how hard one service is pressed."""

import asyncio
from dataclasses import dataclass


@dataclass(frozen=True)
class Limits:
    """Per service: requests in flight, and requests a second after a first burst of as many."""

    concurrency: int = 8
    rate_per_s: float = 100


class Throttle:
    """An async context manager, held for the length of one request."""

    def __init__(self, limits: Limits) -> None:
        self._slots = asyncio.Semaphore(limits.concurrency)
        self._interval_s = 1 / limits.rate_per_s
        self._burst_s = (min(limits.concurrency, max(limits.rate_per_s, 1)) - 1) * self._interval_s
        self._next_turn = float("-inf")
        self._paused_until = float("-inf")

    async def __aenter__(self) -> None:
        await self._slots.acquire()
        try:
            await self._wait_for_turn()
        except BaseException:
            self._slots.release()
            raise

    async def __aexit__(self, *_: object) -> None:
        self._slots.release()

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
