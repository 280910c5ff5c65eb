"""Tokens, public repros, and indexes for lists and metrics."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

KEY = sa.String(64)


def upgrade() -> None:
    op.create_table(
        "tokens",
        sa.Column("id", KEY, primary_key=True),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("digest", KEY, nullable=False, index=True, unique=True),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("revoked_at", sa.Double),
    )
    op.create_table(
        "public_repros",
        sa.Column("repro_id", KEY, sa.ForeignKey("repros.id", ondelete="CASCADE"), primary_key=True),
    )
    op.create_table(
        "past_experiments",
        sa.Column("repro_id", KEY, sa.ForeignKey("repros.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("experiment", KEY, primary_key=True, index=True),
    )
    for table, *columns in (
        ("repros", "created_at"),
        ("jobs", "state", "created_at"),
        ("jobs", "kind", "created_at"),
        ("results", "verdict", "repro_id", "cell_id"),
        ("results", "agreement", "repro_id", "cell_id"),
    ):
        op.create_index("_".join(["ix", table, *columns]), table, columns)
    faulted = sa.text("fault IS NOT NULL")
    op.create_index("ix_runs_faults", "runs", ["finished_at"], sqlite_where=faulted, postgresql_where=faulted)
