"""The API and a crew of workers in one process."""

import asyncio

import click

from bisect_service.jobs.follow import Doorbell
from bisect_service.settings import Settings
from bisect_service.store.database import Database
from bisect_service.web.context import Service
from bisect_service.web.server import listening
from workers.actors import Crew


async def serve_forever(settings: Settings, host: str, port: int) -> None:
    doorbell = Doorbell()
    async with (
        Database(settings.database_url) as database,
        Crew(settings, on_change=doorbell.ring) as crew,
        listening(Service(database, doorbell, crew.wake), host, port) as url,
    ):
        click.echo(f"Listening on {url}")
        await asyncio.Event().wait()
