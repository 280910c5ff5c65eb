"""Watches that check an upgrade, and the folder that a job or a watch came from."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.add_column("jobs", sa.Column("folder", sa.Text))
    op.add_column("watches", sa.Column("folder", sa.Text))
    op.add_column("watches", sa.Column("kind", sa.String(16), nullable=False, server_default="matrix"))
    op.add_column("watches", sa.Column("from_versions", sa.JSON, nullable=False, server_default="[]"))
    op.add_column("nights", sa.Column("upgrade", sa.JSON))
