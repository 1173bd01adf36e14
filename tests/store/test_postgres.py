"""What only a database on the far side of a network can do to us."""

import os
import signal
import time
from contextlib import suppress

import psycopg
import pytest

from heatproof.model.errors import BadInput
from heatproof.store import postgres as module
from heatproof.store.errors import StoreError
from heatproof.store.store import LEASE_S, Changes
from tests.store.kit import ROW
from tests.support import wait_for
from tests.support.cli import Cli


@pytest.fixture
def url(postgres):
    url = postgres.new_database()
    postgres.set_clock(url, -1e6)
    return url


def eventually(action):
    def attempt():
        with suppress(StoreError):
            return [action()]

    return wait_for(attempt, "the database")[0]


def test_leases_go_by_the_servers_clock(postgres, url, store, other):
    lease = store.acquire("s1")
    assert lease.until < time.time() - 9e5
    assert other.acquire("s1") is None
    postgres.set_clock(url, -1e6 + LEASE_S + 1)
    other.documents.remove("any", "transaction")
    assert other.acquire("s1").contested


def test_after_a_restart_it_connects_again_and_has_its_lease_back(postgres, store):
    lease = store.acquire("s1")
    with postgres.stopped():
        for action in (lambda: store.save(lease, Changes(), 0), lambda: store.release(lease)):
            with pytest.raises(StoreError, match="cannot use the state in postgresql://127"):
                action()
    again = eventually(lambda: store.acquire("s1"))
    assert (again.epoch, again.contested) == (2, False)


def test_a_commit_whose_answer_is_lost_is_reported_and_not_repeated(store, monkeypatch):
    lease, execute = store.acquire("s1"), module._Driver.execute

    def losing_the_answer(driver, statement, **options):
        cursor = execute(driver, statement, **options)
        if statement == "COMMIT":
            driver.close()
            raise psycopg.OperationalError("the connection is lost")
        return cursor

    with monkeypatch.context() as patch, pytest.raises(StoreError):
        patch.setattr(module._Driver, "execute", losing_the_answer)
        store.save(lease, Changes({"k": ROW}, events=store.events("s1")), 0)
    assert eventually(lambda: store.objects("s1")) == [ROW]
    assert len(store.events("s1")) == 2


def test_a_server_that_falls_silent_is_given_up(store):
    with store.database.reading() as connection:
        backend = connection.exec_driver_sql("SELECT pg_backend_pid()").scalar()
        connection.connection.driver_connection.patience_s = 0.2
    os.kill(backend, signal.SIGSTOP)
    try:
        with pytest.raises(StoreError, match="does not answer"):
            store.stack("s1")
        assert eventually(lambda: store.stack("s1")).name == "web"
    finally:
        os.kill(backend, signal.SIGCONT)


def test_a_value_too_long_is_bad_input(store):
    with pytest.raises(BadInput):
        store.documents.add("kind", "id", {}, "project", owner="x" * 300)
    assert store.documents.count("kind") == 0


@pytest.mark.exhaustive
@pytest.mark.parametrize("in_a_statement", [False, True])
def test_a_frozen_writer_loses_its_locks(store, other, in_a_statement):
    with pytest.raises(StoreError), store.database.writing() as connection:
        connection.exec_driver_sql("UPDATE stacks SET mail = 7")
        if in_a_statement:  # Sent, but for the message that ends it.
            raw = connection.connection.driver_connection.pgconn
            raw.enter_pipeline_mode()
            raw.send_query_params(b"UPDATE stacks SET mail = 8", None)
            raw.send_flush_request()
            raw.flush()
        assert eventually(lambda: other.acquire("s1"))
    assert eventually(lambda: store.news("s1")) == (0, 0)


@pytest.mark.exhaustive
def test_processes_that_start_at_once_all_migrate(tmp_path, url):
    with Cli(tmp_path, {"HEATPROOF_DB": url}) as cli:
        started = [cli.start("migrate", "--json") for _ in range(3)]
        assert len({each.wait().json["schema"] for each in started}) == 1
        assert cli.run("list", "--json").json == []
    assert not (cli.home / "state.db").exists()
