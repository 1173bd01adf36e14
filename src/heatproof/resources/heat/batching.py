"""The order in which a group's members are built and updated. Policies are in HOT's spelling."""

import hashlib

from heatproof.model.values import Json
from heatproof.resources.heat.composite import Batch, Site


def source_digest(written_type: Json, site: Site) -> str:
    """It changes with the members' template file."""
    known = isinstance(written_type, str)
    source = site.template.member_source(written_type, site.definition.name) if known else ""
    return hashlib.sha256(site.meant(source).encode()).hexdigest()[:16]


def shortfall(rolling: Json, size: int, old: int, serving: int) -> int:
    """How many more members it takes to keep enough in service while `old` ones are updated."""
    at_once = min(int(rolling.get("max_batch_size", 1)), old)
    return max(min(int(rolling.get("min_in_service", 0)), size) + at_once - serving, 0)


def batches(
    new: list[str], old: list[str], creating: Json, rolling: Json, changed: bool, site: Site
) -> list[Batch]:
    """New members first, and then the others. `changed` says that their definition has."""
    if rolling is None or not old:
        return _cut(new, creating) if creating is not None else []
    if creating is None:
        # Unchanged members may still differ, by a file or a default that is read further down.
        creating = rolling if changed or site.rolling_back else {"max_batch_size": len(new)}
    return [*_cut(new, creating), *_cut(old, rolling, not site.rolling_back)]


def _cut(names: list[str], policy: Json, rolling: bool = False) -> list[Batch]:
    size, pause_s = max(int(policy.get("max_batch_size", 1)), 1), float(policy.get("pause_time", 0))
    return [
        Batch(names[start : start + size], pause_s, rolling) for start in range(0, len(names), size)
    ]
