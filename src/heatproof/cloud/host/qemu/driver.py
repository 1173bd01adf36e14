"""A guest is a QEMU process, and is on while that holds a lock in the copy's folder."""

import shutil
from contextlib import suppress
from pathlib import Path

import msgspec

from heatproof.cloud import processes
from heatproof.cloud.host import doors, layout
from heatproof.cloud.host.machine import GuestError
from heatproof.cloud.host.protocol import Guest, Key, Power, Recipe
from heatproof.cloud.host.qemu import configdrive, disks, doorway, files, monitor, programs
from heatproof.cloud.host.qemu.devices import BOOTS, Devices

_PRESS_EVERY_S = 3.0  # A guest that is booting misses the power button.


class Qemu:
    def __init__(self, host: layout.Host) -> None:
        self._cloud_folder = host.cloud_folder

    def make(self, folder: Path, key: Key, guest: Guest, recipe: Recipe) -> None:
        if recipe.image:
            disks.make_root(self._cloud_folder, folder, recipe.image, guest.disk_gb)
        if recipe.kernel_id is not None:
            parts = {files.KERNEL: recipe.kernel_id, files.RAMDISK: recipe.ramdisk_id}
            for name, image_id in parts.items():
                if image_id is not None:
                    what = f"The image that {name}_id names"
                    disks.keep_image(self._cloud_folder, image_id, folder / name, what)
        origin = files.Origin(key.server_id, recipe)
        (folder / files.ORIGIN).write_bytes(msgspec.json.encode(origin))

    def power(self, folder: Path) -> Power:
        # QEMU is not asked: a frozen agent may hold its monitor, and the watchdog must get by.
        if not processes.is_alive(folder / files.ALIVE):
            return "stopped"
        return "paused" if (folder / files.PAUSED).exists() else "running"

    def start(self, folder: Path, guest: Guest) -> None:
        origin = files.read_origin(folder)
        self._require_bootable(origin.recipe, guest)
        self.stop(folder)
        shutil.rmtree(folder / files.RUN, ignore_errors=True)
        (folder / files.RUN).mkdir()
        reachable = doors.existing(self._cloud_folder)
        ports = (*guest.ports, doorway.PORT) if reachable else guest.ports
        configdrive.write(folder / files.CONFIG_DRIVE, origin, ports)
        try:
            programs.start_qemu(folder, origin, guest, has_doors=bool(reachable))
            with monitor.of(folder) as qemu:
                devices = Devices(self._cloud_folder, folder, qemu)
                if image := origin.recipe.image:
                    root = disks.open_root(folder, image, guest.disk_gb)
                    devices.add_disk("root", root, BOOTS)
                devices.align(guest)
                if reachable:  # Last, so that the first port is still the first card.
                    doorway.add(qemu, reachable)
                qemu.call("system_reset")  # The firmware learns of the devices only now.
                qemu.call("cont")
        except BaseException as error:
            self.stop(folder)
            if not isinstance(error, ConnectionError):
                raise
            said = (folder / files.LOG).read_text(errors="replace").split()
            reason = " ".join(said)[-500:] or "it was killed"
            raise GuestError(f"QEMU did not start: {reason}") from error

    def plug(self, folder: Path, guest: Guest) -> bool:
        try:
            with monitor.of(folder) as qemu:
                self._obey_pause(folder, qemu)  # An agent may have died in `set_paused`.
                return Devices(self._cloud_folder, folder, qemu).align(guest)
        except ConnectionError:  # The guest has just shut down, as the caller will see.
            return False

    def set_paused(self, folder: Path, paused: bool) -> None:
        if paused:
            (folder / files.PAUSED).touch()
        else:
            (folder / files.PAUSED).unlink(missing_ok=True)
        with suppress(ConnectionError), monitor.of(folder) as qemu:
            self._obey_pause(folder, qemu)

    def ask_to_stop(self, folder: Path) -> None:
        if files.is_due(folder / files.POWER_BUTTON, _PRESS_EVERY_S):
            with suppress(ConnectionError), monitor.of(folder) as qemu:
                qemu.call("system_powerdown")

    def stop(self, folder: Path) -> None:
        programs.end_qemu(folder)

    def _obey_pause(self, folder: Path, qemu: monitor.Monitor) -> None:
        qemu.call("stop" if (folder / files.PAUSED).exists() else "cont")

    def _require_bootable(self, recipe: Recipe, guest: Guest) -> None:
        if recipe.image or recipe.kernel_id is not None:
            return
        root = next((volume for volume in guest.volumes if volume.is_root), None)
        if root is None:
            raise GuestError("The server has no root volume to boot from.")
        if not disks.has_data(disks.volume_file(self._cloud_folder, root)):
            raise GuestError(
                f"Volume {root.id} has no data, so QEMU cannot boot it. {disks.NO_DATA}"
            )
