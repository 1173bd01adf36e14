"""A PostgreSQL server of the tests' own, on a free port."""

import os
import pwd
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import psycopg
import pytest

from tests.support import wait_for

PASSWORD = "the-databases-password"
# It comes before the real one in the search path, so that a test can set the server's clock.
_CLOCK = """
    CREATE OR REPLACE FUNCTION clock_timestamp() RETURNS timestamptz LANGUAGE sql
    AS $$ SELECT pg_catalog.clock_timestamp() + interval '{} seconds' $$"""


class PostgresServer:
    def __init__(self, synced=False):
        self._synced = synced

    def __enter__(self):
        debians = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
        if not (initdb := debians[-1] if debians else shutil.which("initdb")):
            pytest.skip("PostgreSQL's server is not installed (Debian's package: postgresql)")
        self._programs, self._folder = Path(initdb).parent, Path(tempfile.mkdtemp())
        self._as = {"cwd": self._folder}
        if os.getuid() == 0:  # It refuses to run as root.
            nobody = pwd.getpwnam("nobody")
            os.chown(self._folder, nobody.pw_uid, nobody.pw_gid)
            self._as |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        options = ["--no-sync", "--no-locale", "--encoding=UTF8", "--auth=trust", "--username=me"]
        subprocess.run([initdb, *options, "data"], check=True, stdout=subprocess.PIPE, **self._as)
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self._folder)

    def start(self):
        settings = {
            "port": self.port,
            "listen_addresses": "127.0.0.1",
            "unix_socket_directories": "",
            "fsync": "on" if self._synced else "off",  # What the kernel has outlasts any kill.
        }
        options = [f"--{name}={value}" for name, value in settings.items()]
        log = self._folder / "log"
        with log.open("a") as file:
            command = [self._programs / "postgres", "-D", "data", *options]
            self._process = subprocess.Popen(command, stderr=file, **self._as)
        self.pid = self._process.pid

        def answers():
            assert self._process.poll() is None, log.read_text()
            try:
                return self.run(self._url("postgres"), "SELECT 1")
            except psycopg.OperationalError:
                return False

        wait_for(answers, "PostgreSQL")

    def stop(self):
        """As in a crash."""
        self._process.send_signal(signal.SIGQUIT)
        self._process.wait()

    @contextmanager
    def stopped(self):
        self.stop()
        try:
            yield
        finally:
            self.start()

    def _url(self, name):
        return f"postgresql://me:{PASSWORD}@127.0.0.1:{self.port}/{name}"

    def new_database(self):
        """Its URL. It is a schema, which takes a hundredth of the time to make."""
        name = f"test_{secrets.token_hex(4)}"
        self.run(self._url("postgres"), f"CREATE SCHEMA {name}")
        return f"{self._url('postgres')}?options=-csearch_path%3D{name},pg_catalog"

    def run(self, url, statement):
        with psycopg.connect(url, autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def set_clock(self, url, ahead_s):
        """Call it before anything connects, and again at will."""
        self.run(url, _CLOCK.format(ahead_s))
