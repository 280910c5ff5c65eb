"""Errands, their findings, and each cell's verdict beside its prediction."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

SERIAL = sa.BigInteger().with_variant(sa.Integer, "sqlite")
KEY = sa.String(64)


def upgrade() -> None:
    op.add_column("tasks", sa.Column("errand", sa.String(128)))
    op.create_table(
        "findings",
        sa.Column("id", SERIAL, primary_key=True),
        sa.Column("cell_id", KEY, sa.ForeignKey("cells.id", ondelete="CASCADE"), nullable=False, index=True),
        sa.Column("job_id", KEY, sa.ForeignKey("jobs.id", ondelete="SET NULL"), index=True),
        sa.Column("errand", sa.String(128), nullable=False),
        sa.Column("fault", sa.Text),
        sa.Column("finished_at", sa.Double, nullable=False),
        sa.Column("document", sa.LargeBinary),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "results",
        sa.Column("repro_id", KEY, sa.ForeignKey("repros.id", ondelete="CASCADE"), primary_key=True),
        sa.Column(
            "cell_id", KEY, sa.ForeignKey("cells.id", ondelete="CASCADE"), primary_key=True, index=True
        ),
        sa.Column("verdict", sa.String(16), nullable=False),
        sa.Column("model_revision", sa.Integer),
        sa.Column("agreement", sa.String(16)),
        sa.Column("cell", sa.JSON, nullable=False),
        sa.Column("judged_at", sa.Double, nullable=False),
    )
    op.create_index("ix_results_model_revision_agreement", "results", ["model_revision", "agreement"])
