"""An orchestrator behind Heat's API, and what one piece of work costs it."""

import asyncio
import json
import os
import subprocess
import sys
import time
import uuid
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from pathlib import Path

import aiohttp

from tests.bench.templates import distinct
from tests.support.cli import EXECUTABLE

POLL_SHARE, SHORTEST_POLL_S, LONGEST_POLL_S = 0.05, 0.01, 1.0
_RESTING_CORES, _LOOK_S, _MOST_LOOKS = 0.3, 0.3, 100
_TICKS_PER_S = os.sysconf("SC_CLK_TCK")


@dataclass
class Cost:
    wall_s: float = 0.0
    cpu_s: float = 0.0
    began_at: float = 0.0  # By the calendar, as in the cloud's logs.


def family(pid):
    tasks = Path(f"/proc/{pid}/task").iterdir()
    children = (int(each) for task in tasks for each in (task / "children").read_text().split())
    return [pid, *(each for child in children for each in family(child))]


def cpu_of(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / _TICKS_PER_S


def memory_mib(pid, field):
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition(f"{field}:")[2].split()[0]) / 1024


def machine_cpu_s():
    """Of every process, and of the kernel."""
    user, nice, system, _, _, hard, soft = map(int, Path("/proc/stat").read_text().split()[1:8])
    return (user + nice + system + hard + soft) / _TICKS_PER_S


async def quiet():
    """Waits for the machine to rest, so that what trails one piece of work burdens no other."""
    for _ in range(_MOST_LOOKS):
        before = machine_cpu_s()
        await asyncio.sleep(_LOOK_S)
        if machine_cpu_s() - before <= _RESTING_CORES * _LOOK_S:
            return
    print("The machine is not at rest, so the next figure may be too high.", file=sys.stderr)


class Engine:
    """`url` ends with the project's id. `pids` are the processes of its API and its engine."""

    def __init__(self, name, url, pids, api, session):
        self.name, self.url, self.pids = name, url, pids
        self.api, self._session = api, session

    def _cpu_s(self):
        return sum(cpu_of(each) for pid in self.pids for each in family(pid))

    @contextmanager
    def measured(self):
        cost, cpu_s, began = Cost(began_at=time.time()), self._cpu_s(), time.perf_counter()
        yield cost
        cost.wall_s, cost.cpu_s = time.perf_counter() - began, self._cpu_s() - cpu_s

    async def send(self, method, path, body=None):
        """Returns the reply's bytes."""
        headers = {"X-Auth-Token": self.api.token}
        async with self._session.request(
            method, self.url + path, json=body, headers=headers
        ) as response:
            content = await response.read()
            assert response.status < 300, f"{self.name}: {method} {path}: {content[:500]}"
            return content

    async def wait(self, path, status):
        """Every engine is polled alike: after a twentieth of the time so far."""
        began = time.perf_counter()
        while True:
            stack = json.loads(await self.send("GET", f"{path}?resolve_outputs=false"))["stack"]
            if stack["stack_status"] == status:
                return
            assert not stack["stack_status"].endswith("FAILED"), stack["stack_status_reason"]
            pause_s = (time.perf_counter() - began) * POLL_SHARE
            await asyncio.sleep(min(max(pause_s, SHORTEST_POLL_S), LONGEST_POLL_S))

    async def begin(self, request):
        """Returns the stack's path."""
        name = f"bench-{uuid.uuid4().hex[:10]}"
        made = json.loads(await self.send("POST", "/stacks", {"stack_name": name, **request}))
        return f"/stacks/{name}/{made['stack']['id']}"

    async def create(self, request):
        await self.wait(path := await self.begin(request), "CREATE_COMPLETE")
        return path

    async def update(self, path, request):
        """Only a stack's first update, so that its earlier status cannot pass for the end."""
        await self.send("PUT", path, request)
        await self.wait(path, "UPDATE_COMPLETE")

    async def delete(self, path):
        await self.send("DELETE", path)
        await self.wait(path, "DELETE_COMPLETE")

    async def life(self, request, *, stacks=1, steps=("create", "update", "delete")):
        """The cost of each step, for this many stacks at once."""
        costs, paths = {}, [None] * stacks
        requests = [distinct(request) for _ in paths]
        work = {
            "create": lambda _, request: self.create(request),
            "update": self.update,
            "delete": lambda path, _: self.delete(path),
        }
        for step in steps:
            await quiet()
            with self.measured() as costs[step]:
                results = await asyncio.gather(*map(work[step], paths, requests))
            paths = results if step == "create" else paths
        return costs


def http_session():
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0), timeout=aiohttp.ClientTimeout(total=600)
    )


@asynccontextmanager
async def serving(cloud, api, folder, *options, config=""):
    """`heatproof serve` as a user starts it, with its state in `folder`."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "serve.toml").write_text(config)
    command = [EXECUTABLE, "serve", "--json", "--bind", "127.0.0.1:0", "--config", "serve.toml"]
    environment = {"HEATPROOF_HOME": str(folder / "state"), **cloud.environment(admin=True)}
    with (folder / f"{uuid.uuid4().hex}.log").open("w") as log:
        process = subprocess.Popen(
            [*command, *options], cwd=folder, env=environment, stdout=subprocess.PIPE, stderr=log
        )
    try:
        url = json.loads(await asyncio.to_thread(process.stdout.readline))["url"]
        async with http_session() as session:
            yield Engine("heatproof", f"{url}/v1/{api.project_id}", [process.pid], api, session)
    finally:
        process.terminate()
        process.wait()
