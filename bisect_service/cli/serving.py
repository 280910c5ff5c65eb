"""The API and a crew of workers in one process."""

import asyncio

import click
from aiohttp import web

from bisect_service.errors import InputError
from bisect_service.jobs.follow import Doorbell
from bisect_service.settings import Settings
from bisect_service.store.database import Database
from bisect_service.web.app import create_app
from bisect_service.web.context import Service
from workers.actors import Crew


async def serve_forever(settings: Settings, port: int) -> None:
    doorbell = Doorbell()
    async with Database(settings.database_url) as database, Crew(settings, on_change=doorbell.ring) as crew:
        app = create_app(Service(database, doorbell, crew.wake))
        # Event streams last as long as their jobs, and their clients reconnect.
        runner = web.AppRunner(app, shutdown_timeout=0.5)
        await runner.setup()
        try:
            try:
                await web.TCPSite(runner, "127.0.0.1", port).start()
            except OSError as error:
                raise InputError(f"cannot listen on port {port}: {error.strerror}") from error
            click.echo(f"Listening on http://127.0.0.1:{runner.addresses[0][1]}")
            await asyncio.Event().wait()
        finally:
            await runner.cleanup()
