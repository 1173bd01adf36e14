"""All that an engine takes from outside. A simulation passes its own of each."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from random import Random

from heatproof.model.goal import Goal
from heatproof.model.stacks import Place, Stack
from heatproof.openstack.client import Client
from heatproof.plan.graph import Graph
from heatproof.resources.base import ResourceType
from heatproof.store.store import Store
from heatproof.template.definitions import StackIdentity
from heatproof.template.load import load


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

    def now(self) -> float:
        return self.store.now()

    def graph(self, stack: Stack, goal: Goal | None) -> Graph:
        identity = StackIdentity(stack.name, stack.id, stack.place.project_id, stack.place.region)
        template = load(goal, self.catalogue, stack=identity) if goal else None
        return Graph(template, self.catalogue, identity)
