"""The answer of `upgrade`. The text under each field is also its description in the API."""

from dataclasses import dataclass
from typing import Literal

from bisect_service.domain.findings import Finding
from bisect_service.domain.results import Result
from bisect_service.domain.trials import Depth

UpgradeVerdict = Literal["breaks", "changes", "safe"]


@dataclass(frozen=True, kw_only=True)
class Move:
    """How an upgrade moves one component."""

    old: str
    """The release that it starts from."""
    new: str
    """The release that it goes to."""


@dataclass(frozen=True, kw_only=True)
class UpgradeResult(Result):
    """The answer of `upgrade`."""

    verdict: UpgradeVerdict
    """`breaks` for an error, a crash, a replacement or a delete.

    `safe` if there is no finding but warnings.
    """
    depth: Depth
    """How far every resource could go in a sandbox. Those that are not listed below went all the way."""
    not_applied: list[str]
    """The resources that could not be applied, so that only their first plans were compared."""
    not_planned: list[str]
    """The resources that could only be validated. Empty at the depth `validate` if that is all of them."""
    moves: dict[str, Move]
    """Each component that the upgrade moves, by name."""
    findings: list[Finding]
    """The worst comes first."""
    safe_up_to: dict[str, str]
    """A release of each component that moves. Together they ran with no finding but warnings."""
    runs: int
    """The trials that the answer rests on."""

    @property
    def is_cleared_by_one_apply(self) -> bool:
        """Whether all that it does is to fill in new attributes, once."""
        return all(each.fills_in_once for each in self.findings if each.kind != "warning")
