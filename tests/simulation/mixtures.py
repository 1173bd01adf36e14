"""Goals made of several types' examples, each at some stage of its life.

Every registered type leads its share of the seeds, so a new example joins with no more work.
"""

import re
from collections import Counter
from dataclasses import dataclass
from random import Random

from heatproof.model.errors import HeatproofError
from heatproof.model.goal import Goal
from heatproof.model.values import UNKNOWN
from heatproof.resources.catalogue import CATALOGUE
from heatproof.rig.bench import give_site, template_of
from heatproof.rig.pictures import Camera
from heatproof.template.heat_types import RETIRED
from heatproof.template.properties import normalise
from tests.resources.examples import EXAMPLES, FILES
from tests.simulation.promises import Broken, is_complete
from tests.simulation.world import World, goal_of

FIRST_SEED = 1_000_000  # Those below are of designs that the generator makes up.
_ADDRESS = re.compile(r"10\.\d\.\d+\.\d+(?![/\d])")
_TYPES = sorted(CATALOGUE)
_COMPANY = [name for name in _TYPES if name not in RETIRED]


def seed_led_by(type):
    return FIRST_SEED + _TYPES.index(type)


@dataclass
class Mixture:
    goal: Goal
    parts: list  # Of (type, stage, the resource's name).
    size: int
    nova_chooses: bool = False  # The network of a server, which it can only if there is one.
    adds: tuple = ((), ())  # What the cloud gains and loses when nothing disturbs its creation.


def new_world(seed, types, **options):
    world = World(seed, user="admin", **options)
    give_site(world)
    for service in ("compute", "network", "volume"):  # So that a full quota leaves no new row.
        world.cloud.set_quota(service, "admin")
    world.guests = list(dict.fromkeys(filter(None, (EXAMPLES[type].guest for type in types))))
    return world


def picture_of(world):
    """Without any host's address, since it is compared with that of another world."""
    return Counter(_ADDRESS.sub("an address", line) for line in Camera(world).picture().elements())


def _course(random, type, length, may_start_late):
    """Stages only advance, since the examples do not say that a change can be taken back."""
    stages = list(EXAMPLES[type].stages)
    at, name, course = -(may_start_late and random.random() < 0.25), "it", []
    for _ in range(length):
        course.append((type, stages[min(at, len(stages) - 1)] if at >= 0 else None, name))
        at += random.choice((0, 1, 1, 1, 1, 2))
        name = random.choice(("it", "other")) if random.random() < 0.25 else name
    return course


def _mixture(parts):
    """The first example is in the root, and each other in a nested template of its own."""
    resources, files, size = {}, dict(FILES), 0
    for number, (type, stage, name) in enumerate(parts):
        own = EXAMPLES[type].resources(type, stage, name) if stage else {}
        size += len(own)
        if not number:
            resources |= own
        elif stage:
            files[f"part{number}.yaml"] = template_of(own)
            resources[f"part{number}"] = {"type": f"part{number}.yaml"}
    return Mixture(goal_of(template_of(resources), files=files), list(parts), size)


def creates(seed, types, mixture):
    """Notes what it adds to the cloud. Returns the reason if it cannot be built."""
    world = new_world(seed, types)
    before = picture_of(world)
    try:
        stack = world.up(mixture.goal)
    except HeatproofError as refusal:
        return str(refusal)
    after = picture_of(world)
    mixture.adds = after - before, before - after
    boots = [w.body for w in world.writes if w.path.endswith("/servers")]
    mixture.nova_chooses = any(b'"port"' not in body for body in boots)
    return None if is_complete(stack) else stack.operation.reason


def candidates(seed):
    """The types, and the goals in order. Each try has less company for the lead."""
    random = Random(f"{seed} designs")
    lead, length = _TYPES[(seed - FIRST_SEED) % len(_TYPES)], random.choice((2, 3, 3, 4))
    for others in (random.randint(1, 3), 1, 0):
        types = [lead, *random.sample(_COMPANY, others)]
        if not _clash(types):
            courses = [_course(random, type, length, n > 0) for n, type in enumerate(types)]
            yield types, [_mixture(parts) for parts in zip(*courses, strict=True)]


def draw(seed):
    """The first candidate whose goals can all be built."""
    for types, mixtures in candidates(seed):
        reason = next(filter(None, (creates(seed, types, each) for each in mixtures)), None)
        networks = any(line.startswith("networks ") for m in mixtures for line in m.adds[0])
        if reason is None and not (
            types[1:] and networks and any(m.nova_chooses for m in mixtures)
        ):
            return types, mixtures
    raise Broken("an example builds", reason)


def _clash(types):
    """Whether two examples want the same name or key, at any of their stages."""
    seen = set()
    for type in types:
        example = EXAMPLES[type]
        given = [(type, each) for each in example.stages.values() if each]
        given += [(each["type"], each.get("properties", {})) for each in example.beside.values()]
        keys = {
            (claim.kind, claim.scope)
            for name, properties in given
            if name in CATALOGUE
            for claim in _claims(name, properties)
        }
        if keys & seen:
            return True
        seen |= keys
    return False


def _claims(type, properties):
    """Those that need no other resource's id."""
    kind = CATALOGUE[type]
    plain = {k: UNKNOWN if "get_" in str(v) else v for k, v in properties.items()}
    return kind.claims(normalise(kind, plain), None)
