"""Connecting, and bringing the schema up to date."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from typing import Any, Self

from sqlalchemy import Connection, Executable, Insert, Table, event, inspect, make_url, text
from sqlalchemy.exc import ArgumentError, DBAPIError, DisconnectionError, InvalidRequestError
from sqlalchemy.ext.asyncio import AsyncConnection, create_async_engine

from bisect_service.errors import Fault, InputError
from bisect_service.shipped import shipped_folder
from bisect_service.store.tables import metadata

_ASYNC_DRIVERS = {"sqlite": "sqlite+aiosqlite", "postgresql": "postgresql+asyncpg"}
_MIGRATION_LOCK = 0x7466_6269  # any number that other users of the database are unlikely to pick


class DatabaseFault(Fault):
    pass


class Database:
    """Belongs to the event loop that first uses it."""

    def __init__(self, url: str) -> None:
        try:
            parsed = make_url(url)
            self._url = parsed.set(drivername=_ASYNC_DRIVERS[parsed.get_backend_name()])
            if self.is_sqlite and self._url.database in (None, "", ":memory:"):
                raise ValueError("workers have connections of their own, so they need a file")
            self._engine = create_async_engine(self._url)
        except (ArgumentError, InvalidRequestError, KeyError, ValueError):
            raise InputError("TFBISECT_DATABASE_URL must be sqlite:///PATH or postgresql://...") from None
        # SQLite makes a second writer sleep and retry; a queue of our own wakes it at once.
        self._sqlite_writer = asyncio.Lock()
        if self.is_sqlite:
            event.listen(self._engine.sync_engine, "connect", _configure_sqlite)
        else:
            event.listen(self._engine.sync_engine, "checkout", _refuse_closed)

    async def __aenter__(self) -> Self:
        try:
            await self.migrate()
        except BaseException:
            await self.close()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    @property
    def is_sqlite(self) -> bool:
        return self._url.get_backend_name() == "sqlite"

    @property
    def location(self) -> str:
        return self._url.render_as_string(hide_password=True)

    async def ping(self) -> None:
        async with self.reading() as connection:
            await connection.execute(text("SELECT 1"))

    async def rows(self, query: Executable) -> list[dict[str, Any]]:
        async with self.reading() as connection:
            return [dict(row) for row in (await connection.execute(query)).mappings()]

    @asynccontextmanager
    async def reading(self) -> AsyncIterator[AsyncConnection]:
        try:
            async with self._engine.connect() as connection:
                yield connection
        except (DBAPIError, OSError) as error:
            cause = error.orig if isinstance(error, DBAPIError) else error
            raise DatabaseFault(f"the database failed: {cause}") from error

    @asynccontextmanager
    async def writing(self) -> AsyncIterator[AsyncConnection]:
        """One transaction. On SQLite it begins at the first write, so write before you read."""
        async with AsyncExitStack() as stack:
            if self.is_sqlite:
                await stack.enter_async_context(self._sqlite_writer)
            connection = await stack.enter_async_context(self.reading())
            await stack.enter_async_context(connection.begin())
            yield connection

    def insert_new(self, table: Table) -> Insert:
        """An insert that passes over rows whose key exists."""
        if self.is_sqlite:
            return table.insert().prefix_with("OR IGNORE")
        from sqlalchemy.dialects.postgresql import insert

        return insert(table).on_conflict_do_nothing()

    async def migrate(self) -> None:
        if self.is_sqlite:
            try:
                Path(self._url.database or "").parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            except OSError as error:
                raise DatabaseFault(f"cannot create the database's folder: {error}") from error
        async with self.reading() as connection:
            if await connection.run_sync(_stored_revision) == newest_revision():
                return
        async with self.writing() as connection:
            # Several processes may start at once; the first to hold the lock migrates.
            lock = "BEGIN IMMEDIATE" if self.is_sqlite else f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})"
            await connection.exec_driver_sql(lock)
            await connection.run_sync(_build)

    async def close(self) -> None:
        await self._engine.dispose()


def _configure_sqlite(connection: Any, _record: object) -> None:
    cursor = connection.cursor()
    for pragma in ("busy_timeout = 30000", "journal_mode = WAL", "foreign_keys = ON"):
        cursor.execute(f"PRAGMA {pragma}")
    cursor.close()


def _refuse_closed(connection: Any, _record: object, _proxy: object) -> None:
    """The driver sees a restarted server hang up, so no ping is needed."""
    if connection.driver_connection.is_closed():
        raise DisconnectionError


def newest_revision() -> str:
    """Read from the migrations' file names, which spares every command the import of Alembic."""
    return max(path.name[:4] for path in shipped_folder("migrations").glob("versions/[0-9]*.py"))


def _stored_revision(connection: Connection) -> str | None:
    if not inspect(connection).has_table("alembic_version"):
        return None
    revision: str | None = connection.scalar(text("SELECT version_num FROM alembic_version"))
    return revision


def _build(connection: Connection) -> None:
    """A new database gets the declared schema at once: replaying the migrations gives the same, slower."""
    if _stored_revision(connection) is not None:
        upgrade(connection, "head")
        return
    metadata.create_all(connection)
    connection.execute(text("CREATE TABLE alembic_version (version_num VARCHAR(32) NOT NULL PRIMARY KEY)"))
    connection.execute(text("INSERT INTO alembic_version VALUES (:newest)"), {"newest": newest_revision()})


def upgrade(connection: Connection, revision: str) -> None:
    from alembic import command
    from alembic.config import Config
    from alembic.util import CommandError

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(shipped_folder("migrations")).replace("%", "%%"))
    try:
        command.upgrade(config, revision)
    except CommandError as error:
        raise DatabaseFault(f"the database was written by a newer tfbisect; upgrade ({error})") from error
