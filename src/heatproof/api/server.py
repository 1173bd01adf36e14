"""The service as a process: one port, and an engine beside it."""

import asyncio
import re
import signal
import socket
from collections.abc import Callable

from aiohttp import web

from heatproof.api.app import App
from heatproof.api.service import Service
from heatproof.model.errors import BadInput, HeatproofError

_GRACE_S = 10.0  # For requests that are being answered.


def listen(bind: str) -> socket.socket:
    match = re.fullmatch(r"(?:\[([0-9a-fA-F:.]+)\]|([\w.-]+)):([0-9]{1,5})", bind)
    if match is None or int(match[3]) > 65535:
        raise BadInput(f"the address must be HOST:PORT, not {bind!r}")
    family = socket.AF_INET6 if match[1] else socket.AF_INET
    try:
        return socket.create_server(
            (match[1] or match[2], int(match[3])), family=family, backlog=1024
        )
    except OSError as error:
        raise HeatproofError(f"cannot listen on {bind}: {error.strerror}") from None


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


async def serve(service: Service, listener: socket.socket, ready: Callable[[str], None]) -> None:
    """Until SIGTERM or SIGINT."""
    stopping = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stopping.set)
    app = App(service, url_of(listener))
    runner = web.ServerRunner(web.Server(app, access_log=None), shutdown_timeout=_GRACE_S)
    await runner.setup()
    await web.SockSite(runner, listener, backlog=1024).start()
    async with asyncio.TaskGroup() as tasks:
        engine = tasks.create_task(service.pool.run())
        ready(url_of(listener))
        await stopping.wait()
        await runner.cleanup()
        engine.cancel()
