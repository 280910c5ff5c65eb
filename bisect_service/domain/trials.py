"""What an upgrade check learns from one trial: Terraform's plan, reduced to what can be compared."""

from dataclasses import dataclass, field
from typing import Literal

from bisect_service.domain.transcript import Entry

# How far a trial goes. "plan" is a first plan, with no state. "apply" applies on the old releases, and then
# plans.
Depth = Literal["validate", "plan", "apply"]
# "steps" takes the repro's own steps from nothing, and keeps the outputs that they leave.
TrialKind = Literal[Depth, "steps"]
Scalar = str | int | float | bool | None
FIRST_PLAN, PLAN_AFTER_APPLY = "a first plan", "a plan after an apply"  # names in `Trial.seconds`
PlanAction = Literal["create", "update", "replace", "delete"]


@dataclass(frozen=True)
class Value:
    """One known value in a plan."""

    digest: str  # equal for equal values
    shown: Scalar  # shortened, and None if it is sensitive
    is_sensitive: bool = False


@dataclass(frozen=True)
class Planned:
    """What a plan does to one resource or output. Values are by attribute, as in `metadata[0].name`."""

    action: PlanAction
    before: dict[str, Value]  # only those that change
    after: dict[str, Value]
    unknown: list[str]  # the attributes that are known only after the apply
    forced_by: str | None = None  # the attribute that forces a replacement


Changes = dict[str, Planned]  # by address; an output's is `output.NAME`


@dataclass(frozen=True)
class Trial:
    """One trial of one choice of releases."""

    changes: Changes = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    failed: Entry | None = None  # the command that failed, or went unserved, before there was a plan
    seconds: dict[str, float] = field(default_factory=dict)  # of each command that is timed, by its name
    calls: list[str] = field(default_factory=list)  # what it asked of the emulated AWS, up to `changes`
    # The rest is only for the depth "apply".
    old_apply_failed: Entry | None = None
    new_apply_failed: Entry | None = None  # the apply of `changes`, or the plan after it
    changes_again: Changes | None = None  # the plan after that apply

    @property
    def unserved(self) -> Entry | None:
        """The first command up to `changes` with a request that the emulator could not serve."""
        return next((each for each in (self.old_apply_failed, self.failed) if each and each.unserved), None)
