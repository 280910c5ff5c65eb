"""Runs on the connection that the store hands over, inside its transaction and lock."""

from alembic import context

from bisect_service.store.tables import metadata

context.configure(
    connection=context.config.attributes["connection"], target_metadata=metadata, render_as_batch=True
)
with context.begin_transaction():
    context.run_migrations()
