"""A program that carries one connection from a guest to a port on loopback, if its door is open.

QEMU starts it with the connection as its standard input and outputs. Argument: the door.
"""

import fcntl
import select
import socket
import sys
from contextlib import suppress
from pathlib import Path


def _is_open(door: Path) -> bool:
    with door.open() as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def carry(guest: socket.socket, listener: socket.socket) -> None:
    """Until the listener has said all."""
    guest.setblocking(True)
    peers = {guest: listener, listener: guest}
    while listener in peers:
        for end in select.select(list(peers), [], [])[0]:
            if chunk := end.recv(1 << 16):
                peers[end].sendall(chunk)
            else:
                peers.pop(end).shutdown(socket.SHUT_WR)


if __name__ == "__main__":
    with suppress(OSError):  # The guest would be sent the traceback.
        if _is_open(door := Path(sys.argv[1])):
            port = int(door.name)
            carry(socket.socket(fileno=0), socket.create_connection(("127.0.0.1", port)))
