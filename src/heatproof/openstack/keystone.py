"""What a service asks of Keystone: whose a token is, and trusts to act for its owner."""

import asyncio
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import islice
from urllib.parse import quote

import msgspec

from heatproof.model.requests import Outcome, Reply
from heatproof.model.stacks import Access
from heatproof.model.values import Json
from heatproof.openstack.errors import LoginFailed, Unreachable
from heatproof.openstack.login import Login, Token, read_token
from heatproof.openstack.replies import classify
from heatproof.openstack.tokens import RENEW_BEFORE_EXPIRY_S, TokenKeeper
from heatproof.openstack.transport import NoReply, NotSent, Transport

_MOST_CACHED, _FORGOTTEN_AT_ONCE = 2000, 10
_MARK = "heatproof_mark"


@dataclass(frozen=True)
class Identity:
    """The holder of a token that is scoped to a project."""

    token: Token
    roles: tuple[str, ...]
    project_domain_id: str
    is_admin_project: bool
    expires_at: float


class Keystone:
    """`url` ends in /v3. Any call raises `Unreachable` if Keystone gives no usable answer."""

    def __init__(
        self, transport: Transport, login: Login, url: str, timeout_s: float, cache_s: float
    ) -> None:
        self.url = url
        self._transport, self._timeout_s, self._cache_s = transport, timeout_s, cache_s
        self._own = TokenKeeper(login, transport, timeout_s)
        self._cache: dict[str, tuple[float, asyncio.Task[Identity | None]]] = {}

    async def identify(self, token: str, *, afresh: bool = False) -> Identity | None:
        """None for a token that is not valid, or has no project. Callers share one request."""
        until, asking = self._cache.get(token, (0.0, None))
        if asking is None or afresh or until < time.monotonic():
            self._cache.pop(token, None)
            self._forget_old_tokens()
            asking = asyncio.create_task(self._identify(token))
            self._cache[token] = time.monotonic() + self._cache_s, asking
        identity = None
        try:
            identity = await asyncio.shield(asking)
        finally:
            if identity is None and asking.done():
                self._cache.pop(token, None)
        return identity if identity and time.time() < identity.expires_at else None

    def _forget_old_tokens(self) -> None:
        """Each holds a catalog, and a command-line client comes with a new one every time."""
        for token, (until, _) in list(islice(self._cache.items(), _FORGOTTEN_AT_ONCE)):
            if until < time.monotonic() or len(self._cache) >= _MOST_CACHED:
                del self._cache[token]

    async def _identify(self, token: str) -> Identity | None:
        if not (token.isascii() and token.isprintable() and 0 < len(token) < 8192):
            return None
        reply, _ = await self._send("GET", "/auth/tokens", token, subject=token)
        if reply.outcome is Outcome.FORBIDDEN:  # One from an EC2 signature may not ask Keystone.
            reply, _ = await self._as_service("GET", "/auth/tokens", subject=token)
        if reply.outcome is not Outcome.OK or "project" not in (body := reply.body["token"]):
            return None
        return Identity(
            read_token(token, body),
            tuple(role["name"] for role in body.get("roles", ())),
            body["project"].get("domain", {}).get("id", ""),
            body.get("is_admin_project", True),
            datetime.fromisoformat(body["expires_at"]).timestamp(),
        )

    async def token_for_signature(self, credentials: Json) -> str | None:
        """For the user whose EC2 credential has signed a request."""
        reply, value = await self._as_service("POST", "/ec2tokens", {"credentials": credentials})
        return value if reply.outcome is Outcome.OK else None

    async def log_in(self, method: str, proof: Json, project_id: str = "") -> tuple[str, Json]:
        """A user's token, and what Keystone says of it. The token is empty if it refuses."""
        auth: Json = {"identity": {"methods": [method], method: proof}}
        auth |= {"scope": {"project": {"id": project_id}}} if project_id else {}
        reply, value = await self._send("POST", "/auth/tokens?nocatalog", "", {"auth": auth})
        return (value, reply.body["token"]) if reply.outcome is Outcome.OK else ("", {})

    async def projects_of(self, token: str) -> list[Json]:
        """Those that its holder may ask for as a scope."""
        reply, _ = await self._send("GET", "/auth/projects", token)
        return reply.body["projects"] if reply.outcome is Outcome.OK else []

    async def create_trust(self, trustor: Identity, roles: Sequence[str], mark: str) -> str | None:
        """None if Keystone refuses, as it does for an application credential."""
        trust = {
            "trustor_user_id": trustor.token.user_id,
            "trustee_user_id": (await self._own.get()).user_id,
            "project_id": trustor.token.project_id,
            "impersonation": True,
            "roles": [{"name": name} for name in roles],
            _MARK: mark,
        }
        reply, _ = await self._send(
            "POST", "/OS-TRUST/trusts", trustor.token.value, {"trust": trust}
        )
        return str(reply.body["trust"]["id"]) if reply.outcome is Outcome.OK else None

    async def find_trusts(self, mark: str) -> list[str]:
        trustee = quote((await self._own.get()).user_id, safe="")
        reply, _ = await self._as_service("GET", f"/OS-TRUST/trusts?trustee_user_id={trustee}")
        if reply.outcome is not Outcome.OK:
            raise Unreachable(f"Keystone would not list the service's trusts: {reply.message}")
        return [each["id"] for each in reply.body["trusts"] if each.get(_MARK) == mark]

    async def delete_trust(self, trust_id: str) -> bool:
        """As the service if it is an admin, and otherwise as the trustor. True if it is gone."""
        path = f"/OS-TRUST/trusts/{quote(trust_id, safe='')}"
        reply, _ = await self._as_service("DELETE", path)
        if reply.outcome is Outcome.FORBIDDEN:
            try:
                reply, _ = await self._send("DELETE", path, (await self.use_trust(trust_id)).value)
            except LoginFailed:
                return False
        return reply.outcome in (Outcome.OK, Outcome.NOT_FOUND)

    async def use_trust(self, trust_id: str) -> Token:
        for _ in range(2):
            own = await self._own.get()
            identity = {"methods": ["token"], "token": {"id": own.value}}
            auth = {"identity": identity, "scope": {"OS-TRUST:trust": {"id": trust_id}}}
            reply, value = await self._send("POST", "/auth/tokens", own.value, {"auth": auth})
            if reply.outcome is Outcome.OK:
                return read_token(value, reply.body["token"])
            self._own.refused(own)
        raise LoginFailed(f"Keystone no longer honours the stack's trust: {reply.message}")

    async def _as_service(
        self, method: str, path: str, body: Json = None, subject: str = ""
    ) -> tuple[Reply, str]:
        own = await self._own.get()
        reply, value = await self._send(method, path, own.value, body, subject)
        if reply.status == 401:
            self._own.refused(own)
            return await self._send(method, path, (await self._own.get()).value, body, subject)
        return reply, value

    async def _send(
        self, method: str, path: str, token: str, body: Json = None, subject: str = ""
    ) -> tuple[Reply, str]:
        headers = {"Content-Type": "application/json", "User-Agent": "heatproof"}
        headers |= {"X-Auth-Token": token} if token else {}
        headers |= {"X-Subject-Token": subject} if subject else {}
        content = None if body is None else msgspec.json.encode(body)
        try:
            response = await self._transport.send(
                method, self.url + path, headers, content, self._timeout_s
            )
        except (NotSent, NoReply) as error:
            raise Unreachable(f"cannot reach Keystone: {error}") from None
        reply = classify(response, needs_body=method != "DELETE", secret=token)
        is_refused = reply.status == 404 and not token  # Its word for a login by an unknown token.
        if reply.outcome.in_doubt or (reply.outcome is Outcome.UNAVAILABLE and not is_refused):
            raise Unreachable(f"Keystone does not answer: {reply.message}")
        return reply, response.header("x-subject-token")


class AccessLogin:
    """The token of whoever asked while it lasts, which costs no request, and then their trust."""

    def __init__(self, keystone: Keystone, access: Access) -> None:
        self._keystone, self._access = keystone, access
        self._is_first = True
        self.auth_url = keystone.url

    async def new_token(self, transport: Transport, timeout_s: float) -> Token:
        access, is_first, self._is_first = self._access, self._is_first, False
        if access.token and (is_first or not access.trust_id):
            identity = await self._keystone.identify(access.token, afresh=not is_first)
            left_s = identity.expires_at - time.time() if identity else 0
            if identity and (left_s > RENEW_BEFORE_EXPIRY_S or not access.trust_id):
                return replace(identity.token, lifetime_s=left_s)
        if access.trust_id:
            return await self._keystone.use_trust(access.trust_id)
        raise LoginFailed(
            "the token of the user who asked has expired, and Keystone gave no trust for them"
        )
