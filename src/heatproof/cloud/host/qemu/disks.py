"""Disks as files. A format is always stated and never guessed, since a guest writes the bytes."""

import os
import re
import struct
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import Any

from heatproof.cloud import processes
from heatproof.cloud.host import layout
from heatproof.cloud.host.machine import GuestError
from heatproof.cloud.host.protocol import Image, Volume
from heatproof.cloud.host.qemu import files
from heatproof.cloud.host.qemu.monitor import Refused
from heatproof.cloud.storage import copy_sparse

_FORMATS = {"raw": "raw", "ami": "raw", "qcow2": "qcow2"}
# Magic, version, the offset of a backing file's name, size, and incompatible features.
_HEADER = struct.Struct(">4sIQ8xQ40xQ")
_EXTERNAL_DATA = 1 << 2
NO_DATA = "The images that the local cloud starts with have none: upload a bootable one."


def has_data(path: Path) -> bool:
    return path.exists() and path.stat().st_size > 0


def keep_image(cloud_folder: Path, image_id: str, to: Path, what: str) -> None:
    """An image's file is never written in place, so a link is as good as a copy."""
    source = layout.shared(cloud_folder, "images") / image_id
    if not (re.fullmatch(r"[\w-]+", image_id) and has_data(source)):
        raise GuestError(f"{what} is gone or has no data, so QEMU cannot boot it. {NO_DATA}")
    try:
        to.hardlink_to(source)
    except OSError:
        with source.open("rb") as old, to.open("wb") as new:
            copy_sparse(old, new)


def make_root(cloud_folder: Path, folder: Path, image: Image, disk_gb: int) -> None:
    what = f"Image {image.id}"
    keep_image(cloud_folder, image.id, folder / files.IMAGE, what)
    if image.format not in _FORMATS:
        raise GuestError(f"{what} is in the format {image.format}. Convert it to qcow2 or raw.")
    needed = _size(folder / files.IMAGE, _FORMATS[image.format], what)
    if 0 < disk_gb << 30 < needed:
        raise GuestError(
            f"Flavor's disk is too small for requested image. Flavor disk is {disk_gb << 30} "
            f"bytes, image is {needed} bytes."
        )
    base = ("-u", "-b", files.IMAGE, "-F", _FORMATS[image.format])
    _qemu_img(folder, "create", *base, layout.ROOT_DISK, str(disk_gb << 30 or needed))


def open_root(folder: Path, image: Image, disk_gb: int) -> dict[str, Any]:
    """Returns QEMU's options for it. It grows here, because a resize changes the flavor."""
    _grow_qcow2(folder, layout.ROOT_DISK, disk_gb, "The root disk")
    base = _node(files.IMAGE, _FORMATS[image.format], read_only=True)
    return _node(layout.ROOT_DISK, "qcow2", read_only=False) | {"backing": base}


def volume_file(cloud_folder: Path, volume: Volume) -> Path:
    return layout.shared(cloud_folder, "volumes") / volume.id


def open_volume(cloud_folder: Path, folder: Path, name: str, volume: Volume) -> dict[str, Any]:
    """Returns QEMU's options for it, once its file is there and large enough."""
    path, link = volume_file(cloud_folder, volume), f"{files.RUN}/{name}"
    (folder / link).unlink(missing_ok=True)
    (folder / link).symlink_to(path.absolute())
    if volume.format == "raw":
        with os.fdopen(processes.open_private(path), "r+b") as file:
            if file.seek(0, os.SEEK_END) < volume.size_gb << 30:
                file.truncate(volume.size_gb << 30)
    elif volume.format != "qcow2":
        raise GuestError(f"Volume {volume.id} is in the format {volume.format}, not qcow2 or raw.")
    elif volume.shareable and not volume.read_only:
        raise GuestError(
            f"Volume {volume.id} holds a qcow2 image, which two writers would ruin. "
            "Make a multiattach volume from a raw image, or from none."
        )
    else:
        _ensure_qcow2(folder, path)
        _grow_qcow2(folder, link, volume.size_gb, f"Volume {volume.id}")
    return _node(link, volume.format, volume.read_only)


def _ensure_qcow2(folder: Path, path: Path) -> None:
    if has_data(path):
        return
    draft = f"{files.RUN}/empty.qcow2"
    _qemu_img(folder, "create", draft, "0")
    if path.exists() and not has_data(path):  # As the simulated driver leaves it.
        path.unlink()
    with suppress(FileExistsError):  # Another host was first, and may have locked its file.
        path.hardlink_to(folder / draft)
    (folder / draft).unlink()


def _grow_qcow2(folder: Path, name: str, size_gb: int, what: str) -> None:
    if _size(folder / name, "qcow2", what, is_ours=name == layout.ROOT_DISK) < size_gb << 30:
        _qemu_img(folder, "resize", name, str(size_gb << 30))


def _size(path: Path, disk_format: str, what: str, is_ours: bool = False) -> int:
    """As a guest sees it. Refuses a disk that would have QEMU open a file of its choice."""
    if disk_format == "raw":
        return path.stat().st_size
    with path.open("rb") as file:
        header = file.read(_HEADER.size).ljust(_HEADER.size, b"\0")
    magic, version, backing, size, features = _HEADER.unpack(header)
    if magic != b"QFI\xfb" or version not in (2, 3):
        raise GuestError(f"{what} is not in the qcow2 format.")
    if (backing and not is_ours) or (version == 3 and features & _EXTERNAL_DATA):
        raise GuestError(
            f"{what} names a {'backing' if backing else 'data'} file, which is not allowed. "
            "Make it whole with `qemu-img convert`."
        )
    return int(size)


def _node(name: str, disk_format: str, read_only: bool) -> dict[str, Any]:
    file = {"driver": "file", "filename": name, "locking": "on"}
    node = {"driver": disk_format, "file": file, "read-only": read_only, "discard": "unmap"}
    return node | ({"backing": None} if disk_format == "qcow2" else {})


def _qemu_img(folder: Path, verb: str, *arguments: str) -> None:
    command = ["qemu-img", verb, "-q", "-f", "qcow2", *arguments]
    try:
        done = subprocess.run(command, cwd=folder, capture_output=True, umask=0o077, check=False)
    except FileNotFoundError:
        raise GuestError("The host has no qemu-img on its PATH.") from None
    if done.returncode:
        raise Refused(" ".join(done.stderr.decode(errors="replace").split()))
