"""The default driver. Its guests run no code, but their disks are files and their locks hold.

A guest is on while its folder has a file that says so. A volume's lock names a folder, and holds
while that folder's guest is on and has the volume.
"""

import fcntl
import time
from pathlib import Path

import msgspec

from heatproof.cloud.host import layout
from heatproof.cloud.host.machine import GuestError, VolumeLocked
from heatproof.cloud.host.protocol import Guest, Key, Power, Recipe, Volume

_ON = "on.json"


class _On(msgspec.Struct):
    paused: bool
    volume_ids: list[str]


def _read(folder: Path) -> _On | None:
    try:
        return msgspec.json.decode((folder / _ON).read_bytes(), type=_On)
    except (FileNotFoundError, msgspec.DecodeError):
        return None


def _write(folder: Path, on: _On) -> None:
    layout.write_whole(folder / _ON, msgspec.json.encode(on))


def _print(folder: Path, *lines: str) -> None:
    with (folder / layout.CONSOLE).open("a") as console:
        console.writelines(f"{line}\n" for line in lines)


class Simulated:
    def __init__(self, host: layout.Host) -> None:
        self._host = host

    def make(self, folder: Path, key: Key, guest: Guest, recipe: Recipe) -> None:
        if recipe.image:
            line = f"{key.server_id} made on {self._host.name} from image {recipe.image.id}\n"
            (folder / layout.ROOT_DISK).write_text(line)

    def power(self, folder: Path) -> Power:
        on = _read(folder)
        return "stopped" if on is None else "paused" if on.paused else "running"

    def start(self, folder: Path, guest: Guest) -> None:
        self._hold(folder, guest, paused=False)
        line = f"started on {self._host.name} at {time.strftime('%FT%TZ', time.gmtime())}"
        if (folder / layout.ROOT_DISK).exists():
            with (folder / layout.ROOT_DISK).open("a") as disk:
                disk.write(f"{line}\n")
        _print(
            folder,
            f"A simulated guest, which runs no code, {line}.",
            f"processors: {guest.vcpus}",
            f"memory: {guest.ram_mb} MiB",
            f"volumes: {' '.join(volume.device for volume in guest.volumes) or 'none'}",
            f"ports: {' '.join(port.mac for port in guest.ports) or 'none'}",
        )

    def plug(self, folder: Path, guest: Guest) -> bool:
        on = _read(folder)
        if on and on.volume_ids != [volume.id for volume in guest.volumes]:
            self._hold(folder, guest, on.paused)
        return True

    def set_paused(self, folder: Path, paused: bool) -> None:
        on = _read(folder)
        if on is None:
            raise GuestError("The guest is not running.")
        _write(folder, _On(paused, on.volume_ids))

    def ask_to_stop(self, folder: Path) -> None:
        self.stop(folder)

    def stop(self, folder: Path) -> None:
        (folder / _ON).unlink(missing_ok=True)

    def _hold(self, folder: Path, guest: Guest, paused: bool) -> None:
        on = _On(paused, [volume.id for volume in guest.volumes])
        if not guest.volumes:
            _write(folder, on)
            return
        locks = layout.shared(self._host.cloud_folder, layout.LOCKS)
        locks.mkdir(exist_ok=True)
        with (locks / "turn").open("w") as turn:
            fcntl.flock(turn, fcntl.LOCK_EX)
            for volume in guest.volumes:
                self._take(locks / volume.id, volume, folder)
            _write(folder, on)

    def _take(self, lock: Path, volume: Volume, folder: Path) -> None:
        (layout.shared(self._host.cloud_folder, "volumes") / volume.id).touch()
        if volume.shareable:
            return
        holder = self._host.cloud_folder / lock.read_text() if lock.exists() else folder
        if holder != folder and (on := _read(holder)) and volume.id in on.volume_ids:
            raise VolumeLocked(volume.id)
        layout.write_whole(lock, str(folder.relative_to(self._host.cloud_folder)).encode())


DRIVER = Simulated
