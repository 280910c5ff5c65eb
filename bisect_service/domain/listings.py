"""Jobs, cells and runs as lists show them. A docstring under a field is its description in the API."""

from dataclasses import dataclass

from bisect_service.domain.cells import CellResult, Outcome, Verdict
from bisect_service.domain.experiment import Mode
from bisect_service.domain.job import JobError, State
from bisect_service.domain.options import JobOptions, Kind


@dataclass(frozen=True, kw_only=True)
class JobAddress:
    """Where to find a job."""

    id: str
    """The job's id."""
    repro: str
    """The id of its repro. For a job that starts from a report, it changes once the draft is complete."""
    url: str
    """The job's address in the API."""


@dataclass(frozen=True, kw_only=True)
class JobStatus(JobAddress):
    """What a job was asked, and how far it has come."""

    kind: Kind
    """What the job was asked to do."""
    options: JobOptions
    """The options that it was given, and the defaults of the others."""
    folder: str | None
    """The name of the folder that it was submitted from. Null without a token."""
    state: State
    """How far it has come, or how it ended."""
    error: JobError | None
    """Why it failed. Null unless `state` is `failed`."""
    created_at: float
    """When it was submitted, in seconds since the epoch."""
    finished_at: float | None
    """When it ended, in seconds since the epoch. Null until then."""


@dataclass(frozen=True, kw_only=True)
class ListedJob(JobStatus):
    """A job without its progress and its result, which can be large."""

    title: str | None
    """The repro's title."""


@dataclass(frozen=True, kw_only=True)
class ListedCell(CellResult):
    """A cell of a repro, judged from all of its stored runs."""

    outcome: Outcome
    """What happened in the run that best shows the verdict."""
    verdict: Verdict
    """Whether the cell has the bug."""
    url: str
    """The address in the API of the cell with its runs."""
    repro: str
    """The id of the repro whose bug the verdict is about."""
    judged_at: float
    """When it was last judged, in seconds since the epoch."""


@dataclass(frozen=True, kw_only=True)
class ListedRun:
    """A finished run, without its output."""

    id: int
    job: str | None  # the job that caused it, unless that is deleted or hidden from the caller
    mode: Mode
    fault: str | None
    finished_at: float


@dataclass(frozen=True, kw_only=True)
class SearchEntry:
    """A repro as the front page's search finds it."""

    id: str
    title: str | None
    words: str  # its title, symptom, failures and changed values, one to a line


def job_url(job_id: str) -> str:
    return f"/api/v1/jobs/{job_id}"


def cell_url(cell_id: str, repro_id: str) -> str:
    return f"/api/v1/cells/{cell_id}?repro={repro_id}"
