"""Rows in memory, with indexes and an undo log.

A row is a dict of JSON values. Change one only through its table, and replace a nested list or
dict instead of editing it: the undo log keeps shallow copies. Fields that start with an underscore
are bookkeeping and never reach a client.
"""

from collections.abc import Collection, Iterable
from typing import Any

Row = dict[str, Any]


def _keys(value: Any) -> Iterable[str]:
    if not value:
        return ()
    return value if type(value) is list else (value,)


def public(row: Row) -> Row:
    """A copy of the row without its bookkeeping."""
    return {field: value for field, value in row.items() if field[0] != "_"}


class Journal:
    """What the open transaction has touched: each row, and a copy of how it was before."""

    def __init__(self) -> None:
        self.touched: dict[tuple[str, str], tuple[Row, Row | None]] = {}
        self.serial = 0


class Table:
    """The rows of one kind, by id. `_serial` in each row gives the order of creation."""

    def __init__(self, kind: str, indexed: Iterable[str], journal: Journal) -> None:
        self.kind = kind
        self.rows: dict[str, Row] = {}
        self.indexes: dict[str, dict[str, dict[str, Row]]] = {field: {} for field in indexed}
        self._journal = journal

    def __getitem__(self, row_id: str) -> Row:
        return self.rows[row_id]

    def get(self, row_id: str) -> Row | None:
        return self.rows.get(row_id)

    def where(self, field: str, key: str) -> Collection[Row]:
        """A live view of the rows with that key: copy it before changing them in a loop."""
        bucket = self.indexes[field].get(key)
        return bucket.values() if bucket else ()

    def first(self, field: str, key: str) -> Row | None:
        return next(iter(self.where(field, key)), None)

    def add(self, row: Row) -> Row:
        self._journal.serial += 1
        row["_serial"] = self._journal.serial
        row["_kind"] = self.kind
        self._journal.touched.setdefault((self.kind, row["id"]), (row, None))
        self.load(row)
        return row

    def update(self, row: Row, changes: Row | None = None, /, **more: Any) -> None:
        if changes:
            more.update(changes)
        self._remember(row)
        for field, value in more.items():
            if field in self.indexes and value != row.get(field):
                self._unindex(field, row)
                row[field] = value
                self._index(field, row)
        row.update(more)

    def put(self, row: Row) -> None:
        """Add the row, or update the one with its id."""
        if existing := self.get(row["id"]):
            self.update(existing, row)
        else:
            self.add(row)

    def remove(self, row: Row) -> None:
        self._remember(row)
        self.unload(row)

    def remove_where(self, field: str, key: str) -> None:
        for row in list(self.where(field, key)):
            self.remove(row)

    def load(self, row: Row) -> None:
        """Insert outside any transaction."""
        self.rows[row["id"]] = row
        for field in self.indexes:
            self._index(field, row)

    def unload(self, row: Row) -> None:
        """Remove outside any transaction."""
        del self.rows[row["id"]]
        for field in self.indexes:
            self._unindex(field, row)

    def _remember(self, row: Row) -> None:
        key = (self.kind, row["id"])
        if key not in self._journal.touched:
            self._journal.touched[key] = (row, row.copy())

    def _index(self, field: str, row: Row) -> None:
        for key in _keys(row.get(field)):
            self.indexes[field].setdefault(key, {})[row["id"]] = row

    def _unindex(self, field: str, row: Row) -> None:
        index = self.indexes[field]
        for key in _keys(row.get(field)):
            if bucket := index.get(key):
                bucket.pop(row["id"], None)
                if not bucket:
                    del index[key]


class Kind:
    """Declares a table, and the fields that its rows can be looked up by.

    A list is indexed by its items. Empty values are not indexed. The name of the attribute is the
    name of the kind, and is part of the file format.
    """

    def __init__(self, *indexed: str) -> None:
        self.indexed = indexed

    def __get__(self, tables: object, owner: type) -> Table:
        raise AttributeError("`State` puts a table in the place of each declaration")
