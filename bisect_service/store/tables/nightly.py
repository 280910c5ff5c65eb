"""Watches, and what each night found."""

from sqlalchemy import Boolean, Column, Double, ForeignKey, Index, Integer, String, Table, Text, false

from bisect_service.store.tables.base import JsonColumn, metadata

watches = Table(
    "watches",
    metadata,
    Column("id", String(64), primary_key=True),  # a digest of the next six
    Column("repro_id", ForeignKey("repros.id", ondelete="CASCADE"), nullable=False, index=True),
    Column("kind", String(16), nullable=False, server_default="matrix"),
    Column("selectors", JsonColumn, nullable=False),
    Column("from_versions", JsonColumn, nullable=False, server_default="[]"),
    Column("commits", Boolean, nullable=False, server_default=false()),
    Column("schedule", Text, nullable=False),
    Column("folder", Text),
    Column("next_run", Double, nullable=False, index=True),
    Column("open_night", String(64)),  # the one under way, which keeps out a second
    Column("created_at", Double, nullable=False, index=True),
)

# A night outlives its job: the next one is compared with it.
nights = Table(
    "nights",
    metadata,
    Column("id", String(64), primary_key=True),  # its job's
    Column("watch_id", ForeignKey("watches.id", ondelete="CASCADE"), nullable=False),
    Column("state", String(16), nullable=False),
    Column("started_at", Double, nullable=False, index=True),
    Column("finished_at", Double),
    Column("summary", Text),
    Column("changes", JsonColumn),
    Column("cells", JsonColumn),  # what a matrix's next night is compared with
    Column("upgrade", JsonColumn),  # likewise for an upgrade check
    Column("branches", JsonColumn),  # and for the default branches
    Column("deliver_at", Double, index=True),  # while the webhook has yet to hear of it
    Column("deliveries", Integer, nullable=False),  # attempts
    Index(None, "watch_id", "started_at"),
)
