"""Watches and their nights. Each step is one conditional update, so replicas cannot both take it."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Column, ColumnElement, Select, Update, exists, or_, select

from bisect_service.domain.cells import CellVerdict
from bisect_service.domain.commits import BranchCheck
from bisect_service.domain.documents import from_json, to_json
from bisect_service.domain.job import ACTIVE, State
from bisect_service.domain.listings import job_url
from bisect_service.domain.results import Change
from bisect_service.domain.watches import Night, UpgradeMemory, Watch, watch_url
from bisect_service.store import intake
from bisect_service.store.database import Database, Row
from bisect_service.store.paging import Slice, Window, slice_of
from bisect_service.store.repros import private, visible
from bisect_service.store.tables.nightly import nights, watches
from bisect_service.store.tables.work import jobs, repros

_MAX_AT_A_TIME = 50


@dataclass(frozen=True)
class RemovedWatch:
    open_night: str | None  # the id of the night that was under way


async def add(database: Database, watch: Watch) -> None:
    """Stores a watch, unless one with its id is there already."""
    row = {
        "id": watch.id,
        "repro_id": watch.repro,
        "folder": watch.folder,
        "kind": watch.kind,
        "selectors": watch.selectors,
        "from_versions": watch.from_versions,
        "commits": watch.commits,
        "schedule": watch.schedule,
        "next_run": watch.next_run,
        "created_at": watch.created_at,
    }
    async with database.writing() as connection:
        await connection.execute(database.insert_new(watches), row)


async def get(database: Database, watch_id: str, *, only_public: bool = False) -> Watch | None:
    rows = await database.rows(_watches(only_public).where(watches.c.id == watch_id))
    return _watch(rows[0]) if rows else None


async def listed(
    database: Database, window: Window, repro_id: str | None, *, only_public: bool
) -> Slice[Watch]:
    """Lists the watches of one repro or of all, newest first."""
    query = _watches(only_public, repro_id)
    return await slice_of(database, query, [watches.c.created_at, watches.c.id], window, _watch)


async def remove(database: Database, watch_id: str) -> RemovedWatch | None:
    """Deletes a watch and its nights. None if there was no such watch."""
    delete = watches.delete().where(watches.c.id == watch_id).returning(watches.c.open_night)
    async with database.writing() as connection:
        row = (await connection.execute(delete)).first()
    return RemovedWatch(row.open_night) if row else None


async def due(database: Database, now: float) -> list[Watch]:
    """Some of the watches whose time has come and that have no night under way, the longest overdue first."""
    waiting = _watches(only_public=False).where(watches.c.next_run <= now, watches.c.open_night.is_(None))
    rows = await database.rows(waiting.order_by(watches.c.next_run).limit(_MAX_AT_A_TIME))
    return [_watch(row) for row in rows]


async def open_night_of(database: Database, watch_id: str) -> str | None:
    """The id of the watch's night that is under way, if there is one."""
    rows = await database.rows(select(watches.c.open_night).where(watches.c.id == watch_id))
    return rows[0]["open_night"] if rows else None


async def postpone(database: Database, watch: Watch, next_run: float, why: str, night_id: str) -> None:
    """Records a night that could not start, and moves the watch on to its next one."""
    now = time.time()
    async with database.writing() as connection:
        if (await connection.execute(_if_unchanged(watch).values(next_run=next_run))).rowcount:
            failed = {"state": "failed", "summary": why, "finished_at": now}
            await connection.execute(nights.insert(), _night_row(night_id, watch, now) | failed)


async def open_night(database: Database, watch: Watch, next_run: float, new_job: intake.NewJob) -> bool:
    """Starts a night with this job. False if someone else has started one since the watch was read."""
    job = new_job.job
    opening = _if_unchanged(watch).values(next_run=next_run, open_night=job.id)
    async with database.writing() as connection:
        if not (await connection.execute(opening)).rowcount:
            return False
        await connection.execute(jobs.insert(), new_job.row)
        await connection.execute(nights.insert(), _night_row(job.id, watch, job.created_at))
        return True


async def cells_before(database: Database, night_id: str) -> list[CellVerdict] | None:
    """The cells as of the latest finished night of the same watch. None if this is its first."""
    stored = await _as_last_finished(database, nights.c.cells, _watch_of(night_id))
    return None if stored is None else from_json(list[CellVerdict], stored)


async def branches_before(database: Database, night_id: str) -> list[BranchCheck]:
    """The default branches as the latest finished night of the same watch left them."""
    stored = await _as_last_finished(database, nights.c.branches, _watch_of(night_id))
    return from_json(list[BranchCheck], stored or [])


async def upgrade_memory(database: Database, watch_id: str) -> UpgradeMemory | None:
    """What a watch's latest finished night left for the next. None if there is none, or it ran a matrix."""
    stored = await _as_last_finished(database, nights.c.upgrade, watch_id)
    return None if stored is None else from_json(UpgradeMemory, stored)


async def ended_nights(database: Database) -> list[str]:
    """The ids of some of the open nights whose job has ended or was deleted."""
    active = exists().where(jobs.c.id == watches.c.open_night, jobs.c.state.in_(ACTIVE))
    query = select(watches.c.open_night).where(watches.c.open_night.is_not(None), ~active)
    return [row["open_night"] for row in await database.rows(query.limit(_MAX_AT_A_TIME))]


async def close_night(
    database: Database,
    night_id: str,
    state: State,
    summary: str,
    *,
    changes: Sequence[Change] = (),
    cells: Sequence[CellVerdict] | None = None,
    upgrade: UpgradeMemory | None = None,
    branches: Sequence[BranchCheck] = (),
    notify: bool = False,
) -> None:
    """Records how an open night ended. With `notify`, any changes wait to be sent to the webhook."""
    now = time.time()
    update = nights.update().values(
        state=state,
        summary=summary,
        finished_at=now,
        changes=to_json(changes or None),  # `list_nights` knows a quiet night by the null
        cells=to_json(cells),
        upgrade=to_json(upgrade),
        branches=to_json(branches or None),
        deliver_at=now if notify and changes else None,
    )
    release = watches.update().where(watches.c.open_night == night_id).values(open_night=None)
    async with database.writing() as connection:
        if (await connection.execute(release)).rowcount:
            await connection.execute(update.where(nights.c.id == night_id))


async def night(database: Database, night_id: str) -> Night | None:
    rows = await database.rows(_nights(only_public=False).where(nights.c.id == night_id))
    return _night(rows[0]) if rows else None


async def list_nights(
    database: Database,
    window: Window,
    *,
    only_public: bool,
    watch_id: str | None = None,
    repro_id: str | None = None,
    eventful: bool = False,
) -> Slice[Night]:
    """Lists nights, newest first. With `eventful`, only those that found a change or failed."""
    query = _nights(only_public, repro_id)
    if watch_id:
        query = query.where(nights.c.watch_id == watch_id)
    if eventful:
        query = query.where(or_(nights.c.changes.is_not(None), nights.c.state == "failed"))
    return await slice_of(database, query, [nights.c.started_at, nights.c.id], window, _night)


async def claim_delivery(database: Database, again_seconds: float) -> tuple[str, int] | None:
    """Takes a night to send to the webhook, and returns its id and the number of this attempt.

    The night comes up again, after ever longer pauses, until `mark_delivered` is called.
    """
    now = time.time()
    waiting = nights.c.deliver_at <= now
    first = await database.rows(select(nights.c.id).where(waiting).order_by(nights.c.started_at).limit(1))
    if not first:
        return None
    attempt = nights.c.deliveries + 1
    update = nights.update().where(nights.c.id == first[0]["id"], waiting)
    async with database.writing() as connection:
        claimed = update.values(deliver_at=now + again_seconds * attempt * attempt, deliveries=attempt)
        row = (await connection.execute(claimed.returning(nights.c.id, nights.c.deliveries))).first()
    return (row.id, row.deliveries) if row else None


async def mark_delivered(database: Database, night_id: str) -> None:
    async with database.writing() as connection:
        await connection.execute(nights.update().where(nights.c.id == night_id).values(deliver_at=None))


async def _as_last_finished(
    database: Database, column: Column[Any], watch_id: str | ColumnElement[str]
) -> object:
    """A column of the watch's latest night that is done. None if there is no such night."""
    finished = select(column).where(nights.c.watch_id == watch_id, nights.c.state == "done")
    rows = await database.rows(finished.order_by(nights.c.started_at.desc()).limit(1))
    return rows[0][column.name] if rows else None


def _watch_of(night_id: str) -> ColumnElement[str]:
    return select(nights.c.watch_id).where(nights.c.id == night_id).scalar_subquery()


def _watches(only_public: bool, repro_id: str | None = None) -> Select[*tuple[Any, ...]]:
    """The watches that a caller may see, of one repro or of all."""
    return (
        select(*watches.c["id", "kind", "selectors", "from_versions", "schedule", "next_run", "created_at"])
        .add_columns(watches.c.commits, watches.c.repro_id.label("repro"), repros.c.title)
        .add_columns(private(watches.c.folder, only_public))
        .join_from(watches, repros)
        .where(_of_repro(repro_id, only_public))
    )


def _nights(only_public: bool, repro_id: str | None = None) -> Select[*tuple[Any, ...]]:
    """The nights of those watches."""
    return (
        select(*nights.c["id", "state", "started_at", "finished_at", "summary", "changes"])
        .add_columns(nights.c.watch_id.label("watch"), watches.c.repro_id.label("repro"), repros.c.title)
        .add_columns(private(watches.c.folder, only_public))
        .join_from(nights, watches)
        .join(repros)
        .where(_of_repro(repro_id, only_public))
    )


def _watch(row: Row) -> Watch:
    return from_json(Watch, row | {"url": watch_url(row["id"])})


def _night(row: Row) -> Night:
    return from_json(Night, row | {"job": job_url(row["id"]), "changes": row["changes"] or []})


def _night_row(night_id: str, watch: Watch, started_at: float) -> Row:
    return {
        "id": night_id,
        "watch_id": watch.id,
        "state": "running",
        "started_at": started_at,
        "deliveries": 0,
    }


def _if_unchanged(watch: Watch) -> Update:
    """An update of the watch that does nothing if a night of it has been started since it was read."""
    unchanged = watches.c.next_run == watch.next_run, watches.c.open_night.is_(None)
    return watches.update().where(watches.c.id == watch.id, *unchanged)


def _of_repro(repro_id: str | None, only_public: bool) -> ColumnElement[bool]:
    condition = visible(watches.c.repro_id, only_public)
    return condition & (watches.c.repro_id == repro_id) if repro_id else condition
