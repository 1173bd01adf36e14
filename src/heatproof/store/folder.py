"""Opens the state: a database, its key, and a folder with a lock file for each live engine."""

import re
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from sqlalchemy import insert, select

from heatproof.model.errors import BadInput
from heatproof.store.database import Database
from heatproof.store.errors import StoreError
from heatproof.store.presence import FileLocks
from heatproof.store.sealing import KeyFile, key_id_in
from heatproof.store.sqlite import Sqlite
from heatproof.store.store import Store
from heatproof.store.tables import current_key, stacks


@contextmanager
def open_store(folder: Path, key_file: Path | None = None, url: str = "") -> Iterator[Store]:
    """Without a `url`, the database is `state.db` in the folder."""
    with ExitStack() as cleanup:
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            own = folder / "state.db"
            database = cleanup.enter_context(closing(_database(url) if url else Sqlite(own)))
            seal = _agree_on_key(database, key_file or folder / "key")
            is_own = Path(database.name).resolve() == own.resolve()
            presence = FileLocks(folder / "engines", beside_database=is_own)
        except OSError as error:
            where = error.filename or folder
            raise StoreError(f"cannot use the state in {where}: {error.strerror}") from None
        cleanup.callback(presence.close)
        store = Store(database, seal, presence, database.now)
        store.index_older_stacks()
        yield store


def _database(url: str) -> Database:
    """No message quotes the URL, which may hold a password."""
    if re.match(r"postgres(ql)?(\+\w+)?://", url):
        try:
            from heatproof.store.postgres import Postgres
        except ImportError:
            raise BadInput("PostgreSQL needs a driver: pip install 'heatproof[postgres]'") from None
        return Postgres(url)
    path = url.removeprefix("sqlite:///")
    if not path or re.search(r":/|:.*@|password\s*=|^:memory:$", path):
        raise BadInput("the database must be postgresql://…, sqlite:///PATH or a file's path")
    return Sqlite(Path(path).expanduser().absolute())


def _agree_on_key(database: Database, path: Path) -> KeyFile:
    """The first process to open a database records which key it has. All others need the same."""
    ask = select(current_key.c.key_id)
    with database.reading() as connection:
        key_id = connection.scalar(ask)
        sample = None if key_id else connection.scalar(select(stacks.c.sealed).limit(1))
    seal = KeyFile(path, may_create=not (key_id or sample))
    if not key_id:
        seal.use(key_id_in(sample or seal.header))
        with database.alone() as connection:
            if not (key_id := connection.scalar(ask)):
                key_id = key_id_in(seal.header)
                connection.execute(insert(current_key), {"key_id": key_id})
    seal.use(key_id)
    database.on_key = seal.use
    return seal
