"""Stored repros."""

from sqlalchemy import select

from bisect_service.store.database import Database
from bisect_service.store.tables.work import repros


async def archive_of(database: Database, repro_id: str) -> bytes | None:
    async with database.reading() as connection:
        archive: bytes | None = await connection.scalar(
            select(repros.c.archive).where(repros.c.id == repro_id)
        )
        return archive
