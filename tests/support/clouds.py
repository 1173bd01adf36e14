"""The two clouds that tests run against, behind one interface."""

import shlex
import subprocess
from contextlib import contextmanager
from functools import cached_property
from types import SimpleNamespace

import pytest

from tests.support import SHARED
from tests.support.api import Api
from tests.support.cli import Cli

REFERENCE_CLOUD = SHARED / "reference-cloud" / "reference-cloud"


class Cloud:
    """`name` is "local" or "reference". `environment(admin=False)` gives OS_* for a login."""

    @cached_property
    def admin(self):
        return Api(self.environment(admin=True))

    @cached_property
    def member_role_id(self):
        return self.admin.id_of("identity", "/roles", "member")

    @cached_property
    def public_network_id(self):
        [network] = self.admin.list("network", "/networks", name="public")
        return network["id"]

    @contextmanager
    def delay(self, seconds):
        """Make builds, deletes, attachments and detachments take this long."""
        self.set_delay(seconds)
        try:
            yield
        finally:
            self.set_delay(0)


class LocalCloud(Cloud):
    name = "local"

    def __init__(self, directory):
        from heatproof.cloud import control

        self.directory = directory
        self.running = control.start(directory)

    def environment(self, admin=False):
        return dict(self.running.environment(admin=admin))

    def set_delay(self, seconds):
        self.command("delay", seconds)

    @contextmanager
    def soft_delete(self):
        """Make Nova keep a deleted server, with its ports and volumes."""
        self.command("set", "soft-delete", "on")
        try:
            yield
        finally:
            self.command("set", "soft-delete", "off")

    def command(self, *arguments):
        """Run `heatproof cloud ...` on this cloud, which lives in a state folder's `cloud`."""
        home = self.directory.parent
        return Cli(home, {"HEATPROOF_HOME": str(home)}).run("cloud", *arguments)

    def stop(self):
        from heatproof.cloud import control

        control.stop(self.directory)


class ReferenceCloud(Cloud):
    name = "reference"

    def __init__(self, exclusive):
        self._exclusive = exclusive

    def environment(self, admin=False):
        words = shlex.split(self._run("env", *["admin"] * admin))
        return dict(word.split("=", 1) for word in words if word != "export")

    def set_delay(self, seconds):
        if not self._exclusive:
            pytest.skip("changes the whole reference cloud's delay; pass --exclusive to allow it")
        self._run("delay", str(seconds))

    def heat(self):
        """The real Heat's address, and the processes of its API and its engine."""
        services = {line.split()[0]: line.split() for line in self._run("status").splitlines()}
        api, engine = services["heat-api"], services["heat-engine"]
        assert api[1] == engine[1] == "up", "this needs the reference cloud with its Heat"
        return SimpleNamespace(url=f"http://{api[3]}", pids=[int(api[2]), int(engine[2])])

    def _run(self, *arguments):
        if not REFERENCE_CLOUD.exists():
            pytest.exit(f"--cloud=reference needs {REFERENCE_CLOUD}", 2)
        done = subprocess.run([REFERENCE_CLOUD, *arguments], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout
