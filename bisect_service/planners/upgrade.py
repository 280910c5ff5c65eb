"""The upgrade job: what the new releases do that the old ones do not, and which release causes each."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from bisect_service.domain.components import name_of
from bisect_service.domain.experiment import Release, Toolset
from bisect_service.domain.results import Result
from bisect_service.domain.trials import Trial, TrialKind
from bisect_service.domain.upgrades import Move, UpgradeResult
from bisect_service.outcome.text import counted
from bisect_service.planners.notes import on_constraints
from bisect_service.planners.plan import JobKind, Plan, PlanContext
from bisect_service.planners.trials import Trials, Waiting, phase, together
from bisect_service.planners.upgrade_edit import reach_with_edit
from bisect_service.planners.upgrade_gaps import note_on
from bisect_service.planners.upgrade_reach import find_reach
from bisect_service.planners.upgrade_releases import check_names, lines_of, named_in
from bisect_service.planners.upgrade_timing import Slowdown, is_slow, slowdowns
from bisect_service.upgrade.differences import Difference, differences, is_planned_again, new_calls
from bisect_service.upgrade.findings import Traced, findings_of, verdict_on
from bisect_service.upgrade.tracing import edge_in, path_through, stops_to_try

# A difference must show in this many trials of the new releases, and be absent as often from the last good
# one.
_STEADY_TRIALS = 3
# One that shows only at times must be absent from more trials of the old releases, lest it be their noise
# too.
_FLAKY_TRIALS = 6
# An output after an apply may be drawn at random from a few values, and so repeat by chance.
_RANDOM_TRIALS = 10


def plan_upgrade(context: PlanContext) -> Plan:
    """Asks for the next trials, or gives the answer."""
    try:
        result = check_upgrade(context, list(context.search_space.axes.values()))
    except Waiting as waiting:
        return waiting.plan(Result())
    return Plan([], replace(result, notes=[*_notes_on_start(context), *result.notes]))


def check_upgrade(
    context: PlanContext, lines: Sequence[Sequence[Release]], *, with_own_steps: bool = False
) -> UpgradeResult:
    """Compares the first release of each line with its last. Raises Waiting for trials that are missing."""
    return _Upgrade(context, lines, with_own_steps).result()


@dataclass(frozen=True)
class _Compared:
    """The trials of both sides at one depth, and how many of the new ones show each difference."""

    depth: TrialKind
    old: list[Trial]
    new: list[Trial]
    counts: Counter[Difference]


class _Upgrade:
    """Works out the whole answer from the start. It raises Waiting at the first trials that are missing."""

    def __init__(
        self, context: PlanContext, lines: Sequence[Sequence[Release]], with_own_steps: bool
    ) -> None:
        self._context = context
        old = replace(context.search_space.candidates[0], pins=())
        for line in lines:
            old = old.with_release(line[0])
        self._lines = [line for line in lines if len(line) > 1]
        self._path = path_through(old, self._lines)
        self._old, self._new = old, self._path[-1].toolset
        self._trials = Trials(context, old)
        with phase("Applying on the old releases, and planning on the new"):
            find = reach_with_edit if context.repro.old_experiment else find_reach
            self._reach = find(context, self._trials, old, self._new)
        self._depths: list[TrialKind] = [*self._reach.depths]
        if with_own_steps:
            self._depths.append("steps")
        # By the trial's identity, which is kept beside them: hundreds of resources may ask about one trial.
        self._found: dict[tuple[TrialKind, int], tuple[Trial, set[Difference]]] = {}

    def result(self) -> UpgradeResult:
        with phase("Repeating both sides, to tell differences from noise"):
            compared = together(partial(self._compare, depth) for depth in self._depths)
        distinct = _distinct(compared)
        with phase(f"Finding the release behind {counted(len(distinct), 'difference')}"):
            traced = together(partial(self._trace, distinct[each], each) for each in distinct)
        with phase("Timing commands, one at a time"):
            slower = self._slowdowns()
            traced += together(partial(self._trace_slowdown, each) for each in slower)
        findings = findings_of(traced, self._path)
        with phase("Trying the newest releases that should be safe"):
            serious = [each for each in traced if each.difference.kind != "warning"]
            safe = self._safest(serious, compared, slower)
        safe_releases = [_release_in(safe, line) for line in self._lines]
        return UpgradeResult(
            verdict=verdict_on(findings),
            depth=self._reach.depth,
            not_applied=self._reach.not_applied,
            not_planned=self._reach.not_planned,
            moves={line[-1].product: Move(old=line[0].label, new=line[-1].label) for line in self._lines},
            findings=findings,
            safe_up_to={
                line[-1].product: each.label for line, each in zip(self._lines, safe_releases, strict=True)
            },
            runs=len(self._trials.used),
            notes=[
                *dict.fromkeys(self._reach.notes),
                *_notes_on_own_steps(compared),
                *on_constraints(self._context.repro, set(safe_releases) - set(self._old.releases)),
            ],
        )

    def _compare(self, depth: TrialKind) -> _Compared:
        """Repeats both sides until no difference is left, or until those that are left cannot be noise.

        The old side always runs last, so a value that follows the clock differs between its trials.
        """
        if not self._lines:
            return _Compared(depth, [], [], Counter())
        # A plan after an apply is expected to be empty, and needs nothing to compare with unless it is not.
        comparison = self._compared(depth, old=int(depth != "apply"), new=1)
        for old, new in ((2, 1), (_STEADY_TRIALS, _STEADY_TRIALS), (_STEADY_TRIALS + 1, _STEADY_TRIALS)):
            if comparison.counts:
                comparison = self._compared(depth, old, new)
        if depth == "steps" and comparison.counts:
            comparison = self._compared(depth, _RANDOM_TRIALS, _STEADY_TRIALS)
        elif any(count < _STEADY_TRIALS for count in comparison.counts.values()):
            comparison = self._compared(depth, _FLAKY_TRIALS, _STEADY_TRIALS)
        return comparison

    def _compared(self, depth: TrialKind, old: int, new: int) -> _Compared:
        wanted = [(depth, self._old, number + 1) for number in range(old)]
        wanted += [(depth, self._new, number + 1) for number in range(new)]
        trials = self._trials.get(wanted)
        on_old, on_new = trials[:old], trials[old:]
        seen = (dict.fromkeys(differences(depth, trial, on_old, self._reach.applied)) for trial in on_new)
        return _Compared(depth, on_old, on_new, Counter(each for found in seen for each in found))

    def _trace(self, comparison: _Compared, difference: Difference) -> Traced:
        """Bisects the path for one difference, and confirms that the stop before its edge lacks it."""
        depth = comparison.depth
        lasting = is_planned_again(difference, comparison.new[0])
        if comparison.counts[difference] < len(comparison.new):
            return self._traced(depth, difference, None, None)

        def shows(toolset: Toolset) -> bool | None:
            if self._trials.is_given_up(depth, toolset):
                return None
            return self._shows(comparison, self._trials.get([(depth, toolset, 1)])[0], difference)

        last_good, first_bad = self._edge(shows, self._context.search_space.slots)
        toolset = self._path[last_good].toolset
        repeats = self._trials.get((depth, toolset, number + 1) for number in range(_STEADY_TRIALS))
        if any(self._shows(comparison, trial, difference) for trial in repeats):
            return self._traced(depth, difference, None, lasting)
        traced = self._traced(depth, difference, (last_good, first_bad), lasting)
        (bad,) = self._trials.get([(depth, self._path[first_bad].toolset, 1)])
        return replace(traced, new_calls=new_calls(difference, bad, repeats))

    def _traced(
        self, depth: TrialKind, difference: Difference, edge: tuple[int, int] | None, lasting: bool | None
    ) -> Traced:
        """Where the files change at the edge as well as a release, either may be the cause."""
        before, after = (
            self._trials.takes_old_files(depth, self._path[stop].toolset) for stop in edge or (0, -1)
        )
        return Traced(difference, edge, lasting, may_be_edit=before != after)

    def _edge(self, shows: Callable[[Toolset], bool | None], at_once: int) -> tuple[int, int]:
        """The last stop on the path that does not show something, and the first that does."""
        seen: dict[int, bool | None] = {0: False, len(self._path) - 1: True}
        while stops := stops_to_try(self._path, seen, at_once, self._context.search_space.is_cached):
            answers = together(partial(shows, self._path[stop].toolset) for stop in stops)
            seen.update(zip(stops, answers, strict=True))
        return edge_in(seen)

    def _slowdowns(self) -> list[Slowdown]:
        depths = self._depths if self._lines else []
        found = together(partial(slowdowns, self._trials, depth, self._old, self._new) for depth in depths)
        return [each for some in found for each in some]

    def _trace_slowdown(self, slowdown: Slowdown) -> Traced:
        edge = self._edge(partial(is_slow, self._trials, slowdown), 1)
        return self._traced(slowdown.depth, slowdown.difference, edge, None)

    def _shows(self, comparison: _Compared, trial: Trial, difference: Difference) -> bool | None:
        """None if the trial failed in some other way, before it could show the difference."""
        if difference in self._differences_in(comparison, trial):
            return True
        return None if trial.failed or trial.unserved else False

    def _differences_in(self, comparison: _Compared, trial: Trial) -> set[Difference]:
        key = (comparison.depth, id(trial))
        if key not in self._found:
            found = differences(comparison.depth, trial, comparison.old, self._reach.applied)
            self._found[key] = trial, set(found)
        return self._found[key][1]

    def _safest(
        self, traced: Sequence[Traced], compared: Sequence[_Compared], slower: Sequence[Slowdown]
    ) -> Toolset:
        """The newest releases that are found to run with no difference but warnings."""
        if not traced:
            return self._new
        edges = [each.edge for each in traced if each.edge]
        if len(edges) < len(traced):  # one clean trial would not show that a flaky difference has gone
            return self._old
        each_before_its_first = self._new
        for last_good, _ in sorted(edges, reverse=True):
            left = self._path[last_good + 1].left
            assert left
            each_before_its_first = each_before_its_first.with_release(left)
        for toolset in (each_before_its_first, self._path[min(edges)[0]].toolset):
            if toolset == self._old:
                break
            trials = self._trials.get((each.depth, toolset, 1) for each in compared)
            found = (self._differences_in(each, trial) for each, trial in zip(compared, trials, strict=True))
            is_alike = all(difference.kind == "warning" for some in found for difference in some)
            is_served = not any(trial.unserved for trial in trials)
            if (
                is_served
                and is_alike
                and all(is_slow(self._trials, each, toolset) is False for each in slower)
            ):
                return toolset
        return self._old


def _notes_on_start(context: PlanContext) -> Iterator[str]:
    yield from context.search_space.notes
    asked = {**context.search_space.unavailable, **named_in(context.repro, context.options.from_versions)}
    for name, line in context.search_space.axes.items():
        text = asked.get(name) or asked.get(line[0].product)
        if text and text.removeprefix("v") != line[0].label:
            yield f"For {name_of(line[0].product)} {text}, the upgrade starts from {line[0].label}."
    if len(context.repro.experiment.steps) > 1:
        yield "An upgrade has steps of its own. Of the repro's, it takes the first one's variables."


def _notes_on_own_steps(compared: Sequence[_Compared]) -> list[str]:
    """Says so if the emulator could not serve the repro's own steps, which then show no difference."""
    trials = (trial for each in compared if each.depth == "steps" for trial in (*each.old, *each.new))
    return [note_on(trial.unserved, "compared") for trial in trials if trial.unserved][:1]


def _distinct(compared: Sequence[_Compared]) -> dict[Difference, _Compared]:
    """Each difference once.

    What the plan after an apply says of a resource stands in place of its first plan.
    """
    chosen: dict[Difference, _Compared] = {}
    actions = {each for one in compared if one.depth == "apply" for each in one.counts if each.address}
    covered = {(each.address, each.attribute) for each in actions}
    for comparison in compared:
        for each in comparison.counts:
            is_covered = (each.address, each.attribute) in covered
            if comparison.depth == "apply" or not is_covered:
                chosen.setdefault(each, comparison)
    return chosen


def _release_in(toolset: Toolset, line: Sequence[Release]) -> Release:
    return next(release for release in line if release in toolset.releases)


KIND = JobKind(
    takes=("from_versions", "to_versions"),
    varies=check_names,
    selects=lines_of,
    plan=plan_upgrade,
    refuses_bad_syntax_itself=True,
    runs_cells=False,
    reuses_operations=False,
)
