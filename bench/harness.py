"""Timing the real command, and measuring the memory of all that it starts."""

import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")
PROGRAM = Path(sys.executable).with_name("tfbisect")


def timed(work: Callable[[], T]) -> tuple[float, T]:
    started = time.perf_counter()
    result = work()
    return time.perf_counter() - started, result


class Installation:
    """The command with a database of its own."""

    def __init__(self, home: str, **settings: str) -> None:
        chosen = {"home": home, **settings}
        self.environment = os.environ | {f"TFBISECT_{name.upper()}": value for name, value in chosen.items()}

    def __call__(self, *arguments: str | Path) -> Any:
        ran = subprocess.run(
            [PROGRAM, *arguments, "--json"], env=self.environment, capture_output=True, text=True
        )
        if ran.returncode:
            raise RuntimeError(ran.stderr)
        return json.loads(ran.stdout)

    @contextmanager
    def running(self, *arguments: str) -> Iterator[subprocess.Popen[str]]:
        pipes: dict[str, Any] = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        with subprocess.Popen([PROGRAM, *arguments], env=self.environment, text=True, **pipes) as process:
            try:
                yield process
            finally:
                process.terminate()

    @contextmanager
    def serving(self, *options: str) -> Iterator[str]:
        with self.running("serve", "--port", "0", *options) as server:
            assert server.stdout
            yield server.stdout.readline().split()[-1]


@contextmanager
def new_installation(**settings: str) -> Iterator[Installation]:
    with tempfile.TemporaryDirectory() as home:
        yield Installation(home, **settings)


def peak_memory(work: Callable[[], object]) -> float:
    """The most megabytes, as proportional set size, held at once by processes started meanwhile.

    Containers are not our descendants, so this needs an otherwise idle machine.
    """
    before, peak, done = set(Path("/proc").glob("[0-9]*")), 0.0, threading.Event()

    def sample() -> None:
        nonlocal peak
        while not done.wait(0.1):
            peak = max(peak, sum(map(resident_megabytes, set(Path("/proc").glob("[0-9]*")) - before)))

    sampler = threading.Thread(target=sample)
    sampler.start()
    try:
        work()
    finally:
        done.set()
        sampler.join()
    return peak


def resident_megabytes(process: Path) -> float:
    with suppress(OSError, IndexError):
        return int((process / "smaps_rollup").read_text().split("\nPss:")[1].split()[0]) / 1000
    return 0
