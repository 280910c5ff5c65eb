"""What a job is asked to do. The command line and the HTTP API share these names."""

from dataclasses import dataclass, field
from typing import Literal, Self

from msgspec import UNSET, UnsetType

from bisect_service.domain.draft import DraftNotes, Imported
from bisect_service.domain.experiment import Release

Kind = Literal["bisect", "matrix", "run", "predict", "import", "reduce", "triage", "upgrade"]
Axis = Literal["provider", "terraform", "kubernetes"]
# In the order in which a change is recommended.
AXES: tuple[Axis, ...] = ("provider", "terraform", "kubernetes")
MAX_REPEATS = 100


@dataclass(frozen=True)
class Options:
    """What a job is asked to do. Each kind of job takes only some of these options."""

    kind: Kind
    """The name of the command that the job stands for."""
    axis: Axis | tuple[Axis, ...] | None = None
    """For bisect: the axes to vary. Null is every axis that the repro has."""
    provider: str | None = None
    """The provider's releases: a selector for matrix and predict, and one release for run."""
    terraform: str | None = None
    """The releases of Terraform or OpenTofu: a selector for matrix, and one release for run."""
    kubernetes: str | None = None
    """The releases of Kubernetes: a selector for matrix, and one release for run."""
    target: str | None = None
    """The provider under test, where the repro has several. A bisect then varies no other provider."""
    repeat: int = 1
    """For matrix and run: the least number of runs of each cell."""
    quick: bool = False
    """For bisect: stop at confirmed edges, without running every release between them."""
    exhaustive: bool = False
    """For bisect: run every release in the range, whatever that costs."""
    check: bool = False
    """For matrix and run: be a gate, which uses no stored run and has a real `init` in every run."""
    plain: bool = False
    """Take no shortcuts: have a real `init` and a newly booted cluster for every run."""
    fresh: bool = False
    """Use no stored run."""
    confirm: bool = False
    """For predict: try the model's ideas for a workaround in real runs."""
    commits: bool = False
    """For bisect: narrow each edge to a commit, in the repositories that the operator has listed."""
    from_versions: tuple[str, ...] | str = ()
    """For upgrade: the old releases, each as NAME=VERSION. Any other component starts as the repro says."""
    to_versions: tuple[str, ...] | str = ()
    """For upgrade: the new releases, likewise. With none, everything goes to its newest release."""

    @property
    def axes(self) -> tuple[Axis, ...]:
        return (self.axis,) if isinstance(self.axis, str) else tuple(self.axis or ())

    @property
    def selectors(self) -> dict[Axis, str]:
        return {axis: getattr(self, axis) for axis in AXES if getattr(self, axis) is not None}


@dataclass(frozen=True)
class JobOptions(Options):
    """The options as a job stores them. A request cannot set those that are added here."""

    builds: dict[Axis, Release] = field(default_factory=dict)
    """The local binaries that a command added as the newest releases, by axis."""
    nightly: bool = False
    """Whether the job is a watch's night."""
    draft: DraftNotes | None = None
    """What was read from a bug report, for as long as its repro has yet to be tried."""
    imported: Imported | UnsetType = UNSET
    """Only for a triage that is past its import: how that went."""

    @classmethod
    def of(cls, options: Options) -> Self:
        return options if isinstance(options, cls) else cls(**vars(options))
