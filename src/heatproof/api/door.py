"""The API for guests alone, which the command line serves while it works on a stack."""

import asyncio
import socket
from collections.abc import Awaitable, Callable
from dataclasses import replace

from aiohttp import web

from heatproof.api.app import App
from heatproof.api.config import Api, Config
from heatproof.api.policy import Policy
from heatproof.api.server import url_of
from heatproof.api.service import Service
from heatproof.engine.setting import Setting
from heatproof.model.stacks import Access, Place
from heatproof.openstack.client import Account

_GRACE_S = 2.0  # The signal that ends the operation is still being answered.


class _ForGuests(Service):
    """It has no Keystone, and no engine: the command's own looks at the inbox often."""

    serves_users = False

    def __init__(self, setting: Setting, account: Account) -> None:
        self.config, self.store = Config(api=Api(metrics_clients=())), setting.store
        self.account = account
        self.policy, self._setting = Policy({}), setting

    def setting(self, place: Place, access: Access | None, **_: bool) -> Setting:
        return replace(self._setting, place=place)

    def nudge(self, stack_id: str) -> None:
        pass


async def keep_open(setting: Setting, listening: Callable[[], Awaitable[socket.socket]]) -> None:
    """Until cancelled."""
    listener = await listening()
    app = App(_ForGuests(setting, await setting.client.connect()), url_of(listener))
    runner = web.ServerRunner(web.Server(app, access_log=None), shutdown_timeout=_GRACE_S)
    await runner.setup()
    try:
        await web.SockSite(runner, listener).start()
        await asyncio.Event().wait()
    finally:
        await runner.cleanup()
