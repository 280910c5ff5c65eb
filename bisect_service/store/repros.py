"""Stored repros, and which of them are public."""

import time
from typing import Any

from sqlalchemy import ColumnElement, exists, select, true

from bisect_service.store.database import Database
from bisect_service.store.jobs import Json
from bisect_service.store.paging import Slice, Window, slice_of
from bisect_service.store.tables.access import public_repros
from bisect_service.store.tables.work import repros


def visible(repro_id: ColumnElement[Any], only_public: bool) -> ColumnElement[bool]:
    """The condition that every query made for a caller puts on its repro column."""
    return exists().where(public_repros.c.repro_id == repro_id) if only_public else true()


_PUBLIC = visible(repros.c.id, only_public=True)
_REPRO = select(repros.c.id, repros.c.title, repros.c.created_at, _PUBLIC.label("public"))


async def add(database: Database, repro_id: str, title: str | None, archive: bytes) -> None:
    row = {"id": repro_id, "title": title, "archive": archive, "created_at": time.time()}
    async with database.writing() as connection:
        await connection.execute(database.insert_new(repros), row)


async def get(database: Database, repro_id: str, *, only_public: bool) -> Json | None:
    query = _REPRO.where(repros.c.id == repro_id, visible(repros.c.id, only_public))
    return next(iter(await database.rows(query)), None)


async def listed(database: Database, window: Window, *, public: bool | None) -> Slice:
    query = _REPRO if public is None else _REPRO.where(_PUBLIC if public else ~_PUBLIC)
    return await slice_of(database, query, [repros.c.created_at, repros.c.id], window)


async def set_public(database: Database, repro_id: str, public: bool) -> None:
    stored = select(repros.c.id).where(repros.c.id == repro_id)
    async with database.writing() as connection:
        await connection.execute(
            database.insert_new(public_repros).from_select(["repro_id"], stored)
            if public
            else public_repros.delete().where(public_repros.c.repro_id == repro_id)
        )


async def archive_of(database: Database, repro_id: str) -> bytes | None:
    async with database.reading() as connection:
        archive: bytes | None = await connection.scalar(
            select(repros.c.archive).where(repros.c.id == repro_id)
        )
        return archive
