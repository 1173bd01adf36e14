"""The real processes and folders: agents, power switches, leases and the quarantine."""

import os
import signal
from pathlib import Path

import pytest

from heatproof.cloud import control
from tests.support import wait_for
from tests.support.api import Api
from tests.support.cli import Cli


class Site:
    def __init__(self, home):
        self._cli = Cli(home, {"HEATPROOF_HOME": str(home)})
        self.directory = home / "cloud"
        self.admin = Api(control.start(self.directory).environment(admin=True))
        self.image = self.admin.id_of("image", "/images", "cirros")

    def run(self, *words, status=0):
        return self._cli.run("cloud", *words, "--json", status=status).json

    def show(self, host):
        shown = self.run("host", "show", host)
        return [shown[part] for part in ("guests", "disks", "quarantine")]

    def call(self, method, path, body=None):
        return self.admin.expect("compute", method, path, body, "2.95")

    def boot(self, **fields):
        server = {"name": "vm", "flavorRef": "1", "imageRef": self.image, "networks": "none"}
        server_id = self.call("POST", "/servers", {"server": server | fields})["server"]["id"]
        return server_id, self.await_status(server_id, "ACTIVE")

    def await_status(self, server_id, status):
        """Returns its host."""

        def host():
            server = self.call("GET", f"/servers/{server_id}")["server"]
            is_there = (server["status"], server["OS-EXT-STS:task_state"]) == (status, None)
            return is_there and server["OS-EXT-SRV-ATTR:host"]

        return wait_for(host, status)

    def act(self, server_id, then, **action):
        self.call("POST", f"/servers/{server_id}/action", action)
        return self.await_status(server_id, then)

    def service(self, host, **changes):
        [row] = [s for s in self.call("GET", "/os-services")["services"] if s["host"] == host]
        self.call("PUT", f"/os-services/{row['id']}", changes)

    def disk(self, host, server_id):
        [path] = (self.directory / "hosts" / host).glob(f"copies/{server_id}.*/root.disk")
        return path


@pytest.fixture
def site(tmp_path):
    yield Site(tmp_path)
    control.stop(tmp_path / "cloud", purge=True)
    assert not (tmp_path / "cloud" / "hosts").exists()


def test_nova_1713783_and_then_a_move_a_restore_and_a_delete(site):
    vm, source = site.boot()
    site.disk(source, vm).write_text("precious\n")
    others = [host for host in ("host1", "host2", "host3") if host != source]
    assert site.run("host", "kill", source)["service"]["state"] == "down"
    for host in others:
        site.service(host, status="disabled")
    assert site.act(vm, "ERROR", evacuate={}) == source
    site.run("host", "start", source)
    assert site.show(source) == [[], [vm], []]
    site.act(vm, "ACTIVE", reboot={"type": "HARD"})
    assert site.disk(source, vm).read_text().startswith("precious")

    site.service(others[0], status="enabled")
    site.run("host", "kill", source)
    assert site.act(vm, "SHUTOFF", evacuate={}) == others[0]
    assert "precious" not in site.disk(others[0], vm).read_text()
    site.run("host", "start", source)
    assert site.show(source) == [[], [], [vm]]
    site.run("quarantine", "restore", vm)
    site.act(vm, "ACTIVE", **{"os-start": None})
    assert site.disk(others[0], vm).read_text().startswith("precious")
    assert "name one of" in site.run("quarantine", "restore", vm, status=2)["error"]

    site.call("DELETE", f"/servers/{vm}")
    wait_for(lambda: not site.call("GET", "/servers")["servers"], "the delete")
    assert site.show(others[0]) == [[], [], [vm]]
    paths = [Path(disk["path"]) for disk in site.run("quarantine", "list")]
    site.run("quarantine", "empty", status=1)
    assert [path.exists() for path in paths] == [True, True]
    site.run("quarantine", "empty", "--yes")
    assert [path.exists() for path in paths] == [False, False]


def test_guests_outlive_their_agent_and_the_control_plane(site):
    vm, host = site.boot()
    before, agent = site.disk(host, vm).read_text(), site.run("host", "show", host)["agent_pid"]
    os.kill(agent, signal.SIGKILL)
    os.kill(control.find(site.directory).pid, signal.SIGKILL)
    wait_for(lambda: not control.find(site.directory), "its death")
    assert site.show(host) == [[vm], [vm], []]
    site.run("up")
    assert site.run("host", "start", host)["agent_pid"] not in (None, agent)
    site.act(vm, "PAUSED", pause=None)
    assert site.disk(host, vm).read_text() == before  # Each start adds a line.


@pytest.mark.exhaustive
def test_a_volume_has_one_writer_whatever_the_operator_says(site):
    root = {"source_type": "image", "destination_type": "volume", "volume_size": 1}
    root |= {"uuid": site.image, "boot_index": 0}
    vm, source = site.boot(imageRef="", block_device_mapping_v2=[root])
    site.run("host", "isolate", source)
    site.service(source, forced_down=True)
    destination = site.act(vm, "SHUTOFF", evacuate={})
    site.act(vm, "ERROR", **{"os-start": None})
    assert (site.show(source)[0], site.show(destination)[0]) == ([vm], [])
    site.run("host", "rejoin", source)
    site.await_status(vm, "ACTIVE")
    assert (site.show(source)[0], site.show(destination)[0]) == ([], [vm])


@pytest.mark.exhaustive
def test_a_lease_stops_the_guests_of_a_frozen_agent(site):
    site.run("set", "lease", "5")
    vm, host = site.boot()
    agent = site.run("host", "show", host)["agent_pid"]
    os.kill(agent, signal.SIGSTOP)
    wait_for(lambda: site.show(host)[0] == [], "the lease to run out")
    os.kill(agent, signal.SIGCONT)
    wait_for(lambda: site.show(host)[0] == [vm], "the guest to come back")
