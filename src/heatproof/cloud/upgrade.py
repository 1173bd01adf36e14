"""Brings the rows of an older format to the current one, in one transaction."""

from heatproof.cloud.compute import upgrade as compute
from heatproof.cloud.identity import upgrade as identity
from heatproof.cloud.image import upgrade as image
from heatproof.cloud.network import upgrade as network
from heatproof.cloud.state import State
from heatproof.cloud.volume import upgrade as volume


def to_current_format(state: State) -> None:
    if state.format == 1:
        for service in (identity, image, network, volume, compute):
            service.from_format_1(state)
