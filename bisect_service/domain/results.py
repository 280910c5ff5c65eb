"""What each kind of job answers. The JSON, its description, the pages and the terminal all come from here.

The text under each field is also its description in the API. A field that is UNSET has no key in the JSON.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from typing import Literal, Self

from msgspec import UNSET, UnsetType

from bisect_service.domain.cells import CellPrediction, CellResult, Diff, ReleasePrediction, Verdict
from bisect_service.domain.commits import AxisCommits, BranchCheck
from bisect_service.domain.findings import Finding
from bisect_service.domain.transcript import Entry

Conclusion = Literal["regression", "never-worked", "changed", "not-reproduced", "inconclusive"]
Border = Literal["good", "fails-differently", "unsupported", "emulator", "end"]
Basis = Literal["measured", "inferred", "predicted", "untested"]
ChangeKind = Literal["broken", "changed", "fixed", "flaky", "inconclusive", "warning", "new"]
Predictor = Callable[[CellResult], CellPrediction | None]


@dataclass(frozen=True, kw_only=True)
class Result:
    """What every job's answer has. On its own it is the progress of a job that has nothing to show yet."""

    title: str | None = None
    """The repro's title."""
    summary: str = ""
    """The answer in a sentence or two. Empty while the job runs."""
    notes: list[str] = field(default_factory=list)
    """What was changed, left out or replaced."""
    emulator: str | UnsetType = UNSET
    """Only where the runs had an emulator in place of AWS: its name and version."""
    phase: str | UnsetType = UNSET
    """Only in the progress of a comparison of releases or a search of commits: what it is doing."""
    reducing: bool | UnsetType = UNSET
    """Only in the progress of a reduction: the search is over, and parts are being taken away."""

    @property
    def judged_cells(self) -> list[CellResult]:
        """Every cell that the answer rests on."""
        return []

    def with_predictions(self, predict: Predictor) -> Self:
        """The same answer, with the model's prediction beside each cell."""
        return self


@dataclass(frozen=True, kw_only=True)
class _FromRuns(Result):
    stored_runs: int
    """How many of the runs behind the answer were made for earlier jobs."""


@dataclass(frozen=True, kw_only=True)
class RunResult(_FromRuns, CellResult):
    """The answer of `run`: one cell, and what it printed."""

    output: list[Entry] | UnsetType = UNSET
    """Each command of the run that best shows the verdict."""

    @classmethod
    def of(cls, cell: CellResult, *, stored_runs: int, notes: list[str]) -> Self:
        own = {each.name: getattr(cell, each.name) for each in fields(CellResult)}
        return cls(**own, stored_runs=stored_runs, notes=notes)

    @property
    def judged_cells(self) -> list[CellResult]:
        return [self]

    def with_predictions(self, predict: Predictor) -> Self:
        return replace(self, predicted=predict(self))


@dataclass(frozen=True, kw_only=True)
class Change:
    """Something that one night shows and the night before did not."""

    kind: ChangeKind
    """What changed. Only an upgrade check gives `changed` and `warning`, and only a matrix gives `new`."""
    component: str | None
    """The component whose new release or default branch brought the change, if one did."""
    version: str | None
    """The new release that brought the change, if one did."""
    text: str
    """The change in a sentence."""
    headline: str | None
    """The failure of the first of its cells, or what an upgrade check found."""
    cells: list[str]
    """The ids of the cells that changed. Empty for an upgrade check and for a branch."""
    branch: BranchCheck | UnsetType = UNSET
    """Only for a change on a default branch: how that stands, with the commit."""

    @property
    def pull_request_url(self) -> str | None:
        return self.branch.edge.pull_request_url if self.branch and self.branch.edge else None


@dataclass(frozen=True, kw_only=True)
class MatrixResult(_FromRuns):
    """The answer of `matrix`, and of a night of a watch that runs one."""

    cells: list[CellResult]
    """The selected cells that have run, or that a fault kept from running."""
    total: int
    """How many cells were selected."""
    along: str
    """The component whose releases are best shown side by side."""
    runs: int
    """The number of real runs that this job caused."""
    changes: list[Change] | UnsetType = UNSET
    """Only for a night: what differs from the night before, the most pressing first."""
    branches: list[BranchCheck] | UnsetType = UNSET
    """Only for a night of a watch with `commits`: how each default branch stands."""

    @property
    def judged_cells(self) -> list[CellResult]:
        return self.cells

    def with_predictions(self, predict: Predictor) -> Self:
        return replace(self, cells=[replace(cell, predicted=predict(cell)) for cell in self.cells])


@dataclass(frozen=True, kw_only=True)
class AxisRelease:
    """One release on an axis."""

    version: str
    """The release, as users write it."""
    cell: str | None
    """The id of its cell, if that ran or was given up."""
    verdict: Verdict | None
    """Whether the release has the bug. Null if it is untested."""
    basis: Basis
    """Whether it ran, lies between two close releases that fail alike, or is untested."""


@dataclass(frozen=True, kw_only=True)
class CallChanges:
    """How the API calls of the newer release at an edge differ from those of the older."""

    added: list[str]
    """The operations that only the newer release called."""
    removed: list[str]
    """The operations that only the older release called. A run that fails stops early, and so calls fewer."""


@dataclass(frozen=True, kw_only=True)
class EdgeCalls:
    """How the API calls differ at each edge of a bad range."""

    broke: CallChanges | None
    """From `last_good` to `first_bad`. Null if there is no such edge."""
    fixed: CallChanges | None
    """From `last_bad` to `fixed_in`. Null if there is no such edge."""


@dataclass(frozen=True, kw_only=True)
class AxisResult:
    """The bad range of one component that holds the reported release."""

    component: str
    """The component that the axis varies."""
    reported: str
    """The release that the search started from."""
    complete: bool
    """Whether the source lists every release, so that neighbours in the list are neighbours in fact."""
    proven: bool
    """Whether every release from `first_bad` up to `fixed_in` ran, or up to the newest if there is no fix."""
    first_bad: str
    """The oldest bad release of the range. A release that fails in another way does not split a range."""
    last_bad: str
    """The newest bad release of the range."""
    last_good: str | None
    """The nearest release below the range that ran good."""
    fixed_in: str | None
    """The nearest release above the range that ran good."""
    below: Border
    """What lies just below the range."""
    above: Border
    """What lies just above the range."""
    untested: list[str]
    """Releases at an edge that could not be had or did not run, with those that the numbering implies."""
    others_at_edges: list[str]
    """Releases between the range and a good one that ran and fail in another way."""
    confidence: float
    """One minus the chance that flakiness hid a failure."""
    releases: list[AxisRelease]
    """Every release of the component, oldest first."""
    calls: EdgeCalls | UnsetType = UNSET
    """Only with the emulated AWS: how the API calls differ at each edge."""
    commits: AxisCommits | UnsetType = UNSET
    """Only where commits were asked for, and there is a repository of the component."""

    @property
    def new_calls(self) -> list[str]:
        """What `first_bad` calls and `last_good` does not. The emulator may answer these wrongly."""
        return self.calls.broke.added if self.calls and self.calls.broke else []

    @property
    def labels(self) -> list[str]:
        return [release.version for release in self.releases]


@dataclass(frozen=True, kw_only=True)
class Recommendation:
    """One change that ran good. An upgrade comes before a downgrade, and a provider before Terraform."""

    axis: str
    """Its key in `axes`."""
    component: str
    """The component to change."""
    version: str
    """The release to use."""


@dataclass(frozen=True, kw_only=True)
class Workaround:
    """A change to the configuration that may avoid the failure."""

    change: str
    """The change, in a sentence."""
    confirmed: bool | None
    """Whether real runs passed with it. Null if it was not tried."""


@dataclass(frozen=True, kw_only=True)
class Span:
    """Neighbouring releases."""

    first: str
    """The oldest of the releases."""
    last: str
    """The newest of the releases."""


@dataclass(frozen=True, kw_only=True)
class ModelView:
    """What the model adds to a bisect, where it agrees with the reported cell."""

    predicted_bad: list[Span]
    """Other ranges in which it predicts the same symptom, and which did not run."""
    workarounds: list[Workaround]
    """Its ideas for avoiding the failure."""


@dataclass(frozen=True, kw_only=True)
class BisectResult(_FromRuns):
    """The answer of `bisect`."""

    conclusion: Conclusion
    """`regression` if some axis has a `last_good`. `inconclusive` if the reported cell fails in another
    way, a fault of tfbisect hid an edge, or the emulated AWS may be the cause. `changed` if nothing fails,
    but there are `findings`."""
    axes: dict[str, AxisResult]
    """The bad range on each axis that was searched. Empty unless the reported cell is bad. `provider` is the
    provider at fault, or else the one under test. Other providers are under their source."""
    unsearched: list[str]
    """The components that were not varied."""
    at_fault: list[str]
    """The axes that have a `last_good`. With two, the bug needs both. Empty if the emulator is in doubt."""
    pin: Recommendation | None
    """What to change, if any release ran good. Null for a diff that one apply clears with no harm."""
    diff: Diff | UnsetType = UNSET
    """Only where the bug is the drift of a `converged` step, and one more apply cleared it in every bad cell
    or in none. It has the worst harm among them."""
    runs: int
    """The number of real runs that this job caused."""
    cells: list[CellResult]
    """Every cell that has run, or that a fault kept from running."""
    reported: CellResult
    """The reported cell."""
    has_symptom: bool
    """Whether the repro states a symptom. Otherwise the reported cell's own failure is the bug."""
    opentofu: CellResult | UnsetType | None = UNSET
    """Where Terraform was reported: the same cell on the newest OpenTofu. Null if it was not compared."""
    terraform: CellResult | UnsetType | None = UNSET
    """Where OpenTofu was reported: the same cell on the newest Terraform. Null if it was not compared."""
    model: ModelView | UnsetType = UNSET
    """What the model adds. It is there only where the model agrees with the reported cell."""
    output: list[Entry] | UnsetType = UNSET
    """What the reported cell printed, if it is not bad."""
    findings: list[Finding] | UnsetType = UNSET
    """Only where the repro has good versions and the reported cell passes: what differs between the two."""
    provisional: list[str] | UnsetType = UNSET
    """Only in progress: the axes whose edges are confirmed, while the releases between them run."""

    @property
    def judged_cells(self) -> list[CellResult]:
        return self.cells

    def with_predictions(self, predict: Predictor) -> Self:
        def beside(cell: CellResult) -> CellResult:
            return replace(cell, predicted=predict(cell))

        return replace(
            self,
            cells=list(map(beside, self.cells)),
            reported=beside(self.reported),
            opentofu=self.opentofu and beside(self.opentofu),
            terraform=self.terraform and beside(self.terraform),
        )


@dataclass(frozen=True, kw_only=True)
class PredictResult(Result):
    """The answer of `predict`."""

    predictions: list[ReleasePrediction]
    """The prediction for each selected release, oldest first."""
    reported: ReleasePrediction
    """The prediction for the reported release."""
    revision: int
    """The revision of the model."""
    workarounds: list[Workaround]
    """The model's ideas for avoiding the reported release's failure."""


@dataclass(frozen=True, kw_only=True)
class FileSet:
    """A repro's files inside a document. A visitor without a token gets none of a private repro's."""

    files: dict[str, str] | UnsetType = UNSET
    """The text of each file, by its path."""
    binary_files: dict[str, str] | UnsetType = UNSET
    """The files that are not text, in base64."""
    links: dict[str, str] | UnsetType = UNSET
    """The target of each symbolic link, if there are any."""


@dataclass(frozen=True, kw_only=True)
class NewRepro(Result, FileSet):
    """An answer that is a repro."""

    repro: str
    """The id under which that repro is stored."""


@dataclass(frozen=True, kw_only=True)
class ImportResult(NewRepro):
    """The answer of `import`."""

    assumed: list[str]
    """What the report left open, and what was taken for it."""
    missing: list[str]
    """What the repro still needs."""
    reproduces: bool | None
    """Whether a real run showed the reported failure. Null if nothing ran, or if a run failed and the report
    has no words to hold that against."""
    outcome: str | UnsetType = UNSET
    """Only if there was a trial run: the headline of its failure, or "no error"."""


@dataclass(frozen=True, kw_only=True)
class LineCounts:
    """The lines of Terraform configuration in a repro."""

    before: int
    """The number of lines in the original."""
    after: int
    """The number of lines in the reduced repro."""


@dataclass(frozen=True, kw_only=True)
class TriageResult(ImportResult):
    """The answer of `triage`. Its files are the reduced repro's or, with no reduction, the imported one's."""

    bisect: BisectResult | None = None
    """The bisect of the imported repro. Null if no run showed the failure."""
    lines: LineCounts | None = None
    """How much smaller the reduced repro is. Null if there was no reduction."""
    same_failure: list[str] = field(default_factory=list)
    """The ids of up to five other stored repros that have failed with the same signature."""

    @property
    def judged_cells(self) -> list[CellResult]:
        return self.bisect.cells if self.bisect else []


@dataclass(frozen=True, kw_only=True)
class Neighbour:
    """A release on which the reduced repro passes."""

    component: str
    """The component that differs from the reported cell."""
    version: str
    """Its release."""


@dataclass(frozen=True, kw_only=True)
class Reduction(FileSet):
    """A reduced repro, and what it took to find it."""

    lines: LineCounts
    """How much smaller it is."""
    headline: str | None
    """The failure that it keeps."""
    good_neighbour: Neighbour | None
    """A release on which the reduced repro passes. Null if none does."""
    runs: int
    """The number of real runs that the reduction made."""
    screened: int
    """The number of candidates that the model judged without a run."""
    minimal: bool
    """False if time ran out, or if the small repro failed its last check and the original came back."""


@dataclass(frozen=True, kw_only=True)
class ReduceResult(NewRepro, Reduction):
    """The answer of `reduce`."""

    cells: list[CellResult]
    """The original's cells that ran in the search for a good neighbour."""

    @property
    def judged_cells(self) -> list[CellResult]:
        return self.cells
