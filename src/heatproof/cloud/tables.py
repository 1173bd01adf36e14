"""Rows in memory, with indexes and an undo log.

A row is a dict of JSON values. Change one only through its table, and replace a nested list or
dict instead of editing it: the undo log keeps shallow copies. Fields that start with an underscore
are bookkeeping and never reach a client.
"""

from collections.abc import Collection, Iterable
from typing import Any

Row = dict[str, Any]

_NEUTRON = ("project_id", "name", "description")

# Each kind of row, and the fields it can be looked up by. A list is indexed by its items.
# Empty values are not indexed.
KINDS: dict[str, tuple[str, ...]] = {
    "settings": (),
    "jobs": ("queue",),
    "faults": ("kind",),
    "quotas": (),
    "logins": (),
    "projects": ("name",),
    "users": ("name",),
    "roles": ("name",),
    "assignments": ("user_id", "project_id"),
    "application_credentials": ("user_id",),
    "tokens": ("user_id",),
    "images": (),
    "deleted_images": (),
    "networks": (*_NEUTRON, "_public"),
    "subnets": (*_NEUTRON, "network_id"),
    "ports": (
        *_NEUTRON,
        *("network_id", "device_id", "mac_address", "security_groups", "_subnets", "_addresses"),
    ),
    "routers": _NEUTRON,
    "floatingips": (*_NEUTRON, "port_id", "router_id"),
    "security_groups": (*_NEUTRON, "_default_of"),
    "security_group_rules": (*_NEUTRON, "security_group_id", "remote_group_id", "_identity"),
    "volume_types": ("name",),
    "volumes": ("project_id", "name", "volume_type_id", "_metadata"),
    "snapshots": ("project_id", "name", "volume_id", "_metadata"),
    "backups": ("project_id", "name", "volume_id", "parent_id"),
    "volume_attachments": ("server_id", "volume_id"),
    "hosts": (),
    "flavors": (),
    "keypairs": ("user_id",),
    "server_groups": ("project_id",),
    "servers": ("project_id", "_name", "tags", "group_id", "host"),
}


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

    def __init__(self, kind: str, journal: Journal) -> None:
        self.kind = kind
        self.rows: dict[str, Row] = {}
        self.indexes: dict[str, dict[str, dict[str, Row]]] = {field: {} for field in KINDS[kind]}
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
