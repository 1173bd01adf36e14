"""Who may do what: the account's project, a container's ACLs, and temporary URLs."""

import base64
import calendar
import hmac
import time
from typing import NamedTuple
from urllib.parse import urlsplit

from heatproof.cloud.identity import tokens
from heatproof.cloud.tables import Row
from heatproof.cloud.web import Refusal, Request

PREFIX = "AUTH_"
DIGESTS = {40: "sha1", 64: "sha256", 128: "sha512"}  # By the length of a signature in hex.
_OPERATORS = {"admin", "member"}
_REFERRER = (".r", ".ref", ".referer", ".referrer")
_BAD_URL = "401 Unauthorized: Temp URL invalid"


class Target(NamedTuple):
    account: str
    container: str = ""
    name: str = ""

    @property
    def container_id(self) -> str:
        return f"{self.account}/{self.container}"

    @property
    def path(self) -> str:
        return "/".join(self)


def identify(request: Request) -> None:
    """A request may be anonymous, so what a bad token costs is decided later."""
    request.reply_headers["X-Trans-Id"] = f"tx{request.id[4:].replace('-', '')}"
    request.reply_headers["Content-Type"] = "text/html; charset=UTF-8"
    if older := request.headers.get("x-storage-token"):
        request.headers.setdefault("x-auth-token", older)
    try:
        tokens.authenticate(request)
    except Refusal:
        request.token = {}


def is_signed(request: Request) -> bool:
    return "temp_url_sig" in request.query or "temp_url_expires" in request.query


def authorize(request: Request, target: Target) -> bool:
    """Whether the caller is the account's owner, who alone sees its keys and ACLs."""
    container = request.state.swift_containers.get(target.container_id)
    if is_signed(request):
        _check_signature(request, target, container)
        return False
    roles = set(request.token.get("roles") or ())
    is_home = target.account == PREFIX + (request.caller.project_id or "")
    if "reselleradmin" in map(str.lower, roles) or (is_home and roles & _OPERATORS):
        return True
    reads = request.method in ("GET", "HEAD")
    if container and (reads or target.name):
        acl = container["headers"].get("x-container-read" if reads else "x-container-write", "")
        entries = acl.split(",")
        if _lets_anyone(request, entries) and (target.name or ".rlistings" in entries):
            return False
        if request.caller.project_id and _names(request, roles if is_home else set()) & {*entries}:
            return False
    raise Refusal(403 if request.token else 401, "")


def _names(request: Request, roles: set[str]) -> set[str]:
    """All that an ACL may call the caller."""
    state, caller = request.state, request.caller
    project, user = state.projects[caller.project_id], state.users[caller.user_id]
    projects, users = ["*", project["id"]], ["*", user["id"]]
    if project["domain_id"] == user["domain_id"] == "default":  # Names are unique only there.
        projects.append(project["name"])
        users.append(user["name"])
    return roles | {f"{first}:{second}" for first in projects for second in users}


def _lets_anyone(request: Request, entries: list[str]) -> bool:
    try:
        host = urlsplit(request.headers.get("referer", "")).hostname or "unknown"
    except ValueError:
        host = "unknown"
    allowed = False
    for rule in (each[3:] for each in entries if each.startswith(".r:")):
        pattern = rule.removeprefix("-")
        if rule == "*" or pattern == host or (pattern[0] == "." and host.endswith(pattern)):
            allowed = pattern == rule
    return allowed


def tidy_acl(header: str, acl: str) -> str:
    return ",".join(_tidy(header, each.strip()) for each in acl.split(",") if each.strip())


def _tidy(header: str, entry: str) -> str:
    kind, colon, host = (part.strip() for part in entry.partition(":"))
    if not (colon and kind.startswith(".")):
        return entry
    if kind not in _REFERRER:
        raise Refusal(400, f"Unknown designator {kind!r} in ACL: {entry!r}")
    if header.endswith("write"):
        raise Refusal(400, f"Referrers not allowed in write ACL: {entry!r}")
    sign, host = "-" * host.startswith("-"), host.removeprefix("-").strip()
    host = host if host == "*" else host.removeprefix("*").strip()
    if host in ("", "."):
        raise Refusal(400, f"No host/domain value after referrer designation in ACL: {entry!r}")
    return f".r:{sign}{host}"


def _check_signature(request: Request, target: Target, container: Row | None) -> None:
    try:
        digest, signature = _signature(request.param("temp_url_sig") or "")
        expires = _expiry(request.param("temp_url_expires") or "")
    except (KeyError, ValueError):
        raise Refusal(401, _BAD_URL) from None
    path, prefix = f"/v1/{target.path}", request.param("temp_url_prefix")
    if prefix is not None:
        path = f"prefix:/v1/{target.container_id}/{prefix}"
    holders = {"account": request.state.swift_accounts.get(target.account), "container": container}
    keys = [
        row["headers"].get(f"x-{level}-meta-temp-url-key{suffix}")
        for level, row in holders.items()
        for suffix in ("", "-2")
        if row
    ]
    methods = ("HEAD", "GET", "POST", "PUT") if request.method == "HEAD" else (request.method,)
    fitting = (
        hmac.digest(key.encode(), f"{method}\n{expires}\n{path}".encode(), digest)
        for key in filter(None, keys)
        for method in methods
    )
    is_live = expires > request.state.now and target.name and target.name.startswith(prefix or "")
    if not (is_live and any(hmac.compare_digest(each, signature) for each in fitting)):
        raise Refusal(401, _BAD_URL)


def _signature(text: str) -> tuple[str, bytes]:
    digest, colon, encoded = text.partition(":")
    if colon and digest in DIGESTS.values():
        return digest, base64.urlsafe_b64decode(encoded + "==")
    return DIGESTS[len(text)], bytes.fromhex(text)


def _expiry(text: str) -> int:
    if text.isdecimal():
        return int(text)
    return calendar.timegm(time.strptime(text, "%Y-%m-%dT%H:%M:%SZ"))
