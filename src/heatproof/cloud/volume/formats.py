"""Conversion of a disk between raw and qcow2, so that the cloud needs no qemu-img for it."""

import struct
import zlib
from collections.abc import Iterator
from typing import BinaryIO

from heatproof.cloud.storage import BLOCK, blocks

Pieces = Iterator[tuple[int, bytes]]  # What is not zeros, by offset, in order.

# Magic, version, backing file's offset and length, cluster bits, size, encryption, L1 table's
# length and offset, refcount table's offset and clusters, snapshots' number and offset.
_HEADER = struct.Struct(">4sIQIIQIIQQIIQ")
_MAGIC = b"QFI\xfb"
_OFFSET = (1 << 56) - 512
_ZERO, _COMPRESSED, _COPIED = 1, 1 << 62, 1 << 63
_DIRTY = 1
_PER_TABLE = BLOCK // 8
_LARGEST = 8 << 40  # One cluster of refcount table covers twice this.
_SMALLEST_RAW = 4096


class Unsupported(Exception):
    """The argument says what."""


def convert(source: BinaryIO, held: str, target: BinaryIO, wanted: str, size: int) -> None:
    """Write a disk of `size` bytes in the format wanted. A raw one ends where its data does."""
    if held == "qcow2" and wanted == "qcow2":
        _write_raw(blocks(source), target, source.seek(0, 2))
    elif wanted == "qcow2":
        _write_qcow2(blocks(source), target, size)
    else:
        pieces = _read_qcow2(source, size) if held == "qcow2" else blocks(source)
        _write_raw(pieces, target, 0)


def _write_raw(pieces: Pieces, target: BinaryIO, least: int) -> None:
    for offset, piece in pieces:
        target.seek(offset)
        target.write(piece)
    if (least := least or (0 if target.tell() else _SMALLEST_RAW)) > target.tell():
        target.seek(least - 1)
        target.write(b"\0")


def _read_qcow2(file: BinaryIO, most: int) -> Pieces:
    length = file.seek(0, 2)

    def read(offset: int, count: int) -> bytes:
        file.seek(min(offset, length))
        return file.read(count).ljust(count, b"\0")

    def table(offset: int, entries: int) -> Iterator[tuple[int, int]]:
        return enumerate(struct.unpack(f">{entries}Q", read(offset, entries * 8)))

    magic, version, backing, _, bits, size, crypt, l1_size, l1_at, *_ = _HEADER.unpack(read(0, 72))
    features = int.from_bytes(read(72, 8)) if version >= 3 else 0
    is_plain = not (backing or crypt or features & ~_DIRTY) and version in (2, 3)
    if magic != _MAGIC or not is_plain or not 9 <= bits <= 21 or l1_size * 8 > length:
        raise Unsupported("converting a qcow2 disk that is damaged or has optional features")
    cluster, size, width = 1 << bits, min(size, most), 70 - bits
    for n, l2_at in table(l1_at, min(l1_size, size // (cluster * cluster // 8) + 1)):
        for m, entry in table(l2_at & _OFFSET, cluster // 8) if l2_at & _OFFSET else ():
            if (offset := (n * cluster // 8 + m) * cluster) >= size:
                return
            if entry & _COMPRESSED:
                sectors, start = divmod(entry % _COMPRESSED, 1 << width)
                packed = read(start, (sectors + 1) * 512)
                try:
                    piece = zlib.decompressobj(-zlib.MAX_WBITS).decompress(packed, cluster)
                except zlib.error:
                    raise Unsupported("converting a damaged qcow2 disk") from None
            elif entry & _OFFSET and not entry & _ZERO:
                piece = read(entry & _OFFSET, cluster)
            else:
                continue
            yield offset, piece[: size - offset]


def _write_qcow2(pieces: Pieces, file: BinaryIO, size: int) -> None:
    """The header, the data, and then the tables. Every cluster is used once."""
    if size > _LARGEST:
        raise Unsupported(f"writing a qcow2 disk of more than {_LARGEST >> 40} TiB")

    def append(data: bytes) -> int:
        offset = file.tell()
        file.write(data + bytes(-len(data) % BLOCK))
        return offset

    def append_table(entries: list[int]) -> int:
        return append(struct.pack(f">{len(entries)}Q", *entries))

    append(bytes(BLOCK))
    l2_tables: dict[int, list[int]] = {}
    for offset, piece in pieces:
        n, m = divmod(offset // BLOCK, _PER_TABLE)
        if n not in l2_tables:
            l2_tables[n] = [0] * _PER_TABLE
        l2_tables[n][m] = append(piece) | _COPIED
    l1 = [
        append_table(l2_tables[n]) | _COPIED if n in l2_tables else 0
        for n in range(-(-size // (BLOCK * _PER_TABLE)))
    ]
    l1_at = append_table(l1)
    others = file.tell() // BLOCK + 1
    counting = -(-others // (BLOCK // 2 - 1))  # Each of these clusters also counts itself.
    counts_at = append(b"\0\1" * (others + counting))
    table_at = append_table([counts_at + n * BLOCK for n in range(counting)])
    file.seek(0)
    bits = BLOCK.bit_length() - 1
    file.write(_HEADER.pack(_MAGIC, 3, 0, 0, bits, size, 0, len(l1), l1_at, table_at, 1, 0, 0))
    file.write(struct.pack(">QQQII", 0, 0, 0, 4, 104))  # No features, and counts of 16 bits.
