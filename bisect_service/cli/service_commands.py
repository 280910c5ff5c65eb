"""Running the service."""

from collections.abc import Coroutine
from contextlib import suppress
from typing import Any

import click

from bisect_service.cli.shared import on_database
from bisect_service.settings import Settings


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True, help="Any other needs a token to exist.")
@click.option(
    "--port", default=8080, type=click.IntRange(0, 65535), show_default=True, help="0 picks a free one."
)
@click.option("--no-workers", is_flag=True, help="Leave the work to `tfbisect worker` processes.")
def serve(host: str, port: int, no_workers: bool) -> None:
    """Run the HTTP API, the pages and their workers."""
    from bisect_service.cli.serving import serve_forever

    _until_stopped(serve_forever(Settings.from_environment(), host, port, with_workers=not no_workers))


@click.command()
def worker() -> None:
    """Run cells and nightly watches for the service that has the same database."""
    from bisect_service.cli.serving import work_forever

    _until_stopped(work_forever(Settings.from_environment()))


@click.command()
@click.option("--lock", is_flag=True, help="If no token is live, make one that nobody is shown.")
def migrate(lock: bool) -> None:
    """Bring the database up to date. Every command also does this when it starts."""
    from bisect_service.store import tokens
    from bisect_service.store.database import Database, newest_revision

    async def prepare(database: Database) -> None:
        if lock and all(token.revoked_at for token in await tokens.listed(database)):
            await tokens.create(database, "lock (never shown)")

    on_database(prepare)
    click.echo(f"The database is at revision {newest_revision()}.")


def _until_stopped(work: Coroutine[Any, Any, None]) -> None:
    from bisect_service.cli.interrupts import run_interruptibly
    from bisect_service.logs import log_as_json

    log_as_json()
    with suppress(click.Abort):
        run_interruptibly(work)


COMMANDS = (serve, worker, migrate)
