"""A job done in this process, by the same store and workers as the service's."""

from collections.abc import Sequence
from contextlib import aclosing

from bisect_service.cli.progress import Progress
from bisect_service.jobs.follow import Doorbell, job_json
from bisect_service.jobs.submit import cancel, check_submission, submit
from bisect_service.options import Options
from bisect_service.repro.model import Files
from bisect_service.settings import Settings
from bisect_service.store.database import Database
from bisect_service.store.jobs import ACTIVE, Json
from workers.actors import Crew


async def do_locally(files: Files, notes: Sequence[str], options: Options, progress: Progress) -> Json:
    settings = Settings.from_environment()
    submission = check_submission(files, options, notes)
    async with Database(settings.database_url) as database:
        job = await submit(database, submission)
        doorbell = Doorbell()
        try:
            async with (
                Crew(settings, on_change=doorbell.ring, on_fetch=progress.fetching, only_job=job.id),
                aclosing(doorbell.follow(database, job.id)) as changes,
            ):
                async for job in changes:
                    progress.update(job.progress)
        finally:
            if job.state in ACTIVE:
                await cancel(database, job.id)
        return job_json(job)
