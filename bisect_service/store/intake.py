"""Storing new jobs, several to a transaction."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import and_, exists, func, select

from bisect_service.store.database import Database
from bisect_service.store.jobs import ACTIVE, Job, Json, change
from bisect_service.store.tables.work import cells, findings, jobs, repros, runs, tasks


@dataclass(frozen=True)
class Arrival:
    job: Job
    experiment: str
    title: str | None
    archive: bytes

    @property
    def row(self) -> Json:
        return {**vars(self.job), "experiment": self.experiment, "stale": False}


async def unfinished(database: Database, priority: int) -> int:
    """The jobs that a new one of this priority would have to share the workers with."""
    query = select(func.count()).where(jobs.c.state.in_(ACTIVE), jobs.c.priority <= priority)
    async with database.reading() as connection:
        return await connection.scalar(query) or 0


async def add(database: Database, arrivals: Sequence[Arrival]) -> None:
    new_repros = {
        arrival.job.repro_id: {
            "id": arrival.job.repro_id,
            "title": arrival.title,
            "archive": arrival.archive,
            "created_at": arrival.job.created_at,
        }
        for arrival in arrivals
    }
    async with database.writing() as connection:
        # In one order, so that two replicas cannot deadlock.
        await connection.execute(database.insert_new(repros), [new_repros[key] for key in sorted(new_repros)])
        await connection.execute(jobs.insert(), [each.row for each in arrivals])


async def move(database: Database, job: Job, to: Arrival, again: bool) -> None:
    """Gives a job another repro and other options. `again` sends it back to its start."""
    values = {name: to.row[name] for name in ("repro_id", "experiment", "options", "progress")}
    restart = {"state": "queued", "survey": None, "stale": False} if again else {}
    repro = {"id": to.job.repro_id, "title": to.title, "archive": to.archive, "created_at": to.job.created_at}
    async with database.writing() as connection:
        await connection.execute(database.insert_new(repros), repro)
        if await change(
            connection, and_(jobs.c.id == job.id, jobs.c.revision == job.revision), **values, **restart
        ):
            # The draft goes, with what was tried on it, unless some other job is of the draft itself.
            await connection.execute(tasks.delete().where(tasks.c.job_id == job.id))
            unused = ~exists().where(jobs.c.repro_id == job.repro_id)
            if (
                await connection.execute(
                    repros.delete().where(
                        repros.c.id == job.repro_id, repros.c.created_at == job.created_at, unused
                    )
                )
            ).rowcount:
                draft = select(cells.c.experiment).join(findings).where(findings.c.job_id == job.id)
                await connection.execute(
                    cells.delete().where(
                        cells.c.experiment.in_(draft),
                        ~exists().where(jobs.c.experiment == cells.c.experiment),
                        ~exists().where(runs.c.cell_id == cells.c.id),
                    )
                )
