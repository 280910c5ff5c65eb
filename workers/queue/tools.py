"""The toolchains and the runner of one worker."""

import asyncio
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from bisect_service.domain.experiment import Experiment, Release, Toolset
from bisect_service.settings import Settings
from workers.toolchains.cache import OnProgress, Toolchains

if TYPE_CHECKING:
    from workers.runner import Runner


class WorkerTools:
    """Owns the toolchains and the runner, and lends them to starting jobs as their `JobStartServices`."""

    def __init__(self, settings: Settings, on_fetch: OnProgress | None) -> None:
        self._settings = settings
        self.toolchains = Toolchains(settings, on_fetch)
        self.slots = settings.slots
        self.repositories = settings.repositories

    @cached_property
    def runner(self) -> "Runner":
        """The runner, made on first use, since a job that is answered from stored runs needs none."""
        from workers.runner import Runner

        return Runner(self._settings, self.toolchains)

    async def releases(self, product: str, engine: str, needed: Sequence[str], afresh: bool) -> list[Release]:
        if afresh:
            return await self.toolchains.list_afresh(product, engine, needed)
        return await self.toolchains.releases(product, engine, needed)

    def is_complete(self, product: str, engine: str) -> bool:
        return self.toolchains.is_complete(product, engine)

    def fetch_size(self, release: Release) -> int:
        return self.toolchains.fetch_size(release)

    async def parse_errors(self, sources: Mapping[str, bytes], terraform: Release) -> str:
        async with self.toolchains.holding([terraform]):
            return await self.runner.parse_errors(sources, terraform)

    def warm(self, experiment: Experiment, toolset: Toolset) -> None:
        self.runner.warm(experiment, toolset)

    async def sweep(self) -> None:
        """Removes the downloads and sandboxes that a killed worker on this machine left behind."""
        await asyncio.to_thread(self.toolchains.space.remove_unfinished)
        await self.runner.sweep()

    async def close(self) -> None:
        if "runner" in vars(self):
            await self.runner.close()
        await self.toolchains.close()
