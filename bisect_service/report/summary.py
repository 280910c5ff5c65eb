"""The answer in a sentence or two. It claims only what the cells show."""

from collections import Counter

from bisect_service.domain.cells import CellResult
from bisect_service.domain.components import name_of
from bisect_service.domain.results import (
    BisectResult,
    ImportResult,
    MatrixResult,
    PredictResult,
    ReduceResult,
    Result,
    RunResult,
    TriageResult,
)
from bisect_service.domain.upgrades import UpgradeResult
from bisect_service.outcome.emulator import some_operations
from bisect_service.outcome.text import counted
from bisect_service.report.bisection import bisect_remarks, bisect_summary
from bisect_service.report.branches import branch_report
from bisect_service.report.commits import commit_sentences
from bisect_service.report.emulator import emulator_remarks, with_emulator
from bisect_service.report.predictions import model_remarks, prediction_summary, workaround_lines
from bisect_service.report.ranges import describe, versions_of
from bisect_service.report.upgrades import changes_summary, upgrade_remarks, upgrade_summary


def summarise(result: Result) -> str:
    """The answer of a finished job, in a sentence or two."""
    if isinstance(result, TriageResult) and result.bisect:
        return _triaged(result, result.bisect)
    return with_emulator(_summary(result), result)


def remarks(result: Result) -> list[str]:
    """What a reader of the answer should know beside its summary and its notes."""
    if isinstance(result, TriageResult) and result.bisect:
        return [*remarks(result.bisect), *result.bisect.notes, _on_same_failure(result.same_failure)]
    return [*_remarks(result), *emulator_remarks(result)]


def _summary(result: Result) -> str:
    match result:
        case BisectResult(conclusion="changed"):
            return changes_summary(result)
        case BisectResult(findings=[]):
            return f"{_not_bisected(result.reported)} {changes_summary(result)}"
        case BisectResult():
            if not result.axes:
                return _not_bisected(result.reported)
            return " ".join([bisect_summary(result), *commit_sentences(result)])
        case MatrixResult():
            return " ".join(
                [_tally(result), *(branch_report(each).headline for each in result.branches or ())]
            )
        case RunResult():
            return _cell_summary(result)
        case PredictResult():
            return prediction_summary(result)
        case ImportResult():
            return _imported(result)
        case ReduceResult():
            return _reduced(result)
        case UpgradeResult():
            return upgrade_summary(result)
    raise TypeError(f"there are no words for a {type(result).__name__}")


def _remarks(result: Result) -> list[str]:
    match result:
        case BisectResult(conclusion="changed"):
            return []
        case BisectResult() if not result.axes:
            return _things_to_try(result.reported)
        case BisectResult():
            return [*bisect_remarks(result), *_on_runs(result)]
        case MatrixResult() | RunResult():
            return _on_runs(result)
        case PredictResult():
            return workaround_lines(result.workarounds)
        case UpgradeResult():
            return upgrade_remarks(result)
    return []


def _on_runs(result: BisectResult | MatrixResult | RunResult) -> list[str]:
    lines = model_remarks(result)
    if result.stored_runs:
        total = sum(cell.runs for cell in result.judged_cells)
        lines.append(
            f"Stored runs of earlier jobs: {result.stored_runs} of {total}. `--fresh` makes them again."
        )
    return lines


def _tally(result: MatrixResult) -> str:
    counts = Counter(cell.verdict or "not run" for cell in result.cells)
    tally = ", ".join(
        f"{counts[name]} {name}" for name in ("good", "bad", "other", "not run") if counts[name]
    )
    sentence = f"{counted(len(result.cells), 'cell')}: {tally}."
    if unserved := [cell for cell in result.cells if cell.unserved]:
        operations = some_operations(sorted({name for cell in unserved for name in cell.unserved or ()}))
        sentence += f" In {counted(len(unserved), 'cell')} the emulator cannot serve {operations}."
    return sentence


def _imported(result: ImportResult) -> str:
    if result.reproduces:
        return "Imported, and a real run shows the reported failure."
    if result.reproduces is None and result.outcome:
        return f"Imported. {_untold(result)}"
    state = "a real run does not show the reported failure" if result.reproduces is False else "not run"
    lacking = f" {counted(len(result.missing), 'thing')} to add." if result.missing else ""
    return f"Imported, but {state}.{lacking}"


def _untold(result: ImportResult) -> str:
    failure = f"A real run fails: {(result.outcome or '').rstrip('.')}."
    return f"{failure} The report has no error text, so it cannot be told whether that is its failure."


def _triaged(result: TriageResult, found: BisectResult) -> str:
    shown = "A real run shows the reported failure." if result.reproduces else _untold(result)
    size = f" The repro is reduced to {counted(result.lines.after, 'line')}." if result.lines else ""
    return f"{shown} {found.summary}{size}"


def _on_same_failure(repros: list[str]) -> str:
    if not repros:
        return "No other stored repro has failed in the same way."
    return f"The same failure is known from {counted(len(repros), 'stored repro')}: {', '.join(repros)}."


def _reduced(result: ReduceResult) -> str:
    lines, good = result.lines, result.good_neighbour
    neighbour = f", and {name_of(good.component)} {good.version} still passes" if good else ""
    cut_short = "" if result.minimal else " It may shrink further."
    sizes = f"from {lines.before} to {counted(lines.after, 'line')} of configuration"
    return f"Reduced {sizes}. It fails in the same way{neighbour}.{cut_short}"


def _cell_summary(cell: CellResult) -> str:
    if cell.verdict is None:
        return f"Could not run {versions_of(cell)}: {cell.fault}"
    where = "" if cell.step is None else f" at step {cell.step}"
    tally = f" in {cell.failures} of {cell.runs} runs" if cell.failures and cell.runs > 1 else ""
    what = f" {describe(cell)}" if describe(cell) else ""
    return f"{cell.verdict.capitalize()}: {cell.outcome}{where}{tally} with {versions_of(cell)}.{what}"


def _not_bisected(cell: CellResult) -> str:
    """Why there was nothing to search, from the reported cell."""
    if cell.verdict is None:
        return f"Inconclusive: a fault of ours kept the reported cell from running: {cell.fault}"
    if cell.verdict == "good":
        return f"Not reproduced: {versions_of(cell)} ran good in {cell.runs} of {cell.runs} runs."
    if cell.unserved:
        operations = some_operations(cell.unserved)
        return f"Inconclusive: the emulator cannot serve {operations}, which {versions_of(cell)} calls."
    failure = f"fails at step {cell.step}, but not as reported"
    return f"Inconclusive: {versions_of(cell)} {failure}. {cell.headline}"


def _things_to_try(cell: CellResult) -> list[str]:
    if cell.verdict == "good":
        return [
            "Check that `steps` goes as far as the report did (the default is one plan), "
            "and that `reported` names its versions.",
            "`tfbisect matrix --terraform all` or `--provider all` looks for the failure in other releases.",
        ]
    if cell.unserved:
        return [
            "That is a gap in the emulator, and says nothing of the release.",
            "If the bug does not need the resource or data source that makes this call, take that out.",
        ]
    if cell.verdict == "other":
        return [
            "If the output shows the bug, copy a phrase of it into `symptom`, or leave `symptom` out.",
            "If it shows a mistake in the repro, mend that.",
            "If the error is the right behaviour, put it in `accept`.",
        ]
    return ["`tfbisect doctor` checks this machine."]
