"""The cache's folders: each appears whole or not at all, and is not removed while a cell uses it."""

import asyncio
import errno
import fcntl
import shutil
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from bisect_service.domain.errors import Fault
from workers.toolchains.disk import size_of
from workers.toolchains.integrity import INTEGRITY_FILE, is_trusted, last_use, record_integrity, verify_again
from workers.toolchains.space import CacheSpace, Need

_FULL_BYTES = 1 << 20

Build = Callable[[Path, Path], Awaitable[list[Path]]]


@dataclass(frozen=True)
class CachedFolder:
    """One installed folder, as `tfbisect cache` lists it."""

    name: str
    bytes: int
    last_used: float


class CacheDir:
    """One part of the cache, such as its tools. Several processes may use it at once."""

    def __init__(self, space: CacheSpace, name: str, *, evictable: bool) -> None:
        """Whoever uses a folder of an `evictable` part must `hold` it."""
        self.folder = space.cache / name
        self.evictable = evictable
        self._space = space
        space.parts.append(self)

    def create(self) -> None:
        for folder in (self.folder, self._space.locks, self._space.staging):
            folder.mkdir(parents=True, exist_ok=True)
        self.folder.chmod(0o755)

    async def install(self, name: str, build: Build, need: Need) -> None:
        """Builds the named folder, unless a sound one is there.

        `build(folder, scratch)` fills the folder and returns the programs in it. Room for what it will
        `need` is made first.
        """
        from filelock import AsyncFileLock

        staging = self._space.staging / name
        with _writing(name):
            self.create()
            async with AsyncFileLock(self._space.install_lock(name), run_in_executor=False):
                if is_trusted(self.folder / name) or await asyncio.to_thread(
                    verify_again, self.folder / name
                ):
                    return
                # A cancelled download can go on writing for a moment, so no attempt reuses a folder.
                attempt = staging / str(time.time_ns())
                folder = attempt / "folder"
                try:
                    await asyncio.to_thread(shutil.rmtree, staging, ignore_errors=True)  # of a killed install
                    folder.mkdir(parents=True)
                    granted = await self._space.claim(name, need)
                    programs = await build(folder, attempt / "scratch")
                    await asyncio.to_thread(_seal, folder, attempt / "scratch", programs)
                    if (size := await asyncio.to_thread(size_of, folder)) > granted:
                        await self._space.claim_more(name, size)
                    if (self.folder / name).exists():
                        (self.folder / name).rename(attempt / "damaged")
                    folder.rename(self.folder / name)
                except Fault as fault:
                    # rattler reports a full disk as a failed download.
                    if shutil.disk_usage(staging).free < _FULL_BYTES:
                        raise _full(name) from fault
                    raise
                finally:
                    await asyncio.to_thread(shutil.rmtree, staging, ignore_errors=True)

    @contextmanager
    def hold(self, name: str) -> Iterator[None]:
        """Keeps a folder from being removed. Any number of processes may hold a folder at once."""
        with ExitStack() as stack:
            with _writing(name):
                self.create()
                stack.enter_context(self._use_lock(name, fcntl.LOCK_SH))
            yield

    def items(self) -> list[CachedFolder]:
        """Measures each folder. This blocks."""
        return [
            CachedFolder(folder.name, size_of(folder), last_use(folder))
            for folder in sorted(self.folder.glob("*/"))
        ]

    def is_in_use(self, name: str) -> bool:
        with self._sole_use(name) as is_free:
            return not is_free

    def remove(self, name: str) -> bool:
        """Removes a folder. Returns False, and removes nothing, if the folder is in use."""
        with self._sole_use(name) as is_free:
            if is_free:
                (self.folder / name / INTEGRITY_FILE).unlink(missing_ok=True)
                shutil.rmtree(self.folder / name, ignore_errors=True)
            return is_free

    @contextmanager
    def _sole_use(self, name: str) -> Iterator[bool]:
        """Keeps everyone else from a folder and yields True, unless it is held or being installed."""
        from filelock import FileLock, Timeout

        self.create()
        with ExitStack() as locks:
            try:
                locks.enter_context(FileLock(self._space.install_lock(name), timeout=0))
                locks.enter_context(self._use_lock(name, fcntl.LOCK_EX | fcntl.LOCK_NB))
                is_free = True
            except (Timeout, BlockingIOError):
                is_free = False
            yield is_free

    @contextmanager
    def _use_lock(self, name: str, operation: int) -> Iterator[None]:
        with (self._space.locks / f"{name}.use").open("w") as lock:
            fcntl.flock(lock, operation)
            yield


@contextmanager
def _writing(name: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise _full(name) from error
        raise Fault(f"could not write {name} to the cache: {error}") from error


def _full(name: str) -> Fault:
    return Fault(f"the cache's disk is too full for {name}; make room, as with `tfbisect cache prune`")


def _seal(folder: Path, scratch: Path, programs: list[Path]) -> None:
    """Makes a built folder readable by sandboxes, and records the digests of its programs."""
    # Removing a hard link to a program, like changing its mode, would move its stamp.
    shutil.rmtree(scratch, ignore_errors=True)
    # Sandboxes read these as another user, whatever the umask was.
    for path in (folder, *folder.rglob("*")):
        if not path.is_symlink():
            path.chmod(0o755 if path.stat().st_mode & 0o100 else 0o644)
    record_integrity(folder, programs)
