"""Who may work when, inside one worker."""

import asyncio
import logging
import math
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager

from bisect_service.errors import Fault

log = logging.getLogger(__name__)

_PLENTY = 4  # runs
_REST = 20  # so planning takes about a twentieth of a worker's time


class Lane:
    """Repeats `step` until it finds nothing to do, in at most `width` callers at once."""

    def __init__(self, width: int, step: Callable[[], Awaitable[bool]]) -> None:
        self.width = width
        self._step = step
        self._loops: set[asyncio.Task[None]] = set()
        self._calls = 0
        self._closed = False

    @property
    def free(self) -> int:
        return self.width - len(self._loops)

    async def work(self) -> None:
        self._calls += 1
        if self.free and not self._closed:
            loop = asyncio.create_task(self._loop())
            self._loops.add(loop)
            await asyncio.wait([loop])

    async def close(self) -> None:
        self._closed = True
        loops = list(self._loops)
        for loop in loops:
            loop.cancel()
        await asyncio.gather(*loops, return_exceptions=True)

    async def _loop(self) -> None:
        try:
            # A call that came during an empty look may be about work that the look just missed.
            while (calls := self._calls) and (await self._step() or calls != self._calls):
                pass
        except Fault as fault:
            log.warning("%s", fault)
        except Exception:
            log.exception("a worker stopped short; the next heartbeat starts it again")
        finally:
            self._loops.discard(asyncio.current_task())


class Pace:
    """Planning a large matrix takes long, so while it has runs queued it is planned only now and then."""

    def __init__(self) -> None:
        self._not_before: dict[str, float] = {}

    def is_due(self, job_id: str) -> bool:
        return time.monotonic() >= self._not_before.get(job_id, 0)

    def forget_pauses(self) -> bool:
        """For when the queue is empty. An advance that is under way keeps its place."""
        before = len(self._not_before)
        self._not_before = {job_id: at for job_id, at in self._not_before.items() if at == math.inf}
        return len(self._not_before) < before

    @contextmanager
    def advancing(self, job_id: str) -> Iterator[list[int]]:
        """Add to the list how many runs are left."""
        left: list[int] = []
        started = time.monotonic()
        if job_id in self._not_before:
            self._not_before[job_id] = math.inf
        try:
            yield left
        finally:
            self._not_before.pop(job_id, None)
            if sum(left) > _PLENTY:
                self._not_before[job_id] = started + _REST * (time.monotonic() - started)


class Turns:
    """Cells run side by side, except one that needs the machine to itself."""

    def __init__(self) -> None:
        self._door = asyncio.Lock()
        self._inside = 0
        self._empty = asyncio.Event()
        self._empty.set()

    @asynccontextmanager
    async def together(self) -> AsyncIterator[None]:
        async with self._door:
            self._inside += 1
            self._empty.clear()
        try:
            yield
        finally:
            self._inside -= 1
            if not self._inside:
                self._empty.set()

    @asynccontextmanager
    async def alone(self) -> AsyncIterator[None]:
        async with self._door:
            await self._empty.wait()
            yield
