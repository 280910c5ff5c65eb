"""Accepting and cancelling jobs."""

import secrets
import time
from collections.abc import Sequence
from dataclasses import dataclass

from bisect_service.domain.errors import InputError, LimitError
from bisect_service.domain.experiment import repro_id_of
from bisect_service.domain.job import Job
from bisect_service.domain.options import JobOptions, Options
from bisect_service.domain.results import Result
from bisect_service.jobs.stored import remember
from bisect_service.planners.registry import KINDS, check_options
from bisect_service.repro.files.archive import pack
from bisect_service.repro.load import load_repro
from bisect_service.repro.model import Files, Repro
from bisect_service.store import intake, jobs
from bisect_service.store.database import Database

MAX_UNFINISHED_JOBS = 10_000
MAX_OPTION_CHARACTERS = 10_000


class QueueFull(LimitError):
    """There is no room for another unfinished job."""

    def __init__(self) -> None:
        super().__init__(f"the queue is at its limit of {MAX_UNFINISHED_JOBS:,} unfinished jobs; try later")


@dataclass(frozen=True)
class Submission:
    """A repro and options that have passed every check that needs no release list."""

    repro_id: str
    repro: Repro | None  # None: an imported draft that cannot run yet
    archive: bytes
    options: JobOptions
    notes: tuple[str, ...]
    result: Result | None = None  # there is no work left to do
    folder: str | None = None  # the name of the folder that the files came from

    @property
    def title(self) -> str | None:
        return self.repro.title if self.repro else None


def check_submission(files: Files, options: Options, notes: Sequence[str] = ()) -> Submission:
    """Checks a job before it is stored. `files` have been through `accept_files`, which left `notes`."""
    check_options(options)
    kind = KINDS[options.kind]
    for name, value in vars(options).items():
        if isinstance(value, str) and len(value) > MAX_OPTION_CHARACTERS:
            raise LimitError(f"{name} is past the limit of {MAX_OPTION_CHARACTERS:,} characters")
    if kind.needs_report and not isinstance(options, JobOptions):
        raise InputError(f"{options.kind} takes a report")
    repro = load_repro(files)
    kind.varies(repro, JobOptions.of(options))
    return Submission(repro_id_of(files), repro, pack(files), JobOptions.of(options), tuple(notes))


async def submit(
    database: Database, submission: Submission, priority: int = 0, *, owner: str | None = None
) -> Job:
    """`owner` is the local command that alone may work on the job."""
    (job,) = await submit_all(database, [submission], priority, owner=owner)
    if job is None:
        raise QueueFull
    return job


async def submit_all(
    database: Database, submissions: Sequence[Submission], priority: int = 0, *, owner: str | None = None
) -> list[Job | None]:
    """Stores the jobs in one transaction. None for each that the queue has no room for."""
    room = max(MAX_UNFINISHED_JOBS - await intake.unfinished(database, priority), 0)
    new_jobs = [new_job_for(submission, priority, owner) for submission in submissions[:room]]
    if new_jobs:
        await intake.add(database, new_jobs)
    for submission in submissions[:room]:
        if submission.repro:
            remember(submission.repro_id, submission.repro)
    return [*(new_job.job for new_job in new_jobs), *(None for _ in submissions[room:])]


def new_job_for(submission: Submission, priority: int, owner: str | None = None) -> intake.NewJob:
    """The job that a submission becomes, ready to store."""
    job = Job(
        id=secrets.token_hex(8),
        repro_id=submission.repro_id,
        options=submission.options,
        folder=submission.folder,
        priority=priority,
        state="done" if submission.result else "queued",
        progress=None if submission.result else Result(notes=list(submission.notes)),
        result=submission.result,
        created_at=time.time(),
        finished_at=time.time() if submission.result else None,
    )
    experiment = submission.repro.experiment.digest if submission.repro else ""
    return intake.NewJob(job, experiment, submission.title, submission.archive, owner)


async def cancel(database: Database, job_id: str) -> bool:
    """Ends an active job, and returns whether there was one."""
    return await jobs.end(database, job_id, "cancelled")
