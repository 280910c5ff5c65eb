"""What every handler can reach."""

from collections.abc import Callable
from dataclasses import dataclass

from aiohttp import web

from bisect_service.jobs.follow import Doorbell
from bisect_service.store.database import Database


@dataclass(frozen=True)
class Service:
    database: Database
    doorbell: Doorbell
    wake: Callable[[], None]


SERVICE = web.AppKey("service", Service)
