"""Takes a request through routing, authentication and policy to its handler."""

import logging
import re
import uuid
from urllib.parse import parse_qs, unquote

import msgspec
from aiohttp import web

from heatproof.api import callers, faults, routes
from heatproof.api.call import Call, Reply
from heatproof.api.faults import Fault
from heatproof.api.routing import Router
from heatproof.api.service import Service
from heatproof.model.errors import HeatproofError
from heatproof.store.errors import StoreError

_log = logging.getLogger("heatproof.api")
_ROUTER = Router(routes.ROUTES)
_HOST = re.compile(r"[\w.-]+(:\d+)?|\[[0-9a-fA-F:.]+\](:\d+)?", re.ASCII)
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


class App:
    def __init__(self, service: Service, own_url: str) -> None:
        self._service, self._own_url = service, own_url

    async def __call__(self, request: web.BaseRequest) -> web.Response:
        id = f"req-{uuid.uuid4()}"
        try:
            reply = await self._dispatch(await self._read(request, id))
        except (Fault, HeatproofError) as error:
            if isinstance(error, StoreError):
                _log.error("%s %s", id, error)
            region = self._service.account.region
            fault = error if isinstance(error, Fault) else faults.fault_of(error, region)
            reply = Reply(fault.status, fault.body(), fault.headers)
        except Exception:
            _log.exception("%s failed", id)
            fault = Fault(500, "InternalError", f"The service failed; its log has {id}.")
            reply = Reply(500, fault.body())
        return _response(reply, id)

    async def _read(self, request: web.BaseRequest, id: str) -> Call:
        config, body = self._service.config, bytearray()
        most = config.limits.body_bytes
        if (request.content_length or 0) <= most:
            async for chunk in request.content.iter_any():
                body += chunk
                if len(body) > most:
                    break
        if max(len(body), request.content_length or 0) > most:
            raise faults.over_limit(f"JSON body size exceeds the maximum of {most} bytes.")
        path, _, query = request.raw_path.partition("?")
        if _UNSTORABLE.search(unquote(request.raw_path)):
            raise faults.bad_request("The URL holds a character that is not allowed.")
        host = request.headers.get("Host", "")
        reached_as = f"{request.scheme}://{host}" if _HOST.fullmatch(host) else self._own_url
        return Call(
            self._service,
            id,
            request.method,
            config.api.public_url.rstrip("/") or reached_as,
            path,
            query,
            parse_qs(query),
            request.headers,
            bytes(body),
        )

    async def _dispatch(self, call: Call) -> Reply:
        segments = _segments(call.path)
        found = _ROUTER.find(segments)
        if not found and segments[:1] != ["v1"]:
            return await routes.versions(call)
        route, arguments = found.get("GET" if call.method == "HEAD" else call.method, (None, []))
        if route and route.rule is None:
            return await route.handler(call, *arguments)
        call.caller = await callers.identify(call)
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
        return await route.handler(call, *arguments)


def _segments(path: str) -> list[str]:
    """Clients send a stack as NAME/ID or as an ARN, with its slashes escaped or not."""
    segments = [unquote(part) for part in path.split("/") if part]
    if segments[2:3] != ["stacks"] or len(segments) < 4:
        return segments
    head, rest = segments[:3], [*segments[3].split("/"), *segments[4:]]
    if rest[0].startswith("arn:") and len(rest) >= 3:
        rest = ["/".join(rest)] if len(rest) == 3 else rest[1:]
    return [*head, *rest]


def _response(reply: Reply, id: str) -> web.Response:
    headers, body = {"X-Openstack-Request-Id": id, **reply.headers}, reply.body
    if reply.status == 204:
        body = b""
    elif not isinstance(body, bytes):
        headers["Content-Type"], body = "application/json", msgspec.json.encode(body)
    return web.Response(status=reply.status, headers=headers, body=body)
