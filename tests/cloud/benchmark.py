"""The core's speed, in CPU time: `python -m tests.cloud.benchmark`."""

import json
import time
from random import Random

from heatproof.cloud.core import Cloud
from tests.cloud.world import World


def measure(label, work, times=1000):
    started = time.process_time()
    for _ in range(times):
        work()
    print(f"{label:34}{(time.process_time() - started) / times * 1e6:7.0f} µs")


def main():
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
