"""Jobs and their changes of state."""

import time
from collections.abc import Sequence

from sqlalchemy import ColumnElement, and_, or_, select, true
from sqlalchemy.ext.asyncio import AsyncConnection

from bisect_service.domain.documents import Json, to_json
from bisect_service.domain.job import ACTIVE, Job, JobError, State, job_from_json
from bisect_service.domain.results import Result
from bisect_service.store.database import Database
from bisect_service.store.tables.work import jobs, tasks

_JOB = select(*jobs.c["id", "repro_id", "options", "state", "progress", "result", "error"]).add_columns(
    *jobs.c["created_at", "finished_at", "folder", "priority", "revision"]
)


async def get(database: Database, job_id: str) -> Job | None:
    rows = await database.rows(_JOB.where(jobs.c.id == job_id))
    return job_from_json(rows[0]) if rows else None


async def search_space_of(database: Database, job_id: str) -> Json | None:
    """The job's search space as it is stored. Its type is the planners', which the store cannot import."""
    async with database.reading() as connection:
        search_space: Json | None = await connection.scalar(
            select(jobs.c.search_space).where(jobs.c.id == job_id)
        )
        return search_space


async def claim_queued(database: Database, lease_seconds: float, only: str | None) -> str | None:
    """Leases a job that has no search space yet."""
    now = time.time()
    free = _unclaimed(now)
    first = select(jobs.c.id).where(free, _scope(only)).order_by(jobs.c.priority, jobs.c.created_at).limit(1)
    async with database.writing() as connection:
        job_id: str | None = await connection.scalar(
            jobs.update()
            .where(jobs.c.id == first.with_for_update(skip_locked=True).scalar_subquery(), free)
            .values(lease_until=now + lease_seconds)
            .returning(jobs.c.id)
        )
        return job_id


async def renew(database: Database, job_ids: Sequence[str], lease_seconds: float) -> None:
    """Extends the leases that `claim_queued` gave."""
    async with database.writing() as connection:
        await connection.execute(
            jobs.update().where(jobs.c.id.in_(job_ids)).values(lease_until=time.time() + lease_seconds)
        )


async def begin(database: Database, job_id: str, search_space: Json) -> None:
    """Stores a queued job's search space, and marks the job as running."""
    async with database.writing() as connection:
        queued = and_(jobs.c.id == job_id, jobs.c.state == "queued")
        await change(
            connection, queued, state="running", search_space=search_space, stale=True, lease_until=None
        )


async def needing_attention(database: Database, only: str | None) -> list[tuple[str, State]]:
    """Some of the jobs that wait for a search space or for an advance, most urgent first."""
    waiting = or_(_unclaimed(time.time()), and_(jobs.c.state == "running", jobs.c.stale))
    query = select(jobs.c.id, jobs.c.state).where(waiting, _scope(only))
    async with database.reading() as connection:
        rows = await connection.execute(query.order_by(jobs.c.priority, jobs.c.created_at).limit(32))
        return [(row.id, row.state) for row in rows]


async def end(
    database: Database,
    job_id: str,
    state: State,
    *,
    at_revision: int | None = None,
    result: Result | None = None,
    error: JobError | None = None,
) -> bool:
    """Ends an active job and withdraws its tasks, which stops those that are running."""
    async with database.writing() as connection:
        which = and_(jobs.c.id == job_id, true() if at_revision is None else jobs.c.revision == at_revision)
        outcome = {"result": to_json(result), "error": to_json(error), "finished_at": time.time()}
        ended = await change(connection, which, state=state, stale=False, progress=None, **outcome)
        if ended:
            await connection.execute(tasks.delete().where(tasks.c.job_id == job_id))
        return ended


async def change(connection: AsyncConnection, which: ColumnElement[bool], **values: object) -> bool:
    """Updates the active jobs that match, and returns whether any did. An ended job stays as it ended."""
    update = jobs.update().where(which, jobs.c.state.in_(ACTIVE))
    return (await connection.execute(update.values(revision=jobs.c.revision + 1, **values))).rowcount > 0


def _unclaimed(now: float) -> ColumnElement[bool]:
    return and_(jobs.c.state == "queued", or_(jobs.c.lease_until.is_(None), jobs.c.lease_until < now))


def _scope(only: str | None) -> ColumnElement[bool]:
    """One command's job or, for a service, every job that no command owns."""
    return jobs.c.owner.is_(None) if only is None else jobs.c.id == only
