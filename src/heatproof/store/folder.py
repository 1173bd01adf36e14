"""The state as it lies in a folder: `state.db`, `key`, and a lock file for each live engine."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from sqlalchemy import select

from heatproof.store.database import Database
from heatproof.store.errors import StoreError
from heatproof.store.presence import FileLocks
from heatproof.store.sealing import load_key
from heatproof.store.store import Store
from heatproof.store.tables import stacks


@contextmanager
def open_store(folder: Path, key_file: Path | None = None) -> Iterator[Store]:
    with ExitStack() as cleanup:
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            database = cleanup.enter_context(closing(Database(folder / "state.db")))
            with database.reading() as connection:
                sample = connection.scalar(select(stacks.c.sealed).limit(1))
            seal = load_key(key_file or folder / "key", may_create=sample is None)
            if sample is not None:
                seal.check(sample)  # Or a new stack would be stored under a second key.
        except OSError as error:
            where = error.filename or folder
            raise StoreError(f"cannot use the state in {where}: {error.strerror}") from None
        presence = cleanup.enter_context(closing(FileLocks(folder / "engines")))
        store = Store(database, seal, presence, time.time)
        store.index_older_stacks()
        yield store
