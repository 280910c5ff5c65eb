"""A whole job as the API sends it, alone or as an event."""

from dataclasses import dataclass

from bisect_service.domain.job import Job
from bisect_service.domain.listings import JobStatus, job_url
from bisect_service.domain.results import Result


@dataclass(frozen=True, kw_only=True)
class JobDetails(JobStatus):
    """A job with its answer."""

    progress: Result | None
    """The answer so far, with no promise that it is final. A reduction shows that of the bisect that it
    starts with. Null before the job has started and once it has ended."""
    result: Result | None
    """The answer, as the command's `--json` prints it. Its fields depend on `kind`. Null unless `state` is
    `done`."""


def details_of(job: Job) -> JobDetails:
    return JobDetails(
        id=job.id,
        repro=job.repro_id,
        url=job_url(job.id),
        kind=job.kind,
        options=job.options,
        folder=job.folder,
        state=job.state,
        error=job.error,
        created_at=job.created_at,
        finished_at=job.finished_at,
        progress=job.progress,
        result=job.result,
    )
