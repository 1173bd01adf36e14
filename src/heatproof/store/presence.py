"""Tells at once whether an engine on this machine has died: the kernel drops its file lock."""

import fcntl
import os
import uuid
from pathlib import Path
from typing import Protocol


class Presence(Protocol):
    def announce(self) -> str:
        """This engine's name, under which it is alive from now on."""

    def is_dead(self, engine: str) -> bool:
        """True only if that is certain."""


class FileLocks:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._name: str | None = None
        self._descriptor = -1

    def announce(self) -> str:
        if self._name is None:
            self._folder.mkdir(mode=0o700, exist_ok=True)
            name = f"{os.getpid()}-{uuid.uuid4().hex[:12]}"
            self._descriptor = os.open(self._folder / name, os.O_CREAT | os.O_WRONLY, 0o600)
            fcntl.flock(self._descriptor, fcntl.LOCK_EX)
            self._name = name
        return self._name

    def is_dead(self, engine: str) -> bool:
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
