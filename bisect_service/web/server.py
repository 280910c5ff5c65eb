"""Binding the application to an address."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web

from bisect_service.errors import InputError
from bisect_service.web.app import create_app
from bisect_service.web.context import Service


@asynccontextmanager
async def listening(service: Service, host: str, port: int) -> AsyncIterator[str]:
    if host != "127.0.0.1":
        raise InputError(f"will not listen on {host} until a token exists")
    # Event streams last as long as their jobs, and their clients reconnect.
    runner = web.AppRunner(create_app(service), shutdown_timeout=0.5)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, host, port).start()
        except OSError as error:
            raise InputError(f"cannot listen on port {port}: {error.strerror}") from error
        yield f"http://{host}:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()
