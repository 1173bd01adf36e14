"""The entry points by which packages offer types. Reading them imports no package."""

from importlib.metadata import EntryPoint, distributions
from typing import NamedTuple

GROUP = "heatproof.resource_types"


class Offer(NamedTuple):
    package: str
    entry: EntryPoint


def offers() -> dict[str, list[Offer]]:
    """By the type's name. Of two copies of a package on the path, the first counts."""
    found: dict[str, list[Offer]] = {}
    seen = set[str]()
    for distribution in distributions():
        try:
            entries = distribution.entry_points.select(group=GROUP)
            package = distribution.name if entries else ""
        except (OSError, TypeError, ValueError):
            continue  # Some package's damaged metadata is no reason to stop.
        if package not in seen:
            seen.add(package)
            for entry in entries:
                found.setdefault(entry.name, []).append(Offer(package, entry))
    return found
