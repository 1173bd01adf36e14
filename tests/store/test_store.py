"""The store: what it keeps, what it hides, and whose writes it refuses."""

import os
import sqlite3
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from msgspec.structs import replace

from heatproof.model.errors import BadInput
from heatproof.model.stacks import Action
from heatproof.store import database
from heatproof.store.errors import LeaseLost, StoreError
from heatproof.store.folder import open_store
from heatproof.store.store import LEASE_S, Changes
from heatproof.store.tables import metadata
from tests.store.kit import GOAL, ROW, SECRET, STARTED, stack


def test_the_migrations_build_the_declared_tables(opened, monkeypatch):
    """A new database is made from the declarations, and only an older one is migrated."""
    monkeypatch.setattr(database, "_create", lambda each: database.migrate(each, database.SCHEMA))
    with opened() as store, store.database.reading() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


def test_what_is_saved_is_read_back_and_is_private(tmp_path, store, other):
    store.save(store.acquire("s1"), Changes(rows={"k": ROW}), 0)
    assert (other.goal("s1", 1), other.objects("s1")) == (GOAL, [ROW])
    for path in [tmp_path / "state", *(tmp_path / "state").rglob("*")]:
        assert not stat.S_IMODE(path.stat().st_mode) & 0o077, path
        assert path.is_dir() or SECRET.encode() not in path.read_bytes(), path


def test_a_name_is_taken_once(store):
    assert not store.add(stack("s2"), GOAL, STARTED)
    assert [each.id for each in store.live_stacks()] == ["s1"]


def test_an_engine_that_was_replaced_can_record_nothing(store, other):
    lease = store.acquire("s1")
    assert other.acquire("s1") is None
    later = store.now() + LEASE_S + 1
    other.now = lambda: later
    assert other.acquire("s1").contested
    with pytest.raises(LeaseLost):
        store.save(lease, Changes(rows={"k": ROW}, events=[STARTED]), 0)
    assert (other.objects("s1"), len(other.events("s1"))) == ([], 1)


def test_a_dead_engines_lease_is_free_at_once_but_only_where_its_lock_is(tmp_path, url, store):
    script = (
        "import os, pathlib, sys; from heatproof.store.folder import open_store\n"
        "with open_store(pathlib.Path(sys.argv[1]), None, sys.argv[2]) as store:\n"
        "    os._exit(not store.acquire('s1'))"
    )
    home = tmp_path / "state"
    subprocess.run([sys.executable, "-c", script, home, url], check=True)
    with open_store(tmp_path / "far", home / "key", url or str(home / "state.db")) as far:
        far.now = store.now = lambda: 0.0  # The lease has not run out.
        assert far.acquire("s1") is None
        lease = store.acquire("s1")
        assert (lease.epoch, lease.contested) == (2, False)


def test_a_lease_that_is_renewed_at_the_last_instant_is_not_taken(store, other, monkeypatch):
    lease, writing = store.acquire("s1"), other.database.writing
    later = store.now() + LEASE_S + 1
    store.now = other.now = lambda: later

    def renewing_first():
        store.save(lease, Changes(), 0)
        return writing()

    monkeypatch.setattr(other.database, "writing", renewing_first)
    assert other.acquire("s1") is None


def test_of_racers_one_gets_each_lease_and_no_change_or_event_is_missed(opened, store):
    def race(_):
        epochs = []
        with opened() as own:
            for _ in range(15):
                if lease := own.acquire("s1"):
                    epochs.append(lease.epoch)
                    own.release(lease)
                while not own.change(read := own.stack("s1"), read, [STARTED, STARTED]):
                    pass
        return epochs

    followed = []
    with ThreadPoolExecutor(3) as pool:
        racers = [pool.submit(race, n) for n in range(3)]
        ended = False
        while not ended:
            ended = not wait(racers, 0.001).not_done
            followed += [event.id for event in store.events("s1", max(followed, default=0))]
    epochs = sorted(epoch for racer in racers for epoch in racer.result())
    assert epochs == list(range(1, len(epochs) + 1))
    assert (store.stack("s1").revision, len(followed)) == (45, 91)


def test_text_that_a_database_dislikes_is_no_failure(store):
    row = replace(ROW, aliases=("a\0b", os.urandom(4000).hex()))
    changes = Changes({"k": row}, events=[replace(STARTED, reason="a\0b")], aliased=[row])
    store.save(store.acquire("s1"), changes, 0)
    assert store.objects("s1") == [row]
    assert store.events("s1")[-1].reason in ("a\0b", "a\ufffdb")
    assert store.find("web\0") is None


@pytest.mark.parametrize(
    ("key", "message"), [(None, "is missing"), ("A" * 43 + "=", "another key")]
)
def test_another_key_is_refused_even_with_no_stacks(tmp_path, url, key, message):
    url = url or f"sqlite:///{tmp_path}/shared.db"
    if key:
        (tmp_path / "key").write_text(key)
    with ExitStack() as stores:
        stores.enter_context(open_store(tmp_path / "first", None, url))
        with pytest.raises(StoreError, match=message):
            stores.enter_context(open_store(tmp_path / "second", tmp_path / "key", url))


@pytest.mark.parametrize("url", [
    "postgresql://me:hunter2@127.0.0.1:{port}/absent",
    "postgresql://127.0.0.1:{port}/absent?password=hunter2",
    "postgresql://me:a@hunter2@127.0.0.1:{port}/absent",
    "postgresql://me:hunter2/a@127.0.0.1:{port}/absent",
    "postgresql://me:hunter2%zz@127.0.0.1:{port}/absent",
    "postgresql://me:hunter2",
    "postgresql:/me:hunter2@127.0.0.1/absent",
    "mysql://me:hunter2@127.0.0.1/absent",
    "host=127.0.0.1 password=hunter2",
])  # fmt: skip
def test_no_message_quotes_a_password(tmp_path, postgres, url):
    url = url.format(port=postgres.port)
    with pytest.raises((StoreError, BadInput)) as refusal, open_store(tmp_path, None, url):
        pass
    assert "hunter2" not in str(refusal.value)


def test_a_commit_that_a_cancel_overtook_writes_nothing(store, other):
    lease, read = store.acquire("s1"), store.stack("s1")
    cancelled = replace(read, operation=replace(read.operation, number=2, action=Action.ROLLBACK))
    assert other.change(read, cancelled, [])
    committed = replace(read, operation=replace(read.operation, committed=True))
    assert store.save(lease, Changes(rows={"k": ROW}), 0, (read, committed)) is None
    assert (store.objects("s1"), store.stack("s1").operation.action) == ([], Action.ROLLBACK)


def newer_schema(folder):
    with sqlite3.connect(folder / "state.db") as connection:
        connection.execute("UPDATE alembic_version SET version_num = '9999'")
    connection.close()


@pytest.mark.parametrize(("spoil", "message"), [
    (lambda folder: (folder / "key").unlink(), "is missing"),
    (lambda folder: (folder / "key").write_text("A" * 43 + "="), "another key"),
    (lambda folder: (folder / "key").write_text("hello"), "does not hold a key"),
    (lambda folder: (folder / "state.db").write_bytes(os.urandom(8192)), "not a database"),
    (newer_schema, "newer heatproof"),
])  # fmt: skip
def test_state_that_cannot_be_read_says_why_and_is_left_alone(tmp_path, spoil, message):
    with open_store(tmp_path) as store:
        store.add(stack(), GOAL, STARTED)
    spoil(tmp_path)
    before = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(StoreError, match=message), open_store(tmp_path):
        pass
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == before
