"""Finds a component's repository: a folder is read where it is, an address is cloned into the cache."""

import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from filelock import AsyncFileLock

from bisect_service.addresses import without_passwords
from bisect_service.domain.errors import Fault
from bisect_service.domain.experiment import digest_of
from bisect_service.sizes import GB
from workers.source.repository import Repository, git
from workers.toolchains.cache import Toolchains
from workers.toolchains.space import Need

_ADDRESS = re.compile(r"[\w+]+://|[\w.@-]+:")  # as git tells one from a path
_REFS = ("+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")


def is_address(place: str) -> bool:
    """Whether a repository is given by an address, and not by a path."""
    return bool(_ADDRESS.match(place))


@asynccontextmanager
async def open_repository(place: str, toolchains: Toolchains, *, fetch: bool) -> AsyncIterator[Repository]:
    """Lends the repository at a path or an address. With `fetch`, a clone is brought up to date first."""
    if not is_address(place):
        yield Repository(Path(place).expanduser())
        return
    public = without_passwords(place)
    name, clones = f"clone-{digest_of(public)[:16]}", toolchains.source
    is_new = False

    async def clone(folder: Path, scratch: Path) -> list[Path]:
        nonlocal is_new
        is_new = True
        # Git writes down the address that it is given, so that one has no password.
        signing_in = [f"--config-env=url.{place}.insteadOf=PUBLIC"] if place != public else []
        options = ("--bare", "--quiet", "--template=")
        with toolchains.reporting(f"the repository {public}"):
            await git(*signing_in, "clone", *options, "--", public, folder / "git", PUBLIC=public)
        return []

    with clones.hold(name):
        await clones.install(name, clone, Need(0, 2 * GB))
        repository = Repository(clones.folder / name / "git", is_our_clone=True)
        if fetch and not is_new:
            async with AsyncFileLock(toolchains.space.locks / f"{name}.fetch", run_in_executor=False):
                options = ("--quiet", "--prune", "--no-write-fetch-head", "--no-auto-gc")
                await git(*repository.git_options, "fetch", *options, "--", place, *_REFS)
        yield repository


def place_of(component: str, toolchains: Toolchains) -> str:
    """The path or address of a component's repository, as this worker's settings give it."""
    if place := toolchains.settings.repositories.get(component):
        return place
    raise Fault(f"this worker has no repository of {component}; list one in its TFBISECT_REPOSITORIES")
