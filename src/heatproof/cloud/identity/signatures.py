"""Amazon's request signatures, versions 2 and 4, as Keystone checks them."""

import hashlib
import hmac
from base64 import b64encode
from urllib.parse import quote, urlsplit

from heatproof.cloud.tables import Row
from heatproof.cloud.web import not_implemented

_VERSION_4 = "AWS4-HMAC-SHA256"


def is_signed_with(secret: str, call: Row) -> bool:
    """`call` has the `signature`, `verb`, `host`, `path`, `params`, `headers` and `body_hash`."""
    version = call["params"].get("SignatureVersion")
    if version in ("0", "1"):
        raise not_implemented(f"signatures of version {version}")
    if version == "2":  # Some clients sign the host without its port.
        expected = [_version_2(secret, call, host) for host in (call["host"], _bare(call["host"]))]
    else:
        expected = _version_4(secret, call)
    return any(hmac.compare_digest(each.encode(), call["signature"].encode()) for each in expected)


def _bare(host: str) -> str:
    try:
        return urlsplit(f"//{host}").hostname or host
    except ValueError:
        return host


def _sign(key: bytes, text: str) -> bytes:
    return hmac.digest(key, text.encode(), "sha256")


def _query(params: Row) -> str:
    return "&".join(f"{quote(k, safe='')}={quote(v, safe='')}" for k, v in sorted(params.items()))


def _version_2(secret: str, call: Row, host: str) -> str:
    query = _query(call["params"] | {"SignatureMethod": "HmacSHA256"})
    text = "\n".join((call["verb"], host, call["path"], query))
    return b64encode(_sign(secret.encode(), text)).decode()


def _version_4(secret: str, call: Row) -> list[str]:
    """Nothing, if the call is not in that form."""
    params, verb = call["params"], call["verb"].upper()
    headers = {name.lower().strip(): value.strip() for name, value in call["headers"].items()}
    authorization = headers.get("authorization", "")

    def part(name: str) -> str:
        if authorization:
            return str(authorization.partition(f"{name}=")[2].split(",")[0])
        return str(params.get(f"X-Amz-{name}", ""))

    moment = headers.get("x-amz-date") or params.get("X-Amz-Date", "")
    scope, signed = part("Credential").split("/")[1:], part("SignedHeaders")
    is_version_4 = (authorization or part("Algorithm")).startswith(_VERSION_4)
    if not (is_version_4 and len(scope) == 4 and moment.startswith(scope[0])):
        return []
    lines = "".join(f"{name}:{headers[name]}\n" for name in signed.split(";") if name in headers)
    query = "" if verb == "POST" else _query(params)
    canonical = "\n".join((verb, call["path"], query, lines, signed, call["body_hash"]))
    key = f"AWS4{secret}".encode()
    for word in (*scope[:3], "aws4_request"):
        key = _sign(key, word)
    digest = hashlib.sha256(canonical.encode()).hexdigest()
    return [_sign(key, "\n".join((_VERSION_4, moment, "/".join(scope), digest))).hex()]
