"""Keypairs. They belong to a user, not to a project."""

import base64
import hashlib
import textwrap
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from functools import partial

from heatproof.cloud import checks, paging
from heatproof.cloud.compute import limits, queries
from heatproof.cloud.compute.common import versioned
from heatproof.cloud.compute.rules import enforce_for, rule
from heatproof.cloud.state import State
from heatproof.cloud.tables import Row
from heatproof.cloud.web import Refusal, Reply, Request

_RULES = {name: rule(f"os-keypairs:{name}", "") for name in ("index", "create", "show", "delete")}
_OLD_NAME = checks.text(empty=False, pattern=r"^[_\- a-zA-Z0-9]+$")
_NEW_NAME = checks.text(empty=False, pattern=r"^[@._\- a-zA-Z0-9]+$")
_FIELDS = {
    "public_key": checks.text(65535),
    "type": checks.one_of("ssh", "x509"),
    "user_id": checks.TEXT,
}


def get(state: State, user_id: str, name: str) -> Row | None:
    return state.keypairs.get(f"{user_id} {name}")


def _fingerprint(public_key: str, kind: str) -> str:
    from cryptography import exceptions, x509  # Slow to import, and seldom needed.
    from cryptography.hazmat.primitives import hashes, serialization

    try:
        if kind == "x509":
            certificate = x509.load_pem_x509_certificate(public_key.encode())
            return certificate.fingerprint(hashes.SHA1()).hex(":")
        serialization.load_ssh_public_key(public_key.encode())
        blob = base64.b64decode(public_key.split()[1])
    except (ValueError, IndexError, NotImplementedError, exceptions.UnsupportedAlgorithm):
        raise Refusal(400, "Keypair data is invalid: failed to generate fingerprint") from None
    return hashlib.md5(blob, usedforsecurity=False).digest().hex(":")


def _generate(state: State) -> tuple[str, str]:
    """An Ed25519 pair in OpenSSH's formats, packed here so that it depends only on the seed."""
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

    def strings(*parts: bytes) -> bytes:
        return b"".join(len(part).to_bytes(4) + part for part in parts)

    secret = state.random.randbytes(32)
    point = Ed25519PrivateKey.from_private_bytes(secret).public_key().public_bytes_raw()
    blob = strings(b"ssh-ed25519", point)
    private = bytes(8) + blob + strings(secret + point, b"")
    private += bytes(range(1, 1 + -len(private) % 8))
    packed = b"openssh-key-v1\0" + strings(b"none", b"none", b"") + (1).to_bytes(4)
    lines = textwrap.fill(base64.b64encode(packed + strings(blob, private)).decode(), 70)
    label = "OPENSSH PRIVATE KEY"
    return (
        f"ssh-ed25519 {base64.b64encode(blob).decode()} Generated-by-Nova",
        f"-----BEGIN {label}-----\n{lines}\n-----END {label}-----\n",
    )


def _certify(state: State) -> tuple[str, str]:
    """A certificate that signs itself, and its key."""
    from cryptography import x509
    from cryptography.hazmat.primitives import serialization
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

    key = Ed25519PrivateKey.from_private_bytes(state.random.randbytes(32))
    pem = serialization.Encoding.PEM
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "Generated-by-Nova")])
    now, serial = datetime.fromtimestamp(state.now, UTC), 1 + state.random.getrandbits(64)
    builder = x509.CertificateBuilder(name, name, key.public_key(), serial)
    certificate = builder.not_valid_before(now).not_valid_after(now + timedelta(days=3650))
    private = key.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    return certificate.sign(key, None).public_bytes(pem).decode(), private.decode()


def _owner(request: Request, user_id: str | None, action: str) -> str:
    owner = user_id if user_id and request.version >= 10 else request.caller.user_id
    enforce_for(request, _RULES[action], user_id=owner)
    return owner


def _view(request: Request, keypair: Row) -> Row:
    shown = ("name", "public_key", "fingerprint", *(["type"] if request.version >= 2 else []))
    return {name: keypair[name] for name in shown}


def _find(request: Request, name: str, action: str) -> Row:
    queries.only(request, 75, ("user_id",))
    user_id = _owner(request, request.param("user_id"), action)
    keypair = get(request.state, user_id, name)
    if keypair is None:
        raise Refusal(404, f"Keypair {name} not found for user {user_id}")
    return keypair


def create(request: Request) -> Reply:
    state, version = request.state, request.version
    known = _FIELDS | {"name": _NEW_NAME if version >= 92 else _OLD_NAME}
    required = ("name", "public_key") if version >= 92 else ("name",)
    check = versioned(known, {"type": 2, "user_id": 10}, version, required)
    fields = {"type": "ssh", **checks.member(request.json(), "keypair", check)}
    user_id, name = _owner(request, fields.get("user_id"), "create"), fields["name"]
    limit = limits.of(state, request.caller.project_id, user_id)["key_pairs"]
    if 0 <= limit <= len(state.keypairs.where("user_id", user_id)):
        raise Refusal(403, "Quota exceeded, too many key pairs.")
    extra = {"user_id": user_id}
    if "public_key" not in fields:
        pair = _certify(state) if fields["type"] == "x509" else _generate(state)
        fields["public_key"], extra["private_key"] = pair
    fields["fingerprint"] = _fingerprint(fields["public_key"], fields["type"])
    if get(state, user_id, name):
        raise Refusal(409, f"Key pair '{name}' already exists.")
    fields |= {"id": f"{user_id} {name}", "user_id": user_id, "created_at": state.stamp()}
    return 201 if version >= 2 else 200, {
        "keypair": _view(request, state.keypairs.add(fields)) | extra
    }


def _by_name(rows: Iterable[Row]) -> list[Row]:
    return sorted(rows, key=lambda row: row["name"])


def index(request: Request) -> Reply:
    queries.only(request, 75, ("user_id", *queries.PAGING))
    state, user_id = request.state, _owner(request, request.param("user_id"), "index")
    page, following = _by_name(state.keypairs.where("user_id", user_id)), None
    if request.version >= 35:
        marked = partial(get, state, user_id)
        page, following = queries.page(request, page, marked, _by_name, "name")
    views = [{"keypair": _view(request, row)} for row in page]
    return 200, paging.listing(request, "keypairs", views, following)


def show(request: Request, name: str) -> Reply:
    keypair = _find(request, name, "show")
    view = _view(request, keypair) | {"id": keypair["_serial"], "user_id": keypair["user_id"]}
    view |= {"created_at": f"{keypair['created_at']}.000000", "updated_at": None}
    return 200, {"keypair": view | {"deleted": False, "deleted_at": None}}


def delete(request: Request, name: str) -> Reply:
    request.state.keypairs.remove(_find(request, name, "delete"))
    return 204 if request.version >= 2 else 202, None
