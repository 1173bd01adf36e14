"""The SQLite file behind the tables: read whole at start, written at every commit."""

import os
import sqlite3
from collections.abc import Iterable
from pathlib import Path

import msgspec

from heatproof.cloud.tables import Row

FORMAT = 3  # `upgrade` brings older ones here.


class UnreadableState(Exception):
    """The file is damaged, or is in a format that this version does not know."""


class Disk:
    def __init__(self, path: Path) -> None:
        # SQLite gives its side files the permissions of the main one.
        os.close(os.open(path, os.O_CREAT | os.O_RDWR, 0o600))
        self._path = path
        self.format = FORMAT
        self._connection = sqlite3.connect(path)

    def read(self) -> list[tuple[str, Row]]:
        """Every row with its kind, oldest first."""
        try:
            self._prepare()
            stored = self._connection.execute("SELECT kind, body FROM rows").fetchall()
            rows = [(kind, msgspec.json.decode(body)) for kind, body in stored]
        except (sqlite3.DatabaseError, msgspec.DecodeError) as error:
            raise UnreadableState(f"cannot read {self._path}: {error}") from error
        return sorted(rows, key=lambda pair: pair[1]["_serial"])

    def write(self, changes: Iterable[tuple[str, str, Row | None]]) -> None:
        """Store rows by kind and id, all or none. None deletes."""
        with self._connection as connection:
            for kind, row_id, row in changes:
                if row is None:
                    connection.execute("DELETE FROM rows WHERE kind = ? AND id = ?", (kind, row_id))
                else:
                    body = msgspec.json.encode(row).decode()
                    connection.execute("REPLACE INTO rows VALUES (?, ?, ?)", (kind, row_id, body))
            if self.format != FORMAT:  # The first write is the upgrade.
                connection.execute(f"PRAGMA user_version = {FORMAT}")
        self.format = FORMAT

    def close(self) -> None:
        self._connection.close()

    def _prepare(self) -> None:
        (found,) = self._connection.execute("PRAGMA user_version").fetchone()
        if not 0 <= found <= FORMAT:
            raise UnreadableState(
                f"{self._path} is in format {found}, and this version reads up to {FORMAT}"
            )
        self.format = found or FORMAT
        # A commit survives any death of the process. A power cut may lose the last few, whole.
        self._connection.executescript(f"""
            PRAGMA journal_mode = WAL;
            PRAGMA synchronous = NORMAL;
            CREATE TABLE IF NOT EXISTS rows (
                kind TEXT NOT NULL, id TEXT NOT NULL, body TEXT NOT NULL, PRIMARY KEY (kind, id)
            );
            PRAGMA user_version = {self.format};
        """)
