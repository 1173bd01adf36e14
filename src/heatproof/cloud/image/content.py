"""An image's data. It is measured as it arrives, on its way to a file or to memory."""

import hashlib
import io
from typing import BinaryIO

from heatproof.cloud.tables import Row

_QCOW2_MAGIC = b"QFI\xfb"
_QCOW2_SIZE = slice(24, 32)


class Content:
    def __init__(self, data: bytes = b"", file: BinaryIO | None = None) -> None:
        self.file = file or io.BytesIO()
        self._size = 0
        self._head = b""
        self._md5 = hashlib.md5(usedforsecurity=False)
        self._sha512 = hashlib.sha512()
        if data:
            self.feed(data)

    def feed(self, chunk: bytes) -> None:
        self.file.write(chunk)
        self._measure(chunk)

    @classmethod
    def of(cls, file: BinaryIO) -> "Content":
        """What a file holds already."""
        content = cls(file=file)
        file.seek(0)
        while chunk := file.read(1 << 20):
            content._measure(chunk)
        return content

    def _measure(self, chunk: bytes) -> None:
        self._size += len(chunk)
        self._head += chunk[: _QCOW2_SIZE.stop - len(self._head)]
        self._md5.update(chunk)
        self._sha512.update(chunk)

    @property
    def is_qcow2(self) -> bool:
        return self._head.startswith(_QCOW2_MAGIC)

    def fields(self, disk_format: str) -> Row:
        """What the image shows of its data."""
        virtual_sizes = {"raw": self._size, "qcow2": int.from_bytes(self._head[_QCOW2_SIZE])}
        return {
            "size": self._size,
            "virtual_size": virtual_sizes.get(disk_format),
            "checksum": self._md5.hexdigest(),
            "os_hash_algo": "sha512",
            "os_hash_value": self._sha512.hexdigest(),
        }
