"""Bounds on what a template may cost. They belong to the process, not to a template."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from heatproof.model.values import Json, Unknown

CHARACTERS_PER_VALUE = 64
READS_PER_VALUE = 2  # Reading this many values costs as much as making one.


@dataclass(frozen=True)
class Limits:
    """Wherever values are counted, a string counts once more for each 64 characters."""

    file_bytes: int = 4 * 1024 * 1024
    total_bytes: int = 64 * 1024 * 1024
    files: int = 1000
    fetch_seconds: int = 60
    nesting: int = 100
    values: int = 400_000
    computed_values: int = 2_000_000
    repeat_items: int = 100_000
    resources: int = 20_000
    group_size: int = 20_000
    stack_depth: int = 10
    pattern_ms: int = 500
    yaql_ms: int = 500
    yaql_items: int = 200
    yaql_bytes: int = 10_000


_current = Limits()


def current() -> Limits:
    return _current


def use(limits: Limits) -> None:
    """Sets the limits for this process. A program calls it once, as it starts."""
    global _current
    _current = limits


class CommandHint(str):
    """Advice that only a user of the command line can follow."""


class OverLimit(Exception):
    def __init__(self, limit: str, what: str) -> None:
        super().__init__(f"{what}: the limit {limit} is {getattr(_current, limit):,}")
        self.limit = limit
        self.hint = CommandHint(f"to raise it, set HEATPROOF_LIMITS={limit}=NUMBER")


def measure(value: Json) -> tuple[int, bool]:
    """How many values this holds, and whether all are known. Stops as soon as it is too big."""
    size, known, depth = 1, True, 0
    level = [value]
    while level:
        below: list[Json] = []
        for item in level:
            if isinstance(item, str):
                size += len(item) // CHARACTERS_PER_VALUE
            elif isinstance(item, dict):
                size += len(item) + sum(len(str(key)) for key in item) // CHARACTERS_PER_VALUE
                below += item.values()
            elif isinstance(item, list):
                size += len(item)
                below += item
            elif isinstance(item, Unknown):
                known = False
            if size > _current.values:
                raise OverLimit("values", "this value is too large")
        level = below
        depth += 1
        if depth > _current.nesting + 1:
            raise OverLimit("nesting", "this value is nested too deeply")
    return size, known


def allow_text(length: int) -> None:
    """Call before building a string of this length."""
    if length > _current.values * CHARACTERS_PER_VALUE:
        raise OverLimit("values", "the resulting text is too long")


class _OutOfTime(BaseException):
    """Not an Exception, so that a library's catch-all cannot swallow it."""


def _interrupt(*_: object) -> None:
    raise _OutOfTime


@contextmanager
def processor_time(limit: str, what: str) -> Iterator[None]:
    """Stops the body once it has used the limit's milliseconds of processor time.

    Only a signal can stop a regular expression, and only the main thread gets signals.
    """
    try:
        previous = signal.signal(signal.SIGVTALRM, _interrupt)
    except ValueError:
        previous = None
    if previous is None:
        yield
        return
    try:
        try:
            signal.setitimer(signal.ITIMER_VIRTUAL, getattr(_current, limit) / 1000)
            yield
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    except _OutOfTime:
        raise OverLimit(limit, what) from None
    finally:
        signal.signal(signal.SIGVTALRM, previous)
