"""The run job: one cell, with what it printed."""

from bisect_service.domain.errors import InputError
from bisect_service.domain.experiment import Mode
from bisect_service.domain.results import RunResult
from bisect_service.planners import matrix
from bisect_service.planners.model import with_model
from bisect_service.planners.notes import notes_on
from bisect_service.planners.plan import JobKind, Plan, PlanContext
from bisect_service.planners.selection import Lines, Selection


def plan_run(context: PlanContext) -> Plan:
    """Asks for the runs of the one selected cell."""
    reproduction, (cell,) = matrix.selected_cells(context)
    requests = matrix.runs_for(context, reproduction, [cell])
    # The reported cell runs too only if it can change this one's verdict, or which cell this one is.
    symptom_is_enough = context.has_symptom and len(context.repro.experiment.steps) == 1
    is_judged_alone = not cell.runs or cell.verdict == "good" or cell.is_unserved or symptom_is_enough
    if not is_judged_alone or len(context.search_space.candidates) > 1:
        requests = matrix.merged(reproduction.requests, requests)
    usable = cell.toolset.unpinned_releases if cell.verdict == "good" else []
    notes = notes_on(context, reproduction, usable)
    return Plan(
        requests, RunResult.of(cell.as_result(), stored_runs=cell.stored_runs, notes=notes), cell.shown
    )


def _select(selection: Selection) -> Lines:
    lines: Lines = {axis: selection.selected(axis, "latest") for axis in selection.varied.axes}
    for axis, selector in selection.options.selectors.items():
        if len(lines[axis]) > 1:
            raise InputError(f"run takes one {axis} release; use matrix for {selector!r}")
    return lines | {axis: (build,) for axis, build in selection.options.builds.items()}


KIND = JobKind(
    takes=matrix.KIND.takes,
    varies=matrix.selected_axes,
    selects=_select,
    plan=with_model(plan_run),
    # One cell gains little from the fast command, and its output should be Terraform's usual.
    lowest_mode=Mode.INIT,
)
