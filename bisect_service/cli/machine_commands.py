"""Commands about this machine, not about one repro."""

import json
import time
from dataclasses import asdict

import click

from bisect_service.cli.shared import json_option
from bisect_service.settings import Settings
from bisect_service.sizes import size_in_words


@click.command()
@json_option
def doctor(as_json: bool) -> int:
    """Say what this machine can and cannot do."""
    from bisect_service.cli.doctor import examine
    from bisect_service.cli.interrupts import run_interruptibly

    checks, ready = run_interruptibly(examine(Settings.from_environment()))
    if as_json:
        click.echo(json.dumps({"ready": ready, "checks": [asdict(check) for check in checks]}, indent=2))
    else:
        for check in checks:
            mark = click.style("yes", fg="green") if check.ok else click.style("no ", fg="red")
            click.echo(f"{mark}  {check.name:10}  {check.detail}")
        click.echo("\nThis machine can run repros." if ready else "\nThis machine cannot run repros.")
    return 0 if ready else 3


@click.group(invoke_without_command=True)
@json_option
@click.pass_context
def cache(context: click.Context, as_json: bool) -> None:
    """List or prune the downloaded binaries."""
    if context.invoked_subcommand is None:
        context.invoke(list_cache, as_json=as_json)


@cache.command("list")
@json_option
def list_cache(as_json: bool) -> None:
    """List the downloaded binaries."""
    from workers.toolchains.cache import Toolchains

    settings = Settings.from_environment()
    usage = Toolchains(settings).space.usage()
    items = [item for _, item in usage.items]
    if as_json:
        totals = {"folder": str(settings.cache), "bytes": usage.bytes, "limit": usage.limit}
        click.echo(json.dumps(totals | {"items": [asdict(item) for item in items]}))
        return
    for item in items:
        last_used = time.strftime("%Y-%m-%d", time.localtime(item.last_used))
        click.echo(f"{item.bytes / 1e6:6.0f} MB  used {last_used}  {item.name}")
    click.echo(
        f"{usage.bytes / 1e6:6.0f} MB  in {settings.cache}, which may hold {size_in_words(usage.limit)}"
    )


@cache.command()
@click.option("--older-than", default=30, metavar="DAYS", type=click.IntRange(0), show_default=True)
@click.option("--all", "everything", is_flag=True, help="Everything, however lately used.")
@json_option
def prune(older_than: int, everything: bool, as_json: bool) -> None:
    """Remove releases, builds and clones that have not been used lately. Those in use now stay."""
    from workers.toolchains.cache import Toolchains

    toolchains = Toolchains(Settings.from_environment())
    toolchains.space.remove_unfinished()
    before = time.time() - (0 if everything else older_than * 86400)
    removed = [
        item
        for part in toolchains.space.parts
        if part.evictable
        for item in part.items()
        if item.last_used <= before and part.remove(item.name)
    ]
    freed = sum(item.bytes for item in removed)
    if as_json:
        click.echo(json.dumps({"removed": [item.name for item in removed], "bytes": freed}))
    else:
        click.echo(f"Removed {len(removed)} of the cache's folders, {freed / 1e6:.0f} MB.")


COMMANDS = (doctor, cache)
