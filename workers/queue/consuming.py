"""The half of a worker that claims tasks, carries them out and stores what they give."""

import asyncio
import logging
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager, suppress
from typing import Any, TypeVar

from bisect_service.domain.errors import Fault, OperatorsFault
from bisect_service.jobs.stored import stored_repro
from bisect_service.store import tasks
from bisect_service.store.database import Database, DatabaseFault, DatabaseOutage
from bisect_service.store.tasks import Task
from workers.queue.advancing import JobAdvancer
from workers.queue.failures import RETRY_PAUSES, JobFailures, is_worth_retrying
from workers.queue.prefetching import Prefetcher
from workers.queue.scheduling import LEASE_SECONDS, WorkLoop, wait_one_heartbeat
from workers.queue.supervision import Supervisor
from workers.queue.tools import WorkerTools

_LOST = "the worker that ran this cell was lost"

T = TypeVar("T")

log = logging.getLogger(__name__)


class TaskConsumer:
    """Carries out runs and operations, one for each slot, whenever `loop` is told to work."""

    def __init__(
        self,
        database: Database,
        tools: WorkerTools,
        supervisor: Supervisor,
        failures: JobFailures,
        advancer: JobAdvancer,
        only_job: str | None,
    ) -> None:
        self._database = database
        self._tools = tools
        self._supervisor = supervisor
        self._failures = failures
        self._advancer = advancer
        self._only_job = only_job
        self._prefetcher = Prefetcher(database, tools.toolchains, supervisor, only_job)
        self._running: dict[Task, asyncio.Task[Any]] = {}
        self.loop = WorkLoop(tools.slots, self._take_task, supervisor.report)

    @property
    def under_way(self) -> list[Task]:
        """The tasks that this worker has claimed and not yet finished."""
        return list(self._running)

    async def renew_leases(self) -> None:
        """Renews the leases of the tasks under way, and stops those that their jobs have withdrawn."""
        running = dict(self._running)
        if running:
            wanted = await tasks.renew(self._database, [task.id for task in running], LEASE_SECONDS)
            for task in running:
                if task.id not in wanted:
                    running[task].cancel()

    async def finish_as_lost(self, expired: list[Task]) -> None:
        """Stores a fault for each task whose lease has run out, so that its job asks for another try."""
        for task in expired:
            async with self._failures.blaming(task.job_id):
                await tasks.finish(self._database, task, None, _LOST)

    async def _take_task(self) -> bool:
        """Claims one task and sees it through. Returns whether there was any."""
        task = await tasks.claim(self._database, LEASE_SECONDS, self._only_job)
        if task is None:
            self._advancer.stop_throttling()
            return False
        self._prefetcher.look_ahead()
        async with self._failures.blaming(task.job_id):
            try:
                async with self._leased(task, self._execute(task)) as running:
                    if not running.cancelled():
                        await self._record(task, running.result(), None)
            except (Fault, OSError) as error:
                if not is_worth_retrying(error):
                    raise
                self._supervisor.spawn(
                    self._record_fault(task, self._words_for(error))
                )  # its pause holds no slot
                return True
        await self._follow_up(task)
        return True

    async def _execute(self, task: Task) -> object:
        """Returns the transcript of the task's run, or the output of its operation."""
        repro = await stored_repro(self._database, task.repro_id)
        experiment = repro.experiment
        if experiment.digest != task.experiment:
            raise Fault("this cell was queued by another release of tfbisect")
        runner = self._tools.runner
        if task.operation:
            # Most jobs need no operation, and these take a while to import.
            from workers.operations import OperationWork, perform

            work = OperationWork(task, repro, self._database, runner, self._tools.toolchains)
            return await perform(task.operation, work)
        transcript = await runner.run(experiment, task.toolset, task.mode)
        if any(entry.exit_code is None for entry in transcript):
            # A cell that timed out may only have been starved by its neighbours.
            transcript = await runner.run(experiment, task.toolset, task.mode, alone=True)
        return transcript

    def _words_for(self, error: Exception) -> str:
        """What is stored of a fault. A command's user is its own operator, and reads all of it."""
        if self._only_job or not isinstance(error, OperatorsFault):
            return str(error)
        log.warning("a commit could not be had", extra={"cause": str(error)})
        return error.in_public

    async def _record_fault(self, task: Task, fault: str) -> None:
        """Stores a fault after a pause, because the job asks for its next try as soon as it sees one."""
        async with (
            self._failures.blaming(task.job_id),
            self._leased(task, self._pause_after_fault(task)) as pause,
        ):
            if not pause.cancelled():
                await self._record(task, None, fault)
        await self._follow_up(task)

    async def _pause_after_fault(self, task: Task) -> None:
        with suppress(DatabaseFault):  # storing the task's fault meets the database's again
            earlier = await tasks.faults_before(self._database, task)
            if earlier < len(RETRY_PAUSES):
                await asyncio.sleep(RETRY_PAUSES[earlier])

    @asynccontextmanager
    async def _leased(self, task: Task, work: Coroutine[Any, Any, T]) -> AsyncIterator[asyncio.Task[T]]:
        """Does `work`, and yields it once it has ended or was withdrawn.

        The task's lease is renewed until the block ends.
        """
        self._running[task] = running = asyncio.create_task(work)
        try:
            await asyncio.wait([running])
            yield running
        finally:
            running.cancel()
            await asyncio.wait([running])
            del self._running[task]

    async def _record(self, task: Task, product: object, fault: str | None) -> None:
        """Stores what a task gave. It waits out an outage, so that a finished run is not made again."""
        while True:
            try:
                if await tasks.finish(self._database, task, product, fault) and fault is None:
                    await tasks.share(self._database, task)
                break
            except DatabaseOutage as outage:
                self._supervisor.report(outage)
                await wait_one_heartbeat()
        self._supervisor.note_progress()

    async def _follow_up(self, task: Task) -> None:
        """Advances a finished task's job, and stops any task that the job no longer wants."""
        if await self._advancer.advance_if_due(task.job_id):
            await self.renew_leases()
