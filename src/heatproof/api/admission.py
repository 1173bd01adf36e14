"""Says "later", and says it quickly, when there is more to do than the stated limits allow."""

import math
import time
from collections import Counter, OrderedDict
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from heatproof.api.config import Limits
from heatproof.api.faults import RETRY, Fault

_MOST_CALLERS = 10_000


def overloaded(why: str) -> Fault:
    return Fault(503, "ServiceUnavailable", f"{why} Try again later.", RETRY)


class Admission:
    def __init__(self, limits: Limits, now: Callable[[], float] = time.monotonic) -> None:
        self._limits, self._now = limits, now
        self._paid_until = OrderedDict[str, float]()  # When each caller's burst is whole again.
        self._open = Counter[str]()
        self._all_open = 0

    @contextmanager
    def room(self) -> Iterator[None]:
        if self._all_open >= self._limits.concurrent_requests:
            raise overloaded("The service is answering too many requests.")
        self._all_open += 1
        try:
            yield
        finally:
            self._all_open -= 1

    @contextmanager
    def turn(self, caller: str) -> Iterator[None]:
        """`caller` is a project or, where no token is asked for, an address."""
        limits, now = self._limits, self._now()
        until = max(self._paid_until.get(caller, now), now) + 1 / limits.requests_per_s
        wait_s = until - now - limits.request_burst / limits.requests_per_s
        # One caller's slow requests leave room for everybody else's.
        if wait_s > 1e-6 or self._open[caller] >= math.ceil(limits.concurrent_requests / 2):
            retry = {"Retry-After": str(max(1, math.ceil(wait_s)))}
            raise Fault(429, "HTTPTooManyRequests", "Too many requests. Try again later.", retry)
        self._paid_until[caller] = until
        self._paid_until.move_to_end(caller)
        if len(self._paid_until) > _MOST_CALLERS:
            self._paid_until.popitem(last=False)
        self._open[caller] += 1
        try:
            yield
        finally:
            self._open -= Counter([caller])
