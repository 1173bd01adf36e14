"""The fixture, as another project would use it."""

import os
import subprocess
import sys

import pytest

from heatproof.cloud.testing import private_cloud

THEIR_TEST = """
import openstack

def test_a_network(heatproof_cloud):
    connection = openstack.connect()
    connection.network.create_network(name="mine")
    assert {each.name for each in connection.network.networks()} == {"public", "private", "mine"}
"""


def test_it_needs_one_line_and_leaves_nothing(tmp_path):
    (tmp_path / "test_theirs.py").write_text(THEIR_TEST)
    command = [sys.executable, "-m", "pytest", "--basetemp", tmp_path / "tmp"]
    command += ["-p", "no:looptime_plugin"]  # See pyproject.toml.
    environment = {**os.environ, "OS_CLOUD": "production"}
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
    assert list(tmp_path.glob("tmp/*/cloud")) and not list(tmp_path.glob("tmp/*/cloud/cloud.db"))


def test_it_never_takes_over_a_cloud(tmp_path):
    (tmp_path / "cloud").mkdir()
    (tmp_path / "cloud" / "cloud.db").write_text("mine")
    with pytest.raises(FileExistsError), private_cloud(tmp_path):
        pass
    assert (tmp_path / "cloud" / "cloud.db").read_text() == "mine"
