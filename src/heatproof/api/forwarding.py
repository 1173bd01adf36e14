"""Where a request came from and where it was sent. Only a proxy that is trusted can say."""

import re
from collections.abc import Sequence
from functools import cache
from ipaddress import ip_address, ip_network

from aiohttp import web

from heatproof.api.config import Api

_HOST = re.compile(r"[\w.-]+(:\d+)?|\[[0-9a-fA-F:.]+\](:\d+)?", re.ASCII)
_network = cache(ip_network)


def _plain(address: str) -> str:
    """Empty if it is no address."""
    try:
        parsed = ip_address(address.partition("%")[0])
    except ValueError:
        return ""
    return str(getattr(parsed, "ipv4_mapped", None) or parsed)


def is_among(address: str, networks: Sequence[str]) -> bool:
    return bool(address) and any(ip_address(address) in _network(each) for each in networks)


def _forwarded(request: web.BaseRequest, name: str) -> list[str]:
    """The nearest proxy's word comes last."""
    header = f"X-Forwarded-{name}"  # A request that could not be parsed has a plain dict.
    lines = request.headers.getall(header) if header in request.headers else []
    return [value.strip() for line in lines for value in line.split(",")]


def client_address(request: web.BaseRequest, api: Api) -> str:
    address = _plain(request.remote or "")
    for claimed in reversed(_forwarded(request, "For")):
        if not (is_among(address, api.trusted_proxies) and _plain(claimed)):
            break
        address = _plain(claimed)
    return address


def base_url(request: web.BaseRequest, api: Api, own_url: str) -> str:
    if api.public_url:
        return api.public_url.rstrip("/")
    schemes, hosts = [request.scheme], [request.headers.get("Host", "")]
    if api.trusted_proxies and is_among(_plain(request.remote or ""), api.trusted_proxies):
        schemes += [each for each in _forwarded(request, "Proto") if each in ("http", "https")]
        hosts += _forwarded(request, "Host")
    return f"{schemes[-1]}://{hosts[-1]}" if _HOST.fullmatch(hosts[-1]) else own_url
