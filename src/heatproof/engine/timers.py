"""When to look again at an object that is being waited for."""

import heapq
import re
from collections.abc import Iterator
from typing import NamedTuple

from heatproof.engine.setting import Pace
from heatproof.model.steps import Wait

_PAUSE_SHARE = 0.1  # Of the time waited so far, which bounds how late an end is noticed.
_LOOKS_BEFORE_EXPECTED = 8
_READS_PER_PAUSE = 2  # Polling a slow cloud without rest makes it slower at the work awaited.
_IDS = re.compile(r"\S*\d\S*")


class _Begun(NamedTuple):
    why: str
    at: float
    kind: str  # What it has in common with the same wait for another object.
    expected_s: float


class Timers:
    def __init__(self, pace: Pace) -> None:
        self._pace = pace
        self._begun: dict[str, _Begun] = {}
        self._longest_s: dict[str, float] = {}  # By kind.
        self._due: dict[str, float] = {}
        self._queue: list[tuple[float, str]] = []
        self._halfway: dict[str, float] = {}  # From then on, a poll goes out with any other.

    def set(self, wait: Wait, now: float, read_s: float) -> bool:
        """False if the wait has outlasted its patience. `read_s` is how long a read takes."""
        key, begun = wait.key, self._begun.get(wait.key)
        if begun is None or begun.why != wait.why:
            kind = _IDS.sub("", wait.why)
            self._begun[key] = begun = _Begun(wait.why, now, kind, self._longest_s.get(kind, 0.0))
        waited_s, due = now - begun.at, wait.until
        if due is None:
            self._longest_s[begun.kind] = max(waited_s, self._longest_s.get(begun.kind, 0.0))
            due = now + self._pause_s(waited_s, begun.expected_s, read_s)
        if due < self._due.get(key, float("inf")):
            self._due[key] = due
            heapq.heappush(self._queue, (due, key))
            self._halfway.pop(key, None)
            if wait.until is None:
                self._halfway[key] = (now + due) / 2
        return wait.patience_s is None or waited_s < wait.patience_s

    def _pause_s(self, waited_s: float, expected_s: float, read_s: float) -> float:
        """Looks are sparse until the time that the last such wait took, and dense just after."""
        if waited_s < expected_s:
            pause_s = min(expected_s - waited_s, expected_s / _LOOKS_BEFORE_EXPECTED)
        else:
            pause_s = (waited_s - 0.75 * expected_s) * _PAUSE_SHARE
        pace = self._pace
        pause_s = min(max(pause_s, pace.shortest_poll_s), pace.longest_poll_s)
        return max(pause_s, min(read_s * _READS_PER_PAUSE, 2 * pace.longest_poll_s))

    def reset(self, key: str) -> None:
        for table in (self._begun, self._due, self._halfway):
            table.pop(key, None)

    @property
    def next_at(self) -> float:
        return self._queue[0][0] if self._queue else float("inf")

    def fire(self, now: float) -> Iterator[str]:
        """Polls that are nearly due go too, so that they can share a request."""
        polls = False
        while self._queue and self._queue[0][0] <= now:
            due, key = heapq.heappop(self._queue)
            if self._due.get(key) == due:
                del self._due[key]
                polls |= self._halfway.pop(key, None) is not None
                yield key
        for key in [key for key, at in self._halfway.items() if at <= now] if polls else ():
            del self._due[key], self._halfway[key]
            yield key
