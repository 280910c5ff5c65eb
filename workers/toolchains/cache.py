"""Release lists and binaries, fetched on demand and kept."""

import asyncio
import json
import platform
import random
import re
import shutil
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, asynccontextmanager, contextmanager, suppress
from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path
from urllib.parse import urlsplit

from bisect_service.addresses import without_passwords
from bisect_service.domain.components import OPENTOFU, TERRAFORM, component
from bisect_service.domain.errors import Fault, InputError, NoSandbox
from bisect_service.domain.experiment import Release, Toolset, digest_of
from bisect_service.domain.revisions import revision
from bisect_service.domain.versions import is_lacking
from bisect_service.release_lists import FULL_RELEASE
from bisect_service.settings import REGISTRY_HOSTS, Settings
from workers.platform import PLATFORM
from workers.toolchains import estimates
from workers.toolchains.cache_dir import Build, CacheDir
from workers.toolchains.conda import CondaChannel
from workers.toolchains.disk import size_of
from workers.toolchains.integrity import current_stamps, is_trusted, save_json, sha256_of
from workers.toolchains.layout import folder_name, programs_of
from workers.toolchains.local import check_executable
from workers.toolchains.runtimes import SHELL, Runtime, compile_packages
from workers.toolchains.source import ReleaseSource
from workers.toolchains.space import CacheSpace, Need, NoRoom

LIST_LIFETIME_SECONDS = 3600
# With a list at hand, a source that does not answer is not worth waiting for.
MAX_RELIST_SECONDS = 10
MAX_ROOM_WAIT_SECONDS = 900
_ROOM_PAUSE_SECONDS = (0.2, 1)

# Not a pre-release: init would refuse such a provider unless the repro pinned it.
_LOCAL_VERSION = re.compile(FULL_RELEASE.pattern + r"(\+[0-9a-z.-]{1,64})?")

OnProgress = Callable[[Sequence[str]], None]
_Lister = Callable[[ReleaseSource, str, str], Awaitable[list[Release]]]


class Toolchains:
    """Lists releases and fetches their programs, through the cache."""

    def __init__(self, settings: Settings, on_progress: OnProgress | None = None) -> None:
        """`on_progress` is told what is being fetched, whenever that changes."""
        self.settings = settings
        self._on_progress = on_progress
        self._fetching: list[str] = []
        self._installs: dict[str, asyncio.Task[None]] = {}
        self._listed_by: dict[tuple[str, str], ReleaseSource] = {}  # by product and engine
        self._adopted = ExitStack()
        self.space = CacheSpace(settings.cache, settings.cache_limit)
        self.tools = CacheDir(self.space, "tools", evictable=True)
        self.support = CacheDir(self.space, "support", evictable=False)  # idle sandboxes run from it
        self.source = CacheDir(self.space, "source", evictable=True)  # clones, and the caches of Go

    @property
    def tools_dir(self) -> Path:
        """The folder of all fetched releases, which every sandbox mounts."""
        self.tools.create()
        return self.tools.folder

    async def releases(
        self, product: str, engine: str = TERRAFORM, needed: Sequence[str] = ()
    ) -> list[Release]:
        """Lists a product's releases for `engine` to run, oldest first.

        When the source cannot be reached, the last saved list serves. With both sources, a provider is
        listed by its registry if the channel lacks one of the `needed` versions or constraints.
        """
        return await self._list(product, engine, needed, self._recent_list)

    async def list_afresh(
        self, product: str, engine: str = TERRAFORM, needed: Sequence[str] = ()
    ) -> list[Release]:
        """Asks the source for a product's releases, and saves the list."""
        return await self._list(product, engine, needed, self._new_list)

    def is_complete(self, product: str, engine: str = TERRAFORM) -> bool:
        """Whether a version that `releases` skipped was never released."""
        source = self._listed_by.get((product, engine), self._first_source)
        return product not in self.settings.releases and source.is_complete(product, engine)

    def fetch_size(self, release: Release) -> int:
        """Estimates the bytes that fetching a release adds to the cache: 0 if it is there already."""
        if (self.tools.folder / folder_name(release)).is_dir():
            return 0
        return estimates.unpacked_size(release)

    def size_of(self, release: Release) -> int:
        """The bytes of a fetched release's programs."""
        return size_of(self.tools.folder / folder_name(release))

    def for_cell(self, toolset: Toolset) -> Toolset:
        """Returns the toolset to fetch and run.

        A cell with OpenTofu in it takes nothing from the Terraform Registry.
        """
        if all(release.product != OPENTOFU for release in toolset.releases):
            return toolset

        def allowed(release: Release) -> Release:
            return self._source_of(release).for_opentofu(release)

        pins = tuple(replace(pin, release=allowed(pin.release)) for pin in toolset.pins)
        return replace(toolset, providers=tuple(map(allowed, toolset.providers)), pins=pins)

    async def adopt(self, path: Path, product: str, version: str) -> Release:
        """Copies a local build of Terraform, OpenTofu or a provider into the cache.

        It could not be fetched again, so it is held there until `close`.
        """
        if not _LOCAL_VERSION.fullmatch(version):
            raise InputError(f"{version!r} is not a version for a local build, such as 1.2.3+local")
        try:
            check_executable(path)
            release = Release(product, version, await asyncio.to_thread(sha256_of, path), url="")
            size = path.stat().st_size
        except OSError as error:
            raise InputError(f"{path} cannot be read: {error.strerror}") from error

        async def build(folder: Path, scratch: Path) -> list[Path]:
            [(name, _)] = programs_of(release)
            await asyncio.to_thread(shutil.copyfile, path, folder / name)
            if await asyncio.to_thread(sha256_of, folder / name) != release.sha256:
                raise InputError(f"{path} changed while it was being copied")
            (folder / name).chmod(0o755)
            return [folder / name]

        self._adopted.enter_context(self.tools.hold(folder_name(release)))
        await self._ensure(self.tools, folder_name(release), str(path), build, Need(size, size))
        return release

    async def ensure(self, release: Release) -> Path:
        """Fetches a release unless it is in the cache, and returns the folder that holds its programs."""
        title = f"{release.product} {release.version}"

        async def build(folder: Path, scratch: Path) -> list[Path]:
            if release.commit:
                raise Fault(f"the build of {title} has left the cache")
            if not release.url:
                raise Fault(
                    f"the local build of {title} is not in this machine's cache, or is damaged there; "
                    "run the command that names it again"
                )
            await self._source_of(release).unpack(release, scratch)
            return [
                _find(scratch, pattern, release).rename(folder / name)
                for name, pattern in programs_of(release)
            ]

        return await self._ensure(self.tools, folder_name(release), title, build, estimates.need_of(release))

    @asynccontextmanager
    async def holding(self, releases: Iterable[Release]) -> AsyncIterator[None]:
        """Fetches releases, and keeps them from being evicted or pruned while the block runs.

        It waits while other cells hold the room that they need. Raises Fault if one changes meanwhile.
        """

        async def stamped(release: Release) -> tuple[Path, object]:
            folder = await self.ensure(release)
            return folder, current_stamps(folder)

        held = list(releases)
        names = set(map(folder_name, held))
        deadline = time.monotonic() + MAX_ROOM_WAIT_SECONDS
        with ExitStack() as holds:
            while True:
                for name in names:
                    holds.enter_context(self.tools.hold(name))
                try:
                    before = await asyncio.gather(*map(stamped, held))
                    break
                except NoRoom as no_room:
                    if not no_room.could_pass(keeping=names) or time.monotonic() > deadline:
                        raise
                holds.close()  # or two cells could wait for each other
                await asyncio.sleep(random.uniform(*_ROOM_PAUSE_SECONDS))
            yield
            for folder, stamps in before:
                if stamps is None or current_stamps(folder) != stamps:
                    raise Fault(f"{folder.name} changed in the cache while it was in use")

    async def runtime(self, runtime: Runtime = SHELL) -> Path:
        """Returns the conda prefix that gives a sandbox its Python and its programs, fetched if need be."""
        return await self._prefix(runtime.title, runtime.specs, compiled=runtime.compiled)

    @asynccontextmanager
    async def holding_go(self, minor: int, patch: int) -> AsyncIterator[Path]:
        """Fetches the newest Go 1.`minor`, no older than its `patch`, and holds it. Yields its root."""
        name, spec = f"go-1.{minor}-from-{patch}", f"go-nocgo>=1.{minor}.{patch},<1.{minor + 1}"

        async def build(folder: Path, scratch: Path) -> list[Path]:
            await self._channel.install_programs([spec], folder, scratch)
            if not (folder / "go/bin/go").exists():  # some packages keep the program outside the root
                (folder / "go/bin").mkdir(exist_ok=True)
                (folder / "go/bin/go").symlink_to("../../bin/go")
            return [(folder / "go/bin/go").resolve(), *folder.glob("go/pkg/tool/*/*")]

        with self.tools.hold(name):
            yield await self._ensure(self.tools, name, f"Go 1.{minor}", build, estimates.UNKNOWN_NEED) / "go"

    async def bubblewrap(self) -> Path:
        """Returns the bubblewrap program, fetched if need be."""
        return await self._prefix("bubblewrap", ("bubblewrap",)) / "bin/bwrap"

    async def close(self) -> None:
        for install in self._installs.values():
            install.cancel()
        await asyncio.gather(*self._installs.values(), return_exceptions=True)
        self._adopted.close()

    @cached_property
    def _channel(self) -> CondaChannel:
        """The conda channel, which gives the sandbox its programs whichever source gives the releases."""
        _check_machine()
        return CondaChannel(self.settings.channel, self.settings.cache / "index")

    @cached_property
    def _official(self) -> ReleaseSource:
        from workers.toolchains.official.hosts import OfficialHosts

        _check_machine()
        return OfficialHosts(self.settings)

    @property
    def _first_source(self) -> ReleaseSource:
        return self._official if self.settings.source == "official" else self._channel

    def _source_of(self, release: Release) -> ReleaseSource:
        if self.settings.source == "both" and urlsplit(release.url).netloc in REGISTRY_HOSTS.values():
            return self._official
        return self._first_source

    async def _list(
        self, product: str, engine: str, needed: Sequence[str], list_from: _Lister
    ) -> list[Release]:
        """Lists a product at one source. A channel that cannot list it raises, so no registry is asked."""
        source = self._first_source
        found = await list_from(source, product, engine)
        may_use_registry = self.settings.source == "both" and component(product).is_provider
        if may_use_registry and await self._channel_lacks_provider(found):
            source = self._official
            found = await list_from(source, product, engine)
        self._listed_by[product, engine] = source  # before the next lines, whose list is for one job only
        labels = [release.label for release in found]
        if may_use_registry and source is self._channel and any(is_lacking(text, labels) for text in needed):
            # Every release comes from there, so that no finding is a difference between two builders.
            found = await list_from(self._official, product, engine)
        return self._allowed(product, found)

    async def _channel_lacks_provider(self, listed: Sequence[Release]) -> bool:
        """Whether the channel has no package of a provider's name, or only another author's."""
        if not listed:
            return True
        try:
            # The oldest package is the smallest, and stays the oldest.
            return await self._channel.is_by_another_author(listed[0])
        except Fault:
            return False  # a filled cache still serves, and every download checks its author

    async def _recent_list(self, source: ReleaseSource, product: str, engine: str) -> list[Release]:
        saved = self._saved_list(source, product, engine)
        try:
            known = [Release(**release) for release in json.loads(saved.read_bytes())]
        except (OSError, ValueError):
            return await self._new_list(source, product, engine)
        if time.time() - saved.stat().st_mtime > LIST_LIFETIME_SECONDS:
            with suppress(Fault, TimeoutError):
                return await asyncio.wait_for(self._new_list(source, product, engine), MAX_RELIST_SECONDS)
        return known

    async def _new_list(self, source: ReleaseSource, product: str, engine: str) -> list[Release]:
        with self.reporting("the list of releases"):
            found = await source.releases(product, engine)
        found.sort(key=lambda release: revision(release.label))
        saved = self._saved_list(source, product, engine)
        with suppress(OSError):  # a full disk costs only the next listing
            saved.parent.mkdir(parents=True, exist_ok=True)
            save_json(saved, [asdict(release) for release in found])
        return found

    def _allowed(self, product: str, releases: list[Release]) -> list[Release]:
        """Keeps the releases that TFBISECT_RELEASES allows.

        Saved lists stay whole, since other commands share them.
        """
        versions = self.settings.releases.get(product)
        return [release for release in releases if versions is None or release.version in versions]

    def _saved_list(self, source: ReleaseSource, product: str, engine: str) -> Path:
        key: list[object] = [without_passwords(self.settings.channel), product]
        if source is not self._channel:
            key = [self.settings.mirrors, product, engine if "/" in product else None]
        return self.settings.cache / "lists" / f"{digest_of(key)[:24]}.json"

    async def _prefix(self, title: str, specs: Sequence[str], *, compiled: bool = False) -> Path:
        async def build(folder: Path, scratch: Path) -> list[Path]:
            await self._channel.install_programs(specs, folder, scratch)
            if compiled:
                await compile_packages(folder)
            return _programs_and_libraries(folder)

        name = f"{title.lower().replace(' ', '-')}-{digest_of(specs)[:12]}"
        return await self._ensure(self.support, name, f"the sandbox's {title}", build, estimates.UNKNOWN_NEED)

    async def _ensure(self, cache_dir: CacheDir, name: str, title: str, build: Build, need: Need) -> Path:
        async def reported_build(folder: Path, scratch: Path) -> list[Path]:
            # Only here is anything fetched: a folder that is just verified again needs no build.
            with self.reporting(title):
                return await build(folder, scratch)

        async def install() -> None:
            try:
                await cache_dir.install(name, reported_build, need)
            finally:
                del self._installs[name]

        if not is_trusted(cache_dir.folder / name):
            if name not in self._installs:
                self._installs[name] = asyncio.create_task(install())
                # Every waiter may have gone by the time it fails.
                self._installs[name].add_done_callback(lambda task: task.cancelled() or task.exception())
            await asyncio.shield(self._installs[name])
        return cache_dir.folder / name

    @contextmanager
    def reporting(self, title: str) -> Iterator[None]:
        """Tells whoever follows the progress that this is being fetched, while the block runs."""
        report = self._on_progress or (lambda titles: None)
        self._fetching.append(title)
        report(tuple(dict.fromkeys(self._fetching)))
        try:
            yield
        finally:
            self._fetching.remove(title)
            report(tuple(dict.fromkeys(self._fetching)))


def _check_machine() -> None:
    if (platform.system(), platform.machine()) != (PLATFORM.system, PLATFORM.machine):
        supported = f"{PLATFORM.processor} {PLATFORM.system}"
        raise NoSandbox(f"cells run on {supported} only; use --server with a service on such a machine")


def _programs_and_libraries(prefix: Path) -> list[Path]:
    found = (*prefix.glob("bin/*"), *prefix.glob("lib/*.so*"))
    return [path for path in found if path.is_file() and not path.is_symlink()]


def _find(package: Path, pattern: str, release: Release) -> Path:
    files = [path for path in package.rglob(pattern) if path.is_file() and not path.is_symlink()]
    if not files:
        raise Fault(f"the package of {release.product} {release.version} holds no {pattern}")
    program = max(files, key=lambda path: path.stat().st_size)
    program.chmod(0o755)
    return program
