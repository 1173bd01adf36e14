"""What rows of an older format lack."""

from heatproof.cloud.network import sharing
from heatproof.cloud.state import State


def from_format_1(state: State) -> None:
    for network in state.networks.rows.values():
        sharing.publish(state, network, "network")
