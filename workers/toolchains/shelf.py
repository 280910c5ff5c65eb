"""The cache's folders: each appears whole or not at all, and is not removed while a cell uses it."""

import asyncio
import fcntl
import json
import os
import shutil
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import AsyncFileLock, FileLock, Timeout

from bisect_service.errors import Fault

# Lists the folder's programs as installed. Its own modification time is the folder's last use.
_RECEIPT = ".receipt.json"


@dataclass(frozen=True)
class Item:
    name: str
    bytes: int
    last_used: float


class Shelf:
    def __init__(self, cache: Path, name: str) -> None:
        self.folder = cache / name
        self._locks = cache / "locks"
        self._staging = cache / "staging"

    def create(self) -> None:
        for folder in (self.folder, self._locks, self._staging):
            folder.mkdir(parents=True, exist_ok=True)
        self.folder.chmod(0o755)

    def is_intact(self, name: str) -> bool:
        folder = self.folder / name
        try:
            receipt = json.loads((folder / _RECEIPT).read_bytes())
            intact = all(_stamp(folder / path) == stamp for path, stamp in receipt.items())
            os.utime(folder / _RECEIPT)
        except (OSError, ValueError):
            return False
        return intact

    async def install(self, name: str, build: Callable[[Path, Path], Awaitable[list[Path]]]) -> None:
        """`build(folder, scratch)` fills the folder and returns the programs in it."""
        staging = self._staging / name
        try:
            self.create()
            async with AsyncFileLock(self._locks / f"{name}.install", run_in_executor=False):
                if self.is_intact(name):
                    return
                # A cancelled download can go on writing for a moment, so no attempt reuses a folder.
                attempt = staging / str(time.time_ns())
                folder = attempt / "folder"
                try:
                    folder.mkdir(parents=True)
                    programs = await build(folder, attempt / "scratch")
                    await asyncio.to_thread(_seal, folder, programs)
                    if (self.folder / name).exists():
                        (self.folder / name).rename(attempt / "damaged")
                    folder.rename(self.folder / name)
                finally:
                    await asyncio.to_thread(shutil.rmtree, staging, ignore_errors=True)
        except OSError as error:
            raise Fault(f"could not write {name} to the cache: {error}") from error

    @asynccontextmanager
    async def hold(self, name: str) -> AsyncIterator[None]:
        """Keeps `remove` away. Any number of processes may hold a folder at once."""
        self.create()
        with self._use_lock(name, fcntl.LOCK_SH):
            yield

    def items(self) -> list[Item]:
        return [
            Item(receipt.parent.name, _size(receipt.parent), receipt.stat().st_mtime)
            for receipt in sorted(self.folder.glob(f"*/{_RECEIPT}"))
        ]

    def remove(self, name: str) -> bool:
        """False if the folder is in use."""
        self.create()
        try:
            with (
                FileLock(self._locks / f"{name}.install", timeout=0),
                self._use_lock(name, fcntl.LOCK_EX | fcntl.LOCK_NB),
            ):
                (self.folder / name / _RECEIPT).unlink(missing_ok=True)
                for folder in (self.folder / name, self._staging / name):
                    shutil.rmtree(folder, ignore_errors=True)
        except (Timeout, BlockingIOError):
            return False
        return True

    def remove_unfinished(self) -> None:
        for leftover in self._staging.glob("*"):
            if not (self.folder / leftover.name).exists():
                self.remove(leftover.name)

    @contextmanager
    def _use_lock(self, name: str, operation: int) -> Iterator[None]:
        with (self._locks / f"{name}.use").open("w") as lock:
            fcntl.flock(lock, operation)
            yield


def _stamp(program: Path) -> list[int]:
    status = program.stat()
    return [status.st_size, status.st_mtime_ns]


def _seal(folder: Path, programs: list[Path]) -> None:
    receipt = {str(program.relative_to(folder)): _stamp(program) for program in programs}
    (folder / _RECEIPT).write_text(json.dumps(receipt))
    # Sandboxes read these as another user, whatever the umask was.
    for path in (folder, *folder.rglob("*")):
        if not path.is_symlink():
            path.chmod(0o755 if path.stat().st_mode & 0o100 else 0o644)


def _size(folder: Path) -> int:
    return sum(path.lstat().st_size for path in folder.rglob("*"))
