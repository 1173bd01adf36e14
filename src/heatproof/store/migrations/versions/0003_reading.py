"""Indexes for following events and counting stacks.

Records have gained fields too, protection among them. An older release would drop those unawares,
and it refuses this format.
"""

from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.drop_index("ix_events_stack_id", "events")
    op.create_index("ix_events_in_order", "events", ["stack_id", "id"])
    op.drop_index("ix_stacks_project_id", "stacks")
    op.create_index("ix_stacks_of_project", "stacks", ["project_id", "deleted_at"])
