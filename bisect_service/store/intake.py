"""Storing new jobs, several to a transaction."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import func, select

from bisect_service.store.database import Database
from bisect_service.store.jobs import ACTIVE, Job, Json
from bisect_service.store.tables.work import jobs, repros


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
