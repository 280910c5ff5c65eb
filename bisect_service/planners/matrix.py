"""The matrix job: every selected cell, judged against the reported one."""

import math
from collections.abc import Sequence

from bisect_service.domain.errors import LimitError
from bisect_service.domain.operations import Request
from bisect_service.domain.options import AXES, JobOptions
from bisect_service.domain.results import MatrixResult
from bisect_service.planners.evidence import JudgedCell
from bisect_service.planners.model import with_model
from bisect_service.planners.notes import notes_on
from bisect_service.planners.plan import JobKind, Plan, PlanContext
from bisect_service.planners.reported_cell import Reproduction
from bisect_service.planners.reported_releases import combinations
from bisect_service.planners.selection import Lines, Selection, Varied, varying
from bisect_service.repro.model import Repro
from bisect_service.search.flakiness import MIN_PASSES

MAX_CELLS = 5000


def plan_matrix(context: PlanContext) -> Plan:
    """Asks for the runs that the selected cells still need."""
    reproduction, cells = selected_cells(context)
    answer = matrix_result(context, reproduction, cells)
    # With no symptom, the reported cell's first run may well show a mistake in the input.
    if not context.has_symptom and reproduction.requests and not reproduction.cell.runs:
        return Plan(reproduction.requests, answer)
    return Plan(merged(reproduction.requests, runs_for(context, reproduction, cells)), answer, is_batch=True)


def selected_axes(repro: Repro, options: JobOptions) -> Varied:
    """The axes that have a selector or a local build."""
    return varying(repro, options, [*options.selectors, *options.builds], one_provider=True)


def selected_cells(context: PlanContext) -> tuple[Reproduction, list[JudgedCell]]:
    """The reported cell, and every combination of the selected releases around it."""
    lines = context.search_space.axes
    # Kubernetes varies slowest, since each change of it boots a cluster.
    choices = [lines[axis] for axis in reversed(AXES) if axis in lines]

    def around(reproduction: Reproduction) -> tuple[Reproduction, list[JudgedCell]]:
        toolsets = combinations(reproduction.cell.toolset, choices)
        return reproduction, [reproduction.sibling(toolset) for toolset in toolsets]

    reproduction, cells = around(context.reproduction(persist=False))
    # A reported cell that passes is worth retrying only when there is a failure to compare it with.
    has_failure = any(cell.verdict in ("bad", "other") and not cell.is_unserved for cell in cells)
    if reproduction.cell.verdict == "good" and has_failure:
        return around(context.reproduction())
    return reproduction, cells


def matrix_result(
    context: PlanContext, reproduction: Reproduction, cells: Sequence[JudgedCell]
) -> MatrixResult:
    good = (cell.toolset for cell in cells if cell.verdict == "good")
    usable = {release for toolset in good for release in toolset.unpinned_releases}
    lines, target = context.search_space.axes, context.search_space.target
    longest = max(lines, key=lambda axis: len(lines[axis]), default="terraform")
    return MatrixResult(
        cells=[cell.as_result() for cell in cells if cell.runs or cell.given_up],
        total=len(cells),
        along=target if longest == "provider" and target else longest,
        runs=context.evidence.caused,
        stored_runs=sum(cell.stored_runs for cell in cells),
        notes=notes_on(context, reproduction, usable),
    )


def runs_for(context: PlanContext, reproduction: Reproduction, cells: Sequence[JudgedCell]) -> list[Request]:
    """The runs that the cells still need: a first one each, and repeats of passes that may be luck."""
    flakiness = context.evidence.flakiness(reproduction.minimum_mode, reproduction.cell.bug)
    passes = dict.fromkeys(_beside_bad(context, cells), MIN_PASSES)
    if flakiness.is_flaky:
        passes = dict.fromkeys(range(len(cells)), flakiness.passes_needed)
    firsts: list[Request] = []
    repeats: list[Request] = []
    for index, cell in enumerate(cells):
        wanted = passes.get(index, 1) if cell.verdict == "good" else 1
        (repeats if cell.runs else firsts).extend(cell.top_up(max(context.options.repeat, wanted)))
    # Repeats have a real init, which is slow, so they are not left to the end.
    return repeats + firsts


def merged(for_reported: list[Request], for_cells: list[Request]) -> list[Request]:
    """Both lists as one. If the reported cell is among the selected, its runs serve both purposes."""
    reported = {request.cell_id for request in for_reported}
    return for_reported + [request for request in for_cells if request.cell_id not in reported]


def _beside_bad(context: PlanContext, cells: Sequence[JudgedCell]) -> set[int]:
    """The cells next to a bad one on any axis. A flaky bug shows itself when these are repeated."""
    sizes = [len(context.search_space.axes[axis]) for axis in AXES if axis in context.search_space.axes]
    beside = set()
    for index in (index for index, cell in enumerate(cells) if cell.verdict == "bad"):
        for depth, size in enumerate(sizes):
            stride = math.prod(sizes[:depth])
            beside |= {index + step * stride for step in (-1, 1) if 0 <= index // stride % size + step < size}
    return beside


def _select(selection: Selection) -> Lines:
    lines: Lines = {axis: selection.selected(axis, "latest") for axis in selection.varied.axes}
    if (count := math.prod(map(len, lines.values()))) > MAX_CELLS:
        raise LimitError(f"this matrix has {count} cells; the limit is {MAX_CELLS} cells a job")
    return lines | {axis: (*lines[axis], build) for axis, build in selection.options.builds.items()}


KIND = JobKind(
    takes=("provider", "terraform", "kubernetes", "target", "repeat", "check", "plain", "fresh"),
    varies=selected_axes,
    selects=_select,
    plan=with_model(plan_matrix),
)
