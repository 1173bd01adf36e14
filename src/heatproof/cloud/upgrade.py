"""Brings a stored cloud up to this release, in one transaction.

A new table needs nothing: it starts empty. A new service needs only its line in
`bootstrap.ENDPOINTS`. Any other row that every cloud should hold is a step in `_ADDITIONS`.
"""

from collections.abc import Callable
from functools import partial

from heatproof.cloud.compute import upgrade as compute
from heatproof.cloud.identity import bootstrap
from heatproof.cloud.identity import upgrade as identity
from heatproof.cloud.image import upgrade as image
from heatproof.cloud.network import upgrade as network
from heatproof.cloud.state import State
from heatproof.cloud.volume import upgrade as volume

# Each runs once in a cloud's life, so what an operator removes stays removed. Names are stored.
_ADDITIONS: dict[str, Callable[[State], object]] = {
    f"catalog:{kind}": partial(bootstrap.add_service, kind=kind, name=name, path=path)
    for kind, name, path in bootstrap.ENDPOINTS
}
_ADDITIONS["segments"] = network.add_segments
_IN_FORMAT_2 = ("identity", "image", "compute", "network", "placement", "block-storage", "volumev3")


def to_current_format(state: State) -> None:
    if state.format == 1:
        for service in (identity, image, network, volume, compute):
            service.from_format_1(state)
    elif state.format == 2:
        for kind in _IN_FORMAT_2:
            state.additions.add({"id": f"catalog:{kind}"})


def add_what_is_new(state: State) -> None:
    """For a fresh cloud too, so that it and an upgraded one hold the same."""
    for name, add in _ADDITIONS.items():
        if name not in state.additions.rows:
            add(state)
            state.additions.add({"id": name})
