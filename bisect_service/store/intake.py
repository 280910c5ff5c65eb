"""Storing new jobs, several to a transaction."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import and_, exists, func, select

from bisect_service.domain.documents import to_json
from bisect_service.domain.job import ACTIVE, Job
from bisect_service.store.database import Database, Row
from bisect_service.store.jobs import change
from bisect_service.store.tables.nightly import watches
from bisect_service.store.tables.work import cells, jobs, operation_results, repros, runs, tasks


@dataclass(frozen=True)
class NewJob:
    """A job that is yet to be stored, with its repro."""

    job: Job
    experiment: str
    title: str | None
    archive: bytes
    owner: str | None = None  # the local command that alone may work on the job

    @property
    def row(self) -> Row:
        return {
            **to_json(self.job),
            "kind": self.job.kind,
            "experiment": self.experiment,
            "stale": False,
            "owner": self.owner,
        }

    @property
    def repro_row(self) -> Row:
        return {
            "id": self.job.repro_id,
            "title": self.title,
            "archive": self.archive,
            "created_at": self.job.created_at,
        }


async def unfinished(database: Database, priority: int) -> int:
    """Counts the jobs that a new one of this priority would have to share the workers with."""
    query = select(func.count()).where(jobs.c.state.in_(ACTIVE), jobs.c.priority <= priority)
    async with database.reading() as connection:
        return await connection.scalar(query) or 0


async def add(database: Database, new_jobs: Sequence[NewJob]) -> None:
    new_repros = {new_job.job.repro_id: new_job.repro_row for new_job in new_jobs}
    async with database.writing() as connection:
        # In one order, so that two replicas cannot deadlock.
        await connection.execute(database.insert_new(repros), [new_repros[key] for key in sorted(new_repros)])
        await connection.execute(jobs.insert(), [each.row for each in new_jobs])


async def move(database: Database, job: Job, to: NewJob) -> None:
    """Replaces a job that has tried a draft with `to`, which is of the finished repro. The id stays."""
    kept = ("id", "revision", "created_at", "owner", "folder")
    values = {name: value for name, value in to.row.items() if name not in kept} | {"search_space": None}
    async with database.writing() as connection:
        await connection.execute(database.insert_new(repros), to.repro_row)
        if not await change(connection, and_(jobs.c.id == job.id, jobs.c.revision == job.revision), **values):
            return
        await connection.execute(tasks.delete().where(tasks.c.job_id == job.id))
        # The draft goes, with what was tried on it, unless it was there before or something else has it now.
        draft = and_(repros.c.id == job.repro_id, repros.c.created_at == job.created_at)
        unused = (~exists().where(table.c.repro_id == job.repro_id) for table in (jobs, watches))
        if (await connection.execute(repros.delete().where(draft, *unused))).rowcount:
            tried = cells.c.id.in_(
                select(operation_results.c.cell_id).where(operation_results.c.job_id == job.id)
            )
            in_use = (
                exists().where(jobs.c.experiment == cells.c.experiment),
                exists().where(runs.c.cell_id == cells.c.id),
            )
            await connection.execute(cells.delete().where(tried, *(~each for each in in_use)))
