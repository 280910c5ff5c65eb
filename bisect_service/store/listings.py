"""Jobs, cells and runs as a caller may see them."""

from functools import partial

from sqlalchemy import ColumnElement, Table, and_, exists, select

from bisect_service.domain.documents import from_json
from bisect_service.domain.listings import ListedCell, ListedJob, ListedRun, cell_url, job_url
from bisect_service.store.database import Database, Row
from bisect_service.store.paging import Slice, Window, slice_of
from bisect_service.store.repros import private, visible
from bisect_service.store.tables.work import cells, jobs, repros, results, runs

_RESULT = select(results.c.repro_id, results.c.cell_id, results.c.cell, results.c.judged_at)


async def list_jobs(
    database: Database, window: Window, *, only_public: bool, **equal: str | None
) -> Slice[ListedJob]:
    """Lists jobs, newest first. `equal` filters by column."""
    query = select(
        *jobs.c["id", "kind", "options", "state", "error", "created_at", "finished_at"],
        jobs.c.repro_id.label("repro"),
        private(jobs.c.folder, only_public),
        select(repros.c.title).where(repros.c.id == jobs.c.repro_id).scalar_subquery().label("title"),
    ).where(_matching(jobs, only_public, equal))
    return await slice_of(database, query, [jobs.c.created_at, jobs.c.id], window, _listed_job)


async def list_cells(
    database: Database, window: Window, *, only_public: bool, **equal: str | None
) -> Slice[ListedCell]:
    """Lists judged cells, in an order that judging one again does not change. `equal` filters by column."""
    query = _RESULT.where(_matching(results, only_public, equal))
    return await slice_of(database, query, [results.c.repro_id, results.c.cell_id], window, _judged_cell)


async def judged_cell(
    database: Database, cell_id: str, repro_id: str | None, *, only_public: bool
) -> ListedCell | None:
    """A cell with one repro's verdict, or with the latest verdict if no repro is named.

    Repros that differ only in title or symptom share their cells.
    """
    query = _RESULT.where(_matching(results, only_public, {"cell_id": cell_id, "repro_id": repro_id}))
    rows = await database.rows(query.order_by(results.c.judged_at.desc()).limit(1))
    return _judged_cell(rows[0]) if rows else None


async def cell_exists(database: Database, cell_id: str) -> bool:
    async with database.reading() as connection:
        return bool(await connection.scalar(select(exists().where(cells.c.id == cell_id))))


async def list_runs(
    database: Database, window: Window, cell_id: str, *, only_public: bool
) -> Slice[ListedRun]:
    """Lists a cell's runs, newest first."""
    # A shared cell's run may have been caused by a job that the caller cannot see.
    cause = select(jobs.c.id).where(jobs.c.id == runs.c.job_id, visible(jobs.c.repro_id, only_public))
    query = select(*runs.c["id", "mode", "fault", "finished_at"], cause.scalar_subquery().label("job"))
    query = query.where(runs.c.cell_id == cell_id)
    return await slice_of(database, query, [runs.c.id], window, partial(from_json, ListedRun))


def _listed_job(row: Row) -> ListedJob:
    return from_json(ListedJob, row | {"url": job_url(row["id"])})


def _judged_cell(row: Row) -> ListedCell:
    url = cell_url(row["cell_id"], row["repro_id"])
    added = {"url": url, "repro": row["repro_id"], "judged_at": row["judged_at"]}
    return from_json(ListedCell, row["cell"] | added)


def _matching(table: Table, only_public: bool, equal: dict[str, str | None]) -> ColumnElement[bool]:
    filters = (table.c[name] == value for name, value in equal.items() if value is not None)
    return and_(visible(table.c.repro_id, only_public), *filters)
