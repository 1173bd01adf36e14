"""Who has signed a request: a guest, by the secret in its row, or a user, by Keystone's word."""

import hashlib
import hmac
import re
from urllib.parse import quote, unquote, urlsplit

from heatproof.api import callers, guests
from heatproof.api.call import Call, Caller
from heatproof.api.cfn.wire import AwsFault, params_of
from heatproof.resources.heat import signals
from heatproof.store.reading import Found

_V4 = "AWS4-HMAC-SHA256"
_MISMATCH = "The signature does not match the request."


def _v4_field(call: Call, params: dict[str, str], name: str) -> str:
    match = re.search(rf"\b{name}=([^,\s]*)", call.headers.get("Authorization", ""))
    return match[1] if match else params.get(f"X-Amz-{name}", "")


def _v4(call: Call, params: dict[str, str], secret: str) -> str:
    names = _v4_field(call, params, "SignedHeaders")
    scope = _v4_field(call, params, "Credential").split("/")[1:]
    query = sorted((quote(k, safe=""), quote(params[k], safe="")) for k in params)
    in_url = {unquote(pair.partition("=")[0]) for pair in call.query_string.split("&")}
    request = [
        call.method,
        call.path,
        "&".join(f"{k}={v}" for k, v in query if unquote(k) in in_url - {"X-Amz-Signature"}),
        "".join(f"{n}:{' '.join(call.headers.get(n, '').split())}\n" for n in names.split(";")),
        names,
        hashlib.sha256(call.body).hexdigest(),
    ]
    digest = hashlib.sha256("\n".join(request).encode(errors="replace")).hexdigest()
    date = call.headers.get("X-Amz-Date") or params.get("X-Amz-Date", "")
    key = f"AWS4{secret}".encode()
    for step in (*scope, "\n".join([_V4, date, "/".join(scope), digest])):
        key = hmac.digest(key, step.encode(errors="replace"), "sha256")
    return key.hex()


def _expected(call: Call, params: dict[str, str], found: Found) -> list[str]:
    """Behind a proxy, the guest has signed the address that it was given."""
    secret = found.row.data[signals.SECRET]
    if "Signature" not in params:
        return [_v4(call, params, secret)]
    places = [(call.headers.get("Host", ""), call.path)]
    if site := signals.site_of(found.row, call.service.store.stack(found.stack_id)):
        given = urlsplit(site.cfn_url)
        places.append((given.netloc, given.path.removesuffix("/v1") + call.path))
    signed = {name: value for name, value in params.items() if name != "Signature"}
    return [
        signals.sign(secret, call.method, host.lower(), spelling, signed)
        for host, path in places
        for spelling in (path, quote(unquote(path)), unquote(path))
    ]


async def identify(call: Call) -> Caller:
    params = params_of(call)
    signature = params.get("Signature") or _v4_field(call, params, "Signature")
    if not signature and "X-Auth-Token" in call.headers:
        return await callers.identify(call)
    if not signature:
        raise AwsFault(400, "IncompleteSignature", "The request has no signature.")
    access = params.get("AWSAccessKeyId") or _v4_field(call, params, "Credential").split("/")[0]
    if not (access and access.isascii() and access.isprintable()):
        raise AwsFault(403, "MissingAuthenticationToken", "The request has no access key.")
    if found := guests.holder_of(call, access):
        if not any(guests.same(signature, each) for each in _expected(call, params, found)):
            raise AwsFault(403, "SignatureDoesNotMatch", _MISMATCH)
        return guests.caller_for(call, found)
    credentials = {
        "access": access,
        "signature": signature,
        "host": call.headers.get("Host", ""),
        "verb": call.method,
        "path": call.path,
        "params": {name: value for name, value in params.items() if name != "Signature"},
        "headers": {name.title(): value for name, value in call.headers.items()},
        "body_hash": hashlib.sha256(call.body).hexdigest(),
    }
    keystone = call.service.keystone if call.service.serves_users else None
    if not (keystone and (token := await keystone.token_for_signature(credentials))):
        raise AwsFault(403, "AccessDenied", "The access key is not known, or has not signed this.")
    return await callers.by_token(call, token)
