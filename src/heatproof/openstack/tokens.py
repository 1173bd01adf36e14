"""Keeps one token for all callers, and renews it once however many of them ask."""

import asyncio

from heatproof.openstack.errors import CloudError, LoginFailed
from heatproof.openstack.login import Login, Token
from heatproof.openstack.transport import Transport

# Nova goes on using a request's token after it has answered, so none is sent near its end.
RENEW_BEFORE_EXPIRY_S = 300
RENEW_AGAIN_AFTER_S = 10


class TokenKeeper:
    def __init__(self, login: Login, transport: Transport, timeout_s: float) -> None:
        self._login = login
        self._transport = transport
        self._timeout_s = timeout_s
        self._lock = asyncio.Lock()
        self._token: Token | None = None
        self._project_id = ""
        self._renew_at = 0.0
        self._logins = 0
        self._failure: CloudError | None = None

    async def get(self) -> Token:
        """A token that no service has refused. Raises what the login raised if there is none."""
        if self._token and asyncio.get_running_loop().time() < self._renew_at:
            return self._token
        logins = self._logins
        async with self._lock:
            # Those who waited share the result, even a refusal: repeating one locks the account.
            if logins == self._logins or not (self._token or self._failure):
                await self._log_in()
            if self._token:
                return self._token
            assert self._failure
            raise type(self._failure)(str(self._failure))

    def refused(self, token: Token) -> None:
        if token is self._token:
            self._token = None

    async def _log_in(self) -> None:
        loop = asyncio.get_running_loop()
        try:
            token = await self._login.new_token(self._transport, self._timeout_s)
            if self._project_id not in ("", token.project_id):
                raise LoginFailed("the login now leads to another project")
        except CloudError as failure:
            if self._project_id and isinstance(failure, LoginFailed):
                failure = LoginFailed(f"the token could not be renewed: {failure}")
            self._failure = failure
            self._renew_at = loop.time() + RENEW_AGAIN_AFTER_S
        else:
            self._token, self._project_id, self._failure = token, token.project_id, None
            use_for_s = max(token.lifetime_s - RENEW_BEFORE_EXPIRY_S, token.lifetime_s / 2, 1)
            self._renew_at = loop.time() + use_for_s
        self._logins += 1
