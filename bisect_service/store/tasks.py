"""The queue of cells to run. Every transaction here locks a job's row before its tasks."""

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Select, and_, func, select
from sqlalchemy.ext.asyncio import AsyncConnection

from bisect_service.domain.documents import compress, from_json, to_json
from bisect_service.domain.experiment import Mode, Toolset
from bisect_service.domain.job import Job
from bisect_service.domain.operations import Operation, Request, operation_from
from bisect_service.domain.results import Result
from bisect_service.store import jobs as job_queries
from bisect_service.store.database import Database, Row
from bisect_service.store.tables.work import cells, jobs, operation_results, runs, tasks

# A job queues only its next runs, which bounds both an advance's writes and the workers on one job.
MAX_QUEUED_PER_JOB = 512
# Ranks order by the job's priority, then needed runs before guesses, then place in the job's own list.
_GUESS_RANK = 1_000
_PRIORITY_RANK = 10_000

_Work = tuple[str, int, str | None]  # a cell, a mode, and the key of an operation


@dataclass(frozen=True)
class Task:
    """A request that a worker has claimed."""

    id: int
    job_id: str
    repro_id: str
    cell_id: str
    experiment: str
    toolset: Toolset
    mode: Mode
    operation: Operation[Any] | None


async def replace_queued(
    database: Database,
    job: Job,
    experiment: str,
    requests: Sequence[Request],
    progress: Result,
    last_run: int | None = None,
) -> bool:
    """Makes `requests` the job's next work, and returns whether it did.

    It does not if the job has changed since it was read, because whoever changed it will plan again. But
    a large matrix has always changed by then. It gives the id of the last run that its plan saw, and runs
    that ended later count as requests that are met.
    """
    async with database.writing() as connection:
        unchanged = and_(jobs.c.id == job.id, jobs.c.revision == job.revision)
        shown = to_json(progress)
        if await job_queries.change(connection, unchanged, stale=False, progress=shown):
            await _queue(database, connection, job, experiment, requests, met=Counter())
            return True
        if last_run is None:
            return False
        later = select(runs.c.cell_id, runs.c.mode).where(runs.c.job_id == job.id, runs.c.id > last_run)
        has_later = and_(jobs.c.id == job.id, later.exists())
        if not await job_queries.change(connection, has_later, stale=True, progress=shown):
            return False
        met: Counter[_Work] = Counter(
            (cell_id, mode, None) for cell_id, mode in await connection.execute(later)
        )
        # An operation may have ended too, and the next plan asks again if it has not.
        await _queue(
            database, connection, job, experiment, [each for each in requests if not each.operation], met
        )
        return True


async def _queue(
    database: Database,
    connection: AsyncConnection,
    job: Job,
    experiment: str,
    requests: Sequence[Request],
    met: Counter[_Work],
) -> None:
    """Replaces the job's waiting tasks with the requests that are neither under way nor `met`."""
    own = tasks.c.job_id == job.id
    await connection.execute(tasks.delete().where(own, tasks.c.lease_until.is_(None)))
    rows = await connection.execute(select(tasks.c.cell_id, tasks.c.mode, tasks.c.operation).where(own))
    under_way: Counter[_Work] = Counter((row.cell_id, row.mode, row.operation) for row in rows)
    covered = under_way + met
    new: list[Request] = []
    for request in requests:
        work = (request.cell_id, int(request.mode), request.operation.key if request.operation else None)
        if covered[work] > 0:
            covered[work] -= 1
        elif len(new) < MAX_QUEUED_PER_JOB:
            new.append(request)
    if not new:
        return
    await _add_cells(database, connection, experiment, {each.cell_id: each.toolset for each in new})
    # Runs under way take the first places, so that a busy job yields to one with nothing running.
    first_rank = job.priority * _PRIORITY_RANK + under_way.total()
    await connection.execute(
        tasks.insert(), [_row(job, each, rank) for rank, each in enumerate(new, first_rank)]
    )


async def _add_cells(
    database: Database, connection: AsyncConnection, experiment: str, toolsets: dict[str, Toolset]
) -> None:
    known = await connection.scalars(select(cells.c.id).where(cells.c.id.in_(toolsets)))
    if unknown := sorted(toolsets.keys() - set(known)):
        rows = [{"id": key, "experiment": experiment, "toolset": to_json(toolsets[key])} for key in unknown]
        await connection.execute(database.insert_new(cells), rows)


def _row(job: Job, request: Request, rank: int) -> Row:
    operation = request.operation
    return {
        "job_id": job.id,
        "cell_id": request.cell_id,
        "mode": request.mode,
        "operation": operation.key if operation else None,
        "arguments": to_json(operation) if operation else None,
        "rank": rank + _GUESS_RANK if request.is_guess else rank,
        "queued_at": job.created_at,
    }


async def claim(database: Database, lease_seconds: float, only: str | None) -> Task | None:
    """Leases the most urgent task. `only` is one command's job; None is every job that no command owns."""
    first = _queued(only).limit(1).with_for_update(skip_locked=True).scalar_subquery()
    async with database.writing() as connection:
        task_id = await connection.scalar(
            tasks.update()
            .where(tasks.c.id == first, tasks.c.lease_until.is_(None))
            .values(lease_until=time.time() + lease_seconds)
            .returning(tasks.c.id)
        )
        if task_id is None:
            return None
        return _task((await connection.execute(_TASK.where(tasks.c.id == task_id))).one())


async def upcoming(database: Database, count: int, only: str | None) -> list[Toolset]:
    """The binaries of the next tasks in the queue, so that they can be fetched ahead."""
    query = _queued(only).with_only_columns(cells.c.toolset).join_from(tasks, cells).limit(count)
    async with database.reading() as connection:
        return [from_json(Toolset, toolset) for toolset in await connection.scalars(query)]


async def renew(database: Database, task_ids: Sequence[int], lease_seconds: float) -> set[int]:
    """Extends the leases of these tasks, and returns the ids of those that are still wanted."""
    async with database.writing() as connection:
        renewed = await connection.scalars(
            tasks.update()
            .where(tasks.c.id.in_(task_ids))
            .values(lease_until=time.time() + lease_seconds)
            .returning(tasks.c.id)
        )
        return set(renewed)


async def expired(database: Database, only: str | None) -> list[Task]:
    """The claimed tasks whose worker has stopped renewing their lease."""
    async with database.reading() as connection:
        rows = await connection.execute(_TASK.where(tasks.c.lease_until < time.time(), _scope(only)))
        return [_task(row) for row in rows]


async def give_back(database: Database, task_ids: Sequence[int]) -> None:
    """Returns claimed tasks to the queue."""
    async with database.writing() as connection:
        await connection.execute(tasks.update().where(tasks.c.id.in_(task_ids)).values(lease_until=None))


async def finish(database: Database, task: Task, product: object, fault: str | None) -> bool:
    """Stores a task's transcript, its operation's output or its fault, once.

    Returns False if the task was withdrawn or finished already.
    """
    row: Row = {"cell_id": task.cell_id, "job_id": task.job_id, "fault": fault, "finished_at": time.time()}
    encoded = compress(product) if fault is None else None  # an operation's output may be None
    if task.operation:
        row |= {"operation": task.operation.key, "document": encoded}
    else:
        ended = isinstance(product, tuple) and all(entry.exit_code is not None for entry in product)
        row |= {"mode": task.mode, "reusable": ended, "transcript": encoded}
    async with database.writing() as connection:
        await job_queries.change(connection, jobs.c.id == task.job_id, stale=True)
        if not (await connection.execute(tasks.delete().where(tasks.c.id == task.id))).rowcount:
            return False
        await connection.execute((operation_results if task.operation else runs).insert(), row)
        return True


async def faults_before(database: Database, task: Task) -> int:
    """How often the task's job has already met a fault in the same work."""
    table = operation_results if task.operation else runs
    query = select(func.count()).where(
        table.c.job_id == task.job_id, table.c.cell_id == task.cell_id, table.c.fault.is_not(None)
    )
    if task.operation:
        query = query.where(operation_results.c.operation == task.operation.key)
    async with database.reading() as connection:
        return await connection.scalar(query) or 0


async def share(database: Database, task: Task) -> bool:
    """Has other jobs that queued the task's cell plan again, since its new run may serve them too.

    Returns whether there were any.
    """
    same_cell = and_(
        tasks.c.cell_id == task.cell_id, tasks.c.job_id != task.job_id, tasks.c.lease_until.is_(None)
    )
    async with database.reading() as connection:
        job_ids = set(await connection.scalars(select(tasks.c.job_id).where(same_cell)))
    if not job_ids:
        return False
    async with database.writing() as connection:
        # In one order, so that two workers doing this cannot deadlock.
        locked = select(jobs.c.id).where(jobs.c.id.in_(job_ids)).order_by(jobs.c.id).with_for_update()
        await job_queries.change(connection, jobs.c.id.in_(locked), stale=True)
        await connection.execute(tasks.delete().where(same_cell, tasks.c.job_id.in_(job_ids)))
    return True


_TASK = (
    select(
        tasks.c.id,
        tasks.c.job_id,
        jobs.c.repro_id,
        tasks.c.cell_id,
        cells.c.experiment,
        cells.c.toolset,
        tasks.c.mode,
        tasks.c.operation,
        tasks.c.arguments,
    )
    .join_from(tasks, jobs)
    .join(cells)
)


def _task(row: Any) -> Task:
    operation = operation_from(row.operation, row.arguments) if row.operation else None
    toolset = from_json(Toolset, row.toolset)
    return Task(
        row.id, row.job_id, row.repro_id, row.cell_id, row.experiment, toolset, Mode(row.mode), operation
    )


def _queued(only: str | None) -> Select[int]:
    waiting = select(tasks.c.id).where(tasks.c.lease_until.is_(None), _scope(only))
    return waiting.order_by(tasks.c.rank, tasks.c.queued_at)


def _scope(only: str | None) -> ColumnElement[bool]:
    """The tasks of one command's job or, for a service, of every job that no command owns."""
    if only is not None:
        return tasks.c.job_id == only
    job = jobs.alias()
    return select(job.c.owner).where(job.c.id == tasks.c.job_id).scalar_subquery().is_(None)
