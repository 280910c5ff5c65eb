"""The bisect job: the reported cell, then the edges on each axis, then the releases between."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from bisect_service.domain.cells import diff_of_bug
from bisect_service.domain.components import ETCD, KUBERNETES, OPENTOFU, TERRAFORM
from bisect_service.domain.operations import Request
from bisect_service.domain.options import Axis, JobOptions
from bisect_service.domain.results import BisectResult, Conclusion, Recommendation
from bisect_service.outcome.suspects import suspects_among
from bisect_service.planners.axes import Line, search_line
from bisect_service.planners.changes_since_good import with_changes
from bisect_service.planners.commits import with_commits
from bisect_service.planners.emulator import with_calls_compared
from bisect_service.planners.evidence import JudgedCell
from bisect_service.planners.model import with_model
from bisect_service.planners.notes import notes_on
from bisect_service.planners.plan import JobKind, Plan, PlanContext
from bisect_service.planners.reported_cell import Reproduction
from bisect_service.planners.selection import Selection, Varied, varying
from bisect_service.repro.model import Repro
from bisect_service.search.axis import interleave
from bisect_service.search.coverage import Depth
from bisect_service.search.flakiness import Flakiness

# These axes are searched from the start. Of the providers' axes, only the likeliest is.
_ALWAYS_SEARCHED = (TERRAFORM, KUBERNETES)


def plan_bisection(context: PlanContext, *, only_a_neighbour: bool = False) -> Plan:
    """Plans a search for the bad range. With `only_a_neighbour` it stops at the first good release."""
    reproduction = context.reproduction()
    if reproduction.cell.verdict != "bad":
        return _plan_reproduction(context, reproduction)

    flakiness = context.evidence.flakiness(reproduction.minimum_mode, reproduction.cell.bug)
    lines = _search_lines(context, reproduction, flakiness, only_a_neighbour)
    for_edges = [line.runs_for_edges() for line in lines]
    needed = interleave(for_edges)

    other_engine = None
    if newest := context.search_space.other_engine:
        other_engine = reproduction.sibling(reproduction.cell.toolset.with_release(newest))
        needed += other_engine.top_up(flakiness.passes_needed if other_engine.verdict == "good" else 1)

    confirmed = [line for line, runs in zip(lines, for_edges, strict=True) if not runs]
    if not only_a_neighbour:
        is_hopeless = len(confirmed) == len(lines) and not any(line.has_good for line in lines)
        depth = _depth(context.options)
        needed += interleave(
            [line.runs_to_cover(depth, is_last_hope=is_hopeless and line is lines[0]) for line in confirmed]
        )
    guesses = interleave([line.requests(line.found.guesses, is_guess=True) for line in lines])

    axes = _by_axis(context, lines)
    cells = [cell for line in lines for cell in line.cells]
    answer = _answer(context, reproduction, _conclusion(lines), axes, other_engine, cells)
    if needed:
        shown = [line.component for line in confirmed if line.has_good]
        answer = replace(answer, provisional=[axis for axis, line in axes.items() if line.component in shown])
    return Plan(reproduction.requests + needed + guesses, answer)


def searched_axes(repro: Repro, options: JobOptions, *, with_services: bool = True) -> Varied:
    """The axes that were asked for, or else every one that the repro has."""
    every: list[Axis] = ["terraform"]
    if repro.providers:
        every.append("provider")
    if repro.experiment.cluster and with_services:
        every.append("kubernetes")
    return varying(repro, options, options.axes or every, one_provider="provider" in options.builds)


def _plan_reproduction(context: PlanContext, reproduction: Reproduction) -> Plan:
    """The plan, and in the end the answer, while the reported cell has not shown the bug."""
    reported = reproduction.cell
    guesses: list[Request] = []
    # Searching on the assumption that it will fail keeps idle workers useful for the first run. With no
    # symptom, that run may well show a mistake in the input, and is the only one that should be made.
    if context.has_symptom and reproduction.requests and not reported.runs:
        likeliest = _axes_in_order(context, reproduction)[0]
        line = search_line(context, reproduction, likeliest, Flakiness.from_cells([]))
        wants = [want for want in line.found.wants if want.index != line.reported]
        guesses = line.requests(wants, is_guess=True)
    conclusion: Conclusion = "not-reproduced" if reported.verdict == "good" else "inconclusive"
    candidates = context.search_space.candidates
    cells = [context.evidence.cell(each, reported.minimum_mode, reported.bug) for each in candidates]
    answer = _answer(context, reproduction, conclusion, {}, None, cells)
    return Plan(reproduction.requests + guesses, answer, quote=reported.shown)


def _axes_in_order(context: PlanContext, reproduction: Reproduction) -> list[str]:
    """The likeliest provider's axis, then Terraform's and Kubernetes', and then the other providers'."""
    lines = context.search_space.axes
    by_source = {line[0].product: axis for axis, line in lines.items() if line[0].component.is_provider}
    reading = reproduction.cell.shown_reading
    named = [line[0].product for line in context.search_space.from_good if line[0].product in by_source]
    named += suspects_among(by_source, reading.suspects if reading else ())
    providers = [by_source[source] for source in dict.fromkeys([*named, *by_source])]
    return [*providers[:1], *(axis for axis in _ALWAYS_SEARCHED if axis in lines), *providers[1:]]


def _search_lines(
    context: PlanContext, reproduction: Reproduction, flakiness: Flakiness, one_at_a_time: bool
) -> list[Line]:
    """Searches the axes. One that waits its turn is searched only if those before it have no good release."""
    lines: list[Line] = []
    for axis in _axes_in_order(context, reproduction):
        waits_its_turn = one_at_a_time or axis not in _ALWAYS_SEARCHED
        if waits_its_turn and any(line.has_good or line.found.wants for line in lines):
            break
        lines.append(search_line(context, reproduction, axis, flakiness))
    return lines


def _depth(options: JobOptions) -> Depth:
    if options.exhaustive:
        return "exhaustive"
    return "quick" if options.quick else "proof"


def _by_axis(context: PlanContext, lines: Sequence[Line]) -> dict[str, Line]:
    """Names the lines. "provider" is the provider at fault, or else the one under test."""
    providers = [line for line in lines if line.component.is_provider]
    at_fault = [line for line in providers if line.has_good]
    under_test = [line for line in providers if line.component.name == context.search_space.target]
    leading = next(iter([*at_fault, *under_test, *providers]), None)
    axes = {}
    for line in lines:
        is_further_provider = line.component.is_provider and line is not leading
        axes[line.component.name if is_further_provider else line.component.axis] = line
    return axes


def _conclusion(lines: Sequence[Line]) -> Conclusion:
    if any(line.found.last_good is not None for line in lines):
        return "regression"
    if any(line.found.blocked for line in lines):
        return "inconclusive"
    # With no good release so far, one that could not be had might be the only good one.
    has_holes = any(cell.given_up and cell.verdict != "bad" for line in lines for cell in line.cells)
    return "inconclusive" if has_holes and not any(line.has_good for line in lines) else "never-worked"


def _best_change(axes: Mapping[str, Line]) -> tuple[str, int] | None:
    """The axis and position of the one change to recommend. An upgrade comes before a downgrade."""
    order = sorted(axes, key=lambda axis: ("provider", "engine", "service").index(axes[axis].component.role))
    upgrades = [(axis, axes[axis].found.fixed_in) for axis in order]
    downgrades = [(axis, axes[axis].found.last_good) for axis in order]
    return next(((axis, index) for axis, index in upgrades + downgrades if index is not None), None)


def _answer(
    context: PlanContext,
    reproduction: Reproduction,
    conclusion: Conclusion,
    axes: Mapping[str, Line],
    other_engine: JudgedCell | None,
    cells: list[JudgedCell],
) -> BisectResult:
    reported = reproduction.cell
    every = [*cells, other_engine, reported] if other_engine else [*cells, reported]
    touched = list({cell.id: cell for cell in every if cell.runs or cell.given_up}.values())
    searched = {ETCD, *(line.component.name for line in axes.values())}
    pin, recommended = None, []
    results = [cell.as_result() for cell in touched]
    diff = diff_of_bug(results)
    if (change := _best_change(axes)) and not (diff and diff.is_harmless):
        axis, index = change
        release = axes[axis].releases[index]
        pin, recommended = (
            Recommendation(axis=axis, component=release.product, version=release.label),
            [release],
        )
    answer = BisectResult(
        conclusion=conclusion,
        axes={axis: line.as_result() for axis, line in axes.items()},
        unsearched=[
            each.product for each in reported.toolset.unpinned_releases if each.product not in searched
        ],
        at_fault=[axis for axis, line in axes.items() if line.found.last_good is not None],
        pin=pin,
        diff=diff,
        runs=context.evidence.caused,
        stored_runs=sum(cell.stored_runs for cell in touched),
        cells=results,
        reported=reported.as_result(),
        has_symptom=context.has_symptom,
    )
    answer = with_calls_compared(answer)
    notes = notes_on(context, reproduction, recommended if answer.pin else ())
    answer = replace(answer, notes=[*notes, *(note for line in axes.values() for note in line.notes())])
    compared = other_engine.as_result() if other_engine else None
    if reported.toolset.terraform.product == OPENTOFU:
        return replace(answer, terraform=compared)
    return replace(answer, opentofu=compared)


KIND = JobKind(
    takes=("axis", "target", "quick", "exhaustive", "commits", "plain", "fresh"),
    varies=searched_axes,
    selects=Selection.whole_lines,
    plan=with_commits(with_model(with_changes(plan_bisection), tries_workarounds=True)),
    starts_from_good=True,
    compares_engines=True,
)
