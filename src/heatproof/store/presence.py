"""Tells at once whether an engine on this machine has died: the kernel drops its file lock."""

import fcntl
import hashlib
import os
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Protocol


class Presence(Protocol):
    def announce(self) -> str:
        """This engine's name, under which it is alive from now on."""

    def is_dead(self, engine: str) -> bool:
        """True only if that is certain."""


def _site(folder: Path) -> str:
    """Differs for another folder, and for the same one on a clone or across a network."""
    folder.mkdir(mode=0o700, exist_ok=True)
    status, boot = folder.stat(), ""
    with suppress(OSError):
        boot = Path("/proc/sys/kernel/random/boot_id").read_text()
    facts = (boot, os.uname().nodename, str(folder.resolve()), status.st_dev, status.st_ino)
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:16]


class FileLocks:
    """A name begins with the site of its lock, unless that is in the database's own folder."""

    def __init__(self, folder: Path, *, beside_database: bool) -> None:
        self._folder = folder
        self._site = "" if beside_database else _site(folder)
        self._name: str | None = None
        self._descriptor = -1

    def announce(self) -> str:
        if self._name is None:
            self._folder.mkdir(mode=0o700, exist_ok=True)
            name = f"{os.getpid()}-{uuid.uuid4().hex[:12]}"
            name = f"{self._site}.{name}" if self._site else name
            self._descriptor = os.open(self._folder / name, os.O_CREAT | os.O_WRONLY, 0o600)
            fcntl.flock(self._descriptor, fcntl.LOCK_EX)
            self._name = name
        return self._name

    def is_dead(self, engine: str) -> bool:
        if engine.rpartition(".")[0] != self._site:
            return False
        path = self._folder / engine
        try:
            with path.open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        except FileNotFoundError:
            return True
        path.unlink(missing_ok=True)
        return True

    def close(self) -> None:
        if self._name is not None:
            (self._folder / self._name).unlink(missing_ok=True)
            os.close(self._descriptor)
            self._name = None
