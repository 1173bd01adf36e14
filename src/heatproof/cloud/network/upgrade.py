"""What rows of an older format lack."""

from heatproof.cloud.state import State


def from_format_1(state: State) -> None:
    pass
