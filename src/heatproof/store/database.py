"""What the store needs of a database, and the migrations that both kinds share."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path

from sqlalchemy import Connection

from heatproof.store import tables
from heatproof.store.errors import StoreError

SCHEMA = "0003"
FENCE = "SELECT (SELECT version_num FROM alembic_version), (SELECT key_id FROM current_key)"


class Database(ABC):
    """One connection, for one thread. A failure is a `StoreError`, with a plain message."""

    name: str  # Fit to print.
    found_schema: str | None = None  # Before it was migrated.
    # Given the current key's id as each transaction starts. That stays current until its end.
    on_key: Callable[[str], None] | None = None

    @abstractmethod
    def reading(self) -> AbstractContextManager[Connection]:
        """Each statement sees all that was committed before it."""

    @abstractmethod
    def writing(self) -> AbstractContextManager[Connection]:
        """A transaction. Only the rows that it has changed are sure to stay as they are."""

    @abstractmethod
    def alone(self) -> AbstractContextManager[Connection]:
        """A transaction that waits for all the others, and that they wait for."""

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def _version(self) -> str | None: ...

    def now(self) -> float:
        return time.time()

    def _check_fence(self, version: str, key_id: str) -> None:
        self._check_version(version)
        if self.on_key:
            self.on_key(key_id)

    def _check_version(self, version: str | None) -> None:
        if version is not None and version > SCHEMA:
            raise StoreError(f"{self.name} was written by a newer heatproof; upgrade to open it")

    def _migrate(self) -> None:
        try:
            self.found_schema = self._version()
            self._check_version(self.found_schema)
            if self.found_schema != SCHEMA:
                self._upgrade()
        except StoreError:
            self.close()
            raise

    def _upgrade(self) -> None:
        with self.alone() as connection:
            self._check_version(version := self._version())
            # Inside our transaction Alembic commits nothing, so a migration is all or none.
            if not connection.in_transaction():
                connection.begin()
            if version is None:
                _create(connection)
            else:
                migrate(connection, SCHEMA)


def _create(connection: Connection) -> None:
    tables.metadata.create_all(connection, checkfirst=False)
    connection.exec_driver_sql("CREATE TABLE alembic_version (version_num VARCHAR(32) PRIMARY KEY)")
    connection.exec_driver_sql(f"INSERT INTO alembic_version VALUES ('{SCHEMA}')")


def migrate(connection: Connection, schema: str) -> None:
    # Imported only when there is work for it, since that takes longer than most commands.
    from alembic import command
    from alembic.config import Config

    config = Config()
    folder = str(Path(__file__).with_name("migrations"))
    config.set_main_option("script_location", folder.replace("%", "%%"))
    config.attributes["connection"] = connection
    command.upgrade(config, schema)
