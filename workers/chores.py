"""What each of the service's workers does every few seconds. A one-job command does none of it."""

from collections.abc import Awaitable, Callable

from bisect_service.settings import Settings
from bisect_service.store.database import Database
from workers.toolchains.cache import Toolchains

# Each repeats on its own, so a slow one holds up no other. True: it made work, so wake the lanes.
CHORES: list[Callable[[Database, Toolchains, Settings], Awaitable[bool]]] = []
