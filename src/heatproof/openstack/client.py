"""Sends reads and writes to a cloud's services and says what came of them.

It uses no threads and no clock but the event loop's, so it runs unchanged under simulation.
"""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Mapping
from random import Random
from urllib.parse import quote, urlencode, urljoin, urlsplit

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from heatproof.model.requests import OBJECT_STORE, Outcome, Read, Reply, Request
from heatproof.model.values import Json
from heatproof.openstack.catalog import SERVICE_TYPES, Endpoints, identity_of, without_credentials
from heatproof.openstack.discovery import Location, Root, parse_version
from heatproof.openstack.errors import LoginFailed, Unreachable
from heatproof.openstack.login import Login, PasswordLogin
from heatproof.openstack.plain import classify_plain
from heatproof.openstack.replies import classify, one_line
from heatproof.openstack.throttle import Limits, Slots, Throttle
from heatproof.openstack.tokens import TokenKeeper
from heatproof.openstack.transport import HttpResponse, NoReply, NotSent, Transport

__all__ = ["Account", "Client", "Endpoints", "Limits", "PasswordLogin"]

RETRY_DELAYS_S = (0.2, 0.6, 1.5)
RETRY_WINDOW_S = 5
TOKENS_PER_REQUEST = 3
REDIRECT_LIMIT = 3
_STRAINED = (429, 500, 502, 503, 504)
_TRANSIENT = (Outcome.UNAVAILABLE, Outcome.ERROR, Outcome.LOST)


class Account(Struct, frozen=True):
    """Who is logged in, and where. `identity_url` is the same however the cloud was reached."""

    auth_url: str
    identity_url: str
    region: str
    project_id: str
    project_name: str
    user_id: str
    user_name: str


class Client:
    def __init__(
        self,
        transport: Transport,
        login: Login,
        endpoints: Endpoints | None = None,
        *,
        request_timeout_s: float = 60,
        limits: Limits | None = None,
        random: Random | None = None,
        roots: dict[str, Root] | None = None,
        shared: Mapping[str, Slots] | None = None,
    ) -> None:
        """Clients of one project may share `roots`, where what is discovered is kept.

        Any clients may share the slots of each service.
        """
        self.request_timeout_s = request_timeout_s
        self._transport = transport
        self._auth_url = without_credentials(login.auth_url)
        self._endpoints = endpoints or Endpoints()
        self._random = random or Random()
        self._tokens = TokenKeeper(login, transport, request_timeout_s)
        self._limits, self._shared = limits or Limits(), shared
        self._throttles: dict[str, Throttle] = {}
        self._roots = {} if roots is None else roots
        self._discovering: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._failed_discoveries: dict[str, Reply] = {}

    async def connect(self) -> Account:
        """Log in. Raises `LoginFailed` or `Unreachable`."""
        backoff = _Backoff(self._random)
        while True:
            try:
                token = await self._tokens.get()
                break
            except Unreachable:
                if not await backoff.wait():
                    raise

        catalog, region = token.catalog, self._endpoints.region
        regions = catalog.regions()
        if region and regions and region not in regions and not self._endpoints.overrides:
            raise LoginFailed(f"the cloud has no region {region!r}; it has {', '.join(regions)}")
        if not region:
            compute = catalog.find("compute", self._endpoints.interfaces_of("compute"), "")
            region = compute.region if compute else min(regions, default="")
        public = ("public",)
        identity = catalog.find("identity", public, region) or catalog.find("identity", public, "")
        return Account(
            auth_url=self._auth_url,
            identity_url=identity_of(identity.url if identity else self._auth_url),
            region=region,
            project_id=token.project_id,
            project_name=token.project_name,
            user_id=token.user_id,
            user_name=token.user_name,
        )

    async def read(self, read: Read) -> Reply:
        """Fetch every page. A transient failure is tried again for a few seconds."""
        backoff = _Backoff(self._random)
        while True:
            reply = await self._read_once(read)
            if reply.outcome not in _TRANSIENT or not await backoff.wait(reply.retry_after_s):
                return reply

    async def write(self, request: Request, before_send: Callable[[], None]) -> Reply:
        """Send a request so that it takes effect at most once.

        `before_send` is called with nothing left to wait for, and may raise to stop the request.
        """
        service = request.service
        root = await self._root(service, request.microversion)
        if isinstance(root, Reply):
            return root
        return await self._exchange(
            service,
            request.method,
            root.url + request.path,
            request.microversion,
            body=None if request.body is None else msgspec.json.encode(request.body),
            # Only a create, which is a POST to a collection, is sure to answer with an object.
            needs_body=request.method == "POST" and request.path.count("/") == 1,
            before_send=before_send,
            more_headers=request.headers,
            plain=service == OBJECT_STORE,
        )

    async def lack_of(self, service: str) -> str | None:
        """Says so if the catalog has no such service."""
        root = await self._root(service, None)
        return root.message if isinstance(root, Reply) and root.outcome is Outcome.REFUSED else None

    async def _read_once(self, read: Read) -> Reply:
        root = await self._root(read.service, read.microversion)
        if isinstance(root, Reply):
            return root
        url = root.url + read.path
        query: str | None = urlencode(read.query, quote_via=quote) if read.query else ""
        items: list[Json] = []
        asked: set[str | None] = set()
        while True:
            page_url = f"{url}?{query}" if query else url
            method, body = ("POST", read.ask.encode()) if read.ask else ("GET", None)
            page = await self._exchange(
                read.service, method, page_url, read.microversion, body=body,
                more_headers=read.headers, plain=read.plain,
            )  # fmt: skip
            if page.outcome in (Outcome.NOT_FOUND, Outcome.REFUSED) and asked:
                # The object that marked our place was deleted. That says nothing about the list.
                return replace(page, outcome=Outcome.LOST)
            if page.outcome is not Outcome.OK or read.listing is None:
                return page
            if not page.body or not isinstance(page.body.get(read.listing), list):
                return Reply(Outcome.LOST, page.status, None, f"the reply lists no {read.listing}")
            asked.add(query)
            items += page.body[read.listing]
            query = _next_query(page.body, read.listing)
            if query is None:
                return replace(page, body={**page.body, read.listing: items})
            if query in asked:
                return Reply(Outcome.LOST, page.status, None, "the list's pages go round in a loop")

    async def _root(self, service: str, microversion: str | None) -> Root | Reply:
        """Where the service's requests go, or why none can be sent."""
        root = self._roots.get(service) or await self._discover_once(service)
        if isinstance(root, Reply) or not microversion or not root.newest:
            return root
        if parse_version(microversion) <= root.newest:
            return root
        return Reply(
            Outcome.REFUSED,
            message=f"this needs microversion {microversion} of the {service} API, "
            f"and the cloud's newest is {'.'.join(map(str, root.newest))}",
        )

    async def _discover_once(self, service: str) -> Root | Reply:
        """Callers that wait for a discovery share its result, even a failure."""
        earlier_failure = self._failed_discoveries.get(service)
        async with self._discovering[service]:
            if service in self._roots:
                return self._roots[service]
            if self._failed_discoveries.get(service) is not earlier_failure:
                return self._failed_discoveries[service]
            found = await self._discover(service)
            if isinstance(found, Root):
                self._roots[service] = found
            else:
                self._failed_discoveries[service] = found
            return found

    async def _discover(self, service: str) -> Root | Reply:
        try:
            token = await self._tokens.get()
        except Unreachable as error:
            return Reply(Outcome.UNAVAILABLE, message=one_line(str(error)))
        url = self._endpoints.overrides.get(service)
        if not url:
            region = self._endpoints.region_of(service)
            interfaces = self._endpoints.interfaces_of(service)
            entry = token.catalog.find(service, interfaces, region)
            if entry is None:
                where = f" in region {region}" if region else ""
                message = f"the cloud has no {' or '.join(interfaces)} {service} endpoint{where}"
                return Reply(Outcome.REFUSED, message=one_line(message))
            url = entry.url

        location = Location.of(service, url, token.project_id)
        document = None
        if location.document_url:
            reply = await self._exchange(service, "GET", location.document_url, None)
            # Some proxies pass on only the API's own paths, so a 404 here stops nothing.
            if reply.outcome in _TRANSIENT and reply.status != 404:
                return replace(reply, outcome=Outcome.UNAVAILABLE)
            document = reply.body
        return location.root(document, token.project_id)

    async def _exchange(
        self,
        service: str,
        method: str,
        url: str,
        microversion: str | None,
        *,
        body: bytes | None = None,
        needs_body: bool = True,
        before_send: Callable[[], None] | None = None,
        more_headers: tuple[tuple[str, str], ...] = (),
        plain: bool = False,
    ) -> Reply:
        """One request. It is sent again only after a 401, which no service has acted on."""
        headers = _headers(service, microversion, has_body=body is not None) | dict(more_headers)
        if (service, method) == ("image", "PATCH"):
            headers["Content-Type"] = "application/openstack-images-v2.1-json-patch"
        if (throttle := self._throttles.get(service)) is None:
            shared = None if self._shared is None else self._shared[service]
            throttle = self._throttles[service] = Throttle(self._limits, shared)
        kind = method, url.count("/"), "?" in url
        refusals = redirects = 0
        while True:
            async with throttle.room():
                try:
                    token = await self._tokens.get()
                except Unreachable as error:
                    return Reply(Outcome.UNAVAILABLE, message=one_line(str(error)))
                if before_send:
                    before_send()
                began = asyncio.get_running_loop().time()
                try:
                    response = await self._transport.send(
                        method, url, {**headers, **token.headers}, body, self.request_timeout_s
                    )
                except (NotSent, NoReply) as error:
                    throttle.learn(kind, began, failed=True)
                    outcome = Outcome.UNAVAILABLE if isinstance(error, NotSent) else Outcome.LOST
                    return Reply(outcome, message=one_line(f"{service} service: {error}"))
                throttle.learn(kind, began, failed=response.status in _STRAINED)

            if response.status == 401:
                self._tokens.refused(token)
                refusals += 1
                if refusals == TOKENS_PER_REQUEST:
                    raise LoginFailed(f"the {service} service refuses even a new token (HTTP 401)")
            elif (
                method == "GET" and redirects < REDIRECT_LIMIT and (to := _redirect(url, response))
            ):
                url = to
                redirects += 1
            else:
                if plain:
                    reply = classify_plain(response, url, token.value)
                else:
                    reply = classify(
                        response, needs_body=needs_body, secret=token.value,
                        bare_list="alarms" if service == "alarming" else "",
                        is_known=service in SERVICE_TYPES,
                    )  # fmt: skip
                if reply.retry_after_s and reply.outcome is not Outcome.BUSY:
                    throttle.pause(reply.retry_after_s)
                return reply


class _Backoff:
    """A few jittered waits, all of which end within the retry window."""

    def __init__(self, random: Random) -> None:
        self._random = random
        self._delays_s = iter(RETRY_DELAYS_S)
        self._deadline = asyncio.get_running_loop().time() + RETRY_WINDOW_S

    async def wait(self, at_least_s: float | None = None) -> bool:
        """Wait before the next try, or return False if there should be none."""
        delay_s = next(self._delays_s, None)
        if delay_s is None:
            return False
        delay_s = max(delay_s * self._random.uniform(0.5, 1), at_least_s or 0)
        if asyncio.get_running_loop().time() + delay_s > self._deadline:
            return False
        await asyncio.sleep(delay_s)
        return True


def _headers(service: str, microversion: str | None, *, has_body: bool) -> dict[str, str]:
    headers = {"Accept": "application/json", "User-Agent": "heatproof"}
    if has_body:
        headers["Content-Type"] = "application/json"
    if microversion:
        headers["OpenStack-API-Version"] = f"{service} {microversion}"
        if service == "compute":
            headers["X-OpenStack-Nova-API-Version"] = microversion
    return headers


def _next_query(page: Json, listing: str) -> str | None:
    """Only the query of a `next` link is used, so no link can lead the token to another host."""
    links = page.get(f"{listing}_links") or page.get("links")
    if isinstance(links, list):
        following = (link for link in links if isinstance(link, dict) and link.get("rel") == "next")
        href = next(following, {}).get("href")
    else:
        href = (links if isinstance(links, dict) else page).get("next")
    return href.partition("?")[2] if href and isinstance(href, str) else None


def _redirect(url: str, response: HttpResponse) -> str | None:
    """Where a redirect leads, if it stays on the origin that the token was meant for."""
    if response.status not in (301, 302, 303, 307, 308):
        return None
    try:
        target = urljoin(url, response.header("location"))
        return target if urlsplit(target)[:2] == urlsplit(url)[:2] else None
    except ValueError:
        return None
