"""The state in SQLite, for one machine."""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from sqlalchemy import Connection, create_engine
from sqlalchemy.exc import DBAPIError, IntegrityError
from sqlalchemy.pool import StaticPool

from heatproof.store.database import FENCE, Database
from heatproof.store.errors import StoreError

_BUSY_TIMEOUT_S = 30


class Sqlite(Database):
    """With no path it lives in memory."""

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
        self._migrate()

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
        with self._explained():
            self._driver.execute("BEGIN IMMEDIATE")
            try:
                if self.on_key:
                    self._check_fence(*self._driver.execute(FENCE).fetchone())
                yield self._connection
                self._driver.execute("COMMIT")
            finally:
                if self._driver.in_transaction:
                    self._driver.execute("ROLLBACK")

    def alone(self) -> AbstractContextManager[Connection]:
        return self.writing()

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
        with self._explained():
            if self._driver.execute(tables).fetchone() is None:
                return None
            [version] = self._driver.execute("SELECT version_num FROM alembic_version").fetchone()
        return str(version)
