"""What a sandbox's own programs are made of. Each runtime is one conda prefix."""

import asyncio
from pathlib import Path
from typing import NamedTuple

from bisect_service.domain.errors import Fault


class Runtime(NamedTuple):
    """A Python for a sandbox's agent, with these packages beside it."""

    title: str
    packages: tuple[str, ...]
    compiled: bool = False  # its packages are in Python, and a sandbox cannot keep what it compiles

    @property
    def specs(self) -> tuple[str, ...]:
        return ("python=3.11", *self.packages)


SHELL = Runtime("runtime", ("bash", "coreutils", "grep", "sed", "openssl"))


async def compile_packages(prefix: Path) -> None:
    """Compiles a prefix's Python packages, with none of the prefix's own path in the result."""
    options = ("-qq", "-j0", "-s", prefix, "--invalidation-mode=unchecked-hash", "-x", "/tests?/")
    compiler = await asyncio.create_subprocess_exec(
        prefix / "bin/python3",
        "-I",
        "-m",
        "compileall",
        *options,
        prefix / "lib/python3.11/site-packages",
        env={},
    )
    if await compiler.wait():
        raise Fault("the packages of a sandbox's Python could not be compiled")
