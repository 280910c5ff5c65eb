"""Release lists and binaries, fetched on demand and kept."""

import asyncio
import json
import platform
import time
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from bisect_service.errors import Fault, NoSandbox
from bisect_service.experiment import ETCD, KUBERNETES, OPENTOFU, TERRAFORM, Release, digest_of
from bisect_service.settings import Settings
from bisect_service.versions import sort_key
from workers.toolchains.shelf import Shelf

if TYPE_CHECKING:
    from workers.toolchains.conda import CondaChannel

LIST_LIFETIME_SECONDS = 3600
# With a list at hand, a channel that does not answer is not worth waiting for.
_RELIST_SECONDS = 10

_PROGRAMS = {
    TERRAFORM: ("terraform",),
    OPENTOFU: ("tofu",),
    KUBERNETES: ("kube-apiserver", "kube-controller-manager"),
    ETCD: ("etcd",),
}
_RUNTIME = ("python=3.11", "bash", "coreutils", "grep", "sed", "openssl")

OnProgress = Callable[[Sequence[str]], None]


class Toolchains:
    def __init__(self, settings: Settings, on_progress: OnProgress | None = None) -> None:
        """`on_progress` is told what is being fetched, whenever that changes."""
        self._settings = settings
        self._on_progress = on_progress
        self._fetching: list[str] = []
        self._installs: dict[str, asyncio.Task[None]] = {}
        self.tools = Shelf(settings.cache, "tools")
        self.support = Shelf(settings.cache, "support")

    @property
    def tools_dir(self) -> Path:
        self.tools.create()
        return self.tools.folder

    async def releases(self, product: str) -> list[Release]:
        """Oldest first. When the channel cannot be reached, the last list serves."""
        saved = self._saved_list(product)
        try:
            known = [Release(**release) for release in json.loads(saved.read_bytes())]
        except (OSError, ValueError):
            return await self.list_afresh(product)
        if time.time() - saved.stat().st_mtime > LIST_LIFETIME_SECONDS:
            with suppress(Fault, TimeoutError):
                return await asyncio.wait_for(self.list_afresh(product), _RELIST_SECONDS)
        return known

    async def list_afresh(self, product: str) -> list[Release]:
        with self._reporting("the list of releases"):
            found = sorted(await self._source.releases(product), key=lambda release: sort_key(release.label))
        saved = self._saved_list(product)
        with suppress(OSError):  # a full disk costs only the next listing
            saved.parent.mkdir(parents=True, exist_ok=True)
            partial = saved.with_suffix(f".{uuid.uuid4().hex}")
            partial.write_text(json.dumps([asdict(release) for release in found]))
            partial.replace(saved)
        return found

    async def ensure(self, release: Release) -> Path:
        """A folder that holds the release's programs."""

        async def build(folder: Path, scratch: Path) -> list[Path]:
            await self._source.unpack(release, scratch)
            return [
                _find(scratch, pattern, release).rename(folder / name) for name, pattern in _programs(release)
            ]

        title = f"{release.product} {release.version}"
        return await self._ensure(self.tools, _folder_name(release), title, build)

    @asynccontextmanager
    async def holding(self, releases: Iterable[Release]) -> AsyncIterator[None]:
        """Keeps `tfbisect cache prune` from taking these away."""
        async with AsyncExitStack() as stack:
            for release in releases:
                await stack.enter_async_context(self.tools.hold(_folder_name(release)))
            yield

    async def runtime(self) -> Path:
        """The prefix that gives a sandbox its Python and its shell."""
        return await self._prefix("runtime", _RUNTIME, "python3")

    async def bubblewrap(self) -> Path:
        return await self._prefix("bubblewrap", ("bubblewrap",), "bwrap") / "bin/bwrap"

    async def close(self) -> None:
        for install in self._installs.values():
            install.cancel()
        await asyncio.gather(*self._installs.values(), return_exceptions=True)

    @cached_property
    def _source(self) -> "CondaChannel":
        from workers.toolchains.conda import CondaChannel

        if (platform.system(), platform.machine()) != ("Linux", "x86_64"):
            raise NoSandbox("cells run on x86-64 Linux only; use --server with a service on such a machine")
        return CondaChannel(self._settings.channel, self._settings.cache / "index")

    def _saved_list(self, product: str) -> Path:
        return self._settings.cache / "lists" / f"{digest_of([self._settings.channel, product])[:24]}.json"

    async def _prefix(self, title: str, specs: Sequence[str], program: str) -> Path:
        async def build(folder: Path, scratch: Path) -> list[Path]:
            await self._source.install_programs(specs, folder, scratch)
            return [folder / "bin" / program]

        name = f"{title}-{digest_of(specs)[:12]}"
        return await self._ensure(self.support, name, f"the sandbox's {title}", build)

    async def _ensure(
        self, shelf: Shelf, name: str, title: str, build: Callable[[Path, Path], Awaitable[list[Path]]]
    ) -> Path:
        async def install() -> None:
            try:
                with self._reporting(title):
                    await shelf.install(name, build)
            finally:
                del self._installs[name]

        if not shelf.is_intact(name):
            if name not in self._installs:
                self._installs[name] = asyncio.create_task(install())
                # Every waiter may have gone by the time it fails.
                self._installs[name].add_done_callback(lambda task: task.cancelled() or task.exception())
            await asyncio.shield(self._installs[name])
        return shelf.folder / name

    @contextmanager
    def _reporting(self, title: str) -> Iterator[None]:
        report = self._on_progress or (lambda titles: None)
        self._fetching.append(title)
        report(tuple(dict.fromkeys(self._fetching)))
        try:
            yield
        finally:
            self._fetching.remove(title)
            report(tuple(dict.fromkeys(self._fetching)))


def _folder_name(release: Release) -> str:
    return f"{release.product.replace('/', '-')}-{release.version}-{release.sha256[:12]}"


def _programs(release: Release) -> list[tuple[str, str]]:
    """Each program's name in the cache, and a pattern for it in a package, where layouts vary."""
    if release.product in _PROGRAMS:
        return [(name, name) for name in _PROGRAMS[release.product]]
    stem = f"terraform-provider-{release.product.rpartition('/')[2]}"
    return [(f"{stem}_v{release.version}", f"{stem}*")]


def _find(package: Path, pattern: str, release: Release) -> Path:
    files = [path for path in package.rglob(pattern) if path.is_file() and not path.is_symlink()]
    if not files:
        raise Fault(f"the package of {release.product} {release.version} holds no {pattern}")
    program = max(files, key=lambda path: path.stat().st_size)
    program.chmod(0o755)
    return program
