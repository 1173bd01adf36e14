"""Rotating the key, trimming events and purging, on both databases."""

import itertools
from contextlib import contextmanager

import pytest
from msgspec.structs import replace

from heatproof.model.stacks import Action, Operation, Progress
from heatproof.store import pruning
from heatproof.store.engines import Engine
from heatproof.store.errors import StoreError
from heatproof.store.folder import open_store
from heatproof.store.rotation import rotate_key
from heatproof.store.store import Changes
from tests.store.kit import GOAL, ROW, STARTED, stack


class Killed(BaseException):
    pass


def kill_after_commit(database, number):
    commits, writing = itertools.count(1), database.writing

    @contextmanager
    def dying():
        with writing() as connection:
            yield connection
        if next(commits) == number:
            raise Killed

    database.writing = dying


@pytest.mark.parametrize("commit", [1, 5])
def test_a_rotation_survives_a_kill_and_writers_that_know_nothing_of_it(
    tmp_path, opened, store, commit
):
    rows = {f"k{n:03}": replace(ROW, key=f"k{n:03}") for n in range(120)}
    lease, key = store.acquire("s1"), tmp_path / "state" / "key"
    store.save(lease, Changes(rows), 0)
    store.documents.add("kind", "id", "text", "project")
    old, exported = key.read_bytes(), store.vouch("exported")
    with pytest.raises(Killed), opened() as rotating:
        kill_after_commit(rotating.database, commit)
        rotate_key(rotating)
    assert store.objects("s1") == list(rows.values())
    with opened() as rotating:
        [retired] = rotate_key(rotating).retired
    store.save(lease, Changes({"k000": rows["k000"]}), 0)
    assert retired.read_bytes() == old and old not in key.read_bytes()
    with opened() as fresh:
        assert fresh.vouched(exported, str) == "exported"
    retired.unlink()
    with opened() as fresh:
        assert (fresh.objects("s1"), fresh.goal("s1", 1)) == (list(rows.values()), GOAL)
        assert (fresh.stack("s1"), fresh.documents.find("kind", str)) == (stack(), ["text"])
    key.write_bytes(old)
    with pytest.raises(StoreError, match="another key"), opened():
        pass


def test_a_rotation_waits_until_every_engine_has_the_key(tmp_path, url, store):
    key, copy = tmp_path / "state" / "key", tmp_path / "copy"
    copy.write_bytes(key.read_bytes())
    with open_store(tmp_path / "far", copy, url or str(key.with_name("state.db"))) as far:

        def report():
            keys = tuple(far.seal.key_ids())
            far.engines.report(Engine(far.presence.announce(), "far", 0, far.now() + 600, keys))

        report()
        with pytest.raises(StoreError, match="engines on far do not have the new key"):
            rotate_key(store)
        copy.write_bytes(key.read_bytes())
        report()
        rotate_key(store)
        assert far.stack("s1") == stack()


def end(store, id, action=Action.DELETE, at=100.0):
    ended = Operation(number=2, action=action, goal=None, started_at=at, progress=Progress.COMPLETE)
    return store.change(read := store.stack(id), replace(read, operation=ended), [])


def test_trimming_spares_a_running_operations_events_and_fresh_ones(store):
    fresh = replace(STARTED, at=store.now())
    running = store.change(read := store.stack("s1"), read, [STARTED] * 9 + [fresh] * 4)
    assert pruning.trim_events(store, running, 3) and len(store.events("s1")) == 14
    ended, ids = end(store, "s1", Action.UPDATE), [event.id for event in store.events("s1")]
    assert not pruning.trim_events(store, ended, 6)
    assert [event.id for event in store.events("s1")] == ids[-6:]
    assert pruning.trim_events(store, ended, 3)
    assert [event.id for event in store.events("s1")] == ids[-4:]


def test_a_purge_takes_only_what_is_old_and_settled(store):
    for id in ("old", "recent", "in-doubt", "trusted", "owning"):
        store.add(stack(id, id), GOAL, STARTED)
        if id == "owning":
            store.save(lease := store.acquire(id), Changes({"k": ROW}), 0)
            store.release(lease)
        end(store, id, at=300.0 if id == "recent" else 100.0)
    store.save(lease := store.acquire("in-doubt"), Changes(), store.now() + 3600)
    store.release(lease)
    store.documents.add("trust", "t", {}, "p", "trusted")
    assert pruning.purge(store, 200.0, "another project") == (0, 0)
    assert pruning.purge(store, 200.0) == (1, 3)
    left = {*store.stack_ids(None, or_deleted=True)}
    assert (left, store.events("old")) == ({"s1", "recent", "in-doubt", "trusted", "owning"}, [])
