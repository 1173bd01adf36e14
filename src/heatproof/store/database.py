"""Opens the SQLite database, migrates it, and turns its failures into plain messages."""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import Connection, create_engine
from sqlalchemy.exc import DBAPIError, IntegrityError
from sqlalchemy.pool import StaticPool

from heatproof.store.errors import StoreError

SCHEMA = "0002"
_BUSY_TIMEOUT_S = 30


class Database:
    """One connection, for one thread. With no path it lives in memory."""

    def __init__(self, path: Path | None) -> None:
        self.name = str(path or ":memory:")
        with self._explained():
            if path and not path.exists():
                # SQLite gives its journal files the same mode.
                os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))
            self._engine = create_engine(
                "sqlite://",
                creator=self._connect,
                poolclass=StaticPool,
                isolation_level="AUTOCOMMIT",
            )
            self._connection = self._engine.connect()
        self._driver: sqlite3.Connection = self._connection.connection.driver_connection  # type: ignore[assignment]
        try:
            self._migrate()
        except StoreError:
            self.close()
            raise

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(self.name, timeout=_BUSY_TIMEOUT_S, isolation_level=None)
        deadline = time.monotonic() + _BUSY_TIMEOUT_S
        while True:  # Switching to WAL does not wait for a lock by itself.
            try:
                connection.execute("PRAGMA journal_mode = WAL")
                break
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.02)
        connection.executescript("PRAGMA synchronous = FULL; PRAGMA secure_delete = ON")
        return connection

    def close(self) -> None:
        self._connection.close()
        self._engine.dispose()

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        with self._explained():
            yield self._connection

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """A transaction that has the write lock from its start, so what it reads stays true."""
        with self._explained():
            self._driver.execute("BEGIN IMMEDIATE")
            try:
                yield self._connection
                self._driver.execute("COMMIT")
            finally:
                if self._driver.in_transaction:
                    self._driver.execute("ROLLBACK")

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except IntegrityError:
            raise
        except (DBAPIError, sqlite3.Error, OSError) as error:
            cause = error.orig if isinstance(error, DBAPIError) else error
            code = getattr(cause, "sqlite_errorcode", 0) & 0xFF
            hint = {
                sqlite3.SQLITE_FULL: "; free some space and run the command again",
                sqlite3.SQLITE_IOERR: "; if the disk is full, free some space and try again",
                sqlite3.SQLITE_BUSY: "; another process holds it, perhaps a suspended heatproof",
            }.get(code, "")
            raise StoreError(f"cannot use the state in {self.name}: {cause}{hint}") from None

    def _version(self) -> str | None:
        tables = "SELECT 1 FROM sqlite_master WHERE name = 'alembic_version'"
        if self._driver.execute(tables).fetchone() is None:
            return None
        return str(self._driver.execute("SELECT version_num FROM alembic_version").fetchone()[0])

    def _migrate(self) -> None:
        with self._explained():
            version = self._version()
        if version == SCHEMA:
            return
        if version is not None and version > SCHEMA:
            raise StoreError(f"{self.name} was written by a newer heatproof; upgrade to open it")
        # Imported only when there is work for it, since that takes longer than most commands.
        from alembic import command
        from alembic.config import Config

        config = Config()
        folder = str(Path(__file__).with_name("migrations"))
        config.set_main_option("script_location", folder.replace("%", "%%"))
        with self.writing() as connection:
            config.attributes["connection"] = connection
            # Inside our transaction Alembic commits nothing, so a migration is all or none.
            if not connection.in_transaction():
                connection.begin()
            command.upgrade(config, SCHEMA)
