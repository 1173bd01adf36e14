"""What rows of an older format lack."""

from heatproof.cloud.network import segments, sharing
from heatproof.cloud.state import State


def from_format_1(state: State) -> None:
    for network in state.networks.rows.values():
        sharing.publish(state, network, "network")


def add_segments(state: State) -> None:
    """Until format 3, a network's one segment was three of its own fields."""
    for network in state.networks.rows.values():
        if not segments.of(state, network):
            segments.add_own(state, network, segments.from_provider(network))
