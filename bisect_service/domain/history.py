"""What is known of a repro along a component's releases, from all of its jobs. The pages show this."""

from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec
from msgspec import UNSET, UnsetType

from bisect_service.domain.cells import Verdict
from bisect_service.domain.results import Basis


class Mark(NamedTuple):
    """How a repro stands on one release."""

    verdict: Verdict | None = None
    basis: Basis = "untested"
    cell: str | None = None  # the id of the cell that ran
    is_inconclusive: bool = False  # it fails, but the emulator is the cause or may be

    @property
    def seen(self) -> Verdict | None:
        """The verdict, if runs stand behind it. A prediction is no evidence, nor is an emulator's gap."""
        return self.verdict if self.basis in ("measured", "inferred") and not self.is_inconclusive else None

    @property
    def standing(self) -> "Standing":
        return Standing(self.verdict, self.basis, self.cell, self.is_inconclusive or UNSET)


@dataclass(frozen=True, kw_only=True)
class History:
    """A repro on each release of one component, with the other components as reported."""

    component: str
    rank: int  # its place among the repro's histories
    reported: dict[str, str]  # the reported release of every component
    headline: str | None  # the commonest failure
    marks: dict[str, Mark]  # by release, oldest first
    is_harmless: bool = False  # the bug is a diff that one apply clears, and that only fills in values
    is_emulated: bool = False  # its cells had an emulator in place of AWS
    # Only for a provider: verdicts by Terraform's release and then by its own, and by its own release how
    # often the model agreed.
    by_terraform: dict[str, dict[str, Verdict]] = field(default_factory=dict)
    agreement: dict[str, dict[str, int]] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Bug(History):
    """A history, with the repro that it is of."""

    repro: str
    title: str


@dataclass(frozen=True)
class Listing:
    """A history as it is stored, with what is needed to find it."""

    history: History
    is_bug: bool  # it belongs among its component's known bugs
    words: str  # for the site's search


@dataclass(frozen=True)
class Standing:
    """How a bug stands on one release."""

    verdict: Verdict | None
    """Whether the release has the bug. Null if it is untested."""
    basis: Basis
    """What the verdict rests on."""
    cell: str | None
    """The id of the cell that ran."""
    inconclusive: bool | UnsetType = UNSET
    """Only if true: the emulated AWS is the cause of the failure, or may be, so it counts as untested."""


@dataclass(frozen=True, kw_only=True)
class KnownBug:
    """One bug on every release."""

    repro: str
    """The id of its repro."""
    title: str
    """The repro's title, or else its headline."""
    headline: str | None
    """Its commonest failure."""
    reported: dict[str, str]
    """The reported release of every component."""
    releases: dict[str, Standing]
    """How the bug stands on each release, oldest first."""
    emulated: bool | UnsetType = UNSET
    """Only if true: its runs had an emulator in place of AWS."""


@dataclass(frozen=True, kw_only=True)
class CompatReport:
    """Every known bug of a component on every release."""

    component: str
    """The component's name."""
    summary: str
    """How the newest release stands, in words."""
    releases: list[str]
    """The component's releases, oldest first."""
    bugs: list[KnownBug]
    """Its known bugs, in the order of their titles."""


# These two are Structs, since `from` cannot name a field.
class BugChange(msgspec.Struct, frozen=True, kw_only=True):
    """One bug before and after an upgrade."""

    repro: str
    """The id of its repro."""
    title: str
    """The repro's title, or else its headline."""
    headline: str | None
    """Its commonest failure."""
    before: Standing = msgspec.field(name="from")
    """How the bug stands on the release in use."""
    after: Standing = msgspec.field(name="to")
    """How the bug stands on the release to go to."""


class UpgradeCheck(msgspec.Struct, frozen=True, kw_only=True):
    """Which known bugs an upgrade gains and loses."""

    old: str = msgspec.field(name="from")
    """The release in use."""
    new: str = msgspec.field(name="to")
    """The release to go to."""
    gained: list[BugChange]
    """The bugs whose repros pass on the old release and fail on the new one, in whatever words."""
    lost: list[BugChange]
    """The bugs that the old release has, and on which the new one passes."""
    kept: list[BugChange]
    """The bugs whose repros fail on both releases."""
    unknown: list[BugChange]
    """The bugs on which the new release has not passed, and one of the two releases has not been judged."""
    summary: str
    """The advice in words."""

    @property
    def by_effect(self) -> dict[str, list[BugChange]]:
        return {"gained": self.gained, "lost": self.lost, "kept": self.kept, "unknown": self.unknown}
