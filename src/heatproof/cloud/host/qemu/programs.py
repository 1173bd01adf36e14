"""Starts and ends the processes behind a guest: QEMU, its console's scribe, and the switches."""

import fcntl
import os
import platform
import select
import shutil
import socket
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from heatproof.cloud import processes
from heatproof.cloud.host import layout
from heatproof.cloud.host.machine import GuestError
from heatproof.cloud.host.protocol import Guest
from heatproof.cloud.host.qemu import files, sockets

ACCELERATOR = "HEATPROOF_QEMU_ACCEL"
_QEMU = "qemu-system-x86_64"
_COMMAND_LINE = "root=/dev/vda console=ttyS0 no_timer_check"
_SANDBOX = "on,obsolete=deny,resourcecontrol=deny"
_NO_CHILDREN = ",elevateprivileges=deny,spawn=deny"  # A relay needs both: it starts a session.
_LAST_WORDS_S = 1.0


def start_qemu(folder: Path, origin: files.Origin, guest: Guest, *, has_doors: bool) -> None:
    """Paused before its first instruction, and with no disk or port yet."""
    sandbox = _SANDBOX if has_doors else _SANDBOX + _NO_CHILDREN
    command = [*_machine(origin, guest), "-sandbox", sandbox, *_kernel(folder, origin)]
    log = folder / files.LOG
    (folder / files.ALIVE).touch(0o600)
    with ExitStack() as ours:
        read, write = os.pipe()
        for end in (read, write):
            ours.callback(os.close, end)
        scribe = script("console", read, layout.CONSOLE, files.ALIVE)
        processes.launch(folder / files.SCRIBE, log, scribe, folder, [read])
        monitor = ours.enter_context(sockets.listen(folder / files.MONITOR)).fileno()
        command += [
            *("-chardev", f"socket,id=monitor,fd={monitor},server=on,wait=off"),
            *("-mon", "chardev=monitor,mode=control"),
            *("-add-fd", f"fd={write},set=1"),
            *("-chardev", "file,id=console,path=/dev/fdset/1,append=on"),
            *("-serial", "chardev:console"),
        ]
        processes.launch(folder / files.ALIVE, log, command, folder, [monitor, write])


def end_qemu(folder: Path) -> None:
    with ExitStack() as handles:
        # A dying process lets go of its files one by one, so its own lock may go before a disk's.
        ending = None
        if pid := processes.pid_of(folder / files.ALIVE):
            with suppress(OSError, AttributeError):  # It has ended, or the system is too old.
                handles.callback(os.close, ending := os.pidfd_open(pid))
        processes.kill(folder / files.ALIVE, "a guest")
        if ending is not None:
            select.select([ending], [], [], processes.PATIENCE_S)
    deadline = time.monotonic() + _LAST_WORDS_S
    while processes.is_alive(folder / files.SCRIBE) and time.monotonic() < deadline:
        time.sleep(0.005)
    processes.kill(folder / files.SCRIBE, "a guest's console")


def join_network(cloud_folder: Path, network_id: str) -> socket.socket:
    """A cable to the network's switch, which is started if there is none."""
    folder = layout.shared(cloud_folder, layout.SWITCHES)
    folder.mkdir(mode=0o700, exist_ok=True)
    path, lock = folder / f"{network_id}.socket", folder / f"{network_id}.lock"
    with ExitStack() as ours:
        ours.callback(os.close, turn := os.open(folder, os.O_RDONLY))
        fcntl.flock(turn, fcntl.LOCK_EX)
        if not processes.is_alive(lock):
            listener = ours.enter_context(sockets.listen(path)).fileno()
            command = script("switch", listener, path.name, lock.name)
            processes.launch(lock, folder / "switches.log", command, folder, [listener])
        return sockets.connect(path)


def script(name: str, *arguments: int | str) -> list[str]:
    """As a script, which spares it the memory and time of importing this package."""
    path = Path(__file__).with_name(f"{name}.py")
    return [sys.executable, "-I", "-S", str(path), *map(str, arguments)]


def _accelerators() -> list[str]:
    wanted = os.environ.get(ACCELERATOR) or "auto"
    if wanted not in ("auto", "tcg"):
        raise GuestError(f"The host's {ACCELERATOR} must be auto or tcg, not {wanted!r}.")
    emulation = ["-accel", "tcg,tb-size=128"]
    if wanted == "tcg" or platform.machine() != "x86_64":
        return emulation
    # QEMU takes the first that works.
    return ["-accel", "kvm", *emulation] if os.access("/dev/kvm", os.R_OK | os.W_OK) else emulation


def _machine(origin: files.Origin, guest: Guest) -> list[str]:
    if not shutil.which(_QEMU):
        raise GuestError(f"The host has no {_QEMU} on its PATH.")
    return [
        *(_QEMU, "-S", "-name", origin.server_id, "-uuid", origin.server_id),
        *("-no-user-config", "-nodefaults", "-display", "none"),
        *_accelerators(),
        *("-machine", "pc", "-cpu", "max"),  # A plain q35 refuses hot-plug.
        *("-smp", str(guest.vcpus), "-m", str(guest.ram_mb)),
        *("-device", "VGA", "-device", "virtio-rng-pci"),  # Some boot loaders need a screen.
        # A CD-ROM, as in Nova, so that the first volume is /dev/vdb.
        *("-drive", f"file={files.CONFIG_DRIVE},format=raw,media=cdrom,if=ide,readonly=on"),
    ]


def _kernel(folder: Path, origin: files.Origin) -> list[str]:
    if not (folder / files.KERNEL).exists():
        return []
    line = origin.recipe.command_line or _COMMAND_LINE
    if "\0" in line:
        raise GuestError("The image's os_command_line has a null character.")
    ramdisk = ["-initrd", files.RAMDISK] if (folder / files.RAMDISK).exists() else []
    return ["-kernel", files.KERNEL, *ramdisk, "-append", line]
