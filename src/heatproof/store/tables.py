"""The tables. A `sealed` column is a record from `heatproof.model`, as encrypted JSON.

A change here needs a revision in `migrations/versions`, and `database.SCHEMA` has to name it.
"""

from sqlalchemy import (
    BigInteger,
    Column,
    Double,
    ForeignKey,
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
    Column("live_name", String(255), unique=True),  # Null once deleted, which frees the name.
    Column("created_at", Double, nullable=False),
    Column("revision", Integer, nullable=False),
    Column("doubt_until", Double, nullable=False),
    Column("lease_holder", String(64)),
    Column("lease_epoch", Integer, nullable=False),
    Column("lease_until", Double, nullable=False),
    Column("sealed", LargeBinary, nullable=False),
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
    Column("stack_id", ForeignKey("stacks.id"), nullable=False, index=True),
    Column("at", Double, nullable=False),
    Column("operation", Integer, nullable=False),
    Column("resource", Text),
    Column("status", String(32), nullable=False),
    Column("reason", Text, nullable=False),
    Column("physical_id", Text),
)
