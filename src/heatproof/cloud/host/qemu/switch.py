"""A program that is one network's Ethernet switch. It ends when its last guest has left.

Each port is a connection, on which a frame follows its length in four bytes. It runs in the folder
of all switches. Arguments: the listener's descriptor, and the files to remove at the end.
"""

import fcntl
import os
import selectors
import socket
import sys
from contextlib import suppress
from pathlib import Path

_BACKLOG = 1 << 20  # Bytes kept for a guest that is slow or paused. Further frames are dropped.
_MOST_ADDRESSES = 1 << 16
_HEADER = 14


class Port:
    def __init__(self, connection: socket.socket) -> None:
        self.connection, self.received, self.unsent = connection, bytearray(), bytearray()


class Switch:
    def __init__(self, listener: socket.socket) -> None:
        listener.setblocking(False)
        self._listener, self._selector = listener, selectors.DefaultSelector()
        self._selector.register(listener, selectors.EVENT_READ)
        self._ports: list[Port] = []
        self._seen: dict[bytes, Port] = {}

    def run(self) -> None:
        """Until no guest is connected."""
        while self._ports:
            for key, events in self._selector.select():
                if key.data is None:
                    self.accept()
                elif events & selectors.EVENT_READ:
                    self._receive(key.data)
            for port in self._ports:
                if port.unsent:
                    self._flush(port)

    def accept(self) -> bool:
        try:
            connection, _ = self._listener.accept()
        except BlockingIOError:
            return False
        connection.setblocking(False)
        self._ports.append(port := Port(connection))
        self._selector.register(connection, selectors.EVENT_READ, port)
        return True

    def _receive(self, port: Port) -> None:
        chunk = b""
        with suppress(ConnectionError):
            chunk = port.connection.recv(1 << 18)
        if not chunk:
            self._drop(port)
        port.received += chunk
        while len(port.received) >= (end := 4 + int.from_bytes(port.received[:4])):
            if end >= 4 + _HEADER:
                self._forward(port, bytes(port.received[:end]))
            del port.received[:end]

    def _forward(self, source: Port, packet: bytes) -> None:
        to, sender = packet[4:10], packet[10:16]
        if len(self._seen) >= _MOST_ADDRESSES:
            self._seen.clear()
        self._seen[sender] = source
        known = None if to[0] & 1 else self._seen.get(to)
        for port in [known] if known else self._ports:
            if port is not source and len(port.unsent) < _BACKLOG:
                port.unsent += packet

    def _flush(self, port: Port) -> None:
        with suppress(BlockingIOError, ConnectionError):  # Reading finds a broken one.
            del port.unsent[: port.connection.send(port.unsent)]
        events = selectors.EVENT_READ | (selectors.EVENT_WRITE if port.unsent else 0)
        self._selector.modify(port.connection, events, port)

    def _drop(self, port: Port) -> None:
        self._selector.unregister(port.connection)
        port.connection.close()
        self._ports.remove(port)
        self._seen = {address: at for address, at in self._seen.items() if at is not port}


def main() -> None:
    switch, turn = Switch(socket.socket(fileno=int(sys.argv[1]))), os.open(".", os.O_RDONLY)
    while True:
        fcntl.flock(turn, fcntl.LOCK_EX)  # So that nobody connects to a switch that is ending.
        if not switch.accept():
            break
        fcntl.flock(turn, fcntl.LOCK_UN)
        switch.run()
    for name in sys.argv[2:]:
        Path(name).unlink(missing_ok=True)
    os._exit(0)  # At once: with its lock file gone, nobody can wait for it.


if __name__ == "__main__":
    main()
