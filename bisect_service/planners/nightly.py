"""One night of a watch's matrix: the matrix, reruns of the newest and changed cells, and any branch."""

from dataclasses import replace

from bisect_service.planners.matrix import matrix_result, plan_matrix, selected_cells
from bisect_service.planners.model import with_model
from bisect_service.planners.nightly_branch import check_branch
from bisect_service.planners.plan import Plan, PlanContext
from bisect_service.planners.trials import Waiting
from bisect_service.report.branches import branch_changes
from bisect_service.report.changes import changes_between, most_pressing_first
from bisect_service.search.flakiness import MIN_PASSES


@with_model
def plan_night(context: PlanContext) -> Plan:
    """Plans a matrix, and says what has changed since the night before."""
    plan = plan_matrix(context)
    if not plan.is_finished:
        return plan
    reproduction, cells = selected_cells(context)
    answer = matrix_result(context, reproduction, cells)
    changes = [] if context.night_before is None else changes_between(context.night_before, answer.cells)
    changed = {cell_id for change in changes if change.kind != "new" for cell_id in change.cells}
    flakiness = context.evidence.flakiness(reproduction.minimum_mode, reproduction.cell.bug)
    requests = []
    for cell in cells:
        if cell.id in changed:
            enough = flakiness.passes_needed if cell.verdict == "good" else 0
            requests += cell.top_up(max(cell.stored_runs + MIN_PASSES, enough))
        elif cell is cells[-1]:
            requests += cell.top_up(cell.stored_runs + 1)
    answer = replace(answer, changes=changes)
    if requests or not context.search_space.newest:
        return replace(plan, requests=requests, answer=answer)
    try:
        branches = [
            check_branch(context, reproduction, cells[-1].toolset, newest)
            for newest in context.search_space.newest
        ]
    except Waiting as waiting:
        return Plan(waiting.requests, replace(answer, phase=waiting.phase))
    changes = most_pressing_first([*changes, *branch_changes(context.branches_before, branches)])
    return Plan([], replace(answer, changes=changes, branches=branches))
