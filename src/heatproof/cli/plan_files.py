"""The file that `plan --out` writes and `up --plan` reads.

It is JSON. All but `sealed` is for people and their scripts, and shows no secret. `sealed` is
encrypted with the state's key, and holds the digest of the rest, so no part can be altered.
"""

import base64
import hashlib
import json
from pathlib import Path

import msgspec
from msgspec.structs import replace

from heatproof.cli import text
from heatproof.engine.saved_plans import SavedPlan
from heatproof.model.errors import BadInput
from heatproof.model.values import Json
from heatproof.store.errors import StoreError
from heatproof.store.sealing import Seal, key_id_in

_FORMAT, _VERSION = "heatproof-plan", 1
_MOST_BYTES = 256 << 20


def write(path: Path, seal: Seal, saved: SavedPlan, shown: dict[str, Json]) -> None:
    head = {"format": _FORMAT, "version": _VERSION, "key_id": key_id_in(seal.header)}
    head |= json.loads(msgspec.json.encode(shown))
    sealed = seal.close(replace(saved, head=_digest(head)))
    try:
        path.write_bytes(_whole(head, sealed))
    except OSError as error:
        raise BadInput(f"cannot write the plan to {_shown(path)}: {error.strerror}") from None


def read(path: Path, seal: Seal) -> SavedPlan:
    name = _shown(path)
    try:
        with path.open("rb") as file:
            content = file.read(_MOST_BYTES)
    except OSError as error:
        raise BadInput(f"cannot read the plan {name}: {error.strerror}") from None
    altered = BadInput(f"the plan {name} has been altered or damaged; make a new one")
    try:
        head = json.loads(content)
    except (ValueError, RecursionError):
        if _FORMAT.encode() in content[:100]:
            raise altered from None
        head = None
    if not isinstance(head, dict) or head.get("format") != _FORMAT:
        raise BadInput(f"{name} is not a plan that `heatproof plan --out` wrote")
    if head.get("version") != _VERSION:
        raise BadInput(
            f"the plan {name} has format {str(head.get('version'))[:20]!r}, and this heatproof "
            f"reads format {_VERSION}; plan and apply with the same version"
        )
    try:
        sealed = base64.b64decode(head.pop("sealed"), validate=True)
        if key_id_in(sealed) == head["key_id"] and head["key_id"] not in seal.key_ids():
            raise BadInput(
                f"the plan {name} was made with another state's key; the job that plans and the "
                "one that applies need the same state and key"
            )
        saved = seal.open(sealed, SavedPlan)
    except (KeyError, TypeError, ValueError, StoreError, msgspec.DecodeError):
        raise altered from None
    if (
        content != _whole(head, sealed)
        or saved.head != _digest(head)
        or sealed[0] != seal.header[0]
    ):
        raise altered
    return saved


def _whole(head: dict[str, Json], sealed: bytes) -> bytes:
    return _encoded(head | {"sealed": base64.b64encode(sealed).decode()})


def _digest(head: dict[str, Json]) -> str:
    return hashlib.sha256(_encoded(head)).hexdigest()


def _encoded(document: dict[str, Json]) -> bytes:
    return json.dumps(document, indent=2).encode() + b"\n"


def _shown(path: Path) -> str:
    return text.plain(str(path))
