"""What one run printed. This is the stored evidence; outcomes and verdicts are read from it."""

from dataclasses import dataclass

from msgspec import UNSET, UnsetType

from bisect_service.domain.experiment import Expect

OUTPUTS_ONLY = "change outputs"  # the drift of a plan that changes no resource
# What stands for a value that cannot be shown.
ABSENT, HIDDEN, UNKNOWN = "null", "(hidden)", "(known after apply)"


@dataclass(frozen=True)
class ChangedValue:
    """One value that a drift changes."""

    address: str
    """The resource, or `output.NAME`."""
    attribute: str
    """Such as `metadata[0].name`. Empty for an output as a whole."""
    before: str
    """The old value as JSON, with long text cut. It is `(hidden)` if it may be sensitive."""
    after: str
    """The new value likewise, or `(known after apply)`."""
    forces_replacement: bool = False
    """Whether the resource is replaced because of it."""


@dataclass(frozen=True)
class Entry:
    """One command of a run. A step can have several: an init before it, or a plan before its apply."""

    step: int
    """Counted from 1. The first init and the cluster's starting objects are step 0."""
    command: str
    """For people, such as "terraform plan" or "cluster apply"."""
    exit_code: int | None
    """Null if it ran out of time."""
    output: str
    """Standard output and standard error as they were printed, up to a limit."""
    seconds: float = 0
    """How long it took."""
    expect: Expect = "pass"
    """The step's own expectation for its main command, and "pass" for an init before it."""
    drift: tuple[str, ...] = ()
    """Changes that the step forbids, such as "replace kubernetes_manifest.a". A `converged` step whose plan
    is not empty exits with 0 here, and lists every change or "change outputs"."""
    values: tuple[ChangedValue, ...] | UnsetType = UNSET
    """The first few values that the drift changes in each resource. Left out before Terraform 0.12."""
    lasting: bool | UnsetType = UNSET
    """Only for the drift of a `converged` step: whether the plan still had changes after it was applied."""
    calls: tuple[str, ...] | UnsetType = UNSET
    """Only with the emulated AWS: the API operations that the command called, such as "s3:CreateBucket".
    Each is listed once, in the order of first use."""
    unserved: tuple[str, ...] | UnsetType = UNSET
    """Only if there were any: those of `calls` that the emulator could not serve."""

    @property
    def is_as_expected(self) -> bool:
        """Whether it went as the repro expects, so that the run goes on."""
        if self.exit_code is None or self.drift:
            return False
        return self.expect == "any" or (self.exit_code == 0) == (self.expect == "pass")


Transcript = tuple[Entry, ...]
