"""What rows of an older format lack."""

from heatproof.cloud.state import State


def from_format_1(state: State) -> None:
    """Nothing. An upload's data cannot be added: `images.is_lost` tells such an image."""
