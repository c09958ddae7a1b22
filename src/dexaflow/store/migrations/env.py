"""Alembic's entry point. `store.schema` gives it a connection, inside a transaction."""

from alembic import context

from dexaflow.store.tables import metadata

context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=metadata,
    render_as_batch=True,
    **context.config.attributes.get("options", {}),
)
context.run_migrations()
