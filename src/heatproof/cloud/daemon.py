"""The background process: one `Cloud` on a port, and the supervisor of its hosts' agents.

Faults that need a network to happen (losing, delaying or doubling a request) are carried out here.
"""

import asyncio
import logging
import os
import socket
import sqlite3
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from fnmatch import fnmatchcase
from ipaddress import ip_address
from pathlib import Path
from random import SystemRandom

from aiohttp import web

from heatproof.cloud import control
from heatproof.cloud.alarming import notifier
from heatproof.cloud.core import Cloud, Response
from heatproof.cloud.disk import UnreadableState
from heatproof.cloud.downloads import Downloads
from heatproof.cloud.host import layout, power
from heatproof.cloud.host.protocol import HEARTBEAT_S
from heatproof.cloud.image.content import Content
from heatproof.cloud.web import REPLY_AFTER

_LARGEST_BODY = 2 << 20
_SUPERVISE_S = 0.5


async def _read(
    request: web.BaseRequest, files: ExitStack, folder: Path, is_known: bool
) -> bytes | Content:
    """An image's data, or a user's object, may be of any size, so it streams to a file."""
    if not (_is_upload(request) or (_is_object(request) and is_known)):
        return await request.read()
    content = Content(file=files.enter_context(tempfile.TemporaryFile(dir=folder)))  # noqa: SIM115
    async for chunk in request.content.iter_any():
        content.feed(chunk)
    return content


def _is_upload(request: web.BaseRequest) -> bool:
    paths = ("/image/v2/images/*/file", "/image/v2/images/*/stage")
    return request.method == "PUT" and any(fnmatchcase(request.path, path) for path in paths)


def _is_object(request: web.BaseRequest) -> bool:
    return request.method == "PUT" and fnmatchcase(request.path, "/object-store/v1/*/*/?*")


class Server:
    def __init__(self, cloud: Cloud, directory: Path) -> None:
        self._cloud, self._directory = cloud, directory
        self._news = {name: asyncio.Event() for name in cloud.tables["hosts"]}
        self._timer: asyncio.TimerHandle | None = None
        self._downloads = Downloads(cloud, directory, self.follow_up)

    def follow_up(self) -> None:
        """After any change: wake the agents that it concerns, call out, and time the next job."""
        for call in self._cloud.take_calls():
            notifier.start(call)
        for name, event in self._news.items():
            (event.set if self._cloud.has_news(name) else event.clear)()
        self._downloads.follow_up()
        if self._timer:
            self._timer.cancel()
        if (due := self._cloud.next_due()) is not None:
            self._timer = asyncio.get_running_loop().call_later(due - time.time(), self._advance)

    def _advance(self) -> None:
        self._cloud.advance()
        self.follow_up()

    async def __call__(self, request: web.BaseRequest) -> web.StreamResponse:
        cloud, url = self._cloud, request.raw_path
        try:
            with ExitStack() as files:
                is_known = request.method == "PUT" and cloud.has_token(request.headers)
                if _is_upload(request) and not is_known:
                    body: bytes | Content = b""  # It will be refused, so nothing is stored.
                else:
                    body = await _read(request, files, self._directory, is_known)
                response = await self._with_faults(request, body)
        except web.HTTPRequestEntityTooLarge:
            response = cloud.refuse(url, 413, "Request is too large.")
        except ConnectionError:
            response = None
        except (sqlite3.Error, OSError) as error:
            cause = error.strerror if isinstance(error, OSError) else error
            response = cloud.refuse(url, 503, f"The local cloud cannot store its state: {cause}.")
        except Exception:
            logging.exception("%s %s", request.method, request.path)
            response = cloud.refuse(url, 500, f"The local cloud failed; see its {control.LOG}.")
        if response is None:
            if request.transport:
                request.transport.abort()
            return web.Response()
        if response.status == 204 and fnmatchcase(request.path, "/hosts/*/news"):
            await self._await_news(request.path.split("/")[2], request.query.get("wait", ""))
        await asyncio.sleep(float(response.headers.pop(REPLY_AFTER, 0)))
        if isinstance(response.body, Path):
            return web.FileResponse(response.body, headers=response.headers)
        return web.Response(status=response.status, headers=response.headers, body=response.body)

    async def _await_news(self, host: str, wait: str) -> None:
        with suppress(TimeoutError, ValueError):
            await asyncio.wait_for(self._news[host].wait(), min(HEARTBEAT_S, float(wait)))

    async def _with_faults(
        self, request: web.BaseRequest, body: bytes | Content
    ) -> Response | None:
        """None means that the connection breaks."""
        cloud, url = self._cloud, request.raw_path

        def serve() -> Response:
            try:
                return cloud.handle(request.method, url, request.headers, body)
            finally:
                self.follow_up()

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


def _listen(directory: Path, bind: str) -> socket.socket:
    """Unless told a port, on that of the last run if it is free, so that logins stay valid."""
    host, _, port = (bind or "127.0.0.1:0").rpartition(":")
    family = socket.AF_INET6 if host.startswith("[") else socket.AF_INET

    def on(number: int) -> socket.socket:
        return socket.create_server((host.strip("[]"), number), family=family, backlog=1024)

    try:
        listener = on(int(port) or int((directory / control.PORT).read_text()))
    except (OSError, ValueError, OverflowError):
        listener = on(int(port))
    (directory / control.PORT).write_text(str(listener.getsockname()[1]))
    return listener


def _address(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


async def _serve(directory: Path, bind: str, public_url: str) -> None:
    try:
        listener = _listen(directory, bind)
    except OSError as error:
        sys.exit(f"cannot listen on {bind or 'loopback'}: {error.strerror}")
    local_url = _address(listener)
    url = public_url or local_url
    cloud = Cloud(time.time, SystemRandom(), url, directory / control.DATABASE, has_agents=True)
    cloud.survive_bugs()
    if public_url or not ip_address(listener.getsockname()[0]).is_loopback:
        cloud.open_to_others()
    server = Server(cloud, directory)
    application = web.Application(client_max_size=_LARGEST_BODY)
    application.router.add_route("*", "/{path:(?s:.*)}", server.__call__)
    runner = web.AppRunner(application, access_log=None, max_line_size=1 << 16)
    await runner.setup()
    await web.SockSite(runner, listener, backlog=1024).start()
    hosts = [layout.Host(directory, name) for name in cloud.tables["hosts"]]
    for host in hosts:
        power.install(host, local_url, cloud.tables["hosts"][host.name]["secret"])
    _supervise(server, cloud, hosts)
    passwords = {name: cloud.login(name)["password"] for name in ("demo", "admin")}
    control.Running(os.getpid(), url, passwords, local_url).publish(directory)
    while (directory / control.ALIVE).exists():  # Nobody could stop a cloud whose folder is gone.
        await asyncio.sleep(_SUPERVISE_S)
        _supervise(server, cloud, hosts)


def _supervise(server: Server, cloud: Cloud, hosts: list[layout.Host]) -> None:
    try:
        cloud.watch_hosts([host.name for host in hosts if power.supervise(host)])
        server.follow_up()
    except Exception:
        logging.exception("cannot watch the hosts")


def main() -> None:
    directory, bind, url = sys.argv[1:]
    try:
        asyncio.run(_serve(Path(directory), bind, url))
    except UnreadableState as error:
        sys.exit(f"{error}; `heatproof cloud down --purge` discards it")


if __name__ == "__main__":
    main()
