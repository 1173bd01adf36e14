"""Takes a request through routing, authentication and policy to its handler."""

import asyncio
import logging
import re
import uuid
from collections.abc import Awaitable, Callable
from contextlib import suppress
from urllib.parse import parse_qs, unquote

import msgspec
from aiohttp import HttpVersion11, web
from aiohttp.http import HttpProcessingError

from heatproof.api import callers, faults, forwarding, logs, routes
from heatproof.api.admission import Admission
from heatproof.api.call import Call, Reply
from heatproof.api.faults import Fault
from heatproof.api.routing import Router
from heatproof.api.service import Service
from heatproof.model.errors import HeatproofError, Overtaken
from heatproof.store.errors import DeletedMeanwhile, StoreError

_log = logging.getLogger("heatproof.api")
_MOST_RACES = 5
_ROUTER = Router(routes.ROUTES)
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")

Pages = Callable[[Call, list[str], Admission], Awaitable[Reply]]  # All that is under /ui.


class App:
    def __init__(self, service: Service, own_url: str, pages: Pages | None = None) -> None:
        self._service, self._own_url, self._pages = service, own_url, pages
        self._admission = Admission(service.config.limits)

    async def __call__(self, request: web.BaseRequest) -> web.Response:
        id = f"req-{uuid.uuid4()}"
        logs.note(request_id=id)
        try:
            call = await self._read(request, id)
            with self._admission.room():
                reply = await self._dispatch(call)
        except (Fault, HeatproofError) as error:
            if isinstance(error, StoreError):
                _log.error("%s", error)
            region = self._service.account.region
            fault = error if isinstance(error, Fault) else faults.fault_of(error, region)
            reply = Reply(fault.status, fault.body(), fault.headers)
        except Exception:
            _log.exception("failed")
            fault = Fault(500, "InternalError", f"The service failed; its log has {id}.")
            reply = Reply(500, fault.body())
        return response_of(reply, id)

    async def _read(self, request: web.BaseRequest, id: str) -> Call:
        config, body = self._service.config, bytearray()
        most = config.limits.body_bytes
        if (request.content_length or 0) <= most:
            body = await _body(request, most, config.api.client_timeout_s)
        if max(len(body), request.content_length or 0) > most:
            raise faults.over_limit(f"JSON body size exceeds the maximum of {most} bytes.")
        path, _, query = request.raw_path.partition("?")
        if _UNSTORABLE.search(unquote(request.raw_path)):
            raise faults.bad_request("The URL holds a character that is not allowed.")
        return Call(
            self._service,
            id,
            request.method,
            forwarding.base_url(request, config.api, self._own_url),
            path,
            query,
            parse_qs(query),
            request.headers,
            bytes(body),
            forwarding.client_address(request, config.api),
        )

    async def _dispatch(self, call: Call) -> Reply:
        segments = _segments(call.path)
        if self._pages and segments[:1] == ["ui"]:
            return await self._pages(call, segments[1:], self._admission)
        found = _ROUTER.find(segments)
        if not found and segments[:1] != ["v1"]:
            return await routes.versions(call)
        route, arguments = found.get("GET" if call.method == "HEAD" else call.method, (None, []))
        logs.note(route=route.path if route else "")
        if route and route.rule is None:
            with self._admission.turn(f"{call.address} {route.path}"):
                return await route.handler(call, *arguments)
        call.caller = await callers.identify(call)
        who = call.caller.credentials
        logs.note(user_id=who.user_id, project_id=who.project_id)
        if route is None:
            allowed = {"Allow": ",".join(sorted(found))}
            if not found:
                raise Fault(404, "HTTPNotFound", "The resource could not be found.")
            if call.method == "OPTIONS":
                return Reply(204, None, allowed)
            raise Fault(405, "HTTPMethodNotAllowed", f"{call.method} is not allowed here.", allowed)
        call.project_id, *arguments = arguments
        if call.project_id != call.caller.credentials.project_id and not call.is_admin:
            raise Fault(403, "HTTPForbidden", "Access was denied to this resource.")
        if route.rule:
            call.enforce(route.rule)
        # Guests have a share of their own, so that their polling cannot lock their owner out.
        guest = call.caller.guest
        with self._admission.turn(guest.stack_id if guest else who.project_id):
            for _ in range(_MOST_RACES):
                with suppress(Overtaken, DeletedMeanwhile):
                    return await route.handler(call, *arguments)
            return await route.handler(call, *arguments)


async def _body(request: web.BaseRequest, most: int, timeout_s: float) -> bytearray:
    """It stops once it has more than `most` bytes."""
    body, expects = bytearray(), request.headers.get("Expect", "").lower()
    try:
        async with asyncio.timeout(timeout_s):
            if expects == "100-continue" and request.version == HttpVersion11:
                await request.writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
                request.writer.output_size = 0
            while len(body) <= most and (chunk := await request.content.readany()):
                body += chunk
    except TimeoutError:
        raise Fault(408, "HTTPRequestTimeout", "The request's body came too slowly.") from None
    except (web.RequestPayloadError, HttpProcessingError, OSError):
        raise faults.bad_request("The request's body is cut short or badly encoded.") from None
    return body


def _segments(path: str) -> list[str]:
    """Clients send a stack as NAME/ID or as an ARN, with its slashes escaped or not."""
    segments = [unquote(part) for part in path.split("/") if part]
    if segments[2:3] != ["stacks"] or len(segments) < 4:
        return segments
    head, rest = segments[:3], [*segments[3].split("/"), *segments[4:]]
    if rest[0].startswith("arn:") and len(rest) >= 3:
        rest = ["/".join(rest)] if len(rest) == 3 else rest[1:]
    return [*head, *rest]


def response_of(reply: Reply, id: str) -> web.Response:
    headers, body = {"X-Openstack-Request-Id": id, **reply.headers}, reply.body
    if reply.status == 204:
        body = b""
    elif not isinstance(body, bytes):
        headers["Content-Type"], body = "application/json", msgspec.json.encode(body)
    return web.Response(status=reply.status, headers=headers, body=body)
