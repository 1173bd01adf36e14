"""The store: what it keeps, what it hides, and whose writes it refuses."""

import os
import sqlite3
import stat
import subprocess
import sys

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from msgspec.structs import replace

from heatproof.model.goal import Document, Goal
from heatproof.model.objects import Object
from heatproof.model.stacks import Action, Event, Operation, Place, Stack
from heatproof.store.database import Database
from heatproof.store.errors import LeaseLost, StoreError
from heatproof.store.folder import open_store
from heatproof.store.store import LEASE_S, Changes
from heatproof.store.tables import metadata

SECRET = "correct-horse-battery"
GOAL = Goal(Document("t.yaml", "text"), parameters={"password": SECRET})
ROW = Object(
    key="k", mark="k", serial=1, resource="r", type="T", default_name="n", data={"v": SECRET}
)
STARTED = Event(at=0, operation=1, resource=None, status="CREATE_IN_PROGRESS")


def stack(id="s1"):
    operation = Operation(number=1, action=Action.CREATE, goal=1, started_at=0)
    return Stack(
        id=id, name="web", place=Place("url", None, "p"), created_at=0, operation=operation
    )


@pytest.fixture
def store(tmp_path):
    with open_store(tmp_path / "state") as store:
        assert store.add(stack(), GOAL, STARTED)
        yield store


@pytest.fixture
def other(tmp_path, store):
    with open_store(tmp_path / "state") as other:
        yield other


def test_the_migrations_build_the_declared_tables():
    with Database(None).reading() as connection:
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


def test_a_dead_engines_lease_is_free_at_once(tmp_path, store):
    script = (
        "import os, pathlib, sys; from heatproof.store.folder import open_store\n"
        "with open_store(pathlib.Path(sys.argv[1])) as store: os._exit(not store.acquire('s1'))"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path / "state"], check=True)
    lease = store.acquire("s1")
    assert (lease.epoch, lease.contested) == (2, False)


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
