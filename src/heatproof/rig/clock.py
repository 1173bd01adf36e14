"""Virtual time, and an event loop for each simulated process.

All the loops share one queue. Since each callback belongs to one of them, a process can be frozen
by holding back its callbacks, while the others and the cloud go on.
"""

import asyncio
import heapq
from collections import deque
from collections.abc import Callable
from typing import Any

EPOCH = 1_800_000_000.0
Action = Callable[..., object]


class Callback:
    __slots__ = ("arguments", "function", "loop")

    def __init__(self, loop: "Loop | None", function: Action, arguments: tuple[Any, ...]) -> None:
        self.loop, self.arguments = loop, arguments
        self.function: Action | None = function

    def cancel(self) -> None:
        self.function = None


class Clock:
    def __init__(self) -> None:
        self.time = EPOCH
        self.ready = deque[Callback]()
        self._timers: list[tuple[float, int, Callback]] = []
        self._serial = 0

    def now(self) -> float:
        return self.time

    def at(self, when: float, callback: Callback) -> Callback:
        self._serial += 1
        heapq.heappush(self._timers, (when, self._serial, callback))
        return callback

    def after(self, delay_s: float, function: Action, *arguments: Any) -> Callback:
        """For what happens outside every process."""
        return self.at(self.time + delay_s, Callback(None, function, arguments))

    def run(self, after_step: Callable[["Loop"], None]) -> None:
        """Until nothing is scheduled. `after_step` is given each loop that has just run."""
        ready, timers, running = self.ready, self._timers, None
        try:
            while ready or timers:
                if ready:
                    callback = ready.popleft()
                else:
                    when, _, callback = heapq.heappop(timers)
                    if callback.function and when > self.time:
                        self.time = when
                if callback.function is None:
                    continue
                loop = callback.loop
                if loop is None:
                    callback.function(*callback.arguments)
                elif loop.held is not None:
                    loop.held.append(callback)
                else:
                    if loop is not running:
                        asyncio._set_running_loop(running := loop)
                    callback.function(*callback.arguments)
                    after_step(loop)
        finally:
            asyncio._set_running_loop(None)

    def drop_timers(self) -> None:
        self._timers.clear()


class Loop(asyncio.AbstractEventLoop):
    """As much of an event loop as tasks, futures, locks and `sleep` need."""

    def __init__(self, clock: Clock, owner: Any) -> None:
        self._clock, self.owner = clock, owner
        self.time = clock.now  # type: ignore[method-assign]
        self.held: list[Callback] | None = None  # While it is frozen, those that have come due.
        self._tasks: list[asyncio.Task[Any]] = []

    def call_soon(self, callback: Any, *args: Any, **_: Any) -> Any:  # type: ignore[override]
        self._clock.ready.append(due := Callback(self, callback, args))
        return due

    def call_later(self, delay: float, callback: Any, *args: Any, **_: Any) -> Any:  # type: ignore[override]
        return self._clock.at(self._clock.time + delay, Callback(self, callback, args))

    def create_future(self) -> asyncio.Future[Any]:
        return asyncio.Future(loop=self)

    def create_task(self, coro: Any, **_: Any) -> asyncio.Task[Any]:
        self._tasks.append(task := asyncio.Task(coro, loop=self))
        return task

    def get_debug(self) -> bool:
        return False

    def call_exception_handler(self, context: dict[str, Any]) -> None:
        """Only the garbage collector calls this, about what a killed process left."""

    def freeze(self) -> None:
        if self.held is None:
            self.held = []

    def wake(self) -> None:
        self._clock.ready.extend(self.held or ())
        self.held = None

    def cancel_tasks(self) -> None:
        for task in self._tasks:
            task.cancel()
