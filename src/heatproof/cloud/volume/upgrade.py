"""What rows of an older format lack."""

from heatproof.cloud.state import State


def from_format_1(state: State) -> None:
    for table in (state.volumes, state.snapshots, state.backups):
        for row in table.rows.values():
            table.update(row, _format="raw")
