"""Runs the real cells of generated repros, and keeps their transcripts on disk."""

import asyncio
import json
import os
import time
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from pathlib import Path

from bench.differential.generator import KUBERNETES_VERSION, PROVIDER, TERRAFORM_VERSION, Case
from bisect_service.domain.components import ETCD, KUBERNETES, TERRAFORM
from bisect_service.domain.documents import from_json, to_json
from bisect_service.domain.experiment import Mode, Pin, Release, Toolset
from bisect_service.domain.transcript import Entry, Transcript
from bisect_service.morph.predict import MODEL_REVISION
from bisect_service.repro.load import load_repro
from bisect_service.settings import Settings
from workers.runner import Runner
from workers.toolchains.cache import Toolchains

ETCD_VERSION = "3.4.16"


class Recorder:
    """Runs each cell of a generated repro once, and keeps its transcript in a folder."""

    def __init__(self, settings: Settings, folder: Path) -> None:
        self.toolchains = Toolchains(settings)
        self.runner = Runner(settings, self.toolchains)
        self._folder = folder
        self._slots = settings.slots
        self.turns = asyncio.Semaphore(settings.slots)
        self._releases: dict[str, dict[str, Release]] = {}

    async def toolset(self, case: Case, release: str) -> Toolset:
        pins = load_repro(case.files).pins
        return Toolset(
            await self._release(TERRAFORM, TERRAFORM_VERSION),
            (await self._release(PROVIDER, release),),
            await self._release(KUBERNETES, KUBERNETES_VERSION),
            await self._release(ETCD, ETCD_VERSION),
            tuple([Pin(pin.step, await self._release(PROVIDER, pin.version.text)) for pin in pins]),
        )

    def recorded(self, case: Case) -> dict[str, Transcript]:
        """The transcripts of a case that are on disk, by release."""
        files = {release: file for release, file in self._files(case).items() if file.exists()}
        return {
            release: tuple(from_json(Entry, entry) for entry in json.loads(file.read_text()))
            for release, file in files.items()
        }

    async def record(self, cases: Iterable[Case], seconds: float = float("inf")) -> bool:
        """Runs the cells that are missing, and returns whether all ran. None starts after `seconds`."""
        deadline, waiting = time.monotonic() + seconds, iter(cases)

        # A slot keeps to one repro at a time, so its cluster is seldom prepared anew.
        async def work() -> bool:
            for case in waiting:
                for release, file in self._files(case).items():
                    if not file.exists():
                        if time.monotonic() > deadline:
                            return False
                        await self._run(case, release, file)
            return True

        return all(await asyncio.gather(*(work() for _ in range(self._slots))))

    async def _run(self, case: Case, release: str, file: Path) -> None:
        experiment = load_repro(case.files).experiment
        transcript = await self.runner.run(experiment, await self.toolset(case, release), Mode.FAST)
        file.parent.mkdir(parents=True, exist_ok=True)
        partial = file.with_suffix(f".{os.getpid()}")  # another recorder may be at the same cell
        partial.write_text(json.dumps(to_json(transcript)))
        partial.replace(file)

    def inputs_file(self, case: Case) -> Path:
        """Where the model's captured inputs for a case are kept."""
        return self._files(case)[case.releases[0]].with_name(f"inputs-{MODEL_REVISION}.json")

    def _files(self, case: Case) -> dict[str, Path]:
        repro = load_repro(case.files)
        # The experiment's digest leaves out the binaries.
        binaries = [TERRAFORM_VERSION, KUBERNETES_VERSION, *(pin.version.text for pin in repro.pins)]
        folder = self._folder / "-".join([repro.experiment.digest[:24], *binaries])
        return {release: folder / f"{release}.json" for release in case.releases}

    async def _release(self, product: str, version: str) -> Release:
        if product not in self._releases:
            self._releases[product] = {each.version: each for each in await self.toolchains.releases(product)}
        return self._releases[product][version]


@asynccontextmanager
async def open_recorder(settings: Settings, folder: Path | None = None) -> AsyncIterator[Recorder]:
    recorder = Recorder(settings, folder or settings.cache / "differential")
    try:
        yield recorder
    finally:
        await recorder.runner.close()
        await recorder.toolchains.close()
