"""Runs cells in sandboxes, each with the backing services that its experiment wants."""

import asyncio
import re
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import replace
from pathlib import Path

from bisect_service.domain.errors import Fault
from bisect_service.domain.experiment import Experiment, Mode, Release, Step, Toolset
from bisect_service.domain.transcript import Transcript
from bisect_service.settings import Settings
from workers.agent.protocol import TOOLS, WORK, Limits
from workers.memory import likely_memory
from workers.queue.scheduling import RunLock
from workers.sandbox.launcher import NO_SANDBOX, Launcher
from workers.sandbox.runner_client import RunnerClient
from workers.sandbox.sandbox import LimitFault
from workers.services.protocol import BackingService, CellNeeds
from workers.services.registry import backing_services
from workers.session import Session
from workers.terraform import commands
from workers.terraform.cell_run import CellRun, NeedsInit, PlanWatch
from workers.toolchains.cache import Toolchains

WARM_RUNNERS = 2  # a search starts with few cells; more runners start when they are needed
MAX_PARSE_SECONDS = 60
DEFAULT_LIMITS = Limits()


class Runner:
    """Runs cells, and keeps runners and backing services warm between them.

    All calls are on one event loop. Calls beyond `settings.slots` or `settings.memory` wait their turn.
    """

    def __init__(self, settings: Settings, toolchains: Toolchains, limits: Limits = DEFAULT_LIMITS) -> None:
        self._toolchains = toolchains
        self._launcher = Launcher(settings, toolchains, limits, service_limits=DEFAULT_LIMITS)
        self._services = backing_services(self._launcher, settings.slots)
        self.slots = settings.slots
        self._run_lock = RunLock(settings.slots, settings.memory)
        self._max_cell_memory = limits.memory
        self._warm_runners = min(settings.slots, WARM_RUNNERS)
        self._idle: list[RunnerClient] = []
        self._busy = 0
        self._warming: set[asyncio.Task[None]] = set()

    async def run(
        self,
        experiment: Experiment,
        toolset: Toolset,
        mode: Mode,
        *,
        alone: bool = False,
        watch: PlanWatch | None = None,
    ) -> Transcript:
        """Runs a cell, with every other run held back if `alone`.

        Raises Fault for whatever is not the cell's own outcome.
        """
        toolset = self._toolchains.for_cell(toolset)
        for release in toolset.releases:
            if release.commit:  # another worker may have built it, or the build may have been evicted
                await self.build(release)
        if not commands.can_skip_init(experiment, toolset):
            mode = max(mode, Mode.INIT)
        async with self._toolchains.holding(toolset.releases):
            needs = CellNeeds(experiment, toolset, mode, await self._fetch(toolset.releases))
            async with self._run_lock.alone() if alone else self._run_lock.together(self._memory_of(needs)):
                while True:
                    try:
                        async with self._session(needs) as session:
                            transcript = await CellRun(session, experiment, toolset, mode, watch).run()
                    except NeedsInit:
                        mode = Mode.INIT
                    except LimitFault as fault:
                        if mode != Mode.FAST or fault.limit != "memory":
                            raise
                        mode = Mode.INIT  # the fast settings trade memory for time
                    else:
                        if not any(lease.disturbed for lease in session.leases):
                            return transcript

    @asynccontextmanager
    async def session(self, experiment: Experiment, toolset: Toolset) -> AsyncIterator[Session]:
        """Sets aside what a cell of this experiment would start with, for work that is not a cell."""
        async with self._toolchains.holding(toolset.releases):
            needs = CellNeeds(experiment, toolset, Mode.FAST, await self._fetch(toolset.releases))
            async with self._run_lock.together(self._memory_of(needs)), self._session(needs) as session:
                yield session

    async def build(self, release: Release) -> Path:
        """Builds a commit unless it is in the cache, and returns its program."""
        from workers.source.builder import Builder

        return await Builder(self._toolchains, self._launcher).ensure(release)

    def warm(self, experiment: Experiment, toolset: Toolset) -> None:
        """Starts, in the background, the runners and the backing services that such a cell would need."""

        async def warm() -> None:
            with suppress(Fault):  # the cell will meet the same fault, and report it
                self._forget_dead_runners()
                while self._busy + len(self._idle) < self._warm_runners:
                    self._idle.insert(0, self._launcher.start_runner())
                for service in self._services_for(experiment):
                    folders = await self._fetch(service.releases(toolset))
                    service.warm(CellNeeds(experiment, toolset, Mode.FAST, folders))

        task = asyncio.create_task(warm())
        self._warming.add(task)
        task.add_done_callback(self._warming.discard)

    async def parse_errors(self, sources: Mapping[str, bytes], terraform: Release) -> str:
        """Returns what Terraform says of the syntax of these files, or "" if they parse."""
        # fmt passes over .tofu files and hidden folders, so each file goes in under a name of ours.
        names = {f"tfbisect-source-{index}.tf": name for index, name in enumerate(sources)}
        folders = await self._fetch([terraform])
        program = f"{folders[terraform]}/{commands.program(terraform)}"
        argv = [program, "fmt", "-write=false", "-list=false", "-no-color"]
        environment = commands.environment(Step("validate"), terraform, fast=True)
        files = {f"{WORK}/{alias}": sources[name] for alias, name in names.items()}
        async with self._run_lock.together(), self._runner() as runner:
            await runner.begin({})
            await runner.lay(files | {commands.CLI_CONFIG: b""})
            # fmt prints each file that does parse, and `data` keeps that out of the errors.
            ran = await runner.run(argv, environment, MAX_PARSE_SECONDS, data=True)
        if ran.exit_code is None:
            raise Fault(f"the syntax check took more than {MAX_PARSE_SECONDS} s")
        output = ran.output if ran.exit_code else ""
        return re.sub(r"tfbisect-source-\d+\.tf", lambda alias: names.get(alias[0], alias[0]), output)

    async def sweep(self) -> None:
        """Removes the sandboxes and folders that killed processes left behind."""
        await self._launcher.sweep()

    async def close(self) -> None:
        for task in self._warming:
            task.cancel()
        await self._launcher.close()

    def _services_for(self, experiment: Experiment) -> list[BackingService]:
        return [service for service in self._services if service.is_wanted(experiment)]

    def _memory_of(self, needs: CellNeeds) -> int:
        """The bytes that a cell is likely to take, with its backing services."""
        sizes: dict[str, int] = {}  # by provider, since a step runs one release of each
        for release in needs.toolset.releases:
            if release.component.is_provider:
                sizes[release.product] = max(self._toolchains.size_of(release), sizes.get(release.product, 0))
        own = likely_memory(needs.experiment, needs.toolset.terraform, list(sizes.values()))
        services = sum(service.memory for service in self._services_for(needs.experiment))
        return min(own, self._max_cell_memory) + services

    @asynccontextmanager
    async def _session(self, needs: CellNeeds) -> AsyncIterator[Session]:
        async with self._runner() as runner, AsyncExitStack() as stack:
            leases = [
                await stack.enter_async_context(service.lease(needs, runner))
                for service in self._services_for(needs.experiment)
            ]
            await runner.begin({port: lease.access.ticket for lease in leases for port in lease.access.ports})
            yield Session(runner, leases, needs.folders)
            await runner.end()  # so that no process can still write to a service when its lease ends

    @asynccontextmanager
    async def _runner(self) -> AsyncIterator[RunnerClient]:
        """Lends an empty runner. One that met a fault, or whose cell was cancelled, is not used again."""
        self._forget_dead_runners()
        runner = self._idle.pop() if self._idle else self._launcher.start_runner()
        self._busy += 1
        try:
            yield runner
        except NeedsInit:
            await self._put_back(runner)
            raise
        except BaseException:
            runner.sandbox.close()
            raise
        else:
            await self._put_back(runner)
        finally:
            self._busy -= 1

    async def _put_back(self, runner: RunnerClient) -> None:
        """Wipes a runner for the next cell. If that fails the runner is closed, and the result stands."""
        try:
            with suppress(Fault):
                await runner.wipe()
                self._idle.append(runner)
        finally:
            if runner not in self._idle:
                runner.sandbox.close()

    def _forget_dead_runners(self) -> None:
        self._idle = [runner for runner in self._idle if runner.sandbox.alive]

    async def _fetch(self, releases: Iterable[Release]) -> dict[Release, str]:
        """Fetches the releases, and returns each one's folder in a sandbox."""
        wanted = list(releases)
        folders = await asyncio.gather(*map(self._toolchains.ensure, wanted))
        return {release: f"{TOOLS}/{folder.name}" for release, folder in zip(wanted, folders, strict=True)}


async def probe(settings: Settings, toolchains: Toolchains, name: str) -> str | None:
    """Tries to start a sandbox under the named back end. Returns why that fails, or None if it works."""
    launcher = Launcher(replace(settings, sandbox=name), toolchains, DEFAULT_LIMITS, DEFAULT_LIMITS)
    try:
        await launcher.start_runner().started()
    except Fault as fault:
        return str(fault).removeprefix(NO_SANDBOX)
    finally:
        await launcher.close()
    return None
