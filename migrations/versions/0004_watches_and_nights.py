"""Watches and nights."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

KEY = sa.String(64)


def upgrade() -> None:
    op.create_table(
        "watches",
        sa.Column("id", KEY, primary_key=True),
        sa.Column(
            "repro_id", KEY, sa.ForeignKey("repros.id", ondelete="CASCADE"), nullable=False, index=True
        ),
        sa.Column("selectors", sa.JSON, nullable=False),
        sa.Column("schedule", sa.Text, nullable=False),
        sa.Column("next_run", sa.Double, nullable=False, index=True),
        sa.Column("open_night", KEY),
        sa.Column("created_at", sa.Double, nullable=False, index=True),
    )
    op.create_table(
        "nights",
        sa.Column("id", KEY, primary_key=True),
        sa.Column("watch_id", KEY, sa.ForeignKey("watches.id", ondelete="CASCADE"), nullable=False),
        sa.Column("state", sa.String(16), nullable=False),
        sa.Column("started_at", sa.Double, nullable=False, index=True),
        sa.Column("finished_at", sa.Double),
        sa.Column("summary", sa.Text),
        sa.Column("changes", sa.JSON),
        sa.Column("cells", sa.JSON),
        sa.Column("deliver_at", sa.Double, index=True),
        sa.Column("deliveries", sa.Integer, nullable=False),
    )
    op.create_index("ix_nights_watch_id_started_at", "nights", ["watch_id", "started_at"])
