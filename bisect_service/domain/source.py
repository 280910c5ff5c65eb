"""A stretch of a repository's history, as a worker lists it for a search among commits."""

from dataclasses import dataclass, field

from bisect_service.domain.commits import Suspect


@dataclass(frozen=True)
class Commit:
    """One commit. Its changes are those against its first parent."""

    id: str
    parents: tuple[str, ...]  # the first is its neighbour in the chain
    subject: str
    files: tuple[str, ...]  # the first of those that it changes, with the compiled ones before the rest
    file_count: int
    content: str  # a digest of all that a build of it compiles
    dependencies: str  # a digest of its go.mod. Builds that share one share most of their work
    weight: float = 1  # how likely it is to be the culprit, beside the others


@dataclass(frozen=True)
class Chain:
    """The commits from an older one to a newer, both included. Neighbours are first parent and child.

    Where the older one is on a branch of its own, the chain first goes back to where that branch began.
    """

    commits: list[Commit] = field(default_factory=list)
    fork: int = 0  # the position of the commit that all the others descend from
    suspects: list[Suspect] = field(default_factory=list)
    branch: str | None = None  # if the newer commit is the head of the default branch, that branch's name
    problem: str | None = None  # why there are no commits

    def changed_at(self, position: int) -> Commit:
        """The commit that makes the difference between this position and the one before."""
        return self.commits[position - 1 if position <= self.fork else position]


@dataclass(frozen=True)
class BuildOutcome:
    """What came of building a commit."""

    error: str | None = None  # the compiler's first words, if it does not build
