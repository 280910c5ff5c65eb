"""Repros, jobs, and the work that they cause."""

from sqlalchemy import Boolean, Column, Double, ForeignKey, Index, Integer, LargeBinary, String, Table, Text

from bisect_service.store.tables.base import JsonColumn, Serial, metadata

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
    Column("options", JsonColumn, nullable=False),
    Column("priority", Integer, nullable=False),  # lower goes first
    Column("state", String(16), nullable=False),
    Column("revision", Integer, nullable=False),  # raised by every change to the job or its runs
    Column("stale", Boolean, nullable=False),  # its runs have changed since it was last advanced
    Column("lease_until", Double),  # while a worker takes its search space
    Column("search_space", JsonColumn),
    Column("progress", JsonColumn),
    Column("result", JsonColumn),
    Column("error", JsonColumn),
    Column("created_at", Double, nullable=False, index=True),
    Column("finished_at", Double),
    Column("owner", String(64)),  # the local command that alone may work on it
    Column("folder", Text),  # its name in lists, if its repro has no title
    Index(None, "state", "priority", "created_at"),
)

cells = Table(
    "cells",
    metadata,
    Column("id", String(64), primary_key=True),  # a digest of the experiment and the binaries
    Column("experiment", String(64), nullable=False, index=True),
    Column("toolset", JsonColumn, nullable=False),
)

# Work to be done. A claim is a lease on a row here.
tasks = Table(
    "tasks",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("job_id", ForeignKey("jobs.id", ondelete="CASCADE"), nullable=False, index=True),
    Column("cell_id", ForeignKey("cells.id", ondelete="CASCADE"), nullable=False, index=True),
    Column("mode", Integer, nullable=False),
    Column("operation", String(128)),  # the key of work that is not a run
    Column("arguments", JsonColumn),  # that operation's name and arguments
    Column("rank", Integer, nullable=False),  # lower goes first, across jobs
    Column("queued_at", Double, nullable=False),  # the job's, so that older jobs win ties
    Column("lease_until", Double),  # null until claimed
    Index(None, "lease_until", "rank", "queued_at"),
    sqlite_autoincrement=True,
)

# Work that was done: a transcript, or the fault of tfbisect that prevented one.
runs = Table(
    "runs",
    metadata,
    Column("id", Serial, primary_key=True),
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
    Column("reading_key", String(64), primary_key=True),
    Column("reading", JsonColumn, nullable=False),
)

# What an operation brought back, such as the model's inputs, or the fault that stopped it.
operation_results = Table(
    "operation_results",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("cell_id", ForeignKey("cells.id", ondelete="CASCADE"), nullable=False, index=True),
    Column("job_id", ForeignKey("jobs.id", ondelete="SET NULL"), index=True),  # the job that caused it
    Column("operation", String(128), nullable=False),
    Column("fault", Text),
    Column("finished_at", Double, nullable=False),
    Column("document", LargeBinary),  # zlib-compressed JSON
    sqlite_autoincrement=True,
)

# Each cell of a repro as judged from all of its stored runs, beside the model's prediction.
results = Table(
    "results",
    metadata,
    Column("repro_id", ForeignKey("repros.id", ondelete="CASCADE"), primary_key=True),
    Column("cell_id", ForeignKey("cells.id", ondelete="CASCADE"), primary_key=True, index=True),
    Column("verdict", String(16), nullable=False),
    Column("model_revision", Integer),
    Column("agreement", String(16)),  # null where the model made no prediction
    Column("cell", JsonColumn, nullable=False),  # as in a job's result
    Column("judged_at", Double, nullable=False),
    Index(None, "model_revision", "agreement"),
)

# A repro's results along one component. Derived from `results`, so that a page reads one row for each bug.
histories = Table(
    "histories",
    metadata,
    Column("repro_id", ForeignKey("repros.id", ondelete="CASCADE"), primary_key=True),
    Column("component", String(200), primary_key=True, index=True),
    Column("is_bug", Boolean, nullable=False),  # it belongs among this component's known bugs
    Column("words", Text, nullable=False),  # to search
    Column("document", JsonColumn, nullable=False),
)
