"""The address at which a command listens for a stack's guests.

The API and the local cloud are imported only for a stack that has guests, since that takes a while.
"""

import asyncio
import socket
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager, suppress

import click

from heatproof.cli import text
from heatproof.engine.setting import Setting
from heatproof.model.errors import BadInput, HeatproofError
from heatproof.model.requests import Read
from heatproof.model.stacks import Action, GuestSite, Stack

_RETRY_S = 0.5


def _bind(address: str) -> socket.socket:
    from heatproof.api.server import listen

    return listen(address)


async def _is_local_cloud(setting: Setting) -> bool:
    reply = await setting.client.read(Read("identity", ""))
    return isinstance(reply.body, dict) and "heatproof" in reply.body


class Listening:
    def __init__(self) -> None:
        self._sockets: dict[str, socket.socket] = {}

    async def site_for(
        self, setting: Setting, stack: Stack, asked: str | None, guests: dict[str, bool] | None
    ) -> GuestSite | None:
        """A new one, if the stack is to have one. `guests` is from the plan, if one was made."""
        stored = stack.site.listen if stack.site else None
        if stored and asked in (None, stored):
            with suppress(HeatproofError):
                self._sockets[stored] = _bind(stored)
                return None
            if setting.store.has_engine(stack.id):
                return None  # That command has the address.
        if asked:
            return self._open(stack, asked)
        if stored == "" or not (stored if guests is None else guests):
            return None
        if await _is_local_cloud(setting):
            from heatproof.cli import real_guests

            known_as = real_guests.address_in(setting.place.identity_url)
            return self._open(stack, "127.0.0.1:0", known_as)
        needy = [name for name, must in (guests or {}).items() if must]
        if needy and not stored:
            raise BadInput(
                f"guests have to reach {text.plain(needy[0])}, so give --signal-address HOST:PORT, "
                "an address of this machine that they can reach; nothing was changed"
            )
        return None

    def _open(self, stack: Stack, address: str, known_as: str | None = None) -> GuestSite:
        try:
            listener = _bind(address)
        except HeatproofError as error:
            raise BadInput(f"--signal-address: {error}") from None
        host, port = listener.getsockname()[:2]
        if host in ("0.0.0.0", "::"):
            listener.close()
            raise BadInput("--signal-address is given to guests, so it has to name one address")
        address = f"{address.rpartition(':')[0]}:{port}"
        self._sockets[address] = listener
        root = f"http://{known_as}:{port}/v1" if known_as else f"http://{address}/v1"
        return GuestSite(f"{root}/{stack.place.project_id}", root, listen=address)

    @asynccontextmanager
    async def during(self, setting: Setting, stack: Stack) -> AsyncIterator[None]:
        """If the stack has an address of the command line's."""
        if not (stack.site and stack.site.listen):
            yield
            return
        from heatproof.api import door
        from heatproof.cli import real_guests

        url, admission = stack.site.cfn_url, ExitStack()

        async def listening() -> socket.socket:
            listener = await self._socket(setting, stack)
            admission.enter_context(real_guests.admitted(url, listener))
            return listener

        is_last = stack.operation.action is Action.DELETE
        serving = asyncio.create_task(door.keep_open(setting, listening))
        try:
            with real_guests.expected(url, for_the_last_time=is_last), admission:
                yield
        finally:
            serving.cancel()
            with suppress(asyncio.CancelledError):
                await serving

    async def _socket(self, setting: Setting, stack: Stack) -> socket.socket:
        """Another command may have the address, and may end before this one does."""
        assert stack.site is not None
        address, is_told = stack.site.listen, setting.store.has_engine(stack.id)
        while True:
            try:
                return self._sockets.pop(address, None) or _bind(address)
            except HeatproofError as error:
                if not is_told:
                    click.echo(f"heatproof: guests' signals cannot arrive yet: {error}", err=True)
                is_told = True
            await asyncio.sleep(_RETRY_S)
