"""The first tables."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "stacks",
        sa.Column("id", sa.String(36), primary_key=True),
        sa.Column("name", sa.String(255), nullable=False, index=True),
        sa.Column("live_name", sa.String(255), unique=True),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("revision", sa.Integer, nullable=False),
        sa.Column("doubt_until", sa.Double, nullable=False),
        sa.Column("lease_holder", sa.String(64)),
        sa.Column("lease_epoch", sa.Integer, nullable=False),
        sa.Column("lease_until", sa.Double, nullable=False),
        sa.Column("sealed", sa.LargeBinary, nullable=False),
    )
    for table, key in (
        ("goals", sa.Column("number", sa.Integer, primary_key=True)),
        ("operations", sa.Column("number", sa.Integer, primary_key=True)),
        ("objects", sa.Column("key", sa.String(512), primary_key=True)),
    ):
        op.create_table(
            table,
            sa.Column("stack_id", sa.String(36), sa.ForeignKey("stacks.id"), primary_key=True),
            key,
            sa.Column("sealed", sa.LargeBinary, nullable=False),
        )
    op.create_table(
        "events",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        sa.Column(
            "stack_id", sa.String(36), sa.ForeignKey("stacks.id"), nullable=False, index=True
        ),
        sa.Column("at", sa.Double, nullable=False),
        sa.Column("operation", sa.Integer, nullable=False),
        sa.Column("resource", sa.Text),
        sa.Column("status", sa.String(32), nullable=False),
        sa.Column("reason", sa.Text, nullable=False),
        sa.Column("physical_id", sa.Text),
    )
