"""Encrypts records with a key that is kept outside the database.

A sealed value is a format byte, four bytes that identify the key, a 12-byte nonce, and the record's
JSON under AES-256-GCM. Whole records are sealed, because a secret can flow into any property.
"""

import base64
import binascii
import glob
import hashlib
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import msgspec
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from heatproof.store.errors import StoreError

Record = TypeVar("Record")

HEADER_BYTES = 5
_FORMAT = b"\x01"
_NONCE_BYTES = 12


def id_of(key: bytes) -> str:
    return hashlib.sha256(key).hexdigest()[:8]


def key_id_in(sealed: bytes) -> str:
    return sealed[1:HEADER_BYTES].hex()


class Seal:
    """It opens with any key that it has, and closes with the one in use."""

    def __init__(self, key: bytes) -> None:
        self._ciphers = {id_of(key): AESGCM(key)}
        self.use(id_of(key))

    def use(self, key_id: str) -> None:
        self._current, self.header = self._cipher(key_id), _FORMAT + bytes.fromhex(key_id)

    def key_ids(self) -> list[str]:
        return list(self._ciphers)

    def _cipher(self, key_id: str) -> AESGCM:
        if key_id not in self._ciphers and key_id not in self.key_ids():
            raise StoreError(f"the state was encrypted with another key than {self}")
        return self._ciphers[key_id]

    def close(self, record: object) -> bytes:
        return self._encrypt(msgspec.json.encode(record))

    def open(self, sealed: bytes, kind: type[Record]) -> Record:
        return msgspec.json.decode(self._decrypt(sealed), type=kind)

    def again(self, sealed: bytes) -> bytes:
        """The same record under the key in use."""
        return self._encrypt(self._decrypt(sealed))

    def _encrypt(self, plain: bytes) -> bytes:
        nonce = os.urandom(_NONCE_BYTES)
        return self.header + nonce + self._current.encrypt(nonce, plain, None)

    def _decrypt(self, sealed: bytes) -> bytes:
        cipher, start = self._cipher(key_id_in(sealed)), HEADER_BYTES + _NONCE_BYTES
        try:
            return cipher.decrypt(sealed[HEADER_BYTES:start], sealed[start:], None)
        except (InvalidTag, ValueError):
            raise StoreError("a record in the state is damaged; restore it from a backup") from None


class KeyFile(Seal):
    """One key a line. It is read again whenever a key is missed, so a rotation needs no restart."""

    def __init__(self, path: Path, *, may_create: bool) -> None:
        self.path = path
        if not path.exists():
            if not may_create:
                raise StoreError(
                    f"the key {path} is missing, and the state cannot be read without it"
                )
            write_keys(path, [os.urandom(32)])
        super().__init__(read_keys(path)[0])

    def __str__(self) -> str:
        return str(self.path)

    def key_ids(self) -> list[str]:
        """Retired keys beside the file count too: users may hold records that one has sealed."""
        real = self.path.resolve()
        for path in (real, *real.parent.glob(f"{glob.escape(real.name)}.{'[0-9a-f]' * 8}")):
            with suppress(StoreError):  # It may be in the middle of being copied.
                self._ciphers |= {id_of(key): AESGCM(key) for key in read_keys(path)}
        return super().key_ids()


def read_keys(path: Path) -> list[bytes]:
    try:
        keys = [base64.b64decode(line, validate=True) for line in path.read_bytes().split()]
    except OSError as error:
        raise StoreError(f"cannot read the key {path}: {error.strerror}") from None
    except binascii.Error:
        keys = []
    if not keys or any(len(key) not in (16, 24, 32) for key in keys):
        raise StoreError(f"{path} does not hold a key: it takes 32 bytes, in base64")
    return keys


def write_keys(path: Path, keys: Sequence[bytes], like: Path | None = None) -> None:
    """The file appears whole or not at all. Unless it is made `like` one, the first racer wins."""
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
            file.writelines(base64.b64encode(key) + b"\n" for key in keys)
            file.flush()
            os.fsync(file.fileno())
        if like:  # It may be root that rotates the service's key.
            was = like.stat()
            os.chown(draft, was.st_uid, was.st_gid)
            draft.chmod(was.st_mode)
            draft.replace(path)
        else:
            os.link(draft, path)
    except FileExistsError:
        pass
    finally:
        draft.unlink(missing_ok=True)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)
