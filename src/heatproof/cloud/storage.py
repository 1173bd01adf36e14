"""The data of images, volumes, snapshots, backups and objects: the storage that all hosts share.

Data is written before the transaction that mentions it commits, and `State` removes it after the
transaction that removes its row. What a kill in between leaves is removed at the next start. A row
with no data stands for zeros.
"""

import errno
import io
import os
import tempfile
from collections.abc import Container, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from heatproof.cloud.host import layout

WITH_DATA = frozenset(("images", "volumes", "snapshots", "backups", "swift_objects"))
LONGEST_CONSOLE = 100 << 10  # Bytes, as in Nova.
BLOCK = 1 << 16
_ZEROS = bytes(BLOCK)


class Storage:
    """In memory, for a cloud that has no folder."""

    def __init__(self) -> None:
        self._data: dict[tuple[str, str], bytes] = {}

    def get(self, kind: str, row_id: str) -> bytes | Path | None:
        return self._data.get((kind, row_id))

    def reading(self, kind: str, row_id: str) -> BinaryIO:
        """The data as an open file, which is empty if there is none."""
        data = self.get(kind, row_id)
        return data.open("rb") if isinstance(data, Path) else io.BytesIO(data or b"")

    def scratch(self) -> BinaryIO:
        """A file that goes when it is closed."""
        return io.BytesIO()

    def put(self, kind: str, row_id: str, file: BinaryIO) -> None:
        file.seek(0)
        self._data[kind, row_id] = file.read()

    def copy(self, kind: str, row_id: str, to_kind: str, to_id: str) -> None:
        self.remove(to_kind, to_id)
        if (kind, row_id) in self._data:
            self._data[to_kind, to_id] = self._data[kind, row_id]

    def remove(self, kind: str, row_id: str) -> None:
        self._data.pop((kind, row_id), None)

    def keep_only(self, kind: str, row_ids: Container[str]) -> None:
        """Nothing in memory is older than the tables."""

    def console(self, host: str, server_id: str, epoch: int) -> str:
        """The end of what a guest has printed."""
        return ""

    def root_disk(self, host: str, server_id: str, epoch: int) -> Path | None:
        return None


class FolderStorage(Storage):
    def __init__(self, cloud_folder: Path) -> None:
        self._cloud_folder = cloud_folder

    def get(self, kind: str, row_id: str) -> Path | None:
        path = self._path(kind, row_id)
        return path if path.exists() else None

    def scratch(self) -> BinaryIO:
        return tempfile.TemporaryFile(dir=self._cloud_folder)

    def put(self, kind: str, row_id: str, file: BinaryIO) -> None:
        with self._writing(kind, row_id) as draft:
            copy_sparse(file, draft)

    def copy(self, kind: str, row_id: str, to_kind: str, to_id: str) -> None:
        if source := self.get(kind, row_id):
            with source.open("rb") as file, self._writing(to_kind, to_id) as draft:
                copy_sparse(file, draft)
        else:
            self.remove(to_kind, to_id)

    def remove(self, kind: str, row_id: str) -> None:
        self._path(kind, row_id).unlink(missing_ok=True)
        if kind == "volumes":
            self._path(layout.LOCKS, row_id).unlink(missing_ok=True)

    def keep_only(self, kind: str, row_ids: Container[str]) -> None:
        folder = layout.shared(self._cloud_folder, kind)
        folder.parent.mkdir(mode=0o700, exist_ok=True)
        folder.mkdir(mode=0o700, exist_ok=True)
        for path in folder.iterdir():
            if path.name not in row_ids:
                path.unlink()

    def console(self, host: str, server_id: str, epoch: int) -> str:
        path = layout.Host(self._cloud_folder, host).copy(server_id, epoch) / layout.CONSOLE
        try:
            with path.open("rb") as file:
                file.seek(max(0, file.seek(0, os.SEEK_END) - LONGEST_CONSOLE))
                return file.read().decode(errors="replace")
        except FileNotFoundError:
            return ""

    def root_disk(self, host: str, server_id: str, epoch: int) -> Path | None:
        path = layout.Host(self._cloud_folder, host).copy(server_id, epoch) / layout.ROOT_DISK
        return path if path.exists() else None

    def _path(self, kind: str, row_id: str) -> Path:
        return layout.shared(self._cloud_folder, kind) / row_id

    @contextmanager
    def _writing(self, kind: str, row_id: str) -> Iterator[BinaryIO]:
        path = self._path(kind, row_id)
        descriptor, draft = tempfile.mkstemp(dir=path.parent)
        try:
            with os.fdopen(descriptor, "wb") as file:
                yield file
            Path(draft).replace(path)
        finally:
            Path(draft).unlink(missing_ok=True)


def blocks(file: BinaryIO) -> Iterator[tuple[int, bytes]]:
    """Each block that is not all zeros, with its offset. Holes are passed over unread."""
    size, position = file.seek(0, os.SEEK_END), 0
    file.flush()
    while position < size:
        if isinstance(file, io.BytesIO):
            file.seek(position)
            block = file.read(BLOCK)
        else:
            try:
                position = os.lseek(file.fileno(), position, os.SEEK_DATA) // BLOCK * BLOCK
            except OSError as error:
                if error.errno != errno.ENXIO:
                    raise
                return
            block = os.pread(file.fileno(), BLOCK, position)
        if not _ZEROS.startswith(block):
            yield position, block
        position += BLOCK


def copy_sparse(source: BinaryIO, target: BinaryIO) -> None:
    """Copy a disk into an empty file without filling in its holes."""
    size = source.seek(0, os.SEEK_END)
    for position, block in blocks(source):
        target.seek(position)
        target.write(block)
    target.truncate(size)
