"""Puts the state under a new key. Engines may run meanwhile, and a second run ends a killed one.

    add a key to the file -> engines have it -> make it current -> seal again -> retire the old

Every transaction reads which key is current, so after the switch nothing more is sealed with the
old one, even by an engine that was frozen.
"""

import fcntl
import os
import time
from pathlib import Path
from typing import Any, NamedTuple

from sqlalchemy import Table, func, select, tuple_, update

from heatproof.store.engines import REPORT_S
from heatproof.store.errors import StoreError
from heatproof.store.sealing import HEADER_BYTES, KeyFile, id_of, key_id_in, read_keys, write_keys
from heatproof.store.store import Store
from heatproof.store.tables import current_key, metadata

_BATCH = 50


class Rotated(NamedTuple):
    key_id: str
    records: int
    retired: list[Path]


def rotate_key(store: Store) -> Rotated:
    seal = store.seal
    assert isinstance(seal, KeyFile)
    path = seal.path.resolve()
    with path.with_name(f".{path.name}.lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if len(keys := read_keys(path)) == 1:
            keys.append(os.urandom(32))
            write_keys(path, keys, like=path)
        *old, new = keys
        key_id = id_of(new)
        _wait_for_engines(store, key_id, path)
        with store.database.alone() as connection:
            connection.execute(update(current_key), {"key_id": key_id})
        seal.use(key_id)
        tables = [table for table in metadata.sorted_tables if "sealed" in table.c]
        records = sum(_seal_again(store, table) for table in tables)
        if key_id_in(seal.header) != key_id:
            raise StoreError("another rotation has overtaken this one")
        retired = [path.with_name(f"{path.name}.{id_of(key)}") for key in old]
        for key, place in zip(old, retired, strict=True):  # Earlier backups need it.
            write_keys(place, [key], like=path)
        write_keys(path, [new], like=path)
    return Rotated(key_id, records, retired)


def _wait_for_engines(store: Store, key_id: str, path: Path) -> None:
    """An engine reads its key file for each report, so a second report from now is proof."""
    since = store.now()
    while lacking := [e for e in store.engines.up(store.now()) if key_id not in e.key_ids]:
        if hosts := sorted({each.host for each in lacking if each.seen_at > since + REPORT_S / 2}):
            raise StoreError(
                f"engines on {', '.join(hosts)} do not have the new key yet; "
                f"copy {path} over their key file, and run this again"
            )
        time.sleep(0.2)


def _seal_again(store: Store, table: Table) -> int:
    seal, columns, count = store.seal, list(table.primary_key), 0
    key = tuple_(*columns)
    old = select(table.c.sealed, *columns).order_by(*columns).limit(_BATCH)
    old = old.where(func.substr(table.c.sealed, 1, HEADER_BYTES) != seal.header)
    header, last = seal.header, tuple[Any, ...]()
    while seal.header == header:
        with store.database.writing() as connection:
            # Waiting for one row while holding others could deadlock with an engine.
            batch = old.where(key > last) if last else old
            rows = connection.execute(batch.with_for_update(skip_locked=True)).all()
            for sealed, *names in rows:
                this = [column == name for column, name in zip(columns, names, strict=True)]
                connection.execute(update(table).where(*this), {"sealed": seal.again(sealed)})
            if not rows and connection.execute(old).first() is None:
                break
        count, last = count + len(rows), tuple(rows[-1][1:]) if rows else ()
        time.sleep(0.01 if rows else 0.2)  # SQLite's lock has no queue, and engines want it too.
    return count
