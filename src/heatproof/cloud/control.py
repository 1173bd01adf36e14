"""Start, find and stop the local cloud's background processes. It is cheap to import."""

import json
import os
import shutil
import signal
import time
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from heatproof.cloud import processes
from heatproof.cloud.host import layout
from heatproof.cloud.processes import PATIENCE_S, CloudError

__all__ = ["CloudError", "Running", "find", "start", "stop"]

DATABASE = "cloud.db"
ALIVE = "alive.lock"
RUNNING = "running.json"  # Valid only while ALIVE is locked.
PORT = "port"
LOG = "cloud.log"


@dataclass(frozen=True)
class Running:
    pid: int
    url: str  # As the catalog gives it.
    passwords: dict[str, str] = field(repr=False)
    local_url: str = ""  # If this machine reaches it by another.

    def environment(self, admin: bool = False) -> dict[str, str]:
        """The OS_* variables for a password login."""
        name = "admin" if admin else "demo"
        return {
            "OS_AUTH_URL": f"{self.url}/identity/v3",
            "OS_IDENTITY_API_VERSION": "3",
            "OS_REGION_NAME": "RegionOne",
            "OS_USERNAME": name,
            "OS_PASSWORD": self.passwords[name],
            "OS_PROJECT_NAME": name,
            "OS_USER_DOMAIN_NAME": "Default",
            "OS_PROJECT_DOMAIN_NAME": "Default",
        }

    def publish(self, directory: Path) -> None:
        layout.write_whole(directory / RUNNING, json.dumps(asdict(self)).encode())


def find(directory: Path) -> Running | None:
    if not processes.is_alive(directory / ALIVE):
        return None
    try:
        return Running(**json.loads((directory / RUNNING).read_text()))
    except FileNotFoundError:  # It is still starting.
        return None


def start(directory: Path, bind: str = "", url: str = "") -> Running:
    """Start the cloud whose state is in this directory, unless it is up already.

    `bind` is HOST:PORT, where port 0 means any. `url` is what clients are told, if not that.
    """
    try:
        directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        with processes.turn(directory / "control.lock"):
            return _await_ready(directory) or _spawn(directory.resolve(), bind, url)
    except OSError as error:
        raise CloudError(f"cannot start the local cloud: {error}") from error


def stop(directory: Path, purge: bool = False, keep_guests: bool = False) -> bool:
    """Stop the cloud, and with `purge` discard its state. Returns whether it was up."""
    from heatproof.cloud.host import power

    if not directory.is_dir():
        return False
    with processes.turn(directory / "control.lock"):
        running = _await_ready(directory)
        if running:
            with suppress(ProcessLookupError):
                os.kill(running.pid, signal.SIGKILL)  # Every change is already on disk.
            processes.kill(directory / ALIVE, f"the local cloud (process {running.pid})")
        (directory / RUNNING).unlink(missing_ok=True)
        for host in layout.hosts(directory):
            with suppress(*[CloudError] * purge):  # A guest ends with its folder.
                power.shut_down(host, keep_guests and not purge)
        if purge:
            # They are ending by themselves, and would remove their files from under `rmtree`.
            for lock in list(layout.shared(directory, layout.SWITCHES).glob("*.lock")):
                with suppress(FileNotFoundError):
                    processes.kill(lock, "a network's switch")
            for name in (f"{DATABASE}-wal", f"{DATABASE}-shm", DATABASE, PORT, LOG):
                (directory / name).unlink(missing_ok=True)
            for name in ("hosts", "storage"):
                with suppress(FileNotFoundError):
                    shutil.rmtree(directory / name)
    return running is not None


def _await_ready(directory: Path) -> Running | None:
    deadline = time.monotonic() + PATIENCE_S
    while processes.is_alive(directory / ALIVE):
        if running := find(directory):
            return running
        processes.pause(deadline, f"the local cloud did not become ready; see {directory / LOG}")
    return None


def _spawn(directory: Path, bind: str, url: str) -> Running:
    for name in (RUNNING, LOG):
        (directory / name).unlink(missing_ok=True)
    processes.spawn(directory / ALIVE, directory / LOG, "daemon", directory, bind, url)
    if running := _await_ready(directory):
        return running
    lines = (directory / LOG).read_text(errors="replace").splitlines()
    raise CloudError(f"the local cloud did not start: {lines[-1] if lines else 'it was killed'}")
