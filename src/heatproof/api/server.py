"""The service as a process: one port, and an engine beside it."""

import asyncio
import logging
import re
import resource
import signal
import socket
import ssl
from collections.abc import Callable
from contextlib import suppress

from heatproof.api.app import App, Pages
from heatproof.api.config import Api
from heatproof.api.connections import Connections
from heatproof.api.service import Service
from heatproof.model.errors import BadInput, HeatproofError

_log = logging.getLogger("heatproof.api")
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


def url_of(listener: socket.socket, scheme: str = "http") -> str:
    host, port = listener.getsockname()[:2]
    return f"{scheme}://[{host}]:{port}" if ":" in host else f"{scheme}://{host}:{port}"


def _tls(api: Api) -> ssl.SSLContext:
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(api.tls_certificate, api.tls_key or None, password="")
    except OSError as error:
        files = " and ".join(filter(None, [api.tls_certificate, api.tls_key]))
        raise BadInput(f"cannot use {files} for TLS: {error.strerror or error}") from None
    return context


def _renew_certificate(context: ssl.SSLContext | None, api: Api) -> None:
    try:
        if context:
            _tls(api)  # A load that fails half way would spoil the context in use.
            context.load_cert_chain(api.tls_certificate, api.tls_key or None, password="")
            _log.info("read the certificate again")
    except (BadInput, OSError) as error:
        _log.error("%s", error)


async def serve(
    service: Service,
    listener: socket.socket,
    ready: Callable[[str], None],
    pages: Pages | None = None,
) -> None:
    """Until SIGTERM or SIGINT."""
    loop, api, stopping = asyncio.get_running_loop(), service.config.api, asyncio.Event()
    tls = _tls(api) if api.tls_certificate else None
    for number in (signal.SIGINT, signal.SIGTERM):
        loop.add_signal_handler(number, stopping.set)
    loop.add_signal_handler(signal.SIGHUP, _renew_certificate, tls, api)
    with suppress(ValueError, OSError):  # The usual 1,024 files are fewer than our connections.
        _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    url = url_of(listener, "https" if tls else "http")
    connections = Connections(service, App(service, url, pages))
    async with asyncio.TaskGroup() as tasks:
        engine = tasks.create_task(service.pool.run())
        patrol = tasks.create_task(service.patrol())
        server = await loop.create_server(
            connections,
            sock=listener,
            backlog=1024,
            ssl=tls,
            ssl_handshake_timeout=10 if tls else None,
        )
        _log.info("serving", extra={"url": url, "database": service.store.database.name})
        ready(url)
        await stopping.wait()
        server.close()
        patrol.cancel()
        engine.cancel()  # What the last requests ask for is stored, for any engine.
        connections.pre_shutdown()
        await connections.shutdown(_GRACE_S)
    _log.info("stopped")
