"""Start, find and stop the local cloud's background process.

The process holds a lock on a file for as long as it lives, so the lock, and never a process id,
says whether a cloud is up. This module imports only the standard library, to stay cheap.
"""

import fcntl
import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

DATABASE = "cloud.db"
ALIVE = "alive.lock"
RUNNING = "running.json"  # Valid only while ALIVE is locked.
PORT = "port"
LOG = "cloud.log"

_PATIENCE_S = 30.0


class CloudError(Exception):
    """The local cloud could not be started or stopped. The message says why."""


@dataclass(frozen=True)
class Running:
    pid: int
    url: str
    passwords: dict[str, str] = field(repr=False)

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
        draft = directory / f"{RUNNING}.new"
        draft.write_text(json.dumps(asdict(self)))
        draft.replace(directory / RUNNING)


def find(directory: Path) -> Running | None:
    if not _is_alive(directory):
        return None
    try:
        return Running(**json.loads((directory / RUNNING).read_text()))
    except FileNotFoundError:  # It is still starting.
        return None


def start(directory: Path) -> Running:
    """Start the cloud whose state is in this directory, unless it is up already."""
    try:
        directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        with _turn(directory):
            return _await_ready(directory) or _spawn(directory.resolve())
    except OSError as error:
        raise CloudError(f"cannot start the local cloud: {error}") from error


def stop(directory: Path, purge: bool = False) -> bool:
    """Stop the cloud, and with `purge` discard its state. Returns whether it was up."""
    if not directory.is_dir():
        return False
    with _turn(directory):
        running = _await_ready(directory)
        if running:
            with suppress(ProcessLookupError):
                os.kill(running.pid, signal.SIGKILL)  # Every change is already on disk.
            deadline = time.monotonic() + _PATIENCE_S
            while _is_alive(directory):
                _pause(deadline, f"the local cloud (process {running.pid}) did not stop")
        (directory / RUNNING).unlink(missing_ok=True)
        if purge:
            for name in (f"{DATABASE}-wal", f"{DATABASE}-shm", DATABASE, PORT, LOG):
                (directory / name).unlink(missing_ok=True)
    return running is not None


def _open_private(path: Path, flags: int = os.O_RDWR) -> int:
    return os.open(path, flags | os.O_CREAT, 0o600)


@contextmanager
def _turn(directory: Path) -> Iterator[None]:
    """One start or stop at a time."""
    descriptor = _open_private(directory / "control.lock")
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def _is_alive(directory: Path) -> bool:
    try:
        with (directory / ALIVE).open() as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except (FileNotFoundError, NotADirectoryError):
        pass
    return False


def _pause(deadline: float, complaint: str) -> None:
    if time.monotonic() > deadline:
        raise CloudError(complaint)
    time.sleep(0.02)


def _await_ready(directory: Path) -> Running | None:
    deadline = time.monotonic() + _PATIENCE_S
    while _is_alive(directory):
        if running := find(directory):
            return running
        _pause(deadline, f"the local cloud did not become ready; see {directory / LOG}")
    return None


def _spawn(directory: Path) -> Running:
    (directory / RUNNING).unlink(missing_ok=True)
    # The lock is taken here and inherited, so there is no moment at which the new process runs
    # unseen, even if this one is killed.
    with (
        os.fdopen(_open_private(directory / ALIVE)) as alive,
        os.fdopen(_open_private(directory / LOG, os.O_WRONLY | os.O_TRUNC)) as log,
    ):
        fcntl.flock(alive, fcntl.LOCK_EX)
        subprocess.run(
            [sys.executable, "-P", "-m", "heatproof.cloud.daemon", directory],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            pass_fds=[alive.fileno()],
            start_new_session=True,
            check=False,
        )
    if running := _await_ready(directory):
        return running
    lines = (directory / LOG).read_text(errors="replace").splitlines()
    raise CloudError(f"the local cloud did not start: {lines[-1] if lines else 'it was killed'}")
