"""Advancing a job: plan it from stored rows, and store what the plan says. Any worker may do that."""

import asyncio
from dataclasses import replace

from bisect_service.domain.documents import from_json
from bisect_service.domain.draft import Imported
from bisect_service.domain.job import Job
from bisect_service.domain.results import BisectResult, ImportResult, NewRepro, RunResult, TriageResult
from bisect_service.jobs.mistakes import refuse_mistake, refuse_untestable
from bisect_service.jobs.parsed_runs import parsed_runs_of
from bisect_service.jobs.stored import output_of, stored_files, stored_repro
from bisect_service.jobs.submit import check_submission, new_job_for
from bisect_service.jobs.verdicts import save_verdicts
from bisect_service.planners.evidence import Evidence
from bisect_service.planners.import_report import as_answer_of
from bisect_service.planners.operations import StoredOperations
from bisect_service.planners.plan import CompletedDraft, Plan, PlanContext
from bisect_service.planners.registry import KINDS, planner_for
from bisect_service.planners.search_space import SearchSpace
from bisect_service.report.summary import summarise
from bisect_service.repro.files.files_json import files_from_json
from bisect_service.store import intake, jobs, operation_results, repros, results, tasks, watches
from bisect_service.store.database import Database


async def advance(database: Database, job_id: str) -> int:
    """Queues a running job's next work, or ends it with its result.

    Nothing is written if the job changed meanwhile, since whoever changed it advances it. Returns how many
    runs are queued that do not depend on one another, so that a large matrix can be planned less often.
    """
    job = await jobs.get(database, job_id)
    if job is None or job.state != "running" or (context := await _context_of(database, job)) is None:
        return 0
    if context.kind.runs_cells and not job.options.draft:
        await refuse_mistake(database, job.id, context)
    plan = await asyncio.to_thread(planner_for(job.options), context)
    if plan.completed_draft:
        await _go_on_with(database, job, plan, plan.completed_draft)
    elif plan.is_finished:
        await _finish(database, job, context, plan)
    else:
        progress = replace(plan.answer, title=context.repro.title, emulator=context.emulator)
        last_run = context.evidence.last_own_run if plan.is_batch else None
        await tasks.replace_queued(
            database, job, context.repro.experiment.digest, plan.requests, progress, last_run
        )
        return len(plan.requests) if plan.is_batch else 0
    return 0


async def _context_of(database: Database, job: Job) -> PlanContext | None:
    """Reads all that the job's planner needs. None if the job has gone."""
    if (stored_space := await jobs.search_space_of(database, job.id)) is None:
        return None
    options, search_space = job.options, from_json(SearchSpace, stored_space)
    repro = await stored_repro(database, job.repro_id)
    digest = repro.experiment.digest
    is_about_now = options.fresh or options.check or search_space.reads_clock
    runs = await parsed_runs_of(database, job.id, repro, "own" if is_about_now else "reusable")
    reuse = KINDS[job.kind].reuses_operations and not (options.fresh or search_space.from_good)
    attempts = await operation_results.usable_by(database, job.id, digest, reuse=reuse)
    return PlanContext(
        kind=KINDS[job.kind],
        options=options,
        repro_id=job.repro_id,
        repro=repro,
        search_space=search_space,
        evidence=Evidence(job.id, digest, runs),
        operations=StoredOperations(digest, attempts),
        draft_files=await stored_files(database, job.repro_id) if options.draft or options.imported else {},
        night_before=await watches.cells_before(database, job.id) if options.nightly else None,
        branches_before=await watches.branches_before(database, job.id) if search_space.newest else (),
    )


async def _finish(database: Database, job: Job, context: PlanContext, plan: Plan) -> None:
    await refuse_untestable(context, plan.answer)
    result = replace(plan.answer, title=context.repro.title, emulator=context.emulator)
    if isinstance(result, TriageResult) and result.bisect and (signature := result.bisect.reported.signature):
        result = replace(
            result, same_failure=await results.repros_failing_with(database, signature, job.repro_id)
        )
    result = replace(result, summary=summarise(result))
    if plan.quote and isinstance(result, BisectResult | RunResult):
        result = replace(result, output=await output_of(database, plan.quote.id))
    if isinstance(result, NewRepro):
        made = await asyncio.to_thread(check_submission, files_from_json(result), job.options)
        await repros.add(database, made.repro_id, made.title, made.archive)
    await save_verdicts(database, job, context, plan)
    await jobs.end(database, job.id, "done", at_revision=job.revision, result=result)


async def _go_on_with(database: Database, job: Job, plan: Plan, draft: CompletedDraft) -> None:
    """Moves a job from its draft to the completed repro, where it goes on unless it has its answer."""
    options, notes, answer = replace(job.options, draft=None), draft.notes, None
    assert isinstance(plan.answer, ImportResult)
    if KINDS[job.kind].needs_report:
        imported = plan.answer
        if KINDS[job.kind].runs_cells and imported.outcome and imported.reproduces is not False:
            how = Imported(
                tuple(imported.assumed), tuple(imported.missing), imported.reproduces, imported.outcome
            )
            options, notes = replace(options, imported=how), []
        else:
            answer = as_answer_of(job.kind, imported)
    submission = await asyncio.to_thread(check_submission, draft.files, options, notes)
    await intake.move(database, job, new_job_for(replace(submission, result=answer), job.priority))
