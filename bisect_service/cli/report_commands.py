"""examples, compat and report: filling the compatibility report, asking it and publishing it."""

import json
from pathlib import Path
from typing import TYPE_CHECKING

import click

from bisect_service.cli.job_commands import answer_of, echo_json
from bisect_service.cli.shared import (
    NOT_GOOD,
    OUR_FAULT,
    check_empty,
    json_option,
    on_database,
    server_option,
)
from bisect_service.domain.components import AWS_PROVIDER, KUBERNETES_PROVIDER, component, component_at
from bisect_service.domain.documents import from_json
from bisect_service.domain.errors import Fault, InputError
from bisect_service.domain.history import CompatReport, UpgradeCheck
from bisect_service.domain.results import (
    BisectResult,
    MatrixResult,
)
from bisect_service.outcome.text import counted, flatten, strip_colour
from bisect_service.resources import example_folder, example_titles

if TYPE_CHECKING:
    from bisect_service.store.database import Database


@click.command()
@click.argument("names", nargs=-1)
@click.option("--load", is_flag=True, help="Bisect each, then run every release of what is at fault.")
@server_option
def examples(names: tuple[str, ...], load: bool, server: str | None) -> int:
    """List the shipped repros, or those named. Use one as example:NAME."""
    status = 0
    for name in [example_folder(each.removeprefix("example:")).name for each in names] or example_titles():
        click.echo(f"example:{name:36} {example_titles()[name]}")
        try:
            if load and name.startswith("aws-") and not names:
                click.echo("  Left out, since it fetches gigabytes. Name it to load it.")
            elif load:
                found = answer_of(BisectResult, "bisect", f"example:{name}", server)
                click.echo(f"  {flatten(found.summary)}")
                for axis in found.at_fault or list(found.axes)[:1]:
                    if (
                        found.axes[axis].component == AWS_PROVIDER
                    ):  # all its releases come to 37 GB of downloads
                        continue
                    selection = _every_release(found.axes[axis].component)
                    answer_of(MatrixResult, "matrix", f"example:{name}", server, **selection)
        except Fault as fault:
            click.echo(f"  {flatten(str(fault))}", err=True)
            status = OUR_FAULT
    return status


@click.command()
@click.argument("name", metavar="[COMPONENT]", default=KUBERNETES_PROVIDER)
@click.option("--from", "start", metavar="RELEASE", help="The release in use. Left out, every bug is listed.")
@click.option("--to", "end", metavar="RELEASE", default="latest", show_default=True)
@click.option(
    "--check", is_flag=True, help="Be a gate: exit with 1 if the upgrade gains a known bug, or may gain one."
)
@server_option
@json_option
def compat(name: str, start: str | None, end: str, check: bool, server: str | None, as_json: bool) -> int:
    """Say which known bugs an upgrade gains and loses. COMPONENT is a provider, terraform or opentofu."""
    from bisect_service.cli.render import compat_lines
    from bisect_service.repro.hcl.module import provider_source

    if check and not start:
        raise InputError("--check judges an upgrade, so it needs --from with the release in use")
    asked = component(name) if component(name).is_engine else component_at(provider_source(name))

    async def here(database: "Database") -> CompatReport | UpgradeCheck:
        from bisect_service.report.compat import Compat
        from bisect_service.store import results

        if not (bugs := await results.histories_along(database, asked.name, only_public=False)):
            raise InputError(
                f"no bug of {asked.address} is known yet; `tfbisect examples --load` fills in a first report"
            )
        known = Compat(asked.name, bugs)
        return known.upgrade(start, end) if start else known.report()

    document = _from_service(server, asked.address, start, end) if server else on_database(here)
    if as_json:
        echo_json(document)
    else:
        click.echo("\n".join(compat_lines(document)))
    # A bug that has not run on both releases fails the gate too, since nothing shows that it is not gained.
    if check and isinstance(document, UpgradeCheck) and (document.gained or document.unknown):
        return NOT_GOOD
    return 0


@click.command()
@click.option(
    "-o",
    "--output",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="A new or empty folder.",
)
@click.option("--private", is_flag=True, help="Also write the repros that are not public.")
@json_option
def report(output: Path, private: bool, as_json: bool) -> None:
    """Write the pages of the public repros as a static site."""
    from bisect_service.jobs.publishing import describe_leaks
    from bisect_service.pages.export import export

    check_empty(output)
    try:
        site = on_database(lambda database: export(database, output, only_public=not private))
    except OSError as error:
        raise InputError(f"cannot write to {error.filename or output}: {error.strerror}") from error
    for repro_id, leaks in site.unpublished.items():
        warning = f"{repro_id} was left out and is now private, since this looks like a secret:"
        click.echo(strip_colour(f"{warning}\n{describe_leaks(leaks)}"), err=True)
    if as_json:
        click.echo(json.dumps(vars(site)))
        return
    click.echo(f"Wrote {site.files} files; open {output / 'index.html'}.")
    if site.left_out:
        click.echo(f"It leaves out {counted(site.left_out, 'private repro')}; see `tfbisect repro publish`.")


def _every_release(name: str) -> dict[str, str]:
    """The options of a matrix of every release of one component."""
    varied = component(name)
    return {"target": name, "provider": "all"} if varied.is_provider else {varied.axis: "all"}


def _from_service(server: str, address: str, start: str | None, end: str) -> CompatReport | UpgradeCheck:
    from bisect_service.cli.remote import call_once

    path = f"/compat/{address}/data.json"
    if start:
        return from_json(UpgradeCheck, call_once(server, "GET", path, params={"from": start, "to": end}))
    return from_json(CompatReport, call_once(server, "GET", path))


COMMANDS = (examples, compat, report)
