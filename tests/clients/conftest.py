import json
import os
import shlex
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.clients import COMMAND
from tests.support.project import Project


class Command:
    """`openstack("server stop a")` must succeed, and gives what it printed."""

    def __init__(self, process):
        self._process = process

    def _run(self, line):
        print(json.dumps(shlex.split(line)), file=self._process.stdin, flush=True)
        return json.loads(self._process.stdout.readline())

    def __call__(self, line):
        status, printed, errors = self._run(line)
        assert status == 0, f"openstack {line}\n{printed}{errors}"
        return printed

    def refused(self, line):
        status, printed, errors = self._run(line)
        assert status != 0, f"openstack {line}\n{printed}"
        return errors

    def json(self, line):
        return json.loads(self(f"{line} -f json"))

    def column(self, line, name="Name"):
        return [row[name] for row in self.json(line)]


@contextmanager
def command(login, home):
    if not (COMMAND / "bin/openstack").exists():
        pytest.skip("the openstack command is absent; `make test-clients` installs it")
    with subprocess.Popen(
        [COMMAND / "bin/python", "-P", Path(__file__).with_name("inside.py")],
        env={"PATH": os.environ["PATH"], "HOME": str(home), **login},
        cwd=home,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        yield Command(process)


@pytest.fixture(scope="module")
def home(cloud):
    project = Project(cloud)
    project.furnish()
    yield project
    project.purge()


@pytest.fixture(scope="module")
def openstack(home, tmp_path_factory):
    """The command, as a member of `home`."""
    with command(home.environment, tmp_path_factory.mktemp("member")) as member:
        yield member


@pytest.fixture(scope="module")
def admin(cloud, tmp_path_factory):
    with command(cloud.environment(admin=True), tmp_path_factory.mktemp("admin")) as operator:
        yield operator
