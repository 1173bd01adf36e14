"""The card by which a guest reaches the doors. Behind it is QEMU's own, closed network."""

import shlex
from pathlib import Path

from heatproof.cloud.host.doors import ADDRESS, NETWORK
from heatproof.cloud.host.protocol import Address, Port
from heatproof.cloud.host.qemu import programs
from heatproof.cloud.host.qemu.devices import card
from heatproof.cloud.host.qemu.monitor import Monitor

_NAME = "doorway"
# Each guest is alone on this network, so all have the same addresses. It has no gateway.
PORT = Port(_NAME, _NAME, "52:54:00:12:34:56", (Address("198.18.0.15", NETWORK, None, ()),))


def add(qemu: Monitor, doors: list[Path]) -> None:
    forwards = [{"str": f"tcp:{ADDRESS}:{door.name}-cmd:{_relay(door)}"} for door in doors]
    network = {"type": "user", "id": _NAME, "net": NETWORK, "restrict": True}
    qemu.call("netdev_add", network | {"ipv4": True, "ipv6": False, "guestfwd": forwards})
    qemu.call("device_add", card(_NAME, PORT))


def _relay(door: Path) -> str:
    return shlex.join(programs.script("relay", str(door.absolute())))
