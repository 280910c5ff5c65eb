"""The worker's `Executor`, which uses real sandboxes and clusters. The protocol describes each method."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Collection, Iterable, Sequence
from typing import TypeVar

from bisect_service.domain.experiment import Experiment, Mode, Release, Step, Toolset
from bisect_service.domain.transcript import Transcript
from bisect_service.executor import ObjectKind
from bisect_service.morph.inputs import EvaluatedStep, Inputs
from bisect_service.repro.model import Files
from workers.agent.protocol import WORK
from workers.kubernetes.capture.capture import capture, evaluate_with
from workers.kubernetes.capture.kinds import Kinds
from workers.kubernetes.service import ClusterLease
from workers.runner import Runner
from workers.terraform.cell_run import CellRun
from workers.toolchains.cache import Toolchains

T = TypeVar("T")


class SandboxExecutor:
    """Does an operation's work with this worker's runner."""

    def __init__(self, runner: Runner, toolchains: Toolchains) -> None:
        self._runner = runner
        self._toolchains = toolchains

    @property
    def slots(self) -> int:
        return self._runner.slots

    def now(self) -> float:
        return time.monotonic()

    async def run(self, experiment: Experiment, toolset: Toolset, mode: Mode) -> Transcript:
        return await self._runner.run(experiment, toolset, mode)

    async def evaluate(
        self, experiment: Experiment, toolset: Toolset, *, strict: bool = True
    ) -> tuple[EvaluatedStep, ...]:
        return await evaluate_with(self._runner, self._toolchains, experiment, toolset, strict)

    async def capture(
        self, experiment: Experiment, toolset: Toolset, releases: Sequence[str], *, strict: bool = True
    ) -> Inputs:
        return await capture(self._runner, self._toolchains, experiment, toolset, releases, strict)

    async def missing_kinds(
        self, experiment: Experiment, toolset: Toolset, kinds: Collection[ObjectKind]
    ) -> set[ObjectKind]:
        async with self._runner.session(experiment, toolset) as session:
            cluster, known = session.lease(ClusterLease).cluster, Kinds()
            return {kind for kind in kinds if not await known.look_up(cluster, kind.api_version, kind.name)}

    async def format(self, files: Files, terraform: Release) -> Files:
        experiment = Experiment(files, (Step("command", ("fmt", "-recursive")),))
        toolset = Toolset(terraform)
        async with self._runner.session(experiment, toolset) as session:
            await CellRun(session, experiment, toolset, Mode.FAST).run()
            return {path: await session.runner.read(f"{WORK}/{path}") for path in files}

    async def together(self, work: Iterable[Awaitable[T]]) -> list[T]:
        return await asyncio.gather(*work)

    async def compute(self, function: Callable[..., T], /, *arguments: object) -> T:
        return await asyncio.to_thread(function, *arguments)
