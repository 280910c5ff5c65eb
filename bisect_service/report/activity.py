"""What a running job is doing and has found so far, for the terminal, a log and the job's page."""

from collections.abc import Iterator

from bisect_service.domain.components import name_of
from bisect_service.domain.results import BisectResult, MatrixResult, Result, RunResult
from bisect_service.outcome.text import counted
from bisect_service.report.bisection import provisional_lines
from bisect_service.report.commits import guesses_so_far
from bisect_service.report.ranges import describe, varied_components, versions_of


def activity(progress: Result) -> str:
    """What the job is doing now, as a sentence without its full stop."""
    if progress.phase:
        return progress.phase
    if progress.reducing:
        return "Reducing the repro"
    match progress:
        case MatrixResult():
            return f"Running {counted(progress.total, 'cell')}: {len(progress.cells)} done"
        case BisectResult() if progress.axes:
            names = " and ".join(name_of(axis.component) for axis in progress.axes.values())
            return f"Searching {names}: {counted(progress.runs, 'run')} so far"
        case BisectResult():
            return f"Reproducing with {versions_of(progress.reported)}"
        case RunResult():
            return f"Running {versions_of(progress)}"
    return "Getting ready"


def findings(progress: Result) -> Iterator[tuple[str, str]]:
    """Each phase that has begun and each thing found, as a key and a line.

    A finding keeps its key while later runs change its line, so that a log can give it once.
    """
    if isinstance(progress, BisectResult) and (progress.axes or not progress.phase) and not progress.reducing:
        yield from _of_bisection(progress)
        yield from ((line, line) for line in guesses_so_far(progress))
    if progress.reducing or progress.phase:
        yield activity(progress), f"{activity(progress)}."
    elif isinstance(progress, MatrixResult):
        yield from _of_matrix(progress)


def _of_bisection(progress: BisectResult) -> Iterator[tuple[str, str]]:
    if not progress.axes:
        yield "reproducing", f"{activity(progress)}."
        return
    yield "reproduced", f"Reproduced: {describe(progress.reported)}"
    for axis in progress.axes.values():
        line = f"Searching {counted(len(axis.releases), 'release')} of {name_of(axis.component)}."
        yield f"searching {axis.component}", line
    for name, line in zip(progress.provisional or (), provisional_lines(progress), strict=True):
        yield f"edges of {progress.axes[name].component}", line
    for cell in progress.cells:
        if cell.fault:
            reported = progress.reported.versions
            changed = [name for name, label in cell.versions.items() if label != reported.get(name)]
            yield f"fault {cell.fault}", f"Could not run {versions_of(cell, only=changed)}: {cell.fault}"


def _of_matrix(progress: MatrixResult) -> Iterator[tuple[str, str]]:
    """The start, and one cell for each way of failing."""
    yield "running", f"Running {counted(progress.total, 'cell')}."
    varied = varied_components(progress)
    for cell in progress.cells:
        if cell.verdict is None:
            yield f"fault {cell.fault}", f"Could not run {versions_of(cell, only=varied)}: {cell.fault}"
        elif cell.verdict != "good":
            line = f"{cell.verdict.capitalize()} with {versions_of(cell, only=varied)}: {describe(cell)}"
            yield f"{cell.verdict} {cell.signature}", line
