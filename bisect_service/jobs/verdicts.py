"""Writes a finished job's cells where the pages read them, judged from every stored run of each."""

from dataclasses import replace
from functools import partial

from bisect_service.domain.cells import CellResult
from bisect_service.domain.experiment import Mode
from bisect_service.domain.job import Job
from bisect_service.jobs.parsed_runs import parsed_runs_of
from bisect_service.outcome.verdict import judge_run
from bisect_service.planners.evidence import Evidence
from bisect_service.planners.plan import Plan, PlanContext
from bisect_service.planners.reported_cell import find_reproduction
from bisect_service.report.history import histories_of
from bisect_service.store import results, runs
from bisect_service.store.database import Database


async def save_verdicts(database: Database, job: Job, context: PlanContext, plan: Plan) -> None:
    """Stores the verdict of each of the answer's cells, and the repro's histories that follow.

    A job that ignores stored runs sees only its own, and one lucky pass there must not erase a flaky bug.
    """
    repro, cells = context.repro, plan.answer.judged_cells
    if not cells:
        return
    digest = repro.experiment.digest
    stored = await parsed_runs_of(database, job.id, repro, "all")
    reproduction = find_reproduction(
        context.search_space,
        Evidence(job.id, digest, stored),
        has_symptom=context.has_symptom,
        lowest=Mode.FAST,
        persist=False,
    )
    bug = reproduction.cell.bug
    # Shortcuts count only where the bug has been seen through them.
    has_settled = reproduction.cell.verdict == "bad" and not reproduction.requests
    minimum_mode = (
        reproduction.minimum_mode if has_settled else context.reproduction(persist=False).minimum_mode
    )
    # Another job's timeout may have come from a busy machine, so it counts only where it is the bug.
    counted = [
        run
        for run in stored
        if run.reusable or run.job_id == job.id or (run.reading and judge_run(run.reading, bug) == "bad")
    ]
    evidence = Evidence(job.id, digest, counted)
    toolsets = await runs.toolsets_of(database, digest, {cell.id for cell in cells})
    judged = [
        _with_prediction(evidence.cell(toolsets[cell.id], minimum_mode, bug).as_result(), cell)
        for cell in cells
        if cell.id in toolsets
    ]
    shown = reproduction.cell.shown_reading if reproduction.cell.verdict == "bad" else None
    changed_values = shown.changed_values if shown else ()
    derive = partial(
        histories_of,
        reported=reproduction.cell.as_result(),
        known=context.search_space.known,
        predicted_verdicts=plan.predicted_verdicts,
        has_symptom=context.has_symptom,
        phrases=[repro.title or "", *(pattern.text for pattern in repro.symptom), *changed_values],
    )
    await results.save(database, job.repro_id, judged, derive)


def _with_prediction(judged: CellResult, seen: CellResult) -> CellResult:
    """Keeps the job's comparison with the model, which holds only for runs like the one it had `seen`."""
    is_alike = (judged.outcome, judged.step, judged.signature) == (seen.outcome, seen.step, seen.signature)
    return replace(judged, predicted=seen.predicted) if is_alike else judged
