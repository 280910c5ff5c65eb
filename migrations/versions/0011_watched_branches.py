"""Watches that try the default branch, and how each night left it."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    op.add_column("watches", sa.Column("commits", sa.Boolean, nullable=False, server_default=sa.false()))
    op.add_column("nights", sa.Column("branches", sa.JSON))
