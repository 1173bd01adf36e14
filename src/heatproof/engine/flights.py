"""The requests that a run has in flight, and its wait for one of them to end."""

import asyncio
from collections.abc import Coroutine
from typing import Any


class Flights:
    def __init__(self) -> None:
        self._tasks: dict[asyncio.Task[None], None] = {}
        self._error: BaseException | None = None
        self._woken: asyncio.Future[None] | None = None

    def start(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(work)
        self._tasks[task] = None
        task.add_done_callback(self._ended)

    def _ended(self, task: asyncio.Task[None]) -> None:
        del self._tasks[task]
        if not task.cancelled():
            self._error = self._error or task.exception()
        self.wake()

    def wake(self) -> None:
        if self._woken and not self._woken.done():
            self._woken.set_result(None)

    async def pause(self, longest_s: float | None) -> None:
        """Until a request ends. With None, only lets them go on. Raises what one has raised."""
        if self._error is None and longest_s is not None:
            loop = asyncio.get_running_loop()
            self._woken = loop.create_future()
            alarm = loop.call_later(max(longest_s, 0) + 0.001, self.wake)
            try:
                await self._woken
            finally:
                alarm.cancel()
        else:
            await asyncio.sleep(0)
        if self._error is not None:
            raise self._error

    async def stop(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
