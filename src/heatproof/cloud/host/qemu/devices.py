"""Brings a guest's volumes and ports in line with what it should have.

QEMU is asked what it has, so a pass that was cut short is finished by the next. A device goes only
when the guest lets go of it, and a guest that is booting misses the request, so that is repeated.
"""

import hashlib
from pathlib import Path
from typing import Any

from heatproof.cloud.host.machine import GuestError, VolumeLocked
from heatproof.cloud.host.protocol import Guest, Port, Volume
from heatproof.cloud.host.qemu import disks, files, programs
from heatproof.cloud.host.qemu.monitor import Monitor, Refused

_VOLUME, _PORT = "volume-", "port-"
BOOTS = {"bootindex": 1}  # A kernel given to QEMU takes 0.
_ASK_EVERY_S = 1.0
_MOST_ASKS = 60  # After these, a port stays in the guest with its link down.


def _name(device: Volume | Port) -> str:
    """Of the device and of what is behind it. QEMU allows 31 characters."""
    if isinstance(device, Volume):
        kind, identity = _VOLUME, device.id
    else:
        kind, identity = _PORT, f"{device.id} {device.mac}"
    return kind + hashlib.sha256(identity.encode()).hexdigest()[:20]


def card(name: str, port: Port) -> dict[str, Any]:
    return {"driver": "virtio-net-pci", "id": name, "netdev": name, "mac": port.mac, "romfile": ""}


class Devices:
    def __init__(self, cloud_folder: Path, folder: Path, monitor: Monitor) -> None:
        self._cloud_folder, self._folder, self._monitor = cloud_folder, folder, monitor
        self._run = folder / files.RUN

    def add_disk(self, name: str, node: dict[str, Any], options: dict[str, Any]) -> None:
        self._monitor.call("blockdev-add", node | {"node-name": name, "cache": {"no-flush": True}})
        # With no write cache, a finished write is in the file and outlives a kill. That is cheap
        # only because QEMU does not then wait for the machine's own disk.
        device = {"driver": "virtio-blk-pci", "id": name, "drive": name, "write-cache": "off"}
        device["werror"] = "report"  # Or a full machine pauses the guest, and nothing resumes it.
        try:
            self._monitor.call("device_add", device | options)
        except Refused:
            self._monitor.attempt("blockdev-del", {"node-name": name})
            raise

    def align(self, guest: Guest) -> bool:
        """Returns whether nothing is left to wait for."""
        # A guest names its disks in the order in which it finds them.
        volumes = sorted(guest.volumes, key=lambda v: (not v.is_root, len(v.device), v.device))
        devices: list[Volume | Port] = [*volumes, *guest.ports]
        wanted = {_name(device): device for device in devices}
        children = self._monitor.call("qom-list", {"path": "/machine/peripheral"})
        present = {each["name"] for each in children if each["name"].startswith((_VOLUME, _PORT))}
        busy = self._clear_up(present)
        for name in sorted(present):
            if name not in wanted:
                self._ask_back(name)
            if self._is_awaited(name, name in wanted):
                busy.add(name)
            elif name in wanted:
                self._keep(name, wanted[name])
        for name, device in wanted.items():
            if name in present or name in busy:
                continue
            if isinstance(device, Volume):
                self._add_volume(name, device)
            else:
                self._add_port(name, device)
        return not busy

    @property
    def _is_paused(self) -> bool:
        return (self._folder / files.PAUSED).exists()

    def _asks(self, name: str) -> Path:
        return self._run / f"{name}.asks"

    def _clear_up(self, present: set[str]) -> set[str]:
        """Close what departed devices had open. Returns those that QEMU is not done with."""
        nodes = self._monitor.call("query-named-block-nodes", {"flat": True})
        names = {node["node-name"] for node in nodes if node["node-name"].startswith(_VOLUME)}
        for name in {path.stem for path in self._run.glob("*.asks")} - present:
            if name.startswith(_PORT):
                self._monitor.attempt("netdev_del", {"id": name})
            for path in self._run.glob(f"{name}*"):
                path.unlink()
        close = self._monitor.attempt
        return {name for name in names - present if not close("blockdev-del", {"node-name": name})}

    def _ask_back(self, name: str) -> None:
        if name.startswith(_PORT):
            self._monitor.call("set_link", {"name": name, "up": False})
        elif self._is_paused:
            raise GuestError("A paused or suspended guest cannot let go of a volume.")
        if not self._is_paused and files.is_due(self._asks(name), _ASK_EVERY_S):
            self._monitor.attempt("device_del", {"id": name})

    def _is_awaited(self, name: str, is_wanted: bool) -> bool:
        """One that is wanted again may yet go, in answer to an earlier request."""
        asks = self._asks(name)
        if self._is_paused or not asks.exists():
            return False
        if is_wanted:
            files.is_due(asks, _ASK_EVERY_S)
        elif name.startswith(_VOLUME):  # It is never said to be free while the guest has it.
            return True
        return asks.stat().st_size < _MOST_ASKS

    def _keep(self, name: str, device: Volume | Port) -> None:
        if not self._is_paused:
            self._asks(name).unlink(missing_ok=True)
        if isinstance(device, Port):
            self._monitor.call("set_link", {"name": name, "up": True})
        elif not (device.read_only or self._told_size(name, device).exists()):
            nodes = self._monitor.call("query-named-block-nodes", {"flat": True})
            [size] = [node["image"]["virtual-size"] for node in nodes if node["node-name"] == name]
            grown = {"node-name": name, "size": max(size, device.size_gb << 30)}
            self._monitor.call("block_resize", grown)
            self._told_size(name, device).touch()

    def _told_size(self, name: str, volume: Volume) -> Path:
        """A shared file may have grown already, without this guest having heard."""
        return self._run / f"{name}.{volume.size_gb}gb"

    def _add_volume(self, name: str, volume: Volume) -> None:
        options: dict[str, Any] = {"serial": volume.id, "share-rw": volume.shareable}
        try:
            node = disks.open_volume(self._cloud_folder, self._folder, name, volume)
            self.add_disk(name, node, options | (BOOTS if volume.is_root else {}))
        except Refused as refusal:
            if refusal.is_about_a_lock:
                raise VolumeLocked(volume.id) from refusal
            raise GuestError(f"Volume {volume.id} cannot be attached. {refusal}") from refusal
        self._told_size(name, volume).touch()

    def _add_port(self, name: str, port: Port) -> None:
        self._monitor.attempt("netdev_del", {"id": name})
        with programs.join_network(self._cloud_folder, port.network_id) as cable:
            self._monitor.call("getfd", {"fdname": name}, cable.fileno())
        self._monitor.call("netdev_add", {"type": "socket", "id": name, "fd": name})
        try:
            self._monitor.call("device_add", card(name, port))
        except Refused:
            self._monitor.attempt("netdev_del", {"id": name})
            raise
