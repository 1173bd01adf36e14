"""HTTP connections. Each request is logged and counted, and no client can hold one for long."""

import asyncio
import logging
import re
import time
import uuid
from typing import Any

from aiohttp import web

from heatproof.api import logs
from heatproof.api.app import App, response_of
from heatproof.api.call import Reply
from heatproof.api.faults import Fault
from heatproof.api.forwarding import client_address
from heatproof.api.service import Service

_log = logging.getLogger("heatproof.request")
_REQUEST_ID = re.compile(r"req-[0-9a-f-]{36}")
_QUERY = re.compile(r"[?&;#]|%3f|%26", re.IGNORECASE)  # It may hold a signature, even if escaped.


class Connections(web.Server):
    def __init__(self, service: Service, app: App) -> None:
        super().__init__(self._answer)
        self._service, self._app, self._config = service, app, service.config
        # Those that wait for their client, longest first, with the timer that will end each.
        self._idle: dict[web.RequestHandler, tuple[asyncio.Transport, asyncio.TimerHandle]] = {}

    def __call__(self) -> web.RequestHandler:
        loop = asyncio.get_running_loop()
        return _Connection(self, loop=loop, access_log=None, auto_decompress=False)

    def connection_made(self, handler: web.RequestHandler, transport: asyncio.Transport) -> None:
        super().connection_made(handler, transport)
        self._await_client(handler)
        if len(self._idle) > self._config.limits.idle_connections:
            self._cut(next(iter(self._idle)))

    def connection_lost(
        self, handler: web.RequestHandler, exc: BaseException | None = None
    ) -> None:
        self._stop_waiting(handler)
        super().connection_lost(handler, exc)

    def _await_client(self, handler: web.RequestHandler, extra_s: float = 0.0) -> None:
        self._stop_waiting(handler)
        if handler.transport:
            timeout_s = self._config.api.client_timeout_s + extra_s
            timer = asyncio.get_running_loop().call_later(timeout_s, self._cut, handler)
            self._idle[handler] = handler.transport, timer

    def _stop_waiting(self, handler: web.RequestHandler) -> None:
        if handler in self._idle:
            self._idle.pop(handler)[1].cancel()

    def _cut(self, handler: web.RequestHandler) -> None:
        """A mere close would wait for the client to read what is left."""
        self._idle[handler][0].abort()
        self._stop_waiting(handler)

    async def _answer(self, request: web.BaseRequest) -> web.StreamResponse:
        started, about, handler = time.monotonic(), logs.begin(), request.protocol
        if _REQUEST_ID.fullmatch(theirs := request.headers.get("X-Openstack-Request-Id", "")):
            logs.note(global_request_id=theirs)
        self._await_client(handler, extra_s=1.0)  # The app's own timeout comes first, to say why.
        request.content.on_eof(lambda: self._stop_waiting(handler))
        response = await self._app(request)
        if not request.content.is_eof() or request.content.exception():
            response.force_close()
        self._await_client(handler)
        self.record(request, str(about.get("route", "")), response, time.monotonic() - started)
        return response

    def record(
        self, request: web.BaseRequest, route: str, response: web.Response, seconds: float
    ) -> None:
        self._service.metrics.count(request.method, route or "none", response.status, seconds)
        fields = {
            "method": request.method[:16],
            "path": _QUERY.split(request.raw_path)[0][:500] if route else None,
            "status": response.status,
            "ms": round(seconds * 1000, 1),
            "client": client_address(request, self._config.api),
        }
        _log.info("request", extra=fields)


class _Connection(web.RequestHandler):
    def __init__(self, connections: Connections, **options: Any) -> None:
        super().__init__(connections, **options)
        self._record = connections.record

    def handle_error(
        self,
        request: web.BaseRequest,
        status: int = 500,
        exc: BaseException | None = None,
        message: str | None = None,
    ) -> web.StreamResponse:
        """For what the parser refuses. Its message quotes the request, token and all."""
        logs.begin(request_id=(id := f"req-{uuid.uuid4()}"))
        why = "The request is not valid HTTP, or its URL or headers are too long."
        fault = Fault(400, "HTTPBadRequest", why)
        if status >= 500:
            _log.error("failed", exc_info=exc)
            fault = Fault(500, "InternalError", f"The service failed; its log has {id}.")
        response = response_of(Reply(fault.status, fault.body()), id)
        response.force_close()
        self._record(request, "", response, 0.0)
        return response
