"""Deleting jobs and repros. A job's tasks go with it, which stops those that are running."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from sqlalchemy import ColumnElement, Text, and_, cast, exists, func, select
from sqlalchemy.ext.asyncio import AsyncConnection

from bisect_service.domain.job import ACTIVE
from bisect_service.store import jobs as job_queries
from bisect_service.store.database import Database
from bisect_service.store.tables.access import past_experiments, public_repros
from bisect_service.store.tables.nightly import watches
from bisect_service.store.tables.work import cells, jobs, operation_results, repros, runs, tasks

_DELETION_LOCK = 0x7466_6264
_REDUCES = jobs.c.kind.in_(("reduce", "triage"))
_UNUSED = and_(
    *(~exists().where(table.c.experiment == cells.c.experiment) for table in (jobs, past_experiments))
)


async def delete_job(database: Database, job_id: str) -> bool:
    """Deletes a job, and returns whether it existed. Its runs stay with its repro."""
    async with _in_turn(database) as connection:
        return await _delete_jobs(database, connection, jobs.c.id == job_id)


async def delete_repro(database: Database, repro_id: str) -> bool:
    """Deletes a repro and all that holds its text, and leaves none of that in SQLite's files."""
    async with _in_turn(database) as connection:
        # A write comes first, since SQLite's transaction begins with it.
        untitled = await connection.execute(repros.update().where(repros.c.id == repro_id).values(title=None))
        existed = untitled.rowcount > 0
        if existed:
            for each in (repro_id, *await _by_products(connection, repro_id)):
                await _delete_repro(database, connection, each)
            await _delete_trials_of_drafts(connection)
    # Also when there was nothing to delete, so that asking again finishes a purge that failed.
    await database.purge()
    return existed


async def _delete_jobs(database: Database, connection: AsyncConnection, which: ColumnElement[bool]) -> bool:
    delete = jobs.delete().where(which).returning(jobs.c.repro_id, jobs.c.experiment)
    deleted = [dict(row) for row in (await connection.execute(delete)).mappings()]
    if deleted:
        await connection.execute(database.insert_new(past_experiments), deleted)
    return bool(deleted)


async def _delete_repro(database: Database, connection: AsyncConnection, repro_id: str) -> None:
    """Deletes a repro, its jobs, and the cells and output of each experiment that no other repro has."""
    own_jobs = select(jobs.c.id).where(jobs.c.repro_id == repro_id)
    if not database.is_sqlite:
        # Keeps new jobs out, and locks the old ones in the order in which workers do.
        await connection.execute(select(repros.c.id).where(repros.c.id == repro_id).with_for_update())
        await connection.execute(own_jobs.order_by(jobs.c.id).with_for_update())
    # The result of the reduction that made this repro is its files.
    made_it = and_(_REDUCES, cast(jobs.c.result, Text).contains(f'"repro": "{repro_id}"'))
    # Operation results can be on a cell that stays with another repro, and hold more than the two share.
    its_operations = operation_results.c.job_id.in_(own_jobs.union(select(jobs.c.id).where(made_it)))
    await connection.execute(
        operation_results.delete().where(its_operations | operation_results.c.operation.contains(repro_id))
    )
    await _delete_jobs(database, connection, made_it | (jobs.c.repro_id == repro_id))
    delete = past_experiments.delete().where(past_experiments.c.repro_id == repro_id)
    experiments = set(await connection.scalars(delete.returning(past_experiments.c.experiment)))
    await connection.execute(repros.delete().where(repros.c.id == repro_id))
    for experiment in experiments:
        if (
            await connection.execute(cells.delete().where(cells.c.experiment == experiment, _UNUSED))
        ).rowcount:
            # A job that started meanwhile may have lost its tasks with those cells.
            newcomers = and_(jobs.c.experiment == experiment, jobs.c.state == "running")
            await job_queries.change(connection, newcomers, stale=True)


async def _by_products(connection: AsyncConnection, repro_id: str) -> list[str]:
    """The repro's drafts and reduced copies, unless someone has since run, watched or published one."""
    own = jobs.c.repro_id == repro_id
    reductions = await connection.scalars(select(jobs.c.result).where(own, _REDUCES))
    reduced = {result["repro"] for result in reductions if result}
    # A draft is stored at the same moment as its job, which later moves to the finished repro.
    first_drafts = select(repros.c.id).where(repros.c.created_at.in_(select(jobs.c.created_at).where(own)))
    # An import that was stopped leaves its job with the draft, which the next import tries again.
    tried = (
        select(cells.c.experiment)
        .join_from(operation_results, cells)
        .join(jobs, jobs.c.id == operation_results.c.job_id)
    )
    stopped = select(jobs.c.repro_id).where(jobs.c.experiment.in_(tried.where(own).correlate(None)))
    drafts = set(await connection.scalars(first_drafts.union(stopped)))
    return [
        other for other in sorted((reduced | drafts) - {repro_id}) if not await _is_used(connection, other)
    ]


async def _is_used(connection: AsyncConnection, repro_id: str) -> bool:
    for table in (watches, public_repros, past_experiments):
        if await connection.scalar(select(exists().where(table.c.repro_id == repro_id))):
            return True
    own = await connection.execute(select(jobs.c.state, jobs.c.options).where(jobs.c.repro_id == repro_id))
    return any(job.state in ACTIVE or not job.options.get("draft") for job in own)


async def _delete_trials_of_drafts(connection: AsyncConnection) -> None:
    """Deletes the cells on which drafts were tried. They have no runs, and no job owns them any more."""
    idle = (~exists().where(table.c.cell_id == cells.c.id) for table in (runs, tasks))
    await connection.execute(cells.delete().where(_UNUSED, *idle))


@asynccontextmanager
async def _in_turn(database: Database) -> AsyncIterator[AsyncConnection]:
    """A transaction that waits for other deletions.

    Two repros that share cells, deleted at once, would each leave those cells to the other.
    """
    async with database.writing() as connection:
        if not database.is_sqlite:
            await connection.execute(select(func.pg_advisory_xact_lock(_DELETION_LOCK)))
        yield connection
