"""The transport for real networks: TLS settings, proxies and kept-alive connections."""

import ipaddress
import ssl
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import aiohttp
from yarl import URL

from heatproof.openstack.errors import BadCloudConfig
from heatproof.openstack.transport import HttpResponse, NoReply, NotSent

CONNECT_TIMEOUT_S = 10
# Below Apache's five seconds: a write on a connection that the server is closing ends in doubt.
KEEP_ALIVE_S = 3


@dataclass(frozen=True)
class Tls:
    verify: bool = True
    ca_bundle: str | None = None
    certificate: str | None = None
    key: str | None = None


class AiohttpTransport:
    """An async context manager. `variables` is where `https_proxy` and its kin are read."""

    def __init__(self, tls: Tls, variables: Mapping[str, str]) -> None:
        self._tls = tls
        self._variables = variables
        self._proxies: dict[tuple[str, str], str | None] = {}

    async def __aenter__(self) -> Self:
        self._session = aiohttp.ClientSession(
            # No limit here: a request that queued in the pool would outlive its lease check.
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=KEEP_ALIVE_S),
            cookie_jar=aiohttp.DummyCookieJar(),
            middlewares=(_never_resend,),
        )
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()

    async def send(
        self,
        method: str,
        url: str,
        headers: Mapping[str, str],
        body: bytes | None,
        timeout_s: float,
    ) -> HttpResponse:
        target = _parse(url)
        timeout = aiohttp.ClientTimeout(timeout_s, connect=min(CONNECT_TIMEOUT_S, timeout_s * 0.9))
        try:
            async with self._session.request(
                method,
                target,
                headers=headers,
                data=body,
                allow_redirects=False,
                timeout=timeout,
                proxy=self._proxy(target),
                ssl=self._ssl_context if target.scheme == "https" else True,
            ) as response:
                return HttpResponse(response.status, response.headers, await response.read())
        except (aiohttp.ClientError, OSError, ValueError) as error:
            raise _translate(error, target) from None

    def _proxy(self, url: URL) -> str | None:
        key = (url.scheme, url.raw_authority)
        if key not in self._proxies:
            self._proxies[key] = proxy_for(url, self._variables)
        return self._proxies[key]

    @cached_property
    def _ssl_context(self) -> ssl.SSLContext:
        tls = self._tls
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        try:
            if not tls.verify:
                context.check_hostname = False
                context.verify_mode = ssl.CERT_NONE
            elif tls.ca_bundle and Path(tls.ca_bundle).is_dir():
                context.load_verify_locations(capath=tls.ca_bundle)
            elif tls.ca_bundle:
                context.load_verify_locations(cafile=tls.ca_bundle)
            else:
                import certifi

                context.load_default_certs()
                context.load_verify_locations(cafile=certifi.where())
        except OSError as error:
            raise BadCloudConfig(f"cannot use the CA bundle {tls.ca_bundle}: {error}") from None
        try:
            if tls.certificate:
                context.load_cert_chain(tls.certificate, tls.key)
        except OSError as error:
            raise BadCloudConfig(f"cannot use the certificate {tls.certificate}: {error}") from None
        return context


def proxy_for(url: URL, variables: Mapping[str, str]) -> str | None:
    """The proxy that `http_proxy`, `https_proxy`, `all_proxy` and `no_proxy` choose."""

    def variable(name: str) -> str:
        return variables.get(name, variables.get(name.upper(), ""))

    proxy = variable(f"{url.scheme}_proxy") or variable("all_proxy")
    exemptions = variable("no_proxy").lower().replace(",", " ").split()
    if not proxy or any(_exempts(exemption, url) for exemption in exemptions):
        return None
    proxy = proxy if "://" in proxy else f"http://{proxy}"
    if not proxy.startswith(("http://", "https://")):
        raise BadCloudConfig(f"{proxy.partition(':')[0]} proxies are not supported; use HTTP")
    return proxy


def _exempts(exemption: str, url: URL) -> bool:
    host = url.host or ""
    try:
        return ipaddress.ip_address(host) in ipaddress.ip_network(exemption, strict=False)
    except ValueError:
        suffix = "." + exemption.lstrip("*.")
        names = (f".{host}", f".{host}:{url.port}")
        return exemption == "*" or any(name.endswith(suffix) for name in names)


def _parse(url: str) -> URL:
    try:
        parsed = URL(url, encoded=True)
        if parsed.scheme in ("http", "https") and parsed.host and parsed.port:
            return parsed
    except ValueError:
        pass
    raise NotSent("the address is not an http or https URL")


async def _never_resend(
    request: aiohttp.ClientRequest, handler: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    """aiohttp repeats a PUT or DELETE whose connection broke, unless it never sees the error."""
    try:
        return await handler(request)
    except (aiohttp.ClientOSError, aiohttp.ServerDisconnectedError) as error:
        raise _translate(error, request.url) from None


def _translate(error: Exception, url: URL) -> NotSent | NoReply:
    """aiohttp's own texts can quote a proxy's password or the headers, so none is passed on."""
    server = f"{url.host}:{url.port}"
    match error:
        case aiohttp.ClientConnectorCertificateError():
            reason = getattr(error.certificate_error, "verify_message", "not trusted")
            return NotSent(f"the TLS certificate of {server} was refused ({reason}); see OS_CACERT")
        case aiohttp.ClientSSLError():
            return NotSent(f"the TLS handshake with {server} failed: {error.os_error}")
        case aiohttp.ClientProxyConnectionError():
            return NotSent(f"cannot connect to the proxy {error.host}:{error.port}")
        case aiohttp.ClientHttpProxyError():
            return NotSent(f"the proxy answered {error.status} when asked for {server}")
        case aiohttp.ClientConnectorDNSError():
            return NotSent(f"cannot resolve the name {url.host}")
        case aiohttp.ClientConnectorError():
            refused = isinstance(error.os_error, ConnectionRefusedError)
            reason = "connection refused" if refused else error.os_error.strerror or "reset"
            return NotSent(f"cannot connect to {server}: {reason}")
        case aiohttp.ConnectionTimeoutError():
            return NotSent(f"cannot connect to {server}: timed out")
        case aiohttp.InvalidURL():
            return NotSent(f"the address of {server} or of its proxy is not a valid URL")
        case TimeoutError():
            return NoReply(f"{server} did not answer in time")
        case _:
            return NoReply(f"the connection to {server} broke before a whole reply came")
