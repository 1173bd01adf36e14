"""From a seed to its story, and from the story to a result."""

import traceback
from collections import Counter
from dataclasses import dataclass, field

from heatproof.rig.clock import EPOCH
from tests.simulation import balancers
from tests.simulation.mixed import MixedStory
from tests.simulation.mixtures import FIRST_SEED
from tests.simulation.promises import Broken
from tests.simulation.scaling import ScalingStory
from tests.simulation.story import Story
from tests.simulation.world import Endless


@dataclass
class Result:
    seed: int
    promise: str | None = None  # The one that was broken.
    detail: str = ""
    sizes: list = field(default_factory=list)  # The number of resources in each goal.
    types: list = field(default_factory=list)
    faults: Counter = field(default_factory=Counter)
    simulated_s: float = 0.0
    requests: int = 0


def simulate(seed, trace=None, trace_reads=False):
    kind = MixedStory if seed >= FIRST_SEED else ScalingStory if seed % 16 == 15 else Story
    kind = balancers.BalancerStory if seed >= balancers.FIRST_SEED else kind
    story, result = kind(seed, trace, trace_reads), Result(seed)
    try:
        story.play()
    except Broken as broken:
        result.promise, result.detail = broken.promise, broken.detail
    except Endless as endless:
        result.promise, result.detail = "it finishes", str(endless)
    except Exception as error:
        place = traceback.extract_tb(error.__traceback__)[-1].name
        result.promise, result.detail = "nothing crashes", f"{error!r} in {place}"
        if trace:
            trace(traceback.format_exc())
    result.sizes, result.types = story.sizes(), sorted(story.types())
    result.faults = story.faults.counts
    result.simulated_s, result.requests = story.world.clock.time - EPOCH, story.world.wire.requests
    return result
