"""A bisect's last part: from each edge between releases to its commit, and on to the default branch."""

from collections.abc import Callable
from dataclasses import replace

from bisect_service.domain.commits import AxisCommits, CommitEdge
from bisect_service.domain.components import name_of
from bisect_service.domain.operations import Request
from bisect_service.domain.results import AxisResult, BisectResult
from bisect_service.domain.revisions import is_local
from bisect_service.planners.commit_edge import EdgeSearch
from bisect_service.planners.plan import Plan, PlanContext, Planner
from bisect_service.planners.trials import Waiting


def with_commits(planner: Planner) -> Planner:
    """The same planner, which goes on among the commits of each component that has a repository."""

    def plan_with_commits(context: PlanContext) -> Plan:
        plan = planner(context)
        answer = plan.answer
        if not (context.options.commits and plan.is_finished and isinstance(answer, BisectResult)):
            return plan
        search, axes = _Commits(context), dict(answer.axes)
        for key, axis in answer.axes.items():
            if axis.component in context.search_space.repositories:
                axes[key] = replace(axis, commits=search.of(axis))
        answer = replace(answer, axes=axes, notes=[*answer.notes, *_notes(context, answer)])
        if not search.requests:
            return replace(plan, answer=answer)
        edged = [key for key, axis in axes.items() if axis.last_good or axis.fixed_in]
        return Plan(search.requests, replace(answer, phase=search.phase, provisional=edged))

    return plan_with_commits


class _Commits:
    """Searches every edge as far as it can, and gathers what the searches wait for."""

    def __init__(self, context: PlanContext) -> None:
        self._context = context
        self._reproduction = context.reproduction()
        self._releases = {
            (each.product, each.label): each for line in context.search_space.axes.values() for each in line
        }
        self.requests: list[Request] = []
        self.phase = ""

    def of(self, axis: AxisResult) -> AxisCommits:
        broke = self._between(axis, axis.last_good, axis.first_bad)
        if axis.fixed_in or is_local(axis.last_bad):
            return AxisCommits(broke=broke, fixed=self._between(axis, axis.last_bad, axis.fixed_in))
        search = self._search(axis, axis.last_bad)
        try:
            head = search.head()
        except Waiting as waiting:
            self._wait(waiting)
            return AxisCommits(broke=broke, fixed=None)
        if head is None:
            return AxisCommits(broke=broke, fixed=search.so_far)
        fixed = self._as_far_as_possible(search, search.up_to_head) if head.verdict == "good" else None
        return AxisCommits(broke=broke, fixed=fixed, head=head)

    def _between(self, axis: AxisResult, older: str | None, newer: str | None) -> CommitEdge | None:
        if not (older and newer) or is_local(newer):
            return None
        search = self._search(axis, older)
        return self._as_far_as_possible(search, lambda: search.up_to(self._releases[axis.component, newer]))

    def _search(self, axis: AxisResult, older: str) -> EdgeSearch:
        release, reproduction = self._releases[axis.component, older], self._reproduction
        return EdgeSearch(
            self._context,
            reproduction,
            release,
            reproduction.cell,
            "good" if older == axis.last_good else "bad",
        )

    def _as_far_as_possible(self, search: EdgeSearch, result: Callable[[], CommitEdge]) -> CommitEdge:
        try:
            return result()
        except Waiting as waiting:
            self._wait(waiting)
            return search.so_far

    def _wait(self, waiting: Waiting) -> None:
        # Two edges may wait for the same build.
        self.requests += [each for each in waiting.requests if each not in self.requests]
        self.phase = self.phase or waiting.phase


def _notes(context: PlanContext, answer: BisectResult) -> list[str]:
    """Says which component's commits would have been worth a search, had there been a repository."""
    at_fault = [answer.axes[key].component for key in answer.at_fault]
    return [
        f"There is no repository of {name_of(name)}, so its commits were not searched."
        for name in at_fault
        if name not in context.search_space.repositories
    ]
