"""What a service needs. `Store.index_older_stacks` fills in what only the key can tell."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("stacks", sa.Column("project_id", sa.String(255)))
    op.add_column("stacks", sa.Column("deleted_at", sa.Double))
    op.add_column("stacks", sa.Column("wake_at", sa.Double))
    op.add_column("stacks", sa.Column("mail", sa.Integer, nullable=False, server_default="0"))
    op.create_index("ix_stacks_project_id", "stacks", ["project_id"])
    op.create_index("ix_stacks_wake_at", "stacks", ["wake_at"])
    with op.batch_alter_table("stacks") as stacks:
        stacks.alter_column("live_name", type_=sa.Text)
    op.create_table(
        "inbox",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        sa.Column(
            "stack_id", sa.String(36), sa.ForeignKey("stacks.id"), nullable=False, index=True
        ),
        sa.Column("sealed", sa.LargeBinary, nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "aliases",
        sa.Column("alias", sa.String(255), primary_key=True),
        sa.Column("stack_id", sa.String(36), sa.ForeignKey("stacks.id"), primary_key=True),
        sa.Column("key", sa.String(512), primary_key=True),
        sa.Column("type", sa.String(255), nullable=False),
        sa.Index("ix_aliases_object", "stack_id", "key"),
    )
    op.create_table("current_key", sa.Column("key_id", sa.String(8), primary_key=True))
    op.create_table(
        "documents",
        sa.Column("kind", sa.String(32), primary_key=True),
        sa.Column("id", sa.String(64), primary_key=True),
        sa.Column("project_id", sa.String(255), nullable=False, index=True),
        sa.Column("owner", sa.String(255), nullable=False, index=True),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("due_at", sa.Double, index=True),
        sa.Column("sealed", sa.LargeBinary, nullable=False),
    )
