"""The work that a planner can ask of a worker: a run of a cell, or an operation on one.

An operation is sandboxed work that brings back a document in place of a run. It has a name and typed
arguments, and is leased, retried and reused like a run. `workers/operations/dispatch.py` performs each.
"""

from dataclasses import dataclass
from typing import Any, ClassVar, Generic, TypeVar

from bisect_service.domain.documents import Json, from_json, to_json
from bisect_service.domain.draft import Symptom
from bisect_service.domain.experiment import Mode, Release, Toolset, digest_of
from bisect_service.domain.results import FileSet, Reduction, Workaround
from bisect_service.domain.source import BuildOutcome, Chain
from bisect_service.domain.trials import Trial, TrialKind

Output = TypeVar("Output")


@dataclass(frozen=True)
class Operation(Generic[Output]):
    """The arguments of one operation. `Output` is the type of what it brings back."""

    name: ClassVar[str]
    output: ClassVar[Any]
    revision: ClassVar[int] = 1  # raise it when stored outputs must not serve again

    @property
    def key(self) -> str:
        """What its output is stored under, beside the cell. Deleting a repro looks for its id here."""
        digest = digest_of([self.revision, to_json(self)])[:24]
        return f"{self.name}:{getattr(self, 'repro_id', '')}:{digest}"


@dataclass(frozen=True)
class Capture(Operation[Json]):
    """Captures the model's inputs from a real cluster. Only the model reads what comes back."""

    name = "capture"
    output = Json

    model_revision: int


@dataclass(frozen=True)
class TryWorkarounds(Operation[list[Workaround]]):
    """Tries each of the model's ideas in real runs."""

    name = "workarounds"
    output = list[Workaround]

    repro_id: str  # since what is confirmed depends on the symptom, which is no part of a cell's key
    model_revision: int


@dataclass(frozen=True, kw_only=True)
class DraftTrial(FileSet):
    """A completed draft, and what a real run of it showed."""

    assumed: list[str]
    missing: list[str]
    reproduces: bool | None
    outcome: str | None = None  # what the run gave, in a line
    unsupported: bool = False  # the releases that it was tried on lack something that it uses


@dataclass(frozen=True)
class CompleteDraft(Operation[DraftTrial]):
    """Tries an imported draft for real, and mends what the runs show to be lacking."""

    name = "import"
    output = DraftTrial
    revision = 2

    repro_id: str
    symptom: Symptom
    good: tuple[Release, ...] = ()  # where the report says that it worked


@dataclass(frozen=True)
class Reduce(Operation[Reduction]):
    """Takes parts of a repro away for as long as it fails in the same way."""

    name = "reduce"
    output = Reduction

    repro_id: str
    failing_run: int  # the id of the run whose failure is to be kept
    mode: Mode
    tries: int  # the runs in which a candidate may show the failure
    passes: int  # in a row, before the neighbour is called good
    neighbour: Release | None  # a release on which the result must still pass


@dataclass(frozen=True)
class TryReleases(Operation[Trial]):
    """One trial for an upgrade check, on the cell's releases. The cell's pins are the old releases."""

    name = "trial"
    output = Trial

    repro_id: str
    depth: TrialKind
    number: int  # tells repeats of one trial apart
    targets: tuple[str, ...] = ()  # if any, the only resources to plan
    alone: bool = False  # every other run is held back, so that its times can be trusted
    old_files: bool = False  # it plans the repro's old side. The apply on the old releases always takes that


@dataclass(frozen=True)
class ListResources(Operation[dict[str, list[str]]]):
    """Asks Terraform for the configuration's resources, each with the types of provider that it needs."""

    name = "resources"
    output = dict[str, list[str]]

    repro_id: str
    old_files: bool = False  # of the repro's old side


@dataclass(frozen=True)
class ListCommits(Operation[Chain]):
    """Lists a component's commits between two points, and guesses which is behind a failure."""

    name = "commits"
    output = Chain

    repro_id: str
    job_id: str  # a repository changes, so what it held serves no other job
    component: str
    older: str  # a release's version, or a commit's id
    newer: str | None  # likewise. None is the head of the default branch
    failing_run: int | None  # the id of a run that shows the failure, if one has


@dataclass(frozen=True)
class FindRelease(Operation[str | None]):
    """Finds the version of the first release whose tag has a commit."""

    name = "released"
    output = str | None

    job_id: str
    component: str
    commit: str


@dataclass(frozen=True)
class BuildCommit(Operation[BuildOutcome]):
    """Builds a commit into the worker's cache. Any other worker that needs the build makes it again."""

    name = "build"
    output = BuildOutcome

    release: Release


_BY_NAME: dict[str, type[Operation[Any]]] = {
    kind.name: kind
    for kind in (
        Capture,
        TryWorkarounds,
        CompleteDraft,
        Reduce,
        TryReleases,
        ListResources,
        ListCommits,
        FindRelease,
        BuildCommit,
    )
}


def operation_from(key: str, arguments: Json) -> Operation[Any]:
    """The operation that a task's row holds."""
    return from_json(_BY_NAME[key.partition(":")[0]], arguments)


@dataclass(frozen=True)
class Request:
    """One run of a cell, or one operation on it."""

    cell_id: str
    toolset: Toolset
    mode: Mode
    is_guess: bool = False  # worth running only on a worker that has nothing better to do
    operation: Operation[Any] | None = None


@dataclass(frozen=True)
class OperationResult:
    """One stored attempt at an operation: what it brought back, or the fault that stopped it."""

    cell_id: str
    key: str
    document: bytes | None  # as `documents.compress` made it
    fault: str | None
