"""What is in a copy's folder. QEMU runs there and is given only these names, never a whole path."""

import time
from pathlib import Path

import msgspec

from heatproof.cloud.host.protocol import Recipe

IMAGE = "image"
KERNEL = "kernel"
RAMDISK = "ramdisk"
ORIGIN = "origin.json"

# What belongs to one run of QEMU. A restore copies no subfolder, and a start empties it.
RUN = "run"
ALIVE = f"{RUN}/qemu.lock"
LOG = f"{RUN}/qemu.log"
MONITOR = f"{RUN}/monitor"
SCRIBE = f"{RUN}/console.lock"
CONFIG_DRIVE = f"{RUN}/config.iso"
PAUSED = f"{RUN}/paused"
POWER_BUTTON = f"{RUN}/power-button"


class Origin(msgspec.Struct):
    """What the copy was made from. An agent is told that only once."""

    server_id: str
    recipe: Recipe


def read_origin(folder: Path) -> Origin:
    return msgspec.json.decode((folder / ORIGIN).read_bytes(), type=Origin)


def is_due(tally: Path, every_s: float) -> bool:
    """Paces a request that a guest may miss. The file grows by a byte each time it is due."""
    if tally.exists() and abs(time.time() - tally.stat().st_mtime) < every_s:
        return False
    with tally.open("ab") as file:
        file.write(b".")
    return True
