"""`bisect --quick` on an AWS example, beside a script that halves with a plain init and a new moto each time.

From the top folder, on an idle machine: python -m bench.aws [EXAMPLE]

The script's runs are in a bubblewrap sandbox too, since no cloud provider may run outside one. Both sides run
once before they are timed, which fetches what they need. That can be more than the cache's default limit.
"""

import argparse
import asyncio
from dataclasses import replace

from bench.baseline import halving
from bench.harness import new_installation, peak_memory, timed
from bench.speed import BISECT, cold
from bisect_service.domain.experiment import Mode, Release
from bisect_service.domain.options import JobOptions
from bisect_service.outcome.parsed_run import parse_run
from bisect_service.planners.registry import resolve_releases
from bisect_service.planners.reported_releases import components_of
from bisect_service.repro.files.folder import read_folder
from bisect_service.repro.load import load_repro
from bisect_service.resources import example_folder
from bisect_service.settings import SANDBOXES, Settings
from workers.runner import Runner
from workers.toolchains.cache import Toolchains


class Script:
    """Serial halving on each side of the reported release."""

    def __init__(self, example: str) -> None:
        self._settings = replace(Settings.from_environment(), sandbox="bubblewrap", slots=1)
        self._repro = load_repro(read_folder(example_folder(example))[0])
        toolchains = Toolchains(self._settings)
        catalog = {each: asyncio.run(toolchains.releases(each)) for each in components_of(self._repro)}
        space = resolve_releases(self._repro, JobOptions("bisect", axis="provider"), catalog)
        self._reported, self._line = space.candidates[0], space.axes["provider"]

    def bisect(self) -> int:
        reported = self._line.index(self._reported.providers[0])
        return halving(len(self._line), reported, lambda index: asyncio.run(self._is_bad(self._line[index])))

    async def _is_bad(self, provider: Release) -> bool:
        toolchains, repro = Toolchains(self._settings), self._repro
        runner = Runner(self._settings, toolchains)
        try:
            transcript = await runner.run(repro.experiment, self._reported.with_release(provider), Mode.PLAIN)
        finally:
            await runner.close()
            await toolchains.close()
        return bool(parse_run(transcript, repro.symptom, ()).sightings)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("example", nargs="?", default="aws-table-ttl-cannot-be-disabled")
    parser.add_argument(
        "--fetched", action="store_true", help="the binaries are there, so skip the first runs"
    )
    arguments = parser.parse_args()
    script, command = Script(arguments.example), ("bisect", f"example:{arguments.example}", *BISECT)
    if not arguments.fetched:
        script.bisect()
    with new_installation() as tfbisect:
        print(f"peak memory: {peak_memory(lambda: tfbisect(*command)):.0f} MB", flush=True)
    baseline, runs = timed(script.bisect)
    print(f"script: {baseline:.1f} s, {runs} runs", flush=True)
    for sandbox in SANDBOXES:
        seconds, result = cold(sandbox, *command)
        print(f"{sandbox}: {seconds:.1f} s ({baseline / seconds:.1f}x), {result['runs']} runs", flush=True)


if __name__ == "__main__":
    main()
