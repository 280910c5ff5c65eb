"""What one choice of releases does and another does not. The text under a field describes it in the API."""

from dataclasses import dataclass
from typing import Literal

from msgspec import UNSET, UnsetType

from bisect_service.domain.trials import Scalar

# From the worst to the mildest.
FindingKind = Literal["crash", "error", "replace", "delete", "create", "update", "value", "slower", "warning"]


@dataclass(frozen=True, kw_only=True)
class Finding:
    """One thing that the new releases do and the old ones do not."""

    kind: FindingKind
    """`value` is a change of an output, or of a value in a first plan. An action, such as `replace`, is in
    the plan that follows an apply on the old releases."""
    address: str | None
    """The resource, or `output.NAME`. Null for an error, a crash, a slower command or a warning."""
    also: list[str]
    """The other resources of the same type that change in the same way, from the same release on."""
    attribute: str | None
    """The attribute that changes, or that forces the replacement. Null where the plan names none."""
    before: Scalar
    """Its value on the old releases. Null if it had none, or is sensitive. Long text is cut.

    For `slower` it is the command's seconds.
    """
    after: Scalar
    """Its value on the new releases, likewise."""
    sensitive: bool
    """The values were compared, and are not shown."""
    headline: str | None
    """The words of an error, a crash, a slower command or a warning."""
    component: str | None
    """The component whose release causes it. Null if that could not be told."""
    last_good: str | None
    """A release of that component that ran without it."""
    first_bad: str | None
    """The next release that ran with it.

    Any that the source has between the two failed for another reason.
    """
    lasting: bool | None
    """Whether the plan has it again after one apply on the new releases. Null where that was not tried."""
    flaky: bool
    """It showed in only some runs of the same releases, so it was not bisected."""
    may_be_edit: bool = False
    """`last_good` ran the old files, since it rejects today's. So the cause is `first_bad` or your edit."""
    new_calls: list[str] | UnsetType = UNSET
    """Only if there are any: the API operations that `first_bad` calls and `last_good` does not. The emulated
    AWS may answer them wrongly, and so be the cause."""

    @property
    def fills_in_once(self) -> bool:
        """Whether it only gives a value to an attribute that had none, which one apply settles."""
        return self.kind == "update" and self.lasting is False and self.before is None and not self.sensitive
