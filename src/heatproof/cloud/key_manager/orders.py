"""Orders, which generate what Barbican's simple_crypto does. That outlives the order."""

from heatproof.cloud.key_manager import common, secrets
from heatproof.cloud.key_manager.common import CONTAINERS, ORDERS, SECRETS
from heatproof.cloud.state import State, job
from heatproof.cloud.tables import Row
from heatproof.cloud.web import Reply, Request

_SYMMETRIC = ("aes", "des", "3des", "hmacsha1", "hmacsha256", "hmacsha384", "hmacsha512")


def create(request: Request) -> Reply:
    given = common.body_of(request)
    kind, meta = given.get("type"), given.get("meta")
    if kind not in ("key", "asymmetric"):
        raise common.invalid("Order", f"{kind!r} is not one of ['key', 'asymmetric']", "type")
    if not isinstance(meta, dict) or "payload" in meta:
        raise common.invalid("Order", "It is required, and cannot have a payload", "meta")
    secret = secrets.description(request.state, meta)
    for key in ("algorithm", "bit_length"):
        if not secret[key]:
            raise common.invalid(
                "Order", f"'{key}' is required field for {kind} type order", "meta"
            )
    if secret["bit_length"] % 8:
        raise common.invalid("Order", "Must be a multiple of 8", "bit_length")
    fields = {"type": kind, "meta": meta, "status": "PENDING", "_wanted": secret}
    row, reply = ORDERS.made(request, 202, fields)
    request.state.later(fill_order, row)
    return reply


def _key_pair(algorithm: str, bits: int, passphrase: bytes) -> tuple[bytes, bytes]:
    from cryptography.hazmat.primitives import serialization as forms
    from cryptography.hazmat.primitives.asymmetric import dsa, rsa

    key: rsa.RSAPrivateKey | dsa.DSAPrivateKey
    key = (
        dsa.generate_private_key(bits)
        if algorithm == "dsa"
        else rsa.generate_private_key(65537, bits)
    )
    seal = forms.BestAvailableEncryption(passphrase) if passphrase else forms.NoEncryption()
    public = key.public_key().public_bytes(
        forms.Encoding.PEM, forms.PublicFormat.SubjectPublicKeyInfo
    )
    return key.private_bytes(forms.Encoding.PEM, forms.PrivateFormat.PKCS8, seal), public


@job
def fill_order(state: State, order: Row) -> None:
    wanted, meta = order["_wanted"], order["meta"]
    algorithm, bits = wanted["algorithm"].lower(), wanted["bit_length"]
    key_bits = bits // 2 if (wanted["mode"] or "").lower() == "xts" else bits
    passphrase = str(meta.get("passphrase") or "").encode()[:1000]

    def add(secret_type: str, data: bytes) -> str:
        payload = secrets.holding(data, meta.get("payload_content_type") or secrets.BINARY)
        return str(SECRETS.add(state, order, wanted | payload | {"secret_type": secret_type})["id"])

    result: Row = {"status": "ACTIVE"}
    if order["type"] == "key" and algorithm in _SYMMETRIC and key_bits in (64, 128, 192, 256):
        result["_secret_id"] = add("symmetric", state.random.randbytes(bits // 8))
    elif order["type"] != "key" and algorithm in ("rsa", "dsa") and bits in (1024, 2048, 4096):
        private, public = _key_pair(algorithm, bits, passphrase)
        ids = {"private_key": add("private", private), "public_key": add("public", public)}
        if passphrase:
            ids["private_key_passphrase"] = add("passphrase", passphrase)
        held = [{"name": name, "id": secret_id} for name, secret_id in ids.items()]
        container = {"name": wanted["name"], "type": algorithm, "_held": held}
        result["_container_id"] = CONTAINERS.add(state, order, container)["id"]
    else:
        reason = "Could not find a plugin that supports this algorithm and bit length."
        result = {"status": "ERROR", "error_status_code": "400", "error_reason": reason}
    state.secret_orders.update(order, result, updated=state.stamp())


def view(state: State, row: Row) -> Row:
    shown = ORDERS.shown(state, row) | {"sub_status": "Unknown", "sub_status_message": "Unknown"}
    for name, family in (("secret", SECRETS), ("container", CONTAINERS)):
        if made := row.get(f"_{name}_id"):
            shown[f"{name}_ref"] = family.reference(state, made)
    return shown


def index(request: Request) -> Reply:
    return ORDERS.listing(request, view, {})


def show(request: Request, row_id: str) -> Reply:
    return 200, view(request.state, ORDERS.find(request, row_id))
