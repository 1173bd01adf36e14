"""Encrypts records with a key that is kept outside the database.

A sealed value is a format byte, four bytes that identify the key, a 12-byte nonce, and the record's
JSON under AES-256-GCM. Whole records are sealed, because a secret can flow into any property.
"""

import base64
import binascii
import hashlib
import os
from pathlib import Path
from typing import TypeVar

import msgspec
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from heatproof.store.errors import StoreError

Record = TypeVar("Record")

_FORMAT = b"\x01"
_NONCE_BYTES = 12


class Seal:
    def __init__(self, key: bytes, source: str = "the key") -> None:
        self._cipher = AESGCM(key)
        self._header = _FORMAT + hashlib.sha256(key).digest()[:4]
        self._source = source

    def close(self, record: object) -> bytes:
        nonce = os.urandom(_NONCE_BYTES)
        return self._header + nonce + self._cipher.encrypt(nonce, msgspec.json.encode(record), None)

    def check(self, sealed: bytes) -> None:
        if not sealed.startswith(self._header):
            raise StoreError(f"the state was encrypted with another key than {self._source}")

    def open(self, sealed: bytes, kind: type[Record]) -> Record:
        self.check(sealed)
        start = len(self._header) + _NONCE_BYTES
        try:
            plain = self._cipher.decrypt(sealed[len(self._header) : start], sealed[start:], None)
        except (InvalidTag, ValueError):
            raise StoreError("a record in the state is damaged; restore it from a backup") from None
        return msgspec.json.decode(plain, type=kind)


def load_key(path: Path, *, may_create: bool) -> Seal:
    if not path.exists():
        if not may_create:
            raise StoreError(f"the key {path} is missing, and the state cannot be read without it")
        _create_key(path)
    try:
        return Seal(base64.b64decode(path.read_bytes().strip(), validate=True), str(path))
    except (binascii.Error, ValueError):
        raise StoreError(f"{path} does not hold a key: it takes 32 bytes, in base64") from None


def _create_key(path: Path) -> None:
    """The file appears whole or not at all, and the first of two racing processes wins."""
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
            file.write(base64.b64encode(os.urandom(32)) + b"\n")
            file.flush()
            os.fsync(file.fileno())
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
