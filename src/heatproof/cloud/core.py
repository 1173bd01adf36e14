"""The whole cloud as one synchronous object: a request goes in and a response comes out.

It has no clock, randomness or socket of its own, so a simulation can run it in one thread and
replay it from a seed.
"""

from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from random import Random
from types import MappingProxyType
from urllib.parse import parse_qs, unquote

import msgspec

from heatproof.cloud import admin, faults, quotas, seed, upgrade
from heatproof.cloud.alarming import api as alarming
from heatproof.cloud.alarming.kinds import AlarmingTables
from heatproof.cloud.balancer import api as balancer
from heatproof.cloud.balancer.kinds import BalancerTables
from heatproof.cloud.compute import agents, liveness
from heatproof.cloud.compute import api as compute
from heatproof.cloud.compute.kinds import ComputeTables
from heatproof.cloud.dns import api as dns
from heatproof.cloud.identity import api as identity
from heatproof.cloud.identity import tokens
from heatproof.cloud.image import api as image
from heatproof.cloud.image import imports
from heatproof.cloud.image.content import Content
from heatproof.cloud.image.kinds import ImageTables
from heatproof.cloud.key_manager import api as key_manager
from heatproof.cloud.network import api as network
from heatproof.cloud.network.kinds import NetworkTables
from heatproof.cloud.object_store import api as object_store
from heatproof.cloud.placement import api as placement
from heatproof.cloud.state import Settings, State
from heatproof.cloud.tables import Row
from heatproof.cloud.volume import api as volume
from heatproof.cloud.volume.kinds import VolumeTables
from heatproof.cloud.web import (
    Refusal,
    Reply,
    Request,
    Response,
    Service,
    not_implemented,
    plain_error,
)

__all__ = ["Cloud", "Response", "Settings"]

_SERVICES: dict[str, Service] = {
    api.SERVICE.prefix: api.SERVICE
    for api in (
        identity,
        image,
        network,
        volume,
        compute,
        placement,
        admin,
        agents,
        alarming,
        object_store,
        balancer,
        dns,
        key_manager,
    )
}
_KINDS = {
    "image": vars(ImageTables),
    "network": vars(NetworkTables),
    "volume": vars(VolumeTables),
    "compute": vars(ComputeTables),
    "alarming": vars(AlarmingTables),
    "load-balancer": vars(BalancerTables),
}


class Cloud:
    """`tables` maps each kind to its live rows by id. Do not change them.

    With `has_agents`, servers wait for their hosts' agents, and the caller must call `watch_hosts`
    about once a second.
    """

    def __init__(
        self,
        now: Callable[[], float],
        random: Random,
        base_url: str = "http://cloud.test",
        path: Path | None = None,
        has_agents: bool = False,
    ) -> None:
        self._now = now
        self._state = state = State(now(), random, base_url.rstrip("/"), path, has_agents)
        self.settings = state.settings
        self.tables: Mapping[str, Mapping[str, Row]] = {
            kind: MappingProxyType(table.rows) for kind, table in state.tables.items()
        }
        with state:
            if state.logins.rows:
                upgrade.to_current_format(state)
            else:
                seed.populate(state)
            upgrade.add_what_is_new(state)

    def survive_bugs(self) -> None:
        """From now on a job that raises is logged and failed."""
        self._state.survives_bugs = True

    def close(self) -> None:
        self._state.close()

    def login(self, name: str = "demo") -> dict[str, str]:
        """What a client needs to log in as "demo" or "admin"."""
        return {
            "auth_url": f"{self._state.base_url}/identity/v3",
            "username": name,
            "password": self._state.logins[name]["password"],
            "project_name": name,
            "user_domain_name": "Default",
            "project_domain_name": "Default",
        }

    def advance(self) -> None:
        """Finish the work that is due."""
        self._state.advance(self._now())

    def next_due(self) -> float | None:
        """When the next piece of pending work finishes, or None if the cloud is at rest."""
        return self._state.next_due()

    def watch_hosts(self, switched_off: Collection[str] = ()) -> None:
        """Act on silences and leases, and on the news that these hosts have no power."""
        self.advance()
        with self._state:
            liveness.watch(self._state, switched_off)

    def take_calls(self) -> list[Row]:
        """The POSTs that alarms are due to make, each with `url`, `headers` and `body`."""
        table = self._state.alarm_actions
        with self._state:
            for call in (calls := list(table.rows.values())):
                table.remove(call)
        return calls

    def open_to_others(self) -> None:
        """Other machines can reach it."""
        self._state.is_private = False

    def downloads(self) -> dict[str, str]:
        """URLs that the caller is to fetch, each under an id for `end_download`."""
        return imports.downloads(self._state)

    def end_download(self, id: str, content: Content | str) -> None:
        """With the data, or with the reason why there is none."""
        self.advance()
        with self._state:
            imports.end_download(self._state, id, content)

    def has_news(self, host: str) -> bool:
        return bool(self._state.contacts[host].news)

    def handle(
        self, method: str, url: str, headers: Mapping[str, str], body: bytes | Content | None = None
    ) -> Response:
        """Serve one request. `url` may be whole, or start at its path."""
        state = self._state
        state.advance(self._now())
        path, query = self._split(url)
        segments = [unquote(part) if "%" in part else part for part in path.split("/") if part]
        service = _SERVICES.get(segments[0]) if segments else None
        if service is None:
            known = ", ".join(f"/{prefix}" for prefix in _SERVICES)
            return self.refuse(url, 404, f"The local cloud serves {known}.")
        request = Request(
            state,
            f"req-{state.uuid()}",
            method,
            state.base_url + path,
            parse_qs(query, keep_blank_values=True) if query else {},
            {name.lower(): value for name, value in headers.items()},
            b"" if isinstance(body, Content) else body or b"",
            body if isinstance(body, Content) else None,
        )
        request.reply_headers["X-OpenStack-Request-Id"] = request.id
        try:
            with state:
                status, reply = _dispatch(service, request, segments[1:])
        except Refusal as refusal:
            return self._refusal(service, refusal, request.reply_headers)
        return self._response(status, None if method == "HEAD" else reply, request.reply_headers)

    def refuse(self, url: str, status: int, message: str) -> Response:
        """An error in the form that the service at this URL gives them."""
        prefix = self._split(url)[0].lstrip("/").partition("/")[0]
        return self._refusal(_SERVICES.get(prefix, admin.SERVICE), Refusal(status, message), {})

    def draw_fault(self, method: str, url: str, headers: Mapping[str, str]) -> Row | None:
        """The added fault that strikes this request, if any. The transport carries it out."""
        state = self._state
        service, _, path = self._split(url)[0].strip("/").partition("/")
        if not state.faults.rows or service not in faults.SERVICES:
            return None
        token = self._token(headers)
        project_id = token["project_id"] if token else ""
        with state:
            return faults.for_request(state, service, method, f"/{path}", project_id)

    def expire_tokens(self, project_id: str | None = None) -> None:
        with self._state:
            tokens.expire_all(self._state, project_id)

    def fail_builds(self, count: int = 1, text: str | None = None) -> None:
        """The next servers to be built end in ERROR, with this text as their fault."""
        with self._state:
            faults.add(self._state, "fail-build", count=count, text=text)

    def fail_volumes(self, count: int = 1, text: str | None = None) -> None:
        """The next volumes to be created end in `error`."""
        with self._state:
            faults.add(self._state, "fail-volume", count=count, text=text)

    def fail_balancer_work(self, count: int = 1) -> None:
        """The next changes to load balancers leave what they changed in ERROR."""
        with self._state:
            faults.add(self._state, "fail-balancer", count=count)

    def clear_faults(self) -> None:
        with self._state:
            faults.clear(self._state)

    def set_quota(self, service: str, project: str = "demo", **limits: int) -> None:
        """For example `set_quota("compute", instances=2)`. A limit of -1 lifts it."""
        state = self._state
        row = state.projects.get(project) or state.projects.first("name", project)
        if row is None:
            raise ValueError(f"there is no project {project!r}")
        if unknown := sorted(limits.keys() - quotas.DEFAULTS.get(service, {}).keys()):
            raise ValueError(f"{service!r} has no quota named {', '.join(unknown)}")
        with state:
            quotas.set_limits(state, service, row["id"], limits)

    def has_token(self, headers: Mapping[str, str]) -> bool:
        return self._token(headers) is not None

    def _token(self, headers: Mapping[str, str]) -> Row | None:
        token_id = next((v for name, v in headers.items() if name.lower() == "x-auth-token"), "")
        return self._state.tokens.get(token_id)

    def _split(self, url: str) -> tuple[str, str]:
        path, _, query = url.removeprefix(self._state.base_url).partition("?")
        return path, query

    def _refusal(self, service: Service, refusal: Refusal, headers: dict[str, str]) -> Response:
        render = service.error_body
        if refusal.status == 401:
            render = render if service is object_store.SERVICE else plain_error
            headers["WWW-Authenticate"] = f'Keystone uri="{self._state.base_url}/identity"'
        elif refusal.status == 413:
            headers["Retry-After"] = "0"
        return self._response(refusal.status, render(refusal), headers)

    def _response(self, status: int, body: object, headers: dict[str, str]) -> Response:
        if "X-OpenStack-Request-Id" not in headers:
            headers["X-OpenStack-Request-Id"] = f"req-{self._state.uuid()}"
        if body is None:
            return Response(status, headers, b"")
        if isinstance(body, bytes | Path):
            headers.setdefault("Content-Type", "application/octet-stream")
            return Response(status, headers, body)
        headers["Content-Type"] = "application/json"
        return Response(status, headers, msgspec.json.encode(body))


def _dispatch(service: Service, request: Request, segments: list[str]) -> Reply:
    found = service.open_routes.find(request.method, segments)
    if found is None:
        (service.authenticate or tokens.authorize)(request)
        if service.prepare:
            segments = service.prepare(request, segments)
        found = service.routes.find(request.method, segments)
    if found is None:
        refusal = not_implemented(f"{request.method} /{'/'.join([service.prefix, *segments])}")
        if request.method not in ("GET", "HEAD"):  # A client takes a 404 for "already deleted".
            raise refusal
        raise Refusal(404, f"The resource could not be found. {refusal.message}")
    route, arguments = found
    if len(route) == 4:
        request.enforce(route[3], _target(service, request, arguments))
    return route[2](request, *arguments)


def _target(service: Service, request: Request, arguments: list[str]) -> Row | None:
    """The object that a path names. Another project's is left for the handler to deny."""
    state = request.state
    if not (arguments and state.settings.policy):
        return None
    if arguments[0] in state.projects.rows:
        return {"project_id": arguments[0]}
    # Only the service's own tables: a job and a flavor may have the same id.
    kinds = _KINDS.get(service.prefix, ())
    tables = (table for kind, table in state.tables.items() if kind in kinds)
    rows = (table.get(arguments[0]) for table in tables)
    return next((row for row in rows if row and _is_visible(request, row)), None)


def _is_visible(request: Request, row: Row) -> bool:
    return "project_id" not in row or request.caller.owns(row)
