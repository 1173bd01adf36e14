"""The dashboard for one person's state, on loopback.

Other users of the machine can reach the port, so a browser has to show the key from the link that
the command prints. A page whose own name has been pointed at loopback is known by its Host.
"""

import asyncio
import secrets
import socket
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass, field
from functools import partial
from random import SystemRandom
from typing import cast

from aiohttp import web

from heatproof.api import faults
from heatproof.api.app import App, response_of
from heatproof.api.call import Call, Reply
from heatproof.api.config import Config
from heatproof.api.server import url_of
from heatproof.api.service import Service
from heatproof.engine import history, requests
from heatproof.engine.requests import Options
from heatproof.engine.setting import Setting
from heatproof.installed import CATALOGUE
from heatproof.model.errors import HeatproofError
from heatproof.model.stacks import Stack
from heatproof.openstack.client import Account, Client
from heatproof.store.store import Store
from heatproof.web import dashboard, guard
from heatproof.web.viewer import Viewer

_COOKIE_OF_PORT = "heatproof_ui_{}"
_AS_SEEN = Options(is_final=False)  # It is refused if another request gets in first.
_Ask = Callable[[Setting], Awaitable[Stack]]
_secret = partial(secrets.token_urlsafe, 32)


@dataclass
class Engines:
    """The command line's ways to log in and to see a stack to rest, run in the background."""

    connect: Callable[[], AbstractAsyncContextManager[Setting]]
    see_through: Callable[[Setting, Stack], Awaitable[object]]
    troubles: dict[str, str] = field(default_factory=dict)
    _tasks: set[asyncio.Task[None]] = field(default_factory=set)

    @asynccontextmanager
    async def connected(self, stack: Stack) -> AsyncIterator[Setting]:
        async with self.connect() as setting:
            requests.require_here(setting, stack)
            yield setting

    async def start(self, stack: Stack, ask: _Ask | None) -> None:
        """Returns once the request is stored, and raises if it is refused."""
        stored = asyncio.get_running_loop().create_future()
        self._tasks.add(task := asyncio.create_task(self._work(stack, ask, stored)))
        task.add_done_callback(self._tasks.discard)
        await asyncio.wait([stored, task], return_when=asyncio.FIRST_COMPLETED)
        if not stored.done():
            task.result()

    async def _work(self, stack: Stack, ask: _Ask | None, stored: asyncio.Future[None]) -> None:
        try:
            async with self.connected(stack) as setting:
                stack = await ask(setting) if ask else stack
                self.troubles.pop(stack.id, None)
                stored.set_result(None)
                await self.see_through(setting, stack)
        except HeatproofError as error:
            if not stored.done():
                raise
            self.troubles[stack.id] = str(error)

    async def stop(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)


class _Owner(Viewer):
    def __init__(self, call: Call, engines: Engines) -> None:
        super().__init__(call)
        self._engines = engines

    def allows(self, rule: str) -> bool:
        return True

    def trouble(self, stack_id: str) -> str:
        return self._engines.troubles.get(stack_id, "")

    def offline(self, stack: Stack) -> Setting:
        return Setting(self.store, cast(Client, None), stack.place, CATALOGUE, SystemRandom())

    def online(self, stack: Stack) -> AbstractAsyncContextManager[Setting]:
        return self._engines.connected(stack)

    async def cancel(self, stack: Stack, *, roll_back: bool) -> None:
        async def ask(setting: Setting) -> Stack:
            return requests.cancel(setting, stack, roll_back=roll_back)

        await self._engines.start(stack, ask)

    async def delete(self, stack: Stack) -> None:
        async def ask(setting: Setting) -> Stack:
            return requests.set_goal(setting, stack, None, setting.graph(stack, None), _AS_SEEN)

        await self._engines.start(stack, ask)

    async def roll_back(self, stack: Stack, revision: int | None) -> None:
        async def ask(setting: Setting) -> Stack:
            back = history.rollback_to(setting, stack, revision)
            return await history.ask_rollback(setting, stack, back, _AS_SEEN)

        await self._engines.start(stack, ask)

    async def resume(self, stack: Stack) -> None:
        await self._engines.start(stack, None)


class _KeyGate:
    def __init__(self, engines: Engines, port: int) -> None:
        self._engines, self._name = engines, _COOKIE_OF_PORT.format(port)
        self.key, self._cookie, self._proof = _secret(), _secret(), _secret()

    async def session(self, call: Call) -> Reply:
        """Only the key gets the proof, since the cookie may have gone to another user's port."""
        if call.method == "POST":
            if not guard.is_same(call.member("key", str, ""), self.key):
                raise guard.not_logged_in("This link is from an earlier `heatproof ui`.")
            headers = guard.set_cookie(call, self._name, self._cookie)
            return Reply(200, {"mode": "local", "proof": self._proof}, headers)
        try:
            await self.viewer(call)
        except faults.Fault:
            return Reply(200, {"mode": "local"})
        return Reply(200, {"mode": "local", "proof": self._proof})

    async def viewer(self, call: Call) -> Viewer:
        if not guard.is_same(guard.cookie(call, self._name), self._cookie):
            raise guard.not_logged_in("Open the link that `heatproof ui` printed.")
        guard.require_proof(call, self._proof)
        return _Owner(call, self._engines)


class _StateAlone(Service):
    def __init__(self, store: Store) -> None:
        self.config, self.store, self.account = Config(), store, Account(*[""] * 7)


@asynccontextmanager
async def serving(store: Store, listener: socket.socket, engines: Engines) -> AsyncIterator[str]:
    """Gives the link. Its key is in the fragment, which browsers send nowhere."""
    url, port = url_of(listener), listener.getsockname()[1]
    gate = _KeyGate(engines, port)
    app = App(_StateAlone(store), url, partial(dashboard.answer, gate))

    async def answer(request: web.BaseRequest) -> web.Response:
        # Any port will do, so that it works through a tunnel.
        name, _, number = request.headers.get("Host", "").partition(":")
        if name not in ("127.0.0.1", "localhost") or not (number or "0").isdecimal():
            return response_of(Reply(403, faults.forbidden(f"Use {url}.").body()), "")
        if request.raw_path.partition("?")[0].split("/")[1:2] != ["ui"]:
            return response_of(Reply(302, b"", {"Location": "/ui/"}), "")
        return await app(request)

    runner = web.ServerRunner(web.Server(answer, access_log=None), shutdown_timeout=1.0)
    await runner.setup()
    try:
        await web.SockSite(runner, listener).start()
        yield f"{url}/ui/#key={gate.key}"
    finally:
        await runner.cleanup()
        await engines.stop()
