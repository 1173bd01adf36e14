"""Types that Heat has withdrawn. It keeps them as placeholders, so that old templates still run."""

from heatproof.resources.base import ResourceType
from heatproof.resources.heat.values import Nothing
from heatproof.template.heat_types import RETIRED

RETIRED_TYPES: tuple[type[ResourceType], ...] = tuple(
    type("Retired", (Nothing,), {"name": name}) for name in RETIRED
)
