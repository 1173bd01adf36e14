"""Unix sockets at paths of any length. An address holds only about a hundred bytes."""

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from heatproof.cloud.processes import PATIENCE_S


@contextmanager
def _fresh(path: Path) -> Iterator[tuple[socket.socket, str]]:
    """A socket, which is closed on an error, and a short address for the path."""
    folder = os.open(path.parent, os.O_RDONLY | os.O_DIRECTORY)
    end = socket.socket(socket.AF_UNIX)
    try:
        yield end, f"/proc/self/fd/{folder}/{path.name}"
    except BaseException:
        end.close()
        raise
    finally:
        os.close(folder)


def listen(path: Path) -> socket.socket:
    path.unlink(missing_ok=True)
    with _fresh(path) as (end, address):
        end.bind(address)
        end.listen(128)
        return end


def connect(path: Path) -> socket.socket:
    with _fresh(path) as (end, address):
        end.settimeout(PATIENCE_S)
        end.connect(address)
        return end
