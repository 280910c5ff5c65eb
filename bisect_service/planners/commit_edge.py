"""The search for one edge's commit: it lists, builds and runs commits until two neighbours differ."""

from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import TypeVar

from bisect_service.commits.messages import is_backport, pull_request_in
from bisect_service.commits.narrowing import Side, Stage, bounds, contradicting_end, next_stage, untried_end
from bisect_service.domain.cells import Verdict
from bisect_service.domain.commits import SHORT_ID, BranchHead, CommitEdge, SkippedCommit
from bisect_service.domain.documents import decompress
from bisect_service.domain.errors import Fault
from bisect_service.domain.experiment import COMMIT_SCHEME, Release
from bisect_service.domain.operations import BuildCommit, FindRelease, ListCommits, Operation, Request
from bisect_service.domain.source import Chain, Commit
from bisect_service.planners.evidence import JudgedCell
from bisect_service.planners.plan import PlanContext
from bisect_service.planners.reported_cell import Reproduction
from bisect_service.planners.trials import Waiting, phase
from bisect_service.search.flakiness import MIN_PASSES

_MAX_SKIPPED = 30
# If so many builds give no verdict before any has given one, the search goes on only if an end does.
_MAX_SKIPPED_AT_FIRST = 3

T = TypeVar("T")


@dataclass(frozen=True)
class _Tried:
    """What is known of one commit's build. With no verdict and no requests, it is skipped."""

    verdict: Verdict | None = None
    why_not: str | None = None  # why it is neither good nor bad
    requests: list[Request] = field(default_factory=list)
    is_built: bool = False
    cell: JudgedCell | None = None  # if it has a verdict


class EdgeSearch:
    """One edge of one component. Its methods raise Waiting for what has yet to be listed, built or run."""

    def __init__(
        self,
        context: PlanContext,
        reproduction: Reproduction,
        older: Release,
        failing: JudgedCell | None,
        before: Verdict,
    ) -> None:
        """`older` is the release before the edge, whose verdict is `before`. `failing` gives the clues."""
        self._context, self._reproduction = context, reproduction
        self._older, self._before = older, before
        self._failing_run = failing.shown.id if failing and failing.shown else None
        flakiness = context.evidence.flakiness(reproduction.minimum_mode, reproduction.cell.bug)
        self._passes = max(flakiness.passes_needed, MIN_PASSES)
        self._tried: dict[str, _Tried] = {}  # by content, so that commits that compile alike are one build
        self._skipped: dict[str, SkippedCommit] = {}
        self.so_far = CommitEdge(state="searching")
        self.head_cell: JudgedCell | None = None  # once `head` has given a verdict

    def up_to(self, newer: Release) -> CommitEdge:
        """The commit between the older release and this one."""
        return self._result(self._chain(self._older.version, newer.version))

    def head(self) -> BranchHead | None:
        """How the default branch stands. None if it could not be listed, and `so_far` then says why."""
        chain = self._chain(self._older.version, None)
        if not (chain.commits and chain.branch):
            self.so_far = CommitEdge(state="unknown", reason=chain.problem)
            return None
        commit, tried = chain.commits[-1], self._settled(chain, len(chain.commits) - 1)
        self.head_cell = tried.cell
        return BranchHead(
            commit=commit.id,
            subject=commit.subject,
            branch=chain.branch,
            verdict=tried.verdict,
            why_not=tried.why_not,
        )

    def up_to_head(self) -> CommitEdge:
        """The commit between the older release and the head of the default branch."""
        return self._result(self._chain(self._older.version, None))

    def up_to_commit(self, commit: str) -> CommitEdge:
        """The commit between the older release and the one with this id."""
        return self._result(self._chain(self._older.version, commit))

    def _result(self, chain: Chain) -> CommitEdge:
        if not chain.commits:
            return CommitEdge(state="unknown", reason=chain.problem)
        self.so_far = replace(self.so_far, suspects=chain.suspects, commits=len(chain.commits) - 1)
        edge = self._narrowed(chain)
        if edge.only_in_older:
            edge = self._since_original(chain, edge)
        return replace(
            edge,
            suspects=chain.suspects,
            commits=self.so_far.commits,
            builds=self._builds,
            skipped=list(self._skipped.values()),
        )

    def _since_original(self, chain: Chain, edge: CommitEdge) -> CommitEdge:
        """Where the older branch's commit is a backport, the newer branch had it too, and later undid it."""
        assert edge.subject is not None
        for position, commit in enumerate(chain.commits):
            if position > chain.fork and is_backport(edge.subject, commit.id, commit.subject):
                later = self._narrowed(replace(chain, commits=chain.commits[position:], fork=0))
                return later if later.state in ("found", "hidden") else edge
        return edge

    @property
    def _builds(self) -> int:
        return sum(tried.is_built or not tried.requests for tried in self._tried.values())

    def _narrowed(self, chain: Chain) -> CommitEdge:
        """Searches one chain, and then the merged branch if a merge is the culprit."""
        starts = _starts_of_stages(chain)
        if len(starts) == 1:
            return CommitEdge(
                state="no-difference", reason="No commit between them changes what is compiled."
            )
        stages = [self._stage(chain, start) for start in starts]
        if (end := contradicting_end(stages)) is not None:
            commit = chain.commits[-1 if end else 0]
            verdict = self._tried[commit.content].verdict
            reason = (
                f"A build of {commit.id[:SHORT_ID]}, the {'newer' if end else 'older'} end, is {verdict}."
            )
            return CommitEdge(state="no-difference", reason=reason)
        has_verdict = any(stage.side in ("before", "after") for stage in stages)
        if (index := self._next_of(stages)) is not None:
            self.so_far = replace(self.so_far, builds=self._builds, skipped=list(self._skipped.values()))
            self._settled(chain, starts[index])
        if not has_verdict:
            first = next(iter(self._skipped.values()))
            return CommitEdge(
                state="unknown", reason=f"No build gave a verdict. Of {first.commit[:SHORT_ID]}: {first.why}"
            )
        low, high = bounds(stages)
        if high - low > 1 or (stages[low].side, stages[high].side) != ("before", "after"):
            candidates = [chain.changed_at(start).id for start in starts[low + 1 : high + 1]]
            return CommitEdge(state="hidden", candidates=candidates)
        return self._blamed(chain.changed_at(starts[high]), only_in_older=starts[high] <= chain.fork)

    def _next_of(self, stages: list[Stage]) -> int | None:
        """The stage to try next. None if there is none, or if too many have been stepped over."""
        if len(self._skipped) >= _MAX_SKIPPED:
            return None
        can_work = any(tried.verdict in ("good", "bad") for tried in self._tried.values())
        if can_work or len(self._skipped) < _MAX_SKIPPED_AT_FIRST:
            return next_stage(stages)
        return untried_end(stages)

    def _blamed(self, commit: Commit, *, only_in_older: bool) -> CommitEdge:
        """The answer, once this commit and its first parent are seen to differ."""
        number = pull_request_in(commit.subject)
        if len(commit.parents) > 1 and not only_in_older and (inside := self._in_branch(commit)):
            return self._with_pull_request(inside, inside.pull_request or number)
        edge = CommitEdge(
            state="found",
            commit=commit.id,
            parent=commit.parents[0],
            subject=commit.subject,
            files=list(commit.files),
            file_count=commit.file_count,
            released_in=self._release_with(commit),
            only_in_older=only_in_older,
        )
        return self._with_pull_request(edge, number)

    def _release_with(self, commit: Commit) -> str | None:
        """The label of the first release that has a commit. The commit is worth naming even without it."""
        finding = FindRelease(self._context.evidence.job_id, self._older.product, commit.id)
        try:
            with phase("Finding the release that has the commit"):
                version = self._output_of(finding)
        except Fault:
            return None
        return version and replace(self._older, version=version).label

    def _in_branch(self, merge: Commit) -> CommitEdge | None:
        """The culprit among the commits that a merge brought. None if it is the merge itself.

        It is if the branch does not show the change without the merge, or showed it from its very start.
        """
        whole = self._chain(merge.parents[0], merge.parents[1])
        branch = replace(whole, commits=whole.commits[whole.fork :], fork=0)
        if not branch.commits:
            return None
        self.so_far = replace(self.so_far, commits=self.so_far.commits + len(branch.commits) - 1)
        edge = self._narrowed(branch)
        if edge.state == "unknown":  # nothing of the branch builds
            changing = [branch.commits[start].id for start in _starts_of_stages(branch)[1:]]
            return CommitEdge(state="hidden", candidates=[*changing, merge.id])
        sides = {self._side_of(self._try(branch, start)) for start in _starts_of_stages(branch)}
        if edge.state == "hidden" and not {"before", "after"} <= sides:  # the branch was not seen to change
            return replace(edge, candidates=[*edge.candidates, merge.id])
        return None if edge.state == "no-difference" else edge

    def _with_pull_request(self, edge: CommitEdge, number: int | None) -> CommitEdge:
        url = f"https://github.com/{self._older.component.repository}/pull/{number}" if number else None
        return replace(edge, pull_request=number, pull_request_url=url)

    def _chain(self, older: str, newer: str | None) -> Chain:
        context = self._context
        listing = ListCommits(
            context.repro_id, context.evidence.job_id, self._older.product, older, newer, self._failing_run
        )
        try:
            with phase("Listing commits"):
                return self._output_of(listing)
        except Fault as fault:
            return Chain(problem=f"The commits could not be listed: {fault}")

    def _output_of(self, operation: Operation[T]) -> T:
        state = self._context.operations.state_of(operation, self._reproduction.cell.toolset)
        if state.requests:
            raise Waiting(state.requests)
        if state.document is None:
            raise Fault(state.fault)
        output: T = decompress(operation.output, state.document)
        return output

    def _stage(self, chain: Chain, start: int) -> Stage:
        tried, commit = self._try(chain, start), chain.commits[start]
        weight = max(chain.changed_at(start).weight, 1) if start else 0
        return Stage(self._side_of(tried), weight, commit.dependencies, tried.is_built)

    def _side_of(self, tried: _Tried) -> Side | None:
        if tried.requests:
            return None
        if tried.verdict not in ("good", "bad"):
            return "skipped"
        return "before" if tried.verdict == self._before else "after"

    def _settled(self, chain: Chain, position: int) -> _Tried:
        """Waits until a commit has a verdict, or is skipped."""
        tried, commit = self._try(chain, position), chain.commits[position]
        if tried.requests:
            with phase(f"{'Running' if tried.is_built else 'Building'} commit {commit.id[:SHORT_ID]}"):
                raise Waiting(tried.requests)
        return tried

    def _try(self, chain: Chain, position: int) -> _Tried:
        """What is stored of a commit's build and its runs."""
        commit = chain.commits[position]
        if commit.content not in self._tried:
            version = f"{self._older.version}-{position + 1}-g{commit.id[:SHORT_ID]}"
            release = Release(self._older.product, version, commit.content, COMMIT_SCHEME + commit.id)
            tried = self._tried[commit.content] = self._stored(release)
            if tried.why_not:
                self._skipped[commit.content] = SkippedCommit(
                    commit=commit.id, subject=commit.subject, why=tried.why_not
                )
        return self._tried[commit.content]

    def _stored(self, release: Release) -> _Tried:
        toolset = self._reproduction.cell.toolset
        build = self._context.operations.state_of(BuildCommit(release), toolset)
        if build.requests:
            return _Tried(requests=build.requests)
        outcome = build.output()
        if outcome is None or outcome.error:
            why = (
                f"it does not build: {outcome.error}" if outcome else f"it could not be built: {build.fault}"
            )
            return _Tried(why_not=why)
        cell = self._reproduction.sibling(toolset.with_release(release))
        if requests := cell.top_up(1 if cell.verdict in (None, "bad") else self._passes):
            return _Tried(requests=requests, is_built=True)
        if cell.given_up and cell.verdict != "bad":
            return _Tried(why_not=f"it could not be run: {cell.faults[-1]}", is_built=True)
        reading = cell.shown_reading
        why_not = (
            f"it fails in another way: {reading.headline}" if reading and cell.verdict == "other" else None
        )
        return _Tried(cell.verdict, why_not, is_built=True, cell=cell)


def _starts_of_stages(chain: Chain) -> list[int]:
    """The position of each commit that compiles other files than the one before it."""
    positions = groupby(range(len(chain.commits)), key=lambda position: chain.commits[position].content)
    return [next(alike) for _, alike in positions]
