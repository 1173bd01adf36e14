"""What all requests share: the store, Keystone, the policy and the engine."""

from collections import defaultdict
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import replace
from random import SystemRandom

from heatproof.api import stack_domain
from heatproof.api.config import Config
from heatproof.api.metrics import Metrics
from heatproof.api.policy import read_policy
from heatproof.engine import patrol
from heatproof.engine.pool import Pool
from heatproof.engine.setting import Pace, Setting
from heatproof.engine.trusts import Trusts
from heatproof.engine.turns import Turns
from heatproof.installed import CATALOGUE
from heatproof.model.recent import Recent
from heatproof.model.stacks import Access, Place, Stack
from heatproof.openstack.aiohttp_transport import AiohttpTransport
from heatproof.openstack.client import Account, Client
from heatproof.openstack.config import read_limits, read_settings
from heatproof.openstack.discovery import Root
from heatproof.openstack.keystone import AccessLogin, Identity, Keystone
from heatproof.openstack.settings import Settings
from heatproof.openstack.throttle import Slots
from heatproof.openstack.transport import Transport
from heatproof.store.store import Store
from heatproof.template import limits, parser
from heatproof.template.definitions import Template

# A request to this process nudges the engine, without waiting for it to look.
_PACE = Pace(inbox_s=1.0, decisions_per_turn=10)
_TEMPLATE_BYTES = 200_000  # Of text. Once read, a template takes about fifty times as much.
_PARSED_BYTES = 6_000_000
_MOST_REQUESTS, _FEWEST_REQUESTS = 64, 8  # In flight to one service, for all stacks together.
_MOST_PROJECTS = 1000


class Service:
    """`own` is a client with the service's own login, and `account` is that login's."""

    serves_users = True  # If not, there is no Keystone, and only guests get in.

    def __init__(
        self,
        config: Config,
        store: Store,
        transport: Transport,
        settings: Settings,
        own: Client,
        account: Account,
    ) -> None:
        self.config, self.store, self.own, self.account = config, store, own, account
        self.transport, self._settings = transport, settings
        self.policy = read_policy(config.api.policy_file)
        self.keystone = Keystone(
            transport,
            settings.login,
            account.auth_url.rstrip("/")
            if "/v3" in account.auth_url
            else f"{account.identity_url}/v3",
            settings.request_timeout_s,
            config.identity.token_cache_s,
        )
        self.trusts = Trusts(store, self.keystone, config.identity.trust_roles)
        most = config.limits
        self.pool = Pool(
            store, self.trusts, self._unattended, most.active_stacks, most.events_per_stack
        )
        self.metrics = Metrics(store, self.pool)
        self._roots: dict[str, dict[str, Root]] = {}
        self._turns, self._templates = Turns(), Recent[Template](_TEMPLATE_BYTES)
        self._slots = defaultdict[str, Slots](lambda: Slots(_MOST_REQUESTS, _FEWEST_REQUESTS))
        self.stack_domain: dict[str, str] = {}  # Empty if guests cannot be given users.

    def nudge(self, stack_id: str) -> None:
        self.pool.nudge(stack_id)

    async def patrol(self) -> None:
        if every_s := self.config.drift.check_every_s:
            await patrol.run(self.store, self._unattended, every_s)

    def place_of(self, user: Identity) -> Place:
        token = user.token
        return Place(
            self.account.identity_url, self.account.region, token.project_id, token.project_name
        )

    def has_endpoint(self, user: Identity, service: str) -> bool:
        chosen = self._settings.endpoints
        where = chosen.interfaces_of(service), chosen.region_of(service)
        return bool(chosen.overrides.get(service) or user.token.catalog.find(service, *where))

    def setting(
        self,
        place: Place,
        access: Access | None,
        *,
        is_the_projects: bool = True,
        is_awaited: bool = True,
    ) -> Setting:
        """Nothing is sent until its client is used. What a caller awaits queues behind no stack."""
        if len(self._roots) > _MOST_PROJECTS:
            self._roots.clear()
        client = Client(
            self.transport,
            AccessLogin(self.keystone, access or Access("")),
            self._settings.endpoints,
            request_timeout_s=self._settings.request_timeout_s,
            limits=read_limits(),
            # A token's catalog may be another project's.
            roots=self._roots.setdefault(place.project_id, {}) if is_the_projects else {},
            shared=None if is_awaited else self._slots,
        )
        return Setting(
            self.store, client, place, CATALOGUE, SystemRandom(), _PACE, self.own,
            turns=self._turns, templates=self._templates,
        )  # fmt: skip

    def _unattended(self, stack: Stack) -> Setting:
        setting = self.setting(
            stack.place, stack.login, is_the_projects=not stack.lent, is_awaited=False
        )
        return replace(setting, login=stack.login)


@asynccontextmanager
async def open_service(
    config: Config, store: Store, os_cloud: str | None, variables: Mapping[str, str]
) -> AsyncIterator[Service]:
    most = config.limits
    limits.use(
        replace(
            limits.current(),
            resources=most.resources_per_stack,
            group_size=most.resources_per_stack,
            stack_depth=most.nested_depth,
        )
    )
    parser.recent.most_weight = _PARSED_BYTES
    settings = read_settings(os_cloud, variables)
    async with AiohttpTransport(settings.tls, variables) as transport:
        own = Client(
            transport,
            settings.login,
            settings.endpoints,
            request_timeout_s=settings.request_timeout_s,
        )
        service = Service(config, store, transport, settings, own, await own.connect())
        service.stack_domain = await stack_domain.prepare(own, config.identity)
        yield service
