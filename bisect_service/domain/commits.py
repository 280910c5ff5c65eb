"""What a search among commits answers. The text under each field is also its description in the API."""

from dataclasses import dataclass, field
from typing import Literal

from bisect_service.domain.cells import Verdict

SHORT_ID = 9  # the characters of a commit's id that a sentence gives

EdgeState = Literal["found", "hidden", "no-difference", "unknown", "searching"]
Standing = Literal["good", "bad", "broken", "fixed", "inconclusive", "unknown"]


@dataclass(frozen=True, kw_only=True)
class _Named:
    commit: str
    """The commit's id."""
    subject: str
    """The first line of its message."""


@dataclass(frozen=True, kw_only=True)
class Suspect(_Named):
    """A commit that looks likely from what it changes. This is a guess, and no run backs it."""

    why: str
    """What makes it look likely."""


@dataclass(frozen=True, kw_only=True)
class SkippedCommit(_Named):
    """A commit that could be called neither good nor bad."""

    why: str
    """The compiler's error, the fault that stopped its build, or the other failure that it shows."""


@dataclass(frozen=True, kw_only=True)
class CommitEdge:
    """The commit behind one edge of a bad range."""

    state: EdgeState
    """`found` if `commit` and `parent` were both built and run, and differ as the releases do. `hidden` if
    skipped commits leave several `candidates`. `no-difference` if builds from source do not differ where the
    releases do. `unknown` if the commits could not be listed or built. `searching` only in progress."""
    reason: str | None = None
    """For `no-difference` and `unknown`: what was seen, in a sentence."""
    commit: str | None = None
    """The culprit's id. Null unless it was found."""
    parent: str | None = None
    """The id of the parent that behaves otherwise. Of a merge, that is nearly always the first."""
    subject: str | None = None
    """The first line of its message."""
    pull_request: int | None = None
    """The number of the pull request that its subject names, or that of the merge that brought it."""
    pull_request_url: str | None = None
    """That pull request's page."""
    files: list[str] = field(default_factory=list)
    """Up to 50 of the files that it changes, the compiled ones first."""
    file_count: int = 0
    """How many files it changes."""
    released_in: str | None = None
    """The first release whose tag has the commit. Null if none has."""
    only_in_older: bool = False
    """The commit is on the older release's own branch. The newer release differs by lacking it."""
    candidates: list[str] = field(default_factory=list)
    """For `hidden`: the id of every commit that the culprit may be."""
    skipped: list[SkippedCommit] = field(default_factory=list)
    """The commits that were stepped over."""
    suspects: list[Suspect] = field(default_factory=list)
    """The likeliest commits, as guessed before any was built. The likeliest comes first."""
    commits: int = 0
    """How many commits lie between the two ends."""
    builds: int = 0
    """How many of them were built, or failed to build."""


@dataclass(frozen=True, kw_only=True)
class BranchHead(_Named):
    """The newest commit of the default branch."""

    branch: str
    """The branch's name."""
    verdict: Verdict | None
    """Whether a build of it has the bug. Null if it did not build, or has yet to run."""
    why_not: str | None = None
    """Why it is neither good nor bad."""


@dataclass(frozen=True, kw_only=True)
class AxisCommits:
    """The commits behind the edges of one component's bad range."""

    broke: CommitEdge | None
    """Where the bug begins. Null if there is no such edge."""
    fixed: CommitEdge | None
    """Where it ends, in a release or on the default branch. Null if there is no such edge."""
    head: BranchHead | None = None
    """The default branch, which is tried where no release has a fix."""


@dataclass(frozen=True, kw_only=True)
class BranchCheck:
    """A night's comparison of the head of a component's default branch with its newest release."""

    component: str
    """The component whose branch it is."""
    release: str
    """Its newest release."""
    standing: Standing
    """`good` or `bad` if both are. `broken` if only the head fails, and `fixed` if only the release does.
    `inconclusive` if they differ, but the way of building or the emulated AWS may be the cause. `unknown`
    if either has no verdict."""
    reason: str | None = None
    """For `inconclusive` and `unknown`: what was seen."""
    head: BranchHead | None = None
    """The commit that was tried. Null if none was."""
    headline: str | None = None
    """The head's failure, where the release passes."""
    edge: CommitEdge | None = None
    """For `broken` and `fixed`: the commit that makes the difference."""
