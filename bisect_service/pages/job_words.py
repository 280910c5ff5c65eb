"""A job's name and its state in words, for its own page and for the lists. No I/O."""

from typing import NamedTuple

from bisect_service.domain.job import Job
from bisect_service.domain.listings import ListedJob
from bisect_service.domain.results import Result
from bisect_service.outcome.text import flatten, shorten
from bisect_service.report.activity import activity
from bisect_service.store.answers import Answer

_MAX_NAME_CHARACTERS = 80
_MAX_ANSWER_CHARACTERS = 300
# What these kinds of job do while they have no early answer to show.
_QUIET_WORK = {
    "import": "Completing the repro with real runs",
    "predict": "Gathering what the model needs",
    "triage": "Completing the repro with real runs",
    "reduce": "Reproducing the failure",
}


class JobRow(NamedTuple):
    """A job in a list."""

    job: ListedJob
    name: str
    answer: str


def job_row(job: ListedJob, answer: Answer | None) -> JobRow:
    """Names a job by its title, its folder or its failure. `answer` is None if it was just deleted."""
    summary, headline = answer or (None, None)
    failure = shorten(flatten(headline or ""), _MAX_NAME_CHARACTERS)
    name = job.title or job.folder or failure or f"Repro {job.repro[:8]}"
    if job.error:
        summary = f"{_state(job)} {job.error.message}"
    return JobRow(job, name, shorten(flatten(summary or _state(job)), _MAX_ANSWER_CHARACTERS))


def job_heading(job: Job) -> str:
    """A job's answer, or what it is doing, or why it has no answer."""
    if job.result:
        return job.result.summary
    if job.state != "running":
        return _state(job)
    progress = job.progress or Result()
    has_nothing_to_show = type(progress) is Result and not progress.reducing
    if has_nothing_to_show and job.kind in _QUIET_WORK:
        return f"{_QUIET_WORK[job.kind]}…"
    return f"{activity(progress)}…"


def _state(job: Job | ListedJob) -> str:
    if job.error:
        is_input = job.error.cause == "input"
        return "The repro needs a change." if is_input else "A fault of ours stopped this job."
    words = {"queued": "Getting ready…", "running": "Running…", "cancelled": "This job was cancelled."}
    return words.get(job.state, "")
