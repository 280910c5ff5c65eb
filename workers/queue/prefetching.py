"""Fetches the releases of queued tasks while earlier tasks run."""

import asyncio
from contextlib import suppress

from bisect_service.domain.downloads import is_large
from bisect_service.domain.errors import Fault, InputError
from bisect_service.domain.experiment import Release
from bisect_service.store import tasks
from bisect_service.store.database import Database
from workers.queue.supervision import Supervisor
from workers.toolchains.cache import Toolchains

MAX_TASKS_AHEAD = 4
# A large release that is fetched long before its turn may push one that is needed sooner out of the cache.
MAX_TASKS_AHEAD_FOR_LARGE = 2
_SECONDS_BETWEEN_LOOKS = 0.1


class Prefetcher:
    """Fetches in the background. A failure is ignored, since the task meets it again and reports it."""

    def __init__(
        self, database: Database, toolchains: Toolchains, supervisor: Supervisor, only_job: str | None
    ) -> None:
        self._database = database
        self._toolchains = toolchains
        self._supervisor = supervisor
        self._only_job = only_job
        self._looking: asyncio.Task[None] | None = None

    def look_ahead(self) -> None:
        """Starts to fetch for the next tasks in the queue, unless the last look was a moment ago."""
        if self._looking is None or self._looking.done():
            self._looking = self._supervisor.spawn(self._look())

    async def _look(self) -> None:
        with suppress(Fault, InputError, OSError):
            releases: set[Release] = set()
            upcoming = await tasks.upcoming(self._database, MAX_TASKS_AHEAD, self._only_job)
            for place, toolset in enumerate(upcoming):
                needed = self._toolchains.for_cell(toolset).releases
                releases.update(
                    each for each in needed if place < MAX_TASKS_AHEAD_FOR_LARGE or not is_large(each)
                )
            self._supervisor.spawn(self._fetch(releases))
            await asyncio.sleep(_SECONDS_BETWEEN_LOOKS)

    async def _fetch(self, releases: set[Release]) -> None:
        await asyncio.gather(*map(self._toolchains.ensure, releases), return_exceptions=True)
