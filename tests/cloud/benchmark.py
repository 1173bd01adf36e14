"""The cloud's start, idle size and CPU time for each request: `python -m tests.cloud.benchmark`."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from random import Random
from statistics import median

from heatproof.cloud import control
from heatproof.cloud.core import Cloud
from heatproof.cloud.host import layout, power
from tests.cloud.world import World
from tests.support import wait_for


def measure(label, work, times=1000):
    started = time.process_time()
    for _ in range(times):
        work()
    print(f"{label:34}{(time.process_time() - started) / times * 1e6:7.0f} µs")


def measure_start(times=5):
    """From typing the command until it has returned and all three agents have been answered."""
    seconds, sizes_mib = [], []
    for _ in range(times):
        with tempfile.TemporaryDirectory() as home:
            directory, started = Path(home, "cloud"), time.monotonic()
            command = [sys.executable, "-m", "heatproof", "cloud", "up"]
            subprocess.check_output(command, env={**os.environ, "HEATPROOF_HOME": home})
            hosts = layout.hosts(directory)
            wait_for(lambda: all(host.heartbeat.exists() for host in hosts), "agents")  # noqa: B023
            seconds.append(time.monotonic() - started)
            time.sleep(3)
            pids = [control.find(directory).pid, *map(power.agent_pid, hosts)]
            pages = sum(int(Path(f"/proc/{pid}/statm").read_text().split()[1]) for pid in pids)
            sizes_mib.append(pages * os.sysconf("SC_PAGE_SIZE") / 2**20)
            control.stop(directory)
    print(f"{'ready, median and worst':34}{median(seconds):7.2f} s {max(seconds):.2f} s")
    print(f"{'idle, all four processes (RSS)':34}{max(sizes_mib):7.0f} MiB")


def main():
    measure_start()
    measure("a fresh cloud", lambda: Cloud(lambda: 0.0, Random(1)), 200)
    world = World()
    headers = {"X-Auth-Token": world.token, "OpenStack-API-Version": "compute 2.95"}

    def request(method, path, body=None):
        encoded = body and json.dumps(body).encode()
        assert world.cloud.handle(method, path, headers, encoded).status < 300
        return lambda: world.cloud.handle(method, path, headers, encoded)

    networks = [{"uuid": world.network}]
    measure("boot and build a server", lambda: (world.boot(networks=networks), world.settle()))
    server_id = world.boot(networks=networks, tags=["mark"])
    world.settle()
    measure("show a server", request("GET", f"/compute/v2.1/servers/{server_id}"))
    measure("find a server by tag", request("GET", "/compute/v2.1/servers/detail?tags=mark"))
    measure("find ports by device", request("GET", f"/network/v2.0/ports?device_id={server_id}"))
    port = {"port": {"network_id": world.network}}
    measure("create a port", request("POST", "/network/v2.0/ports", port))


if __name__ == "__main__":
    main()
