"""When to look again at an object that is being waited for."""

import heapq
from collections.abc import Iterator

from heatproof.engine.setting import Pace
from heatproof.model.steps import Wait

_PAUSE_SHARE = 0.15  # Of the time waited so far, which bounds how late an end is noticed.
_READS_PER_PAUSE = 3  # Polling a slow cloud without rest makes it slower at the work awaited.


class Timers:
    def __init__(self, pace: Pace) -> None:
        self._pace = pace
        self._since: dict[str, tuple[str, float]] = {}
        self._due: dict[str, float] = {}
        self._queue: list[tuple[float, str]] = []

    def set(self, wait: Wait, now: float, read_s: float) -> bool:
        """False if the wait has outlasted its patience. `read_s` is how long a read takes."""
        why, since = self._since.get(wait.key, ("", now))
        if why != wait.why:
            self._since[wait.key] = wait.why, (since := now)
        pace = self._pace
        pause_s = min(max((now - since) * _PAUSE_SHARE, pace.shortest_poll_s), pace.longest_poll_s)
        pause_s = max(pause_s, min(read_s * _READS_PER_PAUSE, 2 * pace.longest_poll_s))
        due = now + pause_s if wait.until is None else wait.until
        if due < self._due.get(wait.key, float("inf")):
            self._due[wait.key] = due
            heapq.heappush(self._queue, (due, wait.key))
        return wait.patience_s is None or now - since < wait.patience_s

    def reset(self, key: str) -> None:
        self._since.pop(key, None)
        self._due.pop(key, None)

    @property
    def next_at(self) -> float:
        return self._queue[0][0] if self._queue else float("inf")

    def fire(self, now: float) -> Iterator[str]:
        while self._queue and self._queue[0][0] <= now:
            due, key = heapq.heappop(self._queue)
            if self._due.get(key) == due:
                del self._due[key]
                yield key
