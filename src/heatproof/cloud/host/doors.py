"""The ports on this machine's loopback that real guests may reach, at `ADDRESS`.

A door is a file named after its port. A guest is given the doors that exist when it starts. One is
open only while its listener locks the file, so whatever has the port after a kill is out of reach.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from heatproof.cloud import processes
from heatproof.cloud.host import layout

NETWORK = "198.18.0.0/24"  # Set aside for tests (RFC 2544), so a project is unlikely to use it.
ADDRESS = "198.18.0.100"


def _folder(cloud_folder: Path) -> Path:
    return layout.shared(cloud_folder, layout.DOORS)


def existing(cloud_folder: Path) -> list[Path]:
    return sorted(door for door in _folder(cloud_folder).glob("*") if door.name.isdecimal())


def add(cloud_folder: Path, port: int) -> Path:
    door = _folder(cloud_folder) / str(port)
    for folder in (door.parent.parent, door.parent):
        folder.mkdir(mode=0o700, exist_ok=True)
    os.close(processes.open_private(door))
    return door


def remove(cloud_folder: Path, port: int) -> None:
    (_folder(cloud_folder) / str(port)).unlink(missing_ok=True)


@contextmanager
def held_open(cloud_folder: Path, port: int) -> Iterator[None]:
    """The caller must be listening on the port."""
    with processes.turn(add(cloud_folder, port)):
        yield
