"""Each repro's history along each component."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.create_table(
        "histories",
        sa.Column(
            "repro_id", sa.String(64), sa.ForeignKey("repros.id", ondelete="CASCADE"), primary_key=True
        ),
        sa.Column("component", sa.String(200), primary_key=True, index=True),
        sa.Column("is_bug", sa.Boolean, nullable=False),
        sa.Column("words", sa.Text, nullable=False),
        sa.Column("document", sa.JSON, nullable=False),
    )
