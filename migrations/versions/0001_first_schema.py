"""Repros, jobs, cells, tasks, runs and readings."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

SERIAL = sa.BigInteger().with_variant(sa.Integer, "sqlite")
KEY = sa.String(64)


def upgrade() -> None:
    op.create_table(
        "repros",
        sa.Column("id", KEY, primary_key=True),
        sa.Column("title", sa.Text),
        sa.Column("archive", sa.LargeBinary, nullable=False),
        sa.Column("created_at", sa.Double, nullable=False),
    )
    op.create_table(
        "jobs",
        sa.Column("id", KEY, primary_key=True),
        sa.Column(
            "repro_id", KEY, sa.ForeignKey("repros.id", ondelete="CASCADE"), nullable=False, index=True
        ),
        sa.Column("experiment", KEY, nullable=False, index=True),
        sa.Column("kind", sa.String(16), nullable=False),
        sa.Column("options", sa.JSON, nullable=False),
        sa.Column("priority", sa.Integer, nullable=False),
        sa.Column("state", sa.String(16), nullable=False),
        sa.Column("revision", sa.Integer, nullable=False),
        sa.Column("stale", sa.Boolean, nullable=False),
        sa.Column("lease_until", sa.Double),
        sa.Column("survey", sa.JSON),
        sa.Column("progress", sa.JSON),
        sa.Column("result", sa.JSON),
        sa.Column("error", sa.JSON),
        sa.Column("created_at", sa.Double, nullable=False, index=True),
        sa.Column("finished_at", sa.Double),
        sa.Index(None, "state", "priority", "created_at"),
    )
    op.create_table(
        "cells",
        sa.Column("id", KEY, primary_key=True),
        sa.Column("experiment", KEY, nullable=False, index=True),
        sa.Column("toolset", sa.JSON, nullable=False),
    )
    op.create_table(
        "tasks",
        sa.Column("id", SERIAL, primary_key=True),
        sa.Column("job_id", KEY, sa.ForeignKey("jobs.id", ondelete="CASCADE"), nullable=False, index=True),
        sa.Column("cell_id", KEY, sa.ForeignKey("cells.id", ondelete="CASCADE"), nullable=False, index=True),
        sa.Column("mode", sa.Integer, nullable=False),
        sa.Column("rank", sa.Integer, nullable=False),
        sa.Column("queued_at", sa.Double, nullable=False),
        sa.Column("lease_until", sa.Double),
        sa.Index(None, "lease_until", "rank", "queued_at"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "runs",
        sa.Column("id", SERIAL, primary_key=True),
        sa.Column("cell_id", KEY, sa.ForeignKey("cells.id", ondelete="CASCADE"), nullable=False, index=True),
        sa.Column("job_id", KEY, sa.ForeignKey("jobs.id", ondelete="SET NULL"), index=True),
        sa.Column("mode", sa.Integer, nullable=False),
        sa.Column("reusable", sa.Boolean, nullable=False),
        sa.Column("fault", sa.Text),
        sa.Column("finished_at", sa.Double, nullable=False),
        sa.Column("transcript", sa.LargeBinary),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "readings",
        sa.Column("run_id", SERIAL, sa.ForeignKey("runs.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("lens", KEY, primary_key=True),
        sa.Column("reading", sa.JSON, nullable=False),
    )
