"""Decides what may run when, inside one worker."""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager

LEASE_SECONDS = 15  # for which a claimed job or task stays a worker's own, unless it is renewed
_HEARTBEAT_SECONDS = 1
_MANY_RUNS_LEFT = 4  # with more than this, a job's planning is throttled
_PAUSE_FACTOR = 20  # so planning takes about a twentieth of a worker's time


async def wait_one_heartbeat() -> None:
    await asyncio.sleep(_HEARTBEAT_SECONDS)


class WorkLoop:
    """Repeats `step` until it finds nothing to do, in at most `width` callers at once."""

    def __init__(
        self, width: int, step: Callable[[], Awaitable[bool]], on_error: Callable[[Exception], None]
    ) -> None:
        self.width = width
        self._step = step
        self._on_error = on_error
        self._loops: set[asyncio.Task[None]] = set()
        self._calls = 0
        self._closed = False

    @property
    def free(self) -> int:
        """How many more callers could work now."""
        return self.width - len(self._loops)

    async def work(self) -> None:
        """Works until nothing is left. If there is no room, a caller that is working looks once more."""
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
            while True:
                calls_before = self._calls
                found_work = await self._step()
                # A call that came during an empty look may be about work that the look just missed.
                if not found_work and self._calls == calls_before:
                    break
        except Exception as error:
            self._on_error(error)
        finally:
            self._loops.discard(asyncio.current_task())


class ReplanThrottle:
    """Lets a job with many runs queued be planned only now and then, since a large matrix plans slowly."""

    def __init__(self) -> None:
        self._not_before: dict[str, float] = {}

    def is_due(self, job_id: str) -> bool:
        """Whether the job may be planned now."""
        return time.monotonic() >= self._not_before.get(job_id, 0)

    def forget_pauses(self) -> bool:
        """Makes every paused job due, for when the queue is empty. Returns whether there was any.

        A job that is being planned stays as it is.
        """
        before = len(self._not_before)
        self._not_before = {job_id: at for job_id, at in self._not_before.items() if at == math.inf}
        return len(self._not_before) < before

    @contextmanager
    def advancing(self, job_id: str) -> Iterator[list[int]]:
        """Times one planning of a job. The caller adds the number of runs left to the yielded list."""
        left: list[int] = []
        started = time.monotonic()
        if job_id in self._not_before:
            self._not_before[job_id] = math.inf
        try:
            yield left
        finally:
            self._not_before.pop(job_id, None)
            if sum(left) > _MANY_RUNS_LEFT:
                self._not_before[job_id] = started + _PAUSE_FACTOR * (time.monotonic() - started)


class RunLock:
    """Lets up to `slots` runs go side by side, or one run have the machine to itself.

    With `memory`, a run also waits until its bytes fit beside those of the others, or it is the only one.
    """

    def __init__(self, slots: int, memory: int | None = None) -> None:
        self._slots = slots
        self._memory = memory or math.inf
        self._slots_taken = 0
        self._memory_taken = 0
        self._released = asyncio.Event()
        self._queue = asyncio.Lock()  # first come, first served, so light runs cannot starve a heavy one

    def together(self, memory: int = 0) -> AbstractAsyncContextManager[None]:
        return self._holding(1, memory)

    def alone(self) -> AbstractAsyncContextManager[None]:
        return self._holding(self._slots, 0)

    @asynccontextmanager
    async def _holding(self, slots: int, memory: int) -> AsyncIterator[None]:
        async with self._queue:
            while self._slots_taken and not self._fits(slots, memory):
                self._released.clear()
                await self._released.wait()
            self._slots_taken += slots
            self._memory_taken += memory
        try:
            yield
        finally:
            self._slots_taken -= slots
            self._memory_taken -= memory
            self._released.set()

    def _fits(self, slots: int, memory: int) -> bool:
        return self._slots_taken + slots <= self._slots and self._memory_taken + memory <= self._memory
