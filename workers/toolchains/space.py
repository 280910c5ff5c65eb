"""Keeps the cache within its size limit, by evicting what was used least lately.

An install claims its room before it writes. The claim is a file in its staging folder, where every
process that shares the cache sees it.
"""

import asyncio
import shutil
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from bisect_service.domain.errors import Fault
from bisect_service.sizes import GB, size_in_words
from workers.toolchains.disk import size_of

if TYPE_CHECKING:
    from workers.toolchains.cache_dir import CachedFolder, CacheDir

MAX_SPARED_BYTES = 5 * GB  # the cache leaves a quarter of the disk that it could take, up to this
_CLAIM_FILE = "claim"
_SECONDS_BETWEEN_TRIES = 0.5


class Need(NamedTuple):
    """The bytes that an install may take at its peak, as far as they can be told beforehand."""

    least: int
    most: int


class NoRoom(Fault):
    """An install does not fit, even if all is evicted that can be."""

    def __init__(self, message: str, lacking: int, in_use: Mapping[str, int]) -> None:
        super().__init__(message)
        self._lacking = lacking
        self._in_use = in_use  # the bytes of each folder that could be evicted once it is let go

    def could_pass(self, keeping: Collection[str]) -> bool:
        """Whether the install would fit if all were let go but the folders that its cell is `keeping`."""
        return sum(size for name, size in self._in_use.items() if name not in keeping) >= self._lacking


@dataclass(frozen=True)
class Usage:
    """What the cache holds, and may hold."""

    items: list[tuple["CacheDir", "CachedFolder"]]
    claims: dict[str, int]  # the bytes set aside for each install under way
    limit: int  # the setting, or less on a small disk

    @property
    def bytes(self) -> int:
        return sum(item.bytes for _, item in self.items)


class CacheSpace:
    """The room that the parts of one cache share. Each `CacheDir` adds itself to `parts`."""

    def __init__(self, cache: Path, limit: int) -> None:
        self.cache = cache
        self.locks = cache / "locks"
        self.staging = cache / "staging"
        self.parts: list[CacheDir] = []
        self._limit = limit

    def usage(self) -> Usage:
        """Measures the cache. This blocks."""
        # Installs first: one that ends meanwhile is then counted twice, and never missed.
        written = {folder.name: size_of(folder) for folder in self.staging.glob("*")}
        claims = {name: max(size, self._claim_of(name)) for name, size in written.items()}
        items = [(part, item) for part in self.parts for item in part.items()]
        nearest = next(folder for folder in (self.cache, *self.cache.parents) if folder.exists())
        taken = sum(written.values()) + sum(item.bytes for _, item in items)
        reachable = taken + shutil.disk_usage(nearest).free
        return Usage(items, claims, min(self._limit, reachable - min(reachable // 4, MAX_SPARED_BYTES)))

    async def claim(self, name: str, need: Need) -> int:
        """Makes room for an install, and returns how much. It waits for other installs if it must.

        The caller holds the install lock, and has made the staging folder. Raises NoRoom.
        """
        while (granted := await asyncio.to_thread(self._try_claim, name, need, may_wait=True)) is None:
            await asyncio.sleep(_SECONDS_BETWEEN_TRIES)
        return granted

    async def claim_more(self, name: str, size: int) -> None:
        """Makes room for an install that outgrew its claim. Two of those must not wait for each other."""
        await asyncio.to_thread(self._try_claim, name, Need(size, size), may_wait=False)

    def remove_unfinished(self) -> None:
        """Removes what interrupted installs left behind, and their claims with it. This blocks."""
        from filelock import FileLock, Timeout

        for leftover in self.staging.glob("*"):
            with suppress(Timeout), FileLock(self.install_lock(leftover.name), timeout=0):
                (leftover / _CLAIM_FILE).unlink(missing_ok=True)
                shutil.rmtree(leftover, ignore_errors=True)

    def install_lock(self, name: str) -> Path:
        return self.locks / f"{name}.install"

    def _try_claim(self, name: str, need: Need, may_wait: bool) -> int | None:
        """Returns the bytes that are now free for an install, or None if it should ask again later."""
        from filelock import FileLock

        with FileLock(self.locks / "space"):
            self.remove_unfinished()
            while True:
                usage = self.usage()
                others = {other: size for other, size in usage.claims.items() if other != name}
                free = usage.limit - usage.bytes - sum(others.values())
                unused, in_use = ([], {}) if free >= need.most else _by_use(usage)
                attainable = free + sum(item.bytes for _, item in unused)
                if attainable < need.most and may_wait and any(map(self._claim_of, others)):
                    return None
                if attainable < need.least:
                    message = self._refusal(name, need.least, attainable, usage.limit)
                    raise NoRoom(message, need.least - attainable, in_use | others)
                granted = need.most if attainable >= need.most else need.least
                if _evict(unused, granted - free):
                    (self.staging / name / _CLAIM_FILE).write_text(str(need.most))
                    return granted

    def _claim_of(self, name: str) -> int:
        try:
            return int((self.staging / name / _CLAIM_FILE).read_text())
        except (OSError, ValueError):
            return 0

    def _refusal(self, name: str, needed: int, attainable: int, limit: int) -> str:
        sizes = f"it needs {size_in_words(needed)}, and {size_in_words(max(attainable, 0))} can be had"
        if limit < self._limit:
            return (
                f"the cache's disk is too full for {name}: {sizes}; "
                "make room there, or set TFBISECT_CACHE to a folder on a larger disk"
            )
        return (
            f"the cache's limit of {size_in_words(limit)} is too small for {name}: {sizes} "
            "beside what is in use; raise TFBISECT_CACHE_LIMIT"
        )


def _by_use(usage: Usage) -> tuple[list[tuple["CacheDir", "CachedFolder"]], dict[str, int]]:
    """Returns the folders that can be evicted now, least lately used first, and the sizes of those in use."""
    unused, in_use = [], {}
    for part, item in sorted(usage.items, key=lambda pair: pair[1].last_used):
        if not part.evictable:
            continue
        if part.is_in_use(item.name):
            in_use[item.name] = item.bytes
        else:
            unused.append((part, item))
    return unused, in_use


def _evict(unused: Sequence[tuple["CacheDir", "CachedFolder"]], size: int) -> bool:
    """Removes folders in order until `size` bytes are freed. Returns False if too many came into use."""
    for part, item in unused:
        if size > 0 and part.remove(item.name):
            size -= item.bytes
    return size <= 0
