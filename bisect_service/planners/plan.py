"""What a planner is given, and what it gives back."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from msgspec import UNSET, UnsetType

from bisect_service.domain.cells import CellVerdict, Verdict
from bisect_service.domain.commits import BranchCheck
from bisect_service.domain.experiment import Mode, Release
from bisect_service.domain.operations import Request
from bisect_service.domain.options import JobOptions
from bisect_service.domain.results import Result
from bisect_service.outcome.run import Run
from bisect_service.planners.evidence import Evidence
from bisect_service.planners.operations import StoredOperations
from bisect_service.planners.reported_cell import Reproduction, find_reproduction
from bisect_service.planners.search_space import SearchSpace
from bisect_service.planners.selection import Lines, Selection, Varied
from bisect_service.repro.files.paths import TEST_SUFFIXES
from bisect_service.repro.model import Files, Repro


@dataclass(frozen=True)
class CompletedDraft:
    """The repro that a report has become, with which its job goes on."""

    files: Files
    notes: list[str]


@dataclass(frozen=True)
class Plan:
    """The work that a job needs next, and its answer so far. With no work needed, that is the result."""

    requests: list[Request]  # best first
    answer: Result = field(default_factory=Result)
    quote: Run | None = None  # the run whose output belongs in the result
    # The verdicts that the model predicts, by component and release, for the pages.
    predicted_verdicts: Mapping[str, Mapping[str, Verdict]] = field(default_factory=dict)
    is_batch: bool = False  # the requests do not depend on one another's results
    completed_draft: CompletedDraft | None = None

    @property
    def is_finished(self) -> bool:
        return all(request.is_guess for request in self.requests)


def _no_hints(releases: Sequence[Release], reported: int) -> list[int]:
    return []


@dataclass(frozen=True)
class PlanContext:
    """All that a planner knows: one job, and what is stored for it."""

    kind: "JobKind"
    options: JobOptions
    repro_id: str
    repro: Repro
    search_space: SearchSpace
    evidence: Evidence
    operations: StoredOperations = field(default_factory=StoredOperations)
    draft_files: Files = field(default_factory=dict)  # only for a job that starts from a report
    night_before: list[CellVerdict] | None = None  # only for a night that is not its watch's first
    branches_before: Sequence[BranchCheck] = ()  # only for a night: as the earlier ones left them
    # From a component's releases and the reported one's position, where the model expects the edges.
    hints: Callable[[Sequence[Release], int], list[int]] = _no_hints

    @property
    def has_symptom(self) -> bool:
        return bool(self.repro.symptom)

    @property
    def emulator(self) -> str | UnsetType:
        """What stands in for AWS in the job's runs, as its answer names it."""
        return self.repro.experiment.aws or UNSET

    @cached_property
    def lowest_mode(self) -> Mode:
        """The most shortcuts that the job may take, if the bug shows through them."""
        if self.options.plain:
            return Mode.PLAIN
        experiment = self.repro.experiment
        paths = [*experiment.files, *(path for step in experiment.steps for path in step.write)]
        # Only init reads test files, and a release that cannot read them fails there.
        if self.options.check or any(path.endswith(TEST_SUFFIXES) for path in paths):
            return Mode.INIT
        return self.kind.lowest_mode

    def reproduction(self, *, persist: bool = True) -> Reproduction:
        """How the reported cell stands. With `persist`, one that does not show the bug is tried again."""
        return find_reproduction(
            self.search_space,
            self.evidence,
            has_symptom=self.has_symptom,
            lowest=self.lowest_mode,
            persist=persist,
        )


Planner = Callable[[PlanContext], Plan]


@dataclass(frozen=True, kw_only=True)
class JobKind:
    """All that sets one kind of job apart, up to its result."""

    takes: tuple[str, ...]  # the names of its options
    varies: Callable[[Repro, JobOptions], Varied]  # raises InputError if the repro has no such axes
    selects: Callable[[Selection], Lines]
    plan: Planner
    lowest_mode: Mode = Mode.FAST
    compares_engines: bool = False  # it also runs the reported cell on the newest of the other engine
    starts_from_good: bool = False  # it makes use of the repro's good versions
    refuses_bad_syntax_itself: bool = False  # so it waits for Terraform's word only where there is doubt
    runs_cells: bool = True
    needs_report: bool = False  # and its answer says how the import went
    reuses_operations: bool = True  # what other jobs' operations brought back serves this one
