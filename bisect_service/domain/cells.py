"""A cell as results and pages show it. The text under each field is also its description in the API."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, get_args

from msgspec import UNSET, UnsetType

from bisect_service.domain.components import KUBERNETES
from bisect_service.domain.revisions import revision

Outcome = Literal["pass", "error", "crash", "drift", "timeout"]
Verdict = Literal["good", "bad", "other"]
Reason = Literal["emulator", "unsupported", "setup", "fails-differently"]
Agreement = Literal["agrees", "model-wrong", "outside-model"]
Harm = Literal["destroys", "creates", "overwrites"]  # from the worst to the mildest


@dataclass(frozen=True, kw_only=True)
class Diff:
    """What came of applying a plan that should have been empty."""

    lasting: bool
    """Whether the next plan had changes too. If not, one apply clears the diff."""
    harm: Harm | None
    """The worst that the apply does: it replaces or deletes a resource, creates one, or may change a value
    that was set. Null if it only fills in values."""

    @property
    def is_harmless(self) -> bool:
        return not self.lasting and self.harm is None


@dataclass(frozen=True, kw_only=True)
class _Foretold:
    outcome: str
    """The likeliest outcome, or `unknown`."""
    step: int | None
    """The step at which it would fail."""
    headline: str | None
    """The failure in one line, as a real run would give it."""
    path: str | None
    """The attribute of the manifest that is at fault."""
    explanation: str
    """Why the model predicts this, in a sentence or two."""
    type_diff: str | None
    """The two types that clash, as a diff."""
    extrapolated: bool
    """Whether the release is newer than any that the model knows."""


@dataclass(frozen=True, kw_only=True)
class CellPrediction(_Foretold):
    """What the model predicts for a cell, and how that compares with the cell's runs."""

    agrees: bool
    """Whether `agreement` is `agrees`."""
    agreement: Agreement
    """Whether the model was right, was wrong, or does not cover the failure that showed."""
    revision: int
    """The revision of the model."""


@dataclass(frozen=True, kw_only=True)
class ReleasePrediction(_Foretold):
    """What the model predicts for one release of the Kubernetes provider."""

    provider: str
    """The release."""
    possible: tuple[str, ...]
    """Every outcome that it can have, the likeliest first."""
    resource: str | None
    """The address of the resource that fails."""


@dataclass(frozen=True, kw_only=True)
class CellVerdict:
    """Where a cell is and how it was judged. A night remembers this much for the next one."""

    id: str
    """A digest of the experiment and the binaries."""
    terraform: str
    """The release of Terraform, or of OpenTofu if it starts with `tofu-`."""
    providers: dict[str, str]
    """Each provider's release, by its source."""
    kubernetes: str | None
    """The cluster's release, or null with no cluster."""
    verdict: Verdict | None
    """`bad` if it has the bug, `good` if it passes, and `other` if it fails otherwise. Null with no run."""
    runs: int
    """The number of runs that the verdict rests on."""
    failures: int
    """How many of those runs showed the bug."""
    calls: list[str] | UnsetType = UNSET
    """Only with the emulated AWS: the API operations that any of its runs called."""
    unserved: list[str] | UnsetType = UNSET
    """Only where the reason is `emulator`: the operations that the emulator could not serve."""

    @property
    def versions(self) -> dict[str, str]:
        """The label of each component's release, by the component's name."""
        labels = {revision(self.terraform).engine: self.terraform, **self.providers}
        return labels | {KUBERNETES: self.kubernetes} if self.kubernetes else labels

    @property
    def is_flaky(self) -> bool:
        return 0 < self.failures < self.runs

    def calls_beyond(self, other: "CellVerdict") -> list[str]:
        """The operations that this cell called and the other did not."""
        return sorted(set(self.calls or ()) - set(other.calls or ()))


@dataclass(frozen=True, kw_only=True)
class CellResult(CellVerdict):
    """One repro on one choice of releases, with what its runs showed."""

    outcome: Outcome | None
    """What happened in the run that best shows the verdict. Null if the cell has no run."""
    reason: Reason | None
    """Why the verdict is `other`."""
    step: int | None
    """The step that failed. Init is step 0."""
    headline: str | None
    """The failure in one line."""
    signature: str | None
    """A digest of the failure, which is the same wherever that failure shows."""
    cached: bool
    """Whether every one of its runs was made for an earlier job."""
    fault: str | None
    """The fault of tfbisect that stopped three attempts to run it, if one did."""
    seconds: float | UnsetType = UNSET
    """How long a run's commands took: the median of the runs that took the same shortcuts. Left out if no
    time was stored."""
    diff: Diff | UnsetType = UNSET
    """Only where the bug is the drift of a `converged` step, and one more apply ended alike in every run."""
    predicted: CellPrediction | None = None
    """The model's prediction, where the model covers the repro."""


def common_diff(diffs: Iterable[Diff | UnsetType | None]) -> Diff | UnsetType:
    """What holds for all of these, with the worst harm. UNSET if one is not known, or only some last."""
    every = list(diffs)
    known = [each for each in every if each]
    if len(known) < len(every) or len({each.lasting for each in known}) != 1:
        return UNSET
    return min(known, key=lambda each: (*get_args(Harm), None).index(each.harm))


def diff_of_bug(cells: Iterable[CellResult]) -> Diff | UnsetType:
    """The diff that all the bad cells among these have."""
    return common_diff(cell.diff for cell in cells if cell.verdict == "bad")
