"""nightly: adding, listing, removing and running watches."""

import json
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

import click

from bisect_service.cli.shared import (
    OUR_FAULT,
    folder_of,
    json_option,
    read_repro,
    repro_options,
    server_option,
    take_repro_options,
    target_option,
)
from bisect_service.domain.errors import InputError
from bisect_service.domain.options import Options
from bisect_service.outcome.text import flatten

if TYPE_CHECKING:
    from bisect_service.cli.watches import Watches
    from bisect_service.domain.watches import Watch


@click.group()
def nightly() -> None:
    """Watch repros for new releases. A running `serve` or `worker` keeps the schedule."""


@nightly.command()
@click.argument("repro")
@click.option("--provider", metavar="RELEASES", help="As for matrix. With no axis given, all.")
@click.option("--terraform", metavar="RELEASES")
@click.option("--kubernetes", metavar="RELEASES")
@click.option(
    "--upgrade", is_flag=True, help="Check the upgrade to the newest releases, in place of a matrix."
)
@click.option(
    "--from",
    "from_versions",
    multiple=True,
    metavar="NAME=VERSION",
    help="With --upgrade: a release that you use now. By default they are the locked ones.",
)
@click.option("--commits", is_flag=True, help="Also try the default branch, from TFBISECT_REPOSITORIES.")
@click.option("--schedule", metavar="CRON", default="0 3 * * *", show_default=True, help="In UTC.")
@repro_options()
@target_option
@server_option
@json_option
def add(
    repro: str, upgrade: bool, commits: bool, schedule: str, server: str | None, as_json: bool, **chosen: Any
) -> None:
    """Run this matrix or this upgrade check every night, and record what changes."""
    if chosen["from_versions"] and not upgrade:
        raise InputError("--from needs --upgrade")
    if upgrade and (chosen["symptoms"] or chosen["steps"]):
        raise InputError("--symptom and --steps belong to a matrix, not to --upgrade")
    files = read_repro(repro, take_repro_options(chosen))[0]
    options = Options("upgrade" if upgrade else "matrix", **chosen)
    watch = _watches(server).add(files, options, schedule, folder_of(repro), commits)
    click.echo(_as_json(watch) if as_json else _line(watch))


@nightly.command("list")
@server_option
@json_option
def list_watches(server: str | None, as_json: bool) -> None:
    """Show each watch and when it runs next."""
    listed = _watches(server).listed()
    lines = (
        map(_line, listed) if listed else ["There are no watches; `tfbisect nightly add REPRO` makes one."]
    )
    click.echo(_as_json({"watches": listed}) if as_json else "\n".join(lines))


@nightly.command()
@click.argument("watch")
@server_option
@json_option
def remove(watch: str, server: str | None, as_json: bool) -> None:
    """Remove a watch and its nights. The repro and its results stay."""
    _watches(server).remove(_checked(watch))
    click.echo(json.dumps({"removed": watch}) if as_json else f"Removed {watch}.")


@nightly.command()
@click.argument("watch", required=False)
@server_option
@json_option
def run(watch: str | None, server: str | None, as_json: bool) -> None:
    """Run a night now, for one watch or for all, and show what changed."""
    from bisect_service.cli.progress import showing_progress
    from bisect_service.report.feed import name_of_watched, night_lines

    watches, nights = _watches(server), []
    chosen = [_checked(watch)] if watch else [each.id for each in watches.listed()]
    for watch_id in chosen:
        with showing_progress() as progress:
            nights.append(night := watches.run(watch_id, progress))
        if not as_json:
            click.echo(flatten(f"{name_of_watched(night)}: {night.summary}"))
            for line in night_lines(night):
                click.echo(f"  {flatten(line)}")
            if night.state == "done" and not night.changes:
                click.echo("  No change.")
    if as_json:
        click.echo(_as_json({"nights": nights}))
    if any(night.state != "done" for night in nights):
        raise click.exceptions.Exit(OUR_FAULT)


def _watches(server: str | None) -> "Watches":
    from bisect_service.cli.watches import LocalWatches, RemoteWatches

    return RemoteWatches(server) if server else LocalWatches()


def _as_json(value: object) -> str:
    from bisect_service.domain.documents import to_json

    return json.dumps(to_json(value))


def _checked(watch_id: str) -> str:
    if not (watch_id.isascii() and watch_id.isalnum()):
        raise InputError("there is no such watch; see `tfbisect nightly list`")
    return watch_id


def _line(watch: "Watch") -> str:
    from bisect_service.report.feed import name_of_watched

    options = [f"--{name} {text}" for name, text in watch.selectors.items()]
    if watch.kind == "upgrade":
        options = ["--upgrade", *(f"--from {each}" for each in watch.from_versions)]
    if watch.commits:
        options.append("--commits")
    when = f"{datetime.fromtimestamp(watch.next_run, UTC):%Y-%m-%d %H:%M} UTC"
    return flatten(f"{watch.id} next {when} ({watch.schedule}) {' '.join(options)}: {name_of_watched(watch)}")


COMMANDS = (nightly,)
