"""Performs an operation: reads what it needs from the store, and calls its algorithm."""

import logging
from typing import Any

from bisect_service.domain.errors import Fault, InputError
from bisect_service.domain.operations import (
    BuildCommit,
    Capture,
    CompleteDraft,
    DraftTrial,
    FindRelease,
    ListCommits,
    ListResources,
    Operation,
    Reduce,
    TryReleases,
    TryWorkarounds,
)
from bisect_service.domain.results import Reduction
from bisect_service.importer.complete import complete_draft
from bisect_service.jobs.stored import loader_for, stored_files
from bisect_service.outcome.parsed_run import parse_run
from bisect_service.reducer.original import Original
from bisect_service.reducer.reduce import reduce_repro
from bisect_service.store import runs
from workers.operations.commits import build_commit, find_release, list_commits
from workers.operations.model import capture_inputs, try_workarounds
from workers.operations.upgrade import list_resources, try_releases
from workers.operations.work import OperationWork

log = logging.getLogger(__name__)


async def perform(operation: Operation[Any], work: OperationWork) -> object:
    """Performs an operation and returns its output.

    An unexpected error becomes a fault, so that the job can decide whether it does without the output.
    """
    try:
        return await _output_of(operation, work)
    except (Fault, InputError, OSError):
        raise
    except Exception as error:
        log.debug("operation %s failed", operation.key, exc_info=True)
        raise Fault(f"internal error: {error!r}") from error


async def _output_of(operation: Operation[Any], work: OperationWork) -> object:
    match operation:
        case Capture():
            return (await capture_inputs(work)).to_json()
        case TryWorkarounds():
            return await try_workarounds(operation, work)
        case CompleteDraft():
            return await _complete(operation, work)
        case Reduce():
            return await _reduce(operation, work)
        case TryReleases():
            return await try_releases(operation, work.runner, work.repro, work.task.toolset)
        case ListResources():
            return await list_resources(operation, work.runner, work.repro, work.task.toolset)
        case ListCommits():
            return await list_commits(operation, work)
        case FindRelease():
            return await find_release(operation, work)
        case BuildCommit():
            return await build_commit(operation, work)
    raise Fault(f"this worker cannot perform {operation.name}")


async def _complete(operation: CompleteDraft, work: OperationWork) -> DraftTrial:
    files = await stored_files(work.database, work.task.repro_id)
    return await complete_draft(operation, files, work.repro, work.task.toolset, work.executor)


async def _reduce(operation: Reduce, work: OperationWork) -> Reduction:
    task, repro = work.task, work.repro
    transcript = await runs.transcript_of(work.database, operation.failing_run)
    original = Original(
        files=await stored_files(work.database, task.repro_id),
        repro=repro,
        toolset=task.toolset,
        failure=parse_run(transcript, repro.symptom, repro.accept),
        load=loader_for(task.repro_id),
    )
    return await reduce_repro(operation, original, work.executor)
