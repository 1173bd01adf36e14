"""Virtual time, and an event loop for each simulated process.

All the loops share one queue. Since each callback belongs to one of them, a process can be frozen
by holding back its callbacks, while the others and the cloud go on.
"""

import asyncio
import heapq
from collections import deque

EPOCH = 1_800_000_000.0


class Callback:
    __slots__ = ("arguments", "function", "loop")

    def __init__(self, loop, function, arguments):
        self.loop, self.function, self.arguments = loop, function, arguments

    def cancel(self):
        self.function = None


class Clock:
    def __init__(self):
        self.time = EPOCH
        self.ready = deque()
        self._timers = []
        self._serial = 0

    def now(self):
        return self.time

    def at(self, when, callback):
        self._serial += 1
        heapq.heappush(self._timers, (when, self._serial, callback))
        return callback

    def after(self, delay_s, function, *arguments):
        """For what happens outside every process."""
        return self.at(self.time + delay_s, Callback(None, function, arguments))

    def run(self, after_step):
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

    def drop_timers(self):
        self._timers.clear()


class Loop(asyncio.AbstractEventLoop):
    """As much of an event loop as tasks, futures, locks and `sleep` need."""

    def __init__(self, clock, owner):
        self._clock, self.owner = clock, owner
        self.time = clock.now
        self.held = None  # While it is frozen, the callbacks that have come due.
        self._tasks = []

    def call_soon(self, function, *arguments, context=None):
        self._clock.ready.append(callback := Callback(self, function, arguments))
        return callback

    def call_later(self, delay_s, function, *arguments, context=None):
        return self._clock.at(self._clock.time + delay_s, Callback(self, function, arguments))

    def create_future(self):
        return asyncio.Future(loop=self)

    def create_task(self, coroutine, **_):
        self._tasks.append(task := asyncio.Task(coroutine, loop=self))
        return task

    def get_debug(self):
        return False

    def call_exception_handler(self, context):
        """Only the garbage collector calls this, about what a killed process left."""

    def freeze(self):
        if self.held is None:
            self.held = []

    def wake(self):
        self._clock.ready.extend(self.held or ())
        self.held = None

    def cancel_tasks(self):
        for task in self._tasks:
            task.cancel()
