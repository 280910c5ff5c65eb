"""A job done in this process, by the same store and workers as the service's."""

import asyncio
from collections.abc import Sequence
from contextlib import aclosing, suppress

from bisect_service.cli.progress import Progress
from bisect_service.domain.errors import InputError
from bisect_service.domain.job import ACTIVE, Job
from bisect_service.jobs.follow import JobEvents
from bisect_service.jobs.submit import Submission, cancel, submit
from bisect_service.settings import Settings
from bisect_service.store import owners
from bisect_service.store.database import MAX_TIDYING_SECONDS, Database, DatabaseFault
from workers.queue.actors import WorkerProcess

_LOOK_AGAIN_SECONDS = 0.5


async def submit_locally(submission: Submission, progress: Progress, settings: Settings | None = None) -> Job:
    """Stores a job, does it in this process, and returns it once it has ended."""
    async with (
        owners.open_database(Settings.from_environment().database_url) as database,
        owners.new_owner(database) as owner,
    ):
        job = await submit(database, submission, owner=owner)
        return await run_until_done(database, job.id, progress, settings)


async def wait_for_other_command(database: Database, job_id: str, owner: str) -> None:
    """Returns once the job has ended, or at once unless it belongs to a command other than `owner`."""
    while await owners.owner_of(database, job_id) not in (None, owner):
        await asyncio.sleep(_LOOK_AGAIN_SECONDS)
        await owners.cancel_abandoned(database)


async def run_until_done(
    database: Database, job_id: str, progress: Progress, settings: Settings | None = None
) -> Job:
    """Works on this job alone until it ends, and cancels it if stopped sooner."""

    def show_fetching(titles: Sequence[str]) -> None:
        with suppress(OSError):  # a lost terminal is no fault of the download, and the next update meets it
            progress.fetching(titles)

    job_events, job = JobEvents(), None
    try:
        async with (
            WorkerProcess(
                settings or Settings.from_environment(),
                on_change=job_events.ring,
                on_fetch=show_fetching,
                only_job=job_id,
            ),
            aclosing(job_events.follow(database, job_id)) as changes,
        ):
            async for job in changes:
                progress.update(job.progress)
    finally:
        if job is None or job.state in ACTIVE:
            # If this fails, the job is cancelled by whoever next opens the database.
            with suppress(DatabaseFault, TimeoutError):
                await asyncio.wait_for(cancel(database, job_id), MAX_TIDYING_SECONDS)
    if job is None:
        raise InputError("the job was deleted")
    return job
