"""The background process: one `Cloud` on a loopback port. `control.start` runs it.

Faults that need a network to happen (losing, delaying or doubling a request) are carried out here.
"""

import asyncio
import logging
import os
import socket
import sqlite3
import sys
import time
from fnmatch import fnmatchcase
from pathlib import Path
from random import SystemRandom

from aiohttp import web

from heatproof.cloud import control
from heatproof.cloud.core import Cloud, Response
from heatproof.cloud.disk import UnreadableState
from heatproof.cloud.image.content import Content
from heatproof.cloud.web import REPLY_AFTER

_LARGEST_BODY = 2 << 20


async def _read(request: web.BaseRequest) -> bytes | Content:
    """An image's data may be of any size, so it is measured as it streams past."""
    if not (request.method == "PUT" and fnmatchcase(request.path, "/image/v2/images/*/file")):
        return await request.read()
    content = Content()
    async for chunk in request.content.iter_any():
        content.feed(chunk)
    return content


class Server:
    def __init__(self, cloud: Cloud) -> None:
        self._cloud = cloud

    async def __call__(self, request: web.BaseRequest) -> web.Response:
        cloud, url = self._cloud, request.raw_path
        try:
            response = await self._with_faults(request, await _read(request))
        except web.HTTPRequestEntityTooLarge:
            response = cloud.refuse(url, 413, "Request is too large.")
        except sqlite3.Error as error:
            response = cloud.refuse(url, 503, f"The local cloud cannot store its state: {error}.")
        except ConnectionError:
            response = None
        except Exception:
            logging.exception("%s %s", request.method, url)
            response = cloud.refuse(url, 500, f"The local cloud failed; see its {control.LOG}.")
        if response is None:
            if request.transport:
                request.transport.abort()
            return web.Response()
        await asyncio.sleep(float(response.headers.pop(REPLY_AFTER, 0)))
        return web.Response(status=response.status, headers=response.headers, body=response.body)

    async def _with_faults(
        self, request: web.BaseRequest, body: bytes | Content
    ) -> Response | None:
        """None means that the connection breaks."""
        cloud, url = self._cloud, request.raw_path

        def serve() -> Response:
            return cloud.handle(request.method, url, request.headers, body)

        fault = cloud.draw_fault(request.method, url, request.headers)
        if fault is None:
            return serve()
        kind = fault["kind"]
        if kind in ("lose-reply", "error-after", "double-request"):
            serve()
        if kind in ("lose-request", "lose-reply"):
            return None
        if kind in ("error-before", "error-after", "refuse"):
            return cloud.refuse(url, fault["status"], fault["text"] or "A fault was injected.")
        if kind == "expire-tokens":
            cloud.expire_tokens(fault["project_id"])
        if kind == "late-request":
            await asyncio.sleep(fault["seconds"])
        response = serve()
        if kind == "late-reply":
            await asyncio.sleep(fault["seconds"])
        return response


def _listen(directory: Path) -> socket.socket:
    """On the port of the last run if it is free, so that logins and stacks stay valid."""
    try:
        port = int((directory / control.PORT).read_text())
        listener = socket.create_server(("127.0.0.1", port), backlog=1024)
    except (OSError, ValueError, OverflowError):
        listener = socket.create_server(("127.0.0.1", 0), backlog=1024)
    (directory / control.PORT).write_text(str(listener.getsockname()[1]))
    return listener


async def _serve(directory: Path) -> None:
    listener = _listen(directory)
    url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    cloud = Cloud(time.time, SystemRandom(), url, directory / control.DATABASE)
    application = web.Application(client_max_size=_LARGEST_BODY)
    application.router.add_route("*", "/{path:(?s:.*)}", Server(cloud).__call__)
    runner = web.AppRunner(application, access_log=None, max_line_size=1 << 16)
    await runner.setup()
    await web.SockSite(runner, listener, backlog=1024).start()
    passwords = {name: cloud.login(name)["password"] for name in ("demo", "admin")}
    control.Running(os.getpid(), url, passwords).publish(directory)
    while (directory / control.ALIVE).exists():  # Nobody could stop a cloud whose folder is gone.
        await asyncio.sleep(2)


def main() -> None:
    if os.fork():  # Leave no child for the caller to reap.
        os._exit(0)
    os.umask(0o077)
    os.chdir("/")
    try:
        asyncio.run(_serve(Path(sys.argv[1])))
    except UnreadableState as error:
        sys.exit(f"{error}; `heatproof cloud down --purge` discards it")


if __name__ == "__main__":
    main()
