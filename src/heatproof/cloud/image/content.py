"""An image's data. It is measured as it arrives, on its way to a file or to memory."""

import hashlib
import io
from typing import BinaryIO

from heatproof.cloud.tables import Row

# The formats that can be told from the data: where the signature is, and what it may be.
_SIGNATURES = {
    "qcow2": (0, (b"QFI\xfb",)),
    "vhd": (0, (b"conectix",)),
    "vhdx": (0, (b"vhdxfile",)),
    "vmdk": (0, (b"KDMV",)),
    "vdi": (64, (b"\x7f\x10\xda\xbe",)),
    "iso": (32769, (b"CD001", b"BEA01", b"NSR02", b"NSR03")),
}
_HEAD = 32774
_QCOW2_DATA_FILE = 4  # A bit among the incompatible features.


class Content:
    def __init__(self, data: bytes = b"", file: BinaryIO | None = None) -> None:
        self.file = file or io.BytesIO()
        self.size = 0
        self._head = b""
        self._md5 = hashlib.md5(usedforsecurity=False)
        self._sha512 = hashlib.sha512()
        if data:
            self.feed(data)

    @classmethod
    def of(cls, file: BinaryIO) -> "Content":
        """What a file holds already."""
        content = cls(file=file)
        file.seek(0)
        while chunk := file.read(1 << 20):
            content._measure(chunk)
        return content

    def feed(self, chunk: bytes) -> None:
        self.file.write(chunk)
        self._measure(chunk)

    def _measure(self, chunk: bytes) -> None:
        self.size += len(chunk)
        self._head += chunk[: _HEAD - len(self._head)]
        self._md5.update(chunk)
        self._sha512.update(chunk)

    def _number(self, start: int, stop: int) -> int:
        return int.from_bytes(self._head[start:stop])

    def flaw(self, disk_format: str) -> str | None:
        """Why this cannot be the data of a bare image in that format."""
        found = [
            name for name, (at, any_) in _SIGNATURES.items() if self._head.startswith(any_, at)
        ]
        is_plain = not found and disk_format not in _SIGNATURES
        if not (is_plain or disk_format == "raw" or disk_format in found):
            return f"The image's data is not in its disk_format, {disk_format}."
        if "qcow2" in found:
            features = self._number(72, 80) if self._number(4, 8) >= 3 else 0
            if self._number(8, 16) or features & _QCOW2_DATA_FILE:
                return "The image failed a safety check: it refers to another file."
        return None

    def fields(self, disk_format: str) -> Row:
        """What the image shows of its data."""
        virtual_sizes = {"raw": self.size, "iso": self.size, "qcow2": self._number(24, 32)}
        return {
            "size": self.size,
            "virtual_size": virtual_sizes.get(disk_format),
            "checksum": self._md5.hexdigest(),
            "os_hash_algo": "sha512",
            "os_hash_value": self._sha512.hexdigest(),
        }
