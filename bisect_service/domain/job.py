"""A job, as the store keeps it and as the API gives it."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from msgspec import ValidationError

from bisect_service.domain.documents import Json, from_json
from bisect_service.domain.options import JobOptions, Kind
from bisect_service.domain.results import (
    BisectResult,
    ImportResult,
    MatrixResult,
    PredictResult,
    ReduceResult,
    Result,
    RunResult,
    TriageResult,
)
from bisect_service.domain.upgrades import UpgradeResult

State = Literal["queued", "running", "done", "failed", "cancelled"]
ACTIVE: tuple[State, ...] = ("queued", "running")
MAX_FOLDER_CHARACTERS = 200

RESULT_TYPES: dict[Kind, type[Result]] = {
    "bisect": BisectResult,
    "matrix": MatrixResult,
    "run": RunResult,
    "predict": PredictResult,
    "import": ImportResult,
    "reduce": ReduceResult,
    "triage": TriageResult,
    "upgrade": UpgradeResult,
}


@dataclass(frozen=True)
class JobError:
    """Why a job failed."""

    cause: Literal["input", "fault"]
    """`input` is something that the user can mend, and `fault` is a fault of tfbisect or its machine."""
    message: str
    """The cause in words."""


@dataclass(frozen=True, kw_only=True)
class Job:
    """One question about one repro, and how far its answer has come."""

    id: str
    repro_id: str
    options: JobOptions
    state: State
    created_at: float
    progress: Result | None = None  # the answer so far, while the job is active
    result: Result | None = None
    error: JobError | None = None
    finished_at: float | None = None
    folder: str | None = None  # the name of the folder that it was submitted from
    priority: int = 0  # lower goes first
    revision: int = 0  # raised by every change to the job or its runs

    @property
    def kind(self) -> Kind:
        return self.options.kind


def folder_name(path: str) -> str | None:
    """A folder's relative path as a job keeps it: printable, and only the end of a long one."""
    return "".join(filter(str.isprintable, path))[-MAX_FOLDER_CHARACTERS:].lstrip("/") or None


def job_from_json(data: Json) -> Job:
    """A job from its row, or from what the API gave."""
    options = from_json(JobOptions, data["options"])
    return Job(
        id=data["id"],
        repro_id=data.get("repro_id") or data["repro"],
        options=options,
        state=data["state"],
        created_at=data["created_at"],
        progress=data["progress"] and _progress(options.kind, data["progress"]),
        result=data["result"] and from_json(RESULT_TYPES[options.kind], data["result"]),
        error=data["error"] and from_json(JobError, data["error"]),
        finished_at=data["finished_at"],
        folder=data.get("folder"),
        priority=data.get("priority", 0),
        revision=data.get("revision", 0),
    )


def _progress(kind: Kind, data: Json) -> Result:
    """Progress is an early answer of the job's own kind, or of the bisect that it starts with, or bare."""
    for candidate in (RESULT_TYPES[kind], BisectResult):
        with suppress(ValidationError):
            return from_json(candidate, data)
    return from_json(Result, data)
