"""Stored repros, and which of them are public."""

import time
from functools import partial
from typing import Any

from sqlalchemy import Column, ColumnElement, Select, exists, null, select, true

from bisect_service.domain.documents import from_json
from bisect_service.domain.repros import StoredRepro
from bisect_service.store.database import Database
from bisect_service.store.example_ids import example_ids
from bisect_service.store.paging import Slice, Window, slice_of
from bisect_service.store.tables.access import private_repros, public_repros
from bisect_service.store.tables.work import repros


def visible(repro_id: ColumnElement[Any], only_public: bool) -> ColumnElement[bool]:
    """The condition that a caller may see the repro with this id. Every query for a caller includes it."""
    if not only_public:
        return true()
    published = exists().where(public_repros.c.repro_id == repro_id)
    unpublished = exists().where(private_repros.c.repro_id == repro_id)
    return published | (repro_id.in_(example_ids()) & ~unpublished)


def private(column: Column[Any], only_public: bool) -> ColumnElement[Any]:
    """A column that is not published with its repro, and so is null for a caller without a token."""
    return null().label(column.name) if only_public else column


async def add(database: Database, repro_id: str, title: str | None, archive: bytes) -> None:
    row = {"id": repro_id, "title": title, "archive": archive, "created_at": time.time()}
    async with database.writing() as connection:
        await connection.execute(database.insert_new(repros), row)


async def get(database: Database, repro_id: str, *, only_public: bool) -> StoredRepro | None:
    query = _described().where(repros.c.id == repro_id, visible(repros.c.id, only_public))
    rows = await database.rows(query)
    return from_json(StoredRepro, rows[0]) if rows else None


async def listed(database: Database, window: Window, *, public: bool | None) -> Slice[StoredRepro]:
    """Lists the public repros, the private ones or, for None, all of them, newest first."""
    query = _described()
    if public is not None:
        query = query.where(query.selected_columns.public == public)
    keys = [repros.c.created_at, repros.c.id]
    return await slice_of(database, query, keys, window, partial(from_json, StoredRepro))


async def set_public(database: Database, repro_id: str, public: bool) -> None:
    """Marks a repro as public or private. `jobs.publishing.publish` looks for secrets before it does so."""
    stored = select(repros.c.id).where(repros.c.id == repro_id)
    into, out_of = (public_repros, private_repros) if public else (private_repros, public_repros)
    async with database.writing() as connection:
        await connection.execute(out_of.delete().where(out_of.c.repro_id == repro_id))
        await connection.execute(database.insert_new(into).from_select(["repro_id"], stored))


async def archive_of(database: Database, repro_id: str) -> bytes | None:
    async with database.reading() as connection:
        archive: bytes | None = await connection.scalar(
            select(repros.c.archive).where(repros.c.id == repro_id)
        )
        return archive


def _described() -> Select[*tuple[Any, ...]]:
    public = visible(repros.c.id, only_public=True).label("public")
    return select(repros.c.id, repros.c.title, repros.c.created_at, public)
