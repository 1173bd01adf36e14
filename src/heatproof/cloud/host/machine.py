"""What an agent can do to its host, and what a driver must do for that."""

from pathlib import Path
from typing import Protocol

from heatproof.cloud.host.protocol import Guest, Key, Power, Recipe


class GuestError(Exception):
    """The message is shown as the server's fault, to its owner."""


class VolumeLocked(GuestError):
    def __init__(self, volume_id: str) -> None:
        super().__init__(f"Volume {volume_id} is locked: another guest is writing to it.")


class Driver(Protocol):
    """Runs guests. A driver is made with the `layout.Host` that it serves.

    A guest outlives the process that started it, so all that a driver knows of one is in the copy's
    folder. No call waits for what runs inside a guest. Any may raise `GuestError`.
    """

    def make(self, folder: Path, key: Key, guest: Guest, recipe: Recipe) -> None:
        """Fill an empty folder, which is renamed afterwards. It must outlive the image."""

    def power(self, folder: Path) -> Power: ...

    def start(self, folder: Path, guest: Guest) -> None:
        """With its volumes and ports. Raises `VolumeLocked` instead of sharing a disk."""

    def plug(self, folder: Path, guest: Guest) -> bool:
        """Bring a started guest's volumes and ports in line. False means: call again."""

    def set_paused(self, folder: Path, paused: bool) -> None: ...

    def ask_to_stop(self, folder: Path) -> None: ...

    def stop(self, folder: Path) -> None:
        """Cut the power, if it is on. When this returns, the guest holds no lock."""


class Machine(Protocol):
    """A host's copies and their guests. Each call takes effect whole or not at all.

    Stopping, removing or quarantining a copy that is not there does nothing.
    """

    def copies(self) -> list[Key]: ...

    def disk(self, key: Key) -> int | None:
        """The `Guest.disk` that the copy was made for, if it is there with its disk."""

    def booted(self, key: Key) -> int | None:
        """The `Guest.boot` last started, unless the host has cut the power since."""

    def make(self, key: Key, guest: Guest, recipe: Recipe) -> None: ...

    def remove(self, key: Key) -> None: ...

    def quarantine(self, key: Key) -> None: ...

    def power(self, key: Key) -> Power: ...

    def start(self, key: Key, guest: Guest) -> None: ...

    def plug(self, key: Key, guest: Guest) -> bool: ...

    def set_paused(self, key: Key, paused: bool) -> None: ...

    def ask_to_stop(self, key: Key) -> None: ...

    def stop(self, key: Key) -> None: ...

    def lease(self) -> tuple[float, float] | None:
        """Its length and its end."""

    def hold_lease(self, lease: tuple[float, float] | None) -> None:
        """A watchdog cuts every guest's power when it ends, whatever the agent is doing."""
