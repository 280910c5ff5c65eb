"""Builds commits into the cache. A build has no network, and no repro's sandbox has its folders."""

import asyncio
import shutil
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import asynccontextmanager
from pathlib import Path, PurePosixPath

from filelock import AsyncFileLock

from bisect_service.commits.go_module import oldest_go
from bisect_service.domain.errors import Fault
from bisect_service.domain.experiment import Release
from bisect_service.sizes import GB
from workers.agent.protocol import BUILD_CACHE, MIB, MODULES, OUTPUT, SOURCE, TOOLS, Limits
from workers.sandbox.launcher import Launcher
from workers.source import go
from workers.source.chains import compiled_blobs
from workers.source.repositories import open_repository, place_of
from workers.source.repository import Repository
from workers.toolchains.cache import Toolchains
from workers.toolchains.integrity import is_trusted
from workers.toolchains.layout import folder_name, programs_of
from workers.toolchains.space import Need

# The AWS provider's compiler and linker take several gigabytes. Their files are on disk, and not in scratch.
BUILD_LIMITS = Limits(memory=16384 * MIB, processes=4096)
MAX_BUILD_SECONDS = 2 * 3600
_NEED = Need(GB // 2, 4 * GB)  # the source, Go's work folder and the program, and what Go's caches gain
_SHARED = ("go-modules", "go-build")


class Builder:
    """Makes one build at a time on a machine, since two would compile the same libraries twice."""

    def __init__(self, toolchains: Toolchains, launcher: Launcher) -> None:
        self._toolchains = toolchains
        self._launcher = launcher

    async def ensure(self, release: Release) -> Path:
        """Builds a commit unless its content has been built, and returns the program.

        Raises DoesNotBuild, or another Fault for what is not the commit's own.
        """
        tools, name = self._toolchains.tools, folder_name(release)
        [(program, _)] = programs_of(release)

        async def build(folder: Path, scratch: Path) -> list[Path]:
            scratch.mkdir(0o700)  # so that no other user reaches the folders in it, which anyone may write
            built = await self._build(release, scratch)
            await asyncio.to_thread(shutil.copyfile, built, folder / program)
            (folder / program).chmod(0o755)
            return [folder / program]

        if not is_trusted(tools.folder / name):
            tools.create()
            async with AsyncFileLock(self._toolchains.space.locks / "building", run_in_executor=False):
                await tools.install(name, build, _NEED)
        return tools.folder / name / program

    async def _build(self, release: Release, scratch: Path) -> Path:
        assert release.commit
        source, output = scratch / "source", scratch / "output"
        async with self._repository_with(release.product, release.commit) as repository:
            blobs = await compiled_blobs(repository, release.commit)
            contents = await repository.read(list(blobs.values()))
        if "go.mod" not in blobs:
            raise go.DoesNotBuild("it has no go.mod")
        await asyncio.to_thread(_write_source, source, blobs, contents)
        needed = oldest_go((source / "go.mod").read_text(errors="replace"))
        async with (
            self._toolchains.holding_go(*needed) as go_root,
            self._go_caches() as (modules, build_cache),
        ):
            if "vendor/modules.txt" not in blobs:
                with self._toolchains.reporting("Go modules"):
                    await go.download_modules(go_root, source, modules, scratch)
            output.mkdir()
            output.chmod(0o777)
            inside = f"{TOOLS}/{go_root.relative_to(self._toolchains.tools.folder)}"
            read_only, writable = (
                {SOURCE: source, MODULES: modules},
                {BUILD_CACHE: build_cache, OUTPUT: output},
            )
            await self._compile(*go.build_command(inside, release.product), read_only, writable)
        return output / go.PROGRAM

    async def _compile(
        self,
        argv: list[str],
        environment: dict[str, str],
        read_only: Mapping[str, Path],
        writable: Mapping[str, Path],
    ) -> None:
        runner = self._launcher.start_builder(BUILD_LIMITS, read_only, writable)
        try:
            await runner.begin({})
            ran = await runner.run(argv, environment, MAX_BUILD_SECONDS)
        finally:
            runner.sandbox.close()
            await asyncio.wait([runner.sandbox.life])  # its folders are about to go
        if ran.exit_code is None:
            raise Fault(f"the build took more than {MAX_BUILD_SECONDS} s")
        if ran.exit_code:
            raise go.failure_of(ran.exit_code, ran.output)

    @asynccontextmanager
    async def _repository_with(self, component: str, commit: str) -> AsyncIterator[Repository]:
        """Another worker may have listed the commit, from a clone that is newer than this one's."""
        place = place_of(component, self._toolchains)
        async with open_repository(place, self._toolchains, fetch=False) as repository:
            is_there = await repository.commit_at(commit) is not None
        async with open_repository(place, self._toolchains, fetch=not is_there) as repository:
            yield repository

    @asynccontextmanager
    async def _go_caches(self) -> AsyncIterator[tuple[Path, Path]]:
        """Holds Go's cache of modules and its cache of compiled packages. Each is evicted whole."""

        async def empty(folder: Path, scratch: Path) -> list[Path]:
            (folder / "cache").mkdir()
            return []

        part = self._toolchains.source
        with part.hold(_SHARED[0]), part.hold(_SHARED[1]):
            for name in _SHARED:
                await part.install(name, empty, Need(0, 0))
                (part.folder / name).chmod(0o700)
                (part.folder / name / "cache").chmod(0o777)
            yield part.folder / _SHARED[0] / "cache", part.folder / _SHARED[1] / "cache"


def _write_source(folder: Path, paths: Iterable[str], contents: Iterable[bytes]) -> None:
    """Writes the files so that the sandbox's user can read them, whatever the umask."""
    for path, content in zip(paths, contents, strict=True):
        if ".." in PurePosixPath(path).parts or path.startswith("/"):
            raise go.DoesNotBuild(f"its file {path!r} leads out of the repository")
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content)
    for written in (folder, *folder.rglob("*")):
        written.chmod(0o755)
