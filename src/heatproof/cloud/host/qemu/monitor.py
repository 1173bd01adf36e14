"""A conversation with QEMU in its machine protocol, QMP. It serves one caller at a time."""

import json
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from heatproof.cloud.host.machine import GuestError
from heatproof.cloud.host.qemu import files, sockets


class Refused(GuestError):
    """QEMU or qemu-img would not do it."""

    @property
    def is_about_a_lock(self) -> bool:
        return "Failed to get" in str(self) and '" lock' in str(self)


class Monitor:
    """Raises ConnectionError if QEMU has ended."""

    def __init__(self, connection: socket.socket) -> None:
        self._connection, self._unread = connection, b""
        self._sent = 0

    def call(self, command: str, arguments: dict[str, Any] | None = None, fd: int = -1) -> Any:
        self._sent += 1
        request = {"execute": command, "arguments": arguments or {}, "id": self._sent}
        line = json.dumps(request).encode() + b"\n"
        done = socket.send_fds(self._connection, [line], [fd]) if fd >= 0 else 0
        if done < len(line):
            self._connection.sendall(line[done:])
        while (reply := self._read()).get("id") != self._sent:
            pass  # The greeting, or an event. Callers look at the state instead.
        if "error" in reply:
            raise Refused(f"QEMU refused {command}: {reply['error']['desc']}")
        return reply["return"]

    def attempt(self, command: str, arguments: dict[str, Any]) -> bool:
        with suppress(Refused):
            self.call(command, arguments)
            return True
        return False

    def _read(self) -> Any:
        while b"\n" not in self._unread:
            if not (chunk := self._connection.recv(1 << 16)):
                raise ConnectionResetError
            self._unread += chunk
        line, _, self._unread = self._unread.partition(b"\n")
        return json.loads(line)


@contextmanager
def of(folder: Path) -> Iterator[Monitor]:
    try:
        with sockets.connect(folder / files.MONITOR) as connection:
            monitor = Monitor(connection)
            monitor.call("qmp_capabilities")
            yield monitor
    except TimeoutError:
        raise GuestError("The guest's QEMU does not answer.") from None
