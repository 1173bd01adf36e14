"""Background processes, each known by a lock on a file that it holds for as long as it lives.

The lock, and never a process id, says whether one is alive. Only the standard library is imported.
"""

import fcntl
import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

PATIENCE_S = 30.0


class CloudError(Exception):
    """The local cloud, or a part of it, could not be started or stopped. The message says why."""


def open_private(path: Path, flags: int = os.O_RDWR) -> int:
    return os.open(path, flags | os.O_CREAT, 0o600)


@contextmanager
def turn(lock: Path, wait: bool = True) -> Iterator[None]:
    """One holder at a time. Without `wait`, raises BlockingIOError if there is one."""
    descriptor = open_private(lock)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        yield
    finally:
        os.close(descriptor)


def is_alive(lock: Path) -> bool:
    try:
        with lock.open() as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except (FileNotFoundError, NotADirectoryError):
        pass
    return False


def pause(deadline: float, complaint: str) -> None:
    if time.monotonic() > deadline:
        raise CloudError(complaint)
    time.sleep(0.01)


def spawn(lock: Path, log: Path, module: str, *arguments: str | Path) -> None:
    """Run a module of this package in a session of its own. The caller must hold a `turn`."""
    launch(lock, log, [sys.executable, "-P", "-m", f"heatproof.cloud.{module}", *arguments])


def launch(
    lock: Path,
    log: Path,
    command: Sequence[str | Path],
    folder: Path = Path("/"),
    descriptors: Sequence[int] = (),
) -> None:
    """Likewise any program, which starts in `folder` and inherits `descriptors`."""
    # The lock is taken here and inherited, so there is no moment at which the new process runs
    # unseen, even if this one is killed.
    with (
        os.fdopen(open_private(lock), "w") as alive,
        os.fdopen(open_private(log, os.O_WRONLY | os.O_APPEND)) as output,
    ):
        fcntl.flock(alive, fcntl.LOCK_EX)
        alive.truncate(0)
        # The shell leaves no child for this process to reap, and records the process id.
        script = """/bin/sh -c 'echo $$ > "$0"; exec "$@"' "$@" &"""
        subprocess.run(
            ["/bin/sh", "-c", script, "sh", lock.absolute(), *command],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            pass_fds=[alive.fileno(), *descriptors],
            start_new_session=True,
            cwd=folder,
            umask=0o077,
            check=False,
        )


def pid_of(lock: Path) -> int | None:
    """Of the live process, once it has got as far as saying."""
    text = lock.read_text().strip() if is_alive(lock) else ""
    return int(text) if text else None


def kill(lock: Path, what: str) -> None:
    deadline = time.monotonic() + PATIENCE_S
    while is_alive(lock):
        if pid := pid_of(lock):
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        pause(deadline, f"{what} did not stop")
