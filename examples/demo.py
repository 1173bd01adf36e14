"""Builds a stack on a throw-away local cloud, kills the engine halfway, and finishes the job.

Run it with `make demo`. It ignores any cloud that you have configured.
"""

import asyncio
import os
import shlex
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from heatproof.model.requests import Outcome, Read
from heatproof.openstack.client import Client
from heatproof.openstack.config import open_client

HEATPROOF = Path(sys.executable).with_name("heatproof")
HERE = Path(__file__).parent
LISTS = [
    Read("network", "/networks", listing="networks"),
    Read("network", "/subnets", listing="subnets"),
    Read("network", "/routers", listing="routers"),
    Read("network", "/ports", listing="ports"),
    Read("network", "/floatingips", listing="floatingips"),
    Read("compute", "/servers", listing="servers"),
    Read("volume", "/volumes", listing="volumes"),
]


def say(text: str) -> None:
    print(f"\n== {text}", flush=True)


def start(command: str) -> subprocess.Popen[bytes]:
    print(f"$ heatproof {command}", flush=True)
    # A live progress view that is killed would leave the terminal without its cursor.
    environment = os.environ | {"TERM": "dumb"}
    return subprocess.Popen([HEATPROOF, *command.split()], cwd=HERE, env=environment)


def run(command: str) -> None:
    if start(command).wait() != 0:
        sys.exit(f"The demo failed: heatproof {command}")


async def holdings(cloud: Client) -> set[tuple[str, str]]:
    """The kind and id of each object, from the cloud itself rather than heatproof's records."""
    found = set()
    for read in LISTS:
        reply = await cloud.read(read)
        if reply.outcome is not Outcome.OK:
            sys.exit(f"The demo could not list {read.listing}: {reply.message}")
        for item in reply.body[read.listing]:
            if not item.get("device_owner", "").startswith("network:"):  # Neutron's own ports.
                found.add((read.path[1:-1], item["id"]))
    return found


async def show_new(cloud: Client, before: set[tuple[str, str]]) -> Counter[str]:
    counts = Counter(kind for kind, _ in await holdings(cloud) - before)
    listed = ", ".join(f"{count} {kind}" for kind, count in sorted(counts.items()))
    print(f"The cloud has gained: {listed or 'nothing'}", flush=True)
    return counts


async def demonstrate(login: dict[str, str]) -> None:
    async with open_client(None, login) as cloud:
        before = await holdings(cloud)

        say("Build a stack, and kill the engine as soon as the cloud has accepted the server")
        engine = start("up web -t web-server.yaml --yes")
        try:
            while not any(kind == "server" for kind, _ in await holdings(cloud)):
                if engine.poll() is not None:
                    sys.exit("The demo failed: the engine ended before it made a server")
                await asyncio.sleep(0.05)
        finally:
            engine.kill()
            engine.wait()
        print(f"$ kill -9 {engine.pid}")
        await show_new(cloud, before)
        run("list")

        say("Resume")
        run("resume web")
        counts = await show_new(cloud, before)
        if counts != Counter({read.path[1:-1] for read in LISTS}):
            sys.exit("The demo failed: the cloud should hold each object exactly once")

        say("Delete")
        run("down web --yes")
        if await show_new(cloud, before):
            sys.exit("The demo failed: something was left behind")
    say("Killed halfway, the stack still got each object once and left nothing behind")


def main() -> None:
    for name in [name for name in os.environ if name.startswith("OS_")]:
        del os.environ[name]
    with tempfile.TemporaryDirectory(prefix="heatproof-demo-") as home:
        os.environ["HEATPROOF_HOME"] = home
        say("Start a local cloud, slowed down so that there is time to interrupt")
        try:
            run("cloud up")
            run("cloud delay 1")
            exports = shlex.split(subprocess.check_output([HEATPROOF, "cloud", "env"], text=True))
            login = dict(word.split("=", 1) for word in exports if "=" in word)
            os.environ.update(login)
            asyncio.run(demonstrate(login))
        finally:
            subprocess.run([HEATPROOF, "cloud", "down"], stdout=subprocess.DEVNULL)


if __name__ == "__main__":
    main()
