"""A host's power switch and its cable. They work whether or not the control plane is up."""

import json
from contextlib import suppress
from pathlib import Path

from heatproof.cloud import processes
from heatproof.cloud.host import layout
from heatproof.cloud.host.folders import FolderMachine


def install(host: layout.Host, url: str, secret: str) -> None:
    for folder in (host.folder.parent, host.folder, host.copies, host.quarantine, host.scratch):
        folder.mkdir(mode=0o700, exist_ok=True)
    layout.write_whole(host.link, json.dumps({"url": url, "secret": secret}).encode())


def agent_pid(host: layout.Host) -> int | None:
    return processes.pid_of(_lock(host, "process"))


def supervise(host: layout.Host) -> bool:
    """Restart a dead agent, or finish a kill. Returns whether the host is known to be off."""
    with suppress(BlockingIOError), processes.turn(_lock(host, "switch"), wait=False):
        if not host.killed.exists():
            _ensure_started(host)
        elif not host.dark.exists():
            _cut(host)
            host.dark.touch(0o600)
        return host.killed.exists()
    return False


def kill(host: layout.Host) -> None:
    with processes.turn(_lock(host, "switch")):
        host.killed.touch(0o600)
        _cut(host)
        host.dark.touch(0o600)


def start(host: layout.Host) -> None:
    with processes.turn(_lock(host, "switch")):
        host.dark.unlink(missing_ok=True)
        host.killed.unlink(missing_ok=True)
        _ensure_started(host)


def shut_down(host: layout.Host, keep_guests: bool = False) -> None:
    """For as long as the control plane is down."""
    with processes.turn(_lock(host, "switch")):
        if keep_guests:
            processes.kill(_lock(host, "process"), f"the agent of {host.name}")
        else:
            _cut(host)


def ensure_watchdog(host: layout.Host) -> None:
    """Only the agent calls this."""
    _ensure(host, "watchdog")


def _ensure_started(host: layout.Host) -> None:
    _ensure(host, "process")


def _ensure(host: layout.Host, module: str) -> None:
    if not processes.is_alive(lock := _lock(host, module)):
        processes.spawn(lock, host.log, f"host.{module}", host.cloud_folder.resolve(), host.name)


def _cut(host: layout.Host) -> None:
    processes.kill(_lock(host, "process"), f"the agent of {host.name}")
    errors = FolderMachine(host).cut_power()
    processes.kill(_lock(host, "watchdog"), f"the watchdog of {host.name}")
    if errors:
        raise processes.CloudError(str(errors[0]))


def _lock(host: layout.Host, name: str) -> Path:
    return host.folder / f"{name}.lock"
