"""All that an engine takes from outside. A simulation passes its own of each."""

import dataclasses
import hashlib
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from random import Random

import msgspec
from msgspec.structs import replace

from heatproof.engine.software import feeder_of, find_config
from heatproof.engine.turns import Turns
from heatproof.model.goal import Goal
from heatproof.model.recent import Recent
from heatproof.model.requests import (
    CATALOG,
    FED_BY,
    OTHER_STACKS,
    SOFTWARE_CONFIGS,
    STACK_DOMAIN,
    Outcome,
    Read,
    Reply,
    Request,
)
from heatproof.model.stacks import Access, Place, Stack
from heatproof.openstack.client import Client
from heatproof.plan.graph import Graph
from heatproof.resources.base import ResourceType
from heatproof.store.store import Store
from heatproof.template.definitions import StackIdentity, Template
from heatproof.template.load import load

_TEMPLATE_WEIGHT = 1000  # What even the least weighs, in bytes of text.
_NO_LOGIN = Reply(Outcome.REFUSED, message="only the service manages a stack's users; use its API")


@dataclass(frozen=True)
class Pace:
    inbox_s: float = 0.1  # How often to look for a cancel or a new goal.
    shortest_poll_s: float = 0.1
    longest_poll_s: float = 3.0
    writes_per_service: int = 6  # Intents open at once. The client bounds the rate.
    outage_s: float = 120.0  # How long to go on when a service gives no answers.
    decisions_per_turn: float = math.inf  # Before other stacks and requests get a turn.


@dataclass(frozen=True)
class Setting:
    store: Store
    client: Client
    place: Place
    catalogue: Mapping[str, ResourceType]
    random: Random
    pace: Pace = Pace()
    own: Client | None = None  # With a service's own login.
    login: Access | None = None  # What `client` acts with, in a service.
    user: str = ""  # The name of whoever is asking.
    turns: Turns | None = None  # These two are shared by all the work of a service.
    templates: Recent[Template] | None = None

    async def take_turn(self) -> None:
        if self.turns:
            await self.turns.take()

    async def read(self, read: Read) -> Reply:
        if read.service == SOFTWARE_CONFIGS:
            config, _ = find_config(self.store, self.place.project_id, read.path.removeprefix("/"))
            return Reply(Outcome.OK, 200, config) if config else Reply(Outcome.NOT_FOUND, 404)
        if read.service == FED_BY:
            return Reply(Outcome.OK, 200, feeder_of(self.store, self.place.project_id, read.path))
        if read.service == CATALOG:
            return Reply(Outcome.OK, 200, await self.client.lack_of(read.path))
        if read.service == OTHER_STACKS:
            return Reply(Outcome.OK, 200, self._links_beside(read.path))
        if read.service != STACK_DOMAIN:
            return await self.client.read(read)
        return await self.own.read(replace(read, service="identity")) if self.own else _NO_LOGIN

    def _links_beside(self, stack_id: str) -> list[list[str]]:
        """The id and the ends of each link that another stack of the project has made."""
        others = (s for s in self.store.stacks_of(self.place.project_id) if s.id != stack_id)
        return [
            [row.id, *kind.needs(row.properties, row.seen)]
            for stack in others
            for row in self.store.objects(stack.id)
            if row.alive and row.id and (kind := self.catalogue.get(row.type)) and kind.is_link
        ]

    async def write(self, request: Request, before_send: Callable[[], None]) -> Reply:
        if request.service != STACK_DOMAIN:
            return await self.client.write(request, before_send)
        request = replace(request, service="identity")
        return await self.own.write(request, before_send) if self.own else _NO_LOGIN

    def now(self) -> float:
        return self.store.now()

    def graph(self, stack: Stack, goal: Goal | None) -> Graph:
        template = self._template(stack, goal) if goal else None
        graph = Graph(template, self.catalogue, _identity(stack))
        graph.adoptees = goal.adoptees if goal else {}
        return graph

    def _template(self, stack: Stack, goal: Goal) -> Template:
        """The request, the engine and each `show` all need it."""
        if self.templates is None:
            return template_of(stack, goal, self.catalogue)
        whole = msgspec.json.encode(goal)
        key = stack.id, hashlib.blake2b(whole).digest()
        if (template := self.templates.get(key)) is None:
            template = template_of(stack, goal, self.catalogue)
            self.templates.put(key, template, len(whole) + _TEMPLATE_WEIGHT)
        return template


def template_of(stack: Stack, goal: Goal, catalogue: Mapping[str, ResourceType]) -> Template:
    id = stack.origin.stack_id if stack.origin else stack.id  # What Heat made may carry Heat's.
    return load(goal, catalogue, stack=dataclasses.replace(_identity(stack), id=id))


def _identity(stack: Stack) -> StackIdentity:
    return StackIdentity(stack.name, stack.id, stack.place.project_id, stack.place.region)
