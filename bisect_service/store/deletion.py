"""Deleting jobs and repros. A job's tasks go with it, which stops those that are running."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from sqlalchemy import and_, exists, func, select
from sqlalchemy.ext.asyncio import AsyncConnection

from bisect_service.store import jobs as job_queries
from bisect_service.store.database import Database
from bisect_service.store.tables.access import past_experiments
from bisect_service.store.tables.work import cells, jobs, repros

_DELETION_LOCK = 0x7466_6264


async def delete_job(database: Database, job_id: str) -> bool:
    """Its runs stay with its repro."""
    async with _in_turn(database) as connection:
        delete = jobs.delete().where(jobs.c.id == job_id).returning(jobs.c.repro_id, jobs.c.experiment)
        deleted = (await connection.execute(delete)).mappings().first()
        if deleted:
            await connection.execute(database.insert_new(past_experiments), dict(deleted))
        return deleted is not None


async def delete_repro(database: Database, repro_id: str) -> bool:
    """With its jobs, and the cells and output of each experiment that no other repro has."""
    async with _in_turn(database) as connection:
        experiments: set[str] = set()
        if not database.is_sqlite:
            # Keeps new jobs out, and locks the old ones in the order in which workers do.
            await connection.execute(select(repros.c.id).where(repros.c.id == repro_id).with_for_update())
            own = select(jobs.c.id).where(jobs.c.repro_id == repro_id)
            await connection.execute(own.order_by(jobs.c.id).with_for_update())
        for table in (jobs, past_experiments):
            delete = table.delete().where(table.c.repro_id == repro_id)
            experiments.update(await connection.scalars(delete.returning(table.c.experiment)))
        if not (await connection.execute(repros.delete().where(repros.c.id == repro_id))).rowcount:
            return False
        for experiment in experiments:
            unused = (~exists().where(table.c.experiment == experiment) for table in (jobs, past_experiments))
            delete = cells.delete().where(cells.c.experiment == experiment, *unused)
            if (await connection.execute(delete)).rowcount:
                # A job that started meanwhile may have lost its tasks with those cells.
                newcomers = and_(jobs.c.experiment == experiment, jobs.c.state == "running")
                await job_queries.change(connection, newcomers, stale=True)
        return True


@asynccontextmanager
async def _in_turn(database: Database) -> AsyncIterator[AsyncConnection]:
    """Two repros that share cells, deleted at once, would each leave them to the other."""
    async with database.writing() as connection:
        if not database.is_sqlite:
            await connection.execute(select(func.pg_advisory_xact_lock(_DELETION_LOCK)))
        yield connection
