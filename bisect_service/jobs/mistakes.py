"""Ends a job whose failure comes from its input, and not from a release."""

import asyncio
from collections import deque

from bisect_service.domain.errors import InputError
from bisect_service.domain.results import BisectResult, Result
from bisect_service.planners.mistakes import cure_for, doubtful_run
from bisect_service.planners.plan import PlanContext
from bisect_service.repro.files.placeholders import listed
from bisect_service.repro.secrets.stand_in_failures import stand_in_names
from bisect_service.store import runs
from bisect_service.store.database import Database

# The jobs and runs in which no mistake was found lately, so that a job does not look at every advance.
_cleared: deque[tuple[str, int]] = deque(maxlen=256)


async def refuse_mistake(database: Database, job_id: str, context: PlanContext) -> None:
    """Raises InputError, with the cure, if the reported cell fails because of the repro."""
    run = doubtful_run(context)
    if run is None or run.reading is None or (job_id, run.id) in _cleared:
        return
    output = (await runs.transcript_of(database, run.id))[-1].output
    if cure := await asyncio.to_thread(cure_for, context, run.reading, output):
        raise InputError(f"{cure}\n\n{run.reading.headline}")
    _cleared.append((job_id, run.id))


async def refuse_untestable(context: PlanContext, answer: Result) -> None:
    """Raises InputError if nothing passed and a cloud out of reach or a stand-in for a secret may be why."""
    if not isinstance(answer, BisectResult) or answer.conclusion != "never-worked":
        return
    if stopped := context.evidence.out_of_reach(cell.id for cell in answer.cells):
        raise InputError(f"No release could pass: {cure_for(context, stopped, '')}\n\n{stopped.headline}")
    if answer.has_symptom or any(cell.verdict == "good" for cell in answer.cells):
        return
    if names := await asyncio.to_thread(stand_in_names, context.repro):
        raise InputError(
            f"No release passed, and the runs had stand-ins for {listed(names)}, whose real values are never "
            "stored. Run the command without --server, which uses them, or name the failure as `symptom`."
            f"\n\n{answer.reported.headline}"
        )
