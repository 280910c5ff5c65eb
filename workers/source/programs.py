"""Runs git and Go on the host."""

import asyncio
import os
import signal
from asyncio.subprocess import PIPE
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from bisect_service.domain.errors import Fault

MAX_SECONDS = 3600  # a first clone or download may be of gigabytes


class Ran(NamedTuple):
    """What a program did."""

    status: int
    output: bytes
    errors: str


async def run_program(
    argv: Sequence[str | Path], environment: Mapping[str, str], folder: Path | None = None, given: bytes = b""
) -> Ran:
    """Runs a program with `given` as its input. All that it started ends with it, also on cancellation."""
    try:
        process = await asyncio.create_subprocess_exec(
            *argv, cwd=folder, env=environment, stdin=PIPE, stdout=PIPE, stderr=PIPE, start_new_session=True
        )
    except FileNotFoundError as error:
        raise Fault(f"{Path(argv[0]).name} could not be started, and commits need it: {error}") from error
    try:
        output, errors = await asyncio.wait_for(process.communicate(given), MAX_SECONDS)
    except TimeoutError:
        raise Fault(f"{Path(argv[0]).name} took more than {MAX_SECONDS} s") from None
    finally:
        if process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            await process.wait()
    return Ran(await process.wait(), output, errors.decode(errors="replace").strip())
