"""The tables. A `sealed` column is a record from `heatproof.model`, as encrypted JSON.

A change here needs a revision in `migrations/versions`, and `database.SCHEMA` has to name it.
"""

from sqlalchemy import (
    BigInteger,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    String,
    Table,
    Text,
)

metadata = MetaData()

stacks = Table(
    "stacks",
    metadata,
    Column("id", String(36), primary_key=True),
    Column("name", String(255), nullable=False, index=True),
    Column("live_name", Text, unique=True),  # PROJECT/NAME. Null once deleted, which frees it.
    Column("project_id", String(255)),
    Column("deleted_at", Double),
    Column("wake_at", Double, index=True),  # When a service's engine should next look at it.
    Column("mail", Integer, nullable=False, server_default="0"),  # How many messages it has had.
    Column("created_at", Double, nullable=False),
    Column("revision", Integer, nullable=False),
    Column("doubt_until", Double, nullable=False),
    Column("lease_holder", String(64)),
    Column("lease_epoch", Integer, nullable=False),
    Column("lease_until", Double, nullable=False),
    Column("sealed", LargeBinary, nullable=False),
    Index("ix_stacks_of_project", "project_id", "deleted_at"),
)

goals = Table(
    "goals",
    metadata,
    Column("stack_id", ForeignKey("stacks.id"), primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("sealed", LargeBinary, nullable=False),
)

# Operations that a later one has followed. The current one is part of the stack's record.
operations = Table(
    "operations",
    metadata,
    Column("stack_id", ForeignKey("stacks.id"), primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("sealed", LargeBinary, nullable=False),
)

objects = Table(
    "objects",
    metadata,
    Column("stack_id", ForeignKey("stacks.id"), primary_key=True),
    Column("key", String(512), primary_key=True),
    Column("sealed", LargeBinary, nullable=False),
)

events = Table(
    "events",
    metadata,
    Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    Column("stack_id", ForeignKey("stacks.id"), nullable=False),
    Column("at", Double, nullable=False),
    Column("operation", Integer, nullable=False),
    Column("resource", Text),
    Column("status", String(32), nullable=False),
    Column("reason", Text, nullable=False),
    Column("physical_id", Text),
    Index("ix_events_in_order", "stack_id", "id"),
)

inbox = Table(
    "inbox",
    metadata,
    Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    Column("stack_id", ForeignKey("stacks.id"), nullable=False, index=True),
    Column("sealed", LargeBinary, nullable=False),
    sqlite_autoincrement=True,
)

aliases = Table(
    "aliases",
    metadata,
    Column("alias", String(255), primary_key=True),
    Column("stack_id", ForeignKey("stacks.id"), primary_key=True),
    Column("key", String(512), primary_key=True),
    Column("type", String(255), nullable=False),
    Index("ix_aliases_object", "stack_id", "key"),
)

# One row, which names the key that records are sealed with from now on.
current_key = Table("current_key", metadata, Column("key_id", String(8), primary_key=True))

documents = Table(
    "documents",
    metadata,
    Column("kind", String(32), primary_key=True),
    Column("id", String(64), primary_key=True),
    Column("project_id", String(255), nullable=False, index=True),
    Column("owner", String(255), nullable=False, index=True),
    Column("created_at", Double, nullable=False),
    Column("due_at", Double, index=True),
    Column("sealed", LargeBinary, nullable=False),
)
