"""A program that copies a guest's serial port to its log, and keeps the log short.

It ends when the guest does. There is one for each guest, so it imports next to nothing.
Arguments: the pipe's descriptor, the log, and QEMU's lock file.
"""

import os
import select
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

LONGEST = 1 << 20  # Bytes. Beyond this, the older half goes.


def _append(log: Path, text: bytes) -> None:
    with log.open("ab+") as file:
        file.write(text)
        if file.tell() <= LONGEST:
            return
        file.seek(-LONGEST // 2, os.SEEK_END)
        draft = log.with_suffix(".new")
        draft.write_bytes(file.read())
        draft.replace(log)


def copy(pipe: int, log: Path, lock: Path) -> None:
    with lock.open() as alive:
        while True:
            if select.select([pipe], [], [], 2.0)[0]:
                if not (text := os.read(pipe, 1 << 16)):
                    return
                with suppress(OSError):  # A full disk must not hold the guest up.
                    _append(log, text)
                time.sleep(0.02)  # The port sends a byte at a time.
            # Nobody could stop a guest whose folder is gone. It lives while the pipe is open.
            if not os.fstat(alive.fileno()).st_nlink and not select.select([pipe], [], [], 0)[0]:
                with suppress(ValueError, ProcessLookupError):
                    os.kill(int(alive.read()), signal.SIGKILL)


if __name__ == "__main__":
    copy(int(sys.argv[1]), Path(sys.argv[2]), Path(sys.argv[3]))
