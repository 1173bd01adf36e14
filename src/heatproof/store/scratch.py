"""A state in memory, for trying an operation out."""

import os
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

from heatproof.store.sealing import Seal
from heatproof.store.sqlite import Sqlite
from heatproof.store.store import Store


class _Alone:
    def announce(self) -> str:
        return "scratch"

    def is_dead(self, engine: str) -> bool:
        return False


@contextmanager
def scratch_store(now: Callable[[], float]) -> Iterator[Store]:
    with closing(Sqlite(None)) as database:
        yield Store(database, Seal(os.urandom(32)), _Alone(), now)
