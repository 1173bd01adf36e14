"""Fetches a template, from the hosts that the operator allows and from no other."""

import asyncio

import aiohttp
from yarl import URL

from heatproof.api import faults
from heatproof.api.service import Service

_MOST_REDIRECTS = 5
_TIMEOUT_S = 60


def _allowed(service: Service, url: URL) -> bool:
    """An entry with no port allows the usual one only."""
    hosts = {host.lower() for host in service.config.api.fetch_hosts}
    names = {
        f"{url.host_subcomponent}:{url.port}",
        *[url.host_subcomponent] * url.is_default_port(),
    }
    return url.scheme in ("http", "https") and not hosts.isdisjoint(names)


async def fetch(service: Service, address: str) -> str:
    most = service.config.limits.template_bytes
    try:
        url = URL(address)
        async with asyncio.timeout(_TIMEOUT_S), aiohttp.ClientSession() as session:
            for _ in range(_MOST_REDIRECTS + 1):
                if not _allowed(service, url):
                    shown = url.with_user(None).with_query(None)
                    raise ValueError(f"the operator has not allowed fetching from {shown}")
                async with session.get(url, allow_redirects=False) as response:
                    if response.status in (301, 302, 303, 307, 308):
                        url = url.join(URL(response.headers.get("Location", "")))
                        continue
                    if response.status != 200:
                        raise ValueError(f"the server answered {response.status}")
                    content = b""
                    async for chunk in response.content.iter_any():
                        if len(content := content + chunk) > most:
                            raise ValueError(f"it exceeds the maximum of {most} bytes")
                    return content.decode()
            raise ValueError("there are too many redirects")
    except (ValueError, TimeoutError, aiohttp.ClientError) as error:
        cause = error if type(error) is ValueError else type(error).__name__
        raise faults.bad_request(f"Could not retrieve template: {cause}") from None
