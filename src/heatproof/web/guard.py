"""What keeps other sites out.

A request needs a cookie, which scripts cannot read, and a proof in a header, which other sites
cannot set. A cookie alone would not do: browsers send it to every port of a host.
"""

import hmac
from urllib.parse import urlsplit

from heatproof.api import faults
from heatproof.api.call import Call

PROOF = "X-Heatproof-Proof"
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'; trusted-types 'none'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",  # With no-referrer, some browsers send "Origin: null".
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}


def not_logged_in(message: str = "Log in first.") -> faults.Fault:
    return faults.Fault(401, "HTTPUnauthorized", message)


def refuse_other_sites(call: Call) -> None:
    """The header has to be there even for a login. Over plain HTTP there is no Sec-Fetch-Site."""
    site, origin = call.headers.get("Sec-Fetch-Site"), call.headers.get("Origin")
    hosts = call.headers.get("Host"), urlsplit(call.base_url).netloc
    is_ours = site == "same-origin" if site else not origin or origin.partition("://")[2] in hosts
    if not is_ours or PROOF not in call.headers:
        raise faults.forbidden("This request did not come from the dashboard's own pages.")


def is_same(given: str, secret: str) -> bool:
    return given.isascii() and hmac.compare_digest(given, secret)


def require_proof(call: Call, proof: str) -> None:
    if not is_same(call.headers.get(PROOF, ""), proof):
        raise not_logged_in("This page belongs to another login. Load it again.")


def cookie(call: Call, name: str) -> str:
    pairs = (each.strip().partition("=") for each in call.headers.get("Cookie", "").split(";"))
    return next((value for key, _, value in pairs if key == name and value.isascii()), "")


def set_cookie(call: Call, name: str, value: str) -> dict[str, str]:
    """With no Path it goes to /ui/api alone, whatever a proxy puts before that."""
    urls = call.base_url, call.headers.get("Origin", "")
    flags = ["Secure"] * any(url.startswith("https:") for url in urls) + ["Max-Age=0"] * (not value)
    return {"Set-Cookie": "; ".join([f"{name}={value}", "HttpOnly", "SameSite=Strict", *flags])}
