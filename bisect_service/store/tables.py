"""The declared schema. A change here needs a migration; a test holds the two equal."""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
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

# The newest migration. Knowing it spares every command the import of Alembic.
SCHEMA_REVISION = "0001"

metadata = MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
    }
)

_Serial = BigInteger().with_variant(Integer, "sqlite")
_Json = JSON(none_as_null=True)

# Times are seconds since the epoch.

repros = Table(
    "repros",
    metadata,
    Column("id", String(64), primary_key=True),  # a digest of the files
    Column("title", Text),
    Column("archive", LargeBinary, nullable=False),
    Column("created_at", Double, nullable=False),
)

jobs = Table(
    "jobs",
    metadata,
    Column("id", String(64), primary_key=True),
    Column("repro_id", ForeignKey("repros.id", ondelete="CASCADE"), nullable=False, index=True),
    Column("experiment", String(64), nullable=False, index=True),
    Column("kind", String(16), nullable=False),
    Column("options", _Json, nullable=False),
    Column("priority", Integer, nullable=False),  # lower goes first
    Column("state", String(16), nullable=False),
    Column("revision", Integer, nullable=False),  # raised by every change to the job or its runs
    Column("stale", Boolean, nullable=False),  # its runs have changed since it was last advanced
    Column("lease_until", Double),  # while a worker takes its survey
    Column("survey", _Json),
    Column("progress", _Json),
    Column("result", _Json),
    Column("error", _Json),
    Column("created_at", Double, nullable=False, index=True),
    Column("finished_at", Double),
    Index(None, "state", "priority", "created_at"),
)

cells = Table(
    "cells",
    metadata,
    Column("id", String(64), primary_key=True),  # a digest of the experiment and the binaries
    Column("experiment", String(64), nullable=False, index=True),
    Column("toolset", _Json, nullable=False),
)

# Work to be done. A claim is a lease on a row here.
tasks = Table(
    "tasks",
    metadata,
    Column("id", _Serial, primary_key=True),
    Column("job_id", ForeignKey("jobs.id", ondelete="CASCADE"), nullable=False, index=True),
    Column("cell_id", ForeignKey("cells.id", ondelete="CASCADE"), nullable=False, index=True),
    Column("mode", Integer, nullable=False),
    Column("rank", Integer, nullable=False),  # lower goes first, across jobs
    Column("queued_at", Double, nullable=False),  # the job's, so that older jobs win ties
    Column("lease_until", Double),  # null until claimed
    Index(None, "lease_until", "rank", "queued_at"),
    sqlite_autoincrement=True,
)

# Work that was done: a transcript, or the fault of ours that prevented one.
runs = Table(
    "runs",
    metadata,
    Column("id", _Serial, primary_key=True),
    Column("cell_id", ForeignKey("cells.id", ondelete="CASCADE"), nullable=False, index=True),
    Column("job_id", ForeignKey("jobs.id", ondelete="SET NULL"), index=True),  # the job that caused it
    Column("mode", Integer, nullable=False),
    Column("reusable", Boolean, nullable=False),  # faults and timeouts serve their own job alone
    Column("fault", Text),
    Column("finished_at", Double, nullable=False),
    Column("transcript", LargeBinary),  # zlib-compressed JSON
    sqlite_autoincrement=True,
)

# A run as read through one symptom. Derived from the transcript, so that it is parsed once.
readings = Table(
    "readings",
    metadata,
    Column("run_id", ForeignKey("runs.id", ondelete="CASCADE"), primary_key=True),
    Column("lens", String(64), primary_key=True),
    Column("reading", _Json, nullable=False),
)
