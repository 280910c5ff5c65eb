"""Telling other processes, through Redis, that there is work."""

import logging
import threading
import time
from collections.abc import Sequence

from dramatiq import Message, Middleware
from dramatiq.brokers.redis import RedisBroker
from redis import Redis, RedisError

log = logging.getLogger(__name__)

_ACTORS = ("plan_jobs", "run_cells", "run_cells")
_PAUSE_SECONDS = 0.05
_PATIENCE_SECONDS = 2


def redis_broker(url: str, middleware: Sequence[Middleware]) -> RedisBroker:
    client = Redis.from_url(url, socket_timeout=_PATIENCE_SECONDS, socket_connect_timeout=_PATIENCE_SECONDS)
    return RedisBroker(client=client, namespace="tfbisect", middleware=list(middleware))  # type: ignore[no-untyped-call]


class Crier:
    """Never blocks its caller, and sends one round for any number of calls meanwhile."""

    def __init__(self, url: str) -> None:
        self._broker = redis_broker(url, [])
        self._wanted = threading.Event()
        threading.Thread(target=self._send_forever, daemon=True).start()

    def cry(self) -> None:
        self._wanted.set()

    def _send_forever(self) -> None:
        while self._wanted.wait():
            self._wanted.clear()
            try:
                for actor in _ACTORS:
                    self._broker.enqueue(Message("default", actor, (), {}, {}))
            except RedisError:
                log.warning("Redis does not answer; workers find their work within a second without it")
                time.sleep(_PATIENCE_SECONDS)
            time.sleep(_PAUSE_SECONDS)
