"""The reduce job: find a good neighbour to keep, and then one long operation."""

import math
from dataclasses import replace
from functools import partial

from bisect_service.domain.cells import CellResult
from bisect_service.domain.components import KUBERNETES_PROVIDER
from bisect_service.domain.errors import Fault, InputError
from bisect_service.domain.experiment import Mode, Release, repro_id_of
from bisect_service.domain.operations import Reduce
from bisect_service.domain.results import BisectResult, ReduceResult, Result
from bisect_service.planners.bisect import plan_bisection, searched_axes
from bisect_service.planners.model import with_model
from bisect_service.planners.notes import notes_on
from bisect_service.planners.plan import JobKind, Plan, PlanContext
from bisect_service.planners.reported_cell import Reproduction, find_reproduction
from bisect_service.planners.selection import Selection
from bisect_service.report.summary import summarise
from bisect_service.repro.files.files_json import files_from_json
from bisect_service.search.flakiness import MIN_PASSES, REPRODUCE_TRIES

_MISSED = 0.05  # the chance of keeping an unneeded part because a flaky failure happened not to show
_search_for_neighbour = with_model(partial(plan_bisection, only_a_neighbour=True))


def plan_reduction(context: PlanContext) -> Plan:
    """Runs of a large repro are slow, so a neighbour that the model predicts is tried on the small one."""
    if context.search_space.target == KUBERNETES_PROVIDER and context.repro.experiment.cluster:
        plan = _plan_with_predicted_neighbour(context)
        if plan is not None:
            return plan
    search = _search_for_neighbour(context)
    if not search.is_finished:
        return search
    found, reproduction = search.answer, context.reproduction()
    assert isinstance(found, BisectResult)
    if reproduction.cell.verdict != "bad":
        problem = Fault if reproduction.cell.verdict is None else InputError
        raise problem(f"there is nothing to reduce. {summarise(found)}")
    plan = plan_after_bisect(context, reproduction, found)
    if found.conclusion == "inconclusive" and found.axes:
        plan = replace(plan, answer=replace(plan.answer, notes=[*plan.answer.notes, summarise(found)]))
    return replace(plan, predicted_verdicts=search.predicted_verdicts)


def plan_after_bisect(context: PlanContext, reproduction: Reproduction, found: BisectResult) -> Plan:
    """Plans the reduction of a repro whose reported cell a bisect has found bad."""
    return _plan_operation(context, reproduction, _good_neighbour(context, found), found.cells, found)


def _plan_with_predicted_neighbour(context: PlanContext) -> Plan | None:
    """None if the model cannot be trusted to name a neighbour."""
    from bisect_service.planners.forecast import load_forecast  # the model takes a while to import

    space = context.search_space
    reproduction = find_reproduction(
        space, context.evidence, has_symptom=context.has_symptom, lowest=Mode.INIT
    )
    forecast, capture = load_forecast(context)
    if requests := reproduction.requests + capture.requests:
        return Plan(requests)
    cell = reproduction.cell.as_result()
    if forecast is None or cell.verdict != "bad" or cell.is_flaky:
        return None
    line = space.axes["provider"]
    passes = forecast.nearest_passes(
        line, line.index(space.release_on("provider", reproduction.cell.toolset))
    )
    predicted = forecast.beside(cell)
    is_steady = len(forecast.of([cell.providers[KUBERNETES_PROVIDER]])[0].possible) == 1
    if not passes or not is_steady or predicted is None or not predicted.agrees:
        return None
    return _plan_operation(
        context, reproduction, line[passes[0]], [replace(cell, predicted=predicted)], Result()
    )


def _plan_operation(
    context: PlanContext,
    reproduction: Reproduction,
    neighbour: Release | None,
    cells: list[CellResult],
    so_far: Result,
) -> Plan:
    """Asks for the reduction itself, and makes the result of what it brings back."""
    reported, mode = reproduction.cell, reproduction.minimum_mode
    assert reported.shown
    passes = max(context.evidence.flakiness(mode, reported.bug).passes_needed, MIN_PASSES)
    operation = Reduce(context.repro_id, reported.shown.id, mode, _tries(cells), passes, neighbour)
    state = context.operations.state_of(operation, reported.toolset)
    if state.fault:
        raise Fault(state.fault)
    if (reduction := state.output()) is None:
        return Plan(state.requests, replace(so_far, reducing=True))
    repro_id = repro_id_of(files_from_json(reduction))
    return Plan(
        [],
        ReduceResult(**vars(reduction), repro=repro_id, cells=cells, notes=notes_on(context, reproduction)),
    )


def _tries(cells: list[CellResult]) -> int:
    """The runs that a candidate gets to show the failure, from how often the bad cells showed it."""
    bad = [cell for cell in cells if cell.verdict == "bad"]
    rate = sum(cell.failures for cell in bad) / sum(cell.runs for cell in bad)
    if rate == 1:
        return 1
    return min(math.ceil(math.log(_MISSED) / math.log(1 - rate)) + 1, REPRODUCE_TRIES)


def _good_neighbour(context: PlanContext, found: BisectResult) -> Release | None:
    """The last good release on any axis, or else the first that is fixed."""
    lines = context.search_space.axes.values()
    releases = {(release.product, release.label): release for line in lines for release in line}
    older = [(axis.component, axis.last_good) for axis in found.axes.values() if axis.last_good]
    newer = [(axis.component, axis.fixed_in) for axis in found.axes.values() if axis.fixed_in]
    return next((releases[edge] for edge in older + newer), None)


KIND = JobKind(
    takes=("target", "plain", "fresh"),
    # One good neighbour is enough, and each release of Kubernetes costs a boot.
    varies=partial(searched_axes, with_services=False),
    selects=Selection.whole_lines,
    plan=plan_reduction,
)
