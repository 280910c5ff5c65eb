"""Running the service."""

from contextlib import suppress

import click

from bisect_service.settings import Settings


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True, help="Any other needs a token to exist.")
@click.option(
    "--port", default=8080, type=click.IntRange(0, 65535), show_default=True, help="0 picks a free one."
)
def serve(host: str, port: int) -> None:
    """Run the HTTP API and its workers."""
    from bisect_service.cli.interrupts import run_interruptibly
    from bisect_service.cli.serving import serve_forever

    with suppress(click.Abort):
        run_interruptibly(serve_forever(Settings.from_environment(), host, port))


COMMANDS = (serve,)
