"""The command that checks an upgrade."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from bisect_service.cli.job_commands import answer_for, answer_of, check_format, echo_json
from bisect_service.cli.shared import (
    BAD_INPUT,
    NOT_GOOD,
    json_option,
    repro_options,
    server_option,
    take_repro_options,
)
from bisect_service.domain.errors import InputError
from bisect_service.domain.upgrades import UpgradeResult
from bisect_service.outcome.text import strip_colour


@click.command()
@click.argument("roots", metavar="FOLDER...", nargs=-1, required=True)
@click.option(
    "--from",
    "old",
    multiple=True,
    metavar="NAME=VERSION|REF",
    help="A release that you use now, or a git ref of the old side. By default they are the locked ones.",
)
@click.option(
    "--to",
    "new",
    multiple=True,
    metavar="NAME=VERSION",
    help="A release to go to; whatever is not named stays. By default everything goes to its newest.",
)
@click.option("--check", is_flag=True, help="Exit with 1 unless the upgrade is safe.")
@click.option("--markdown", is_flag=True, help="Print the answer as Markdown, for a pull request.")
@repro_options(only_variables=True)
@json_option
@server_option
def upgrade(roots: tuple[str, ...], check: bool, markdown: bool, as_json: bool, **chosen: Any) -> int:
    """Say what newer releases will do to each root module, and which release causes each change."""
    check_format(as_json, markdown)
    results: dict[str, UpgradeResult] = {}
    refused: dict[str, str] = {}
    for root in dict.fromkeys(roots):
        try:
            results[root] = _checked(root, **chosen)
        except InputError as error:
            if len(roots) == 1:
                raise
            refused[root] = str(error)
            click.echo(f"tfbisect: {root}: {strip_colour(str(error))}", err=True)
        else:
            if not as_json:
                _echo(results[root], root if len(roots) > 1 else None, markdown)
    if as_json:
        echo_json(results[roots[0]] if len(roots) == 1 else {"results": results, "refused": refused})
    if refused:
        return BAD_INPUT
    return NOT_GOOD if check and any(each.verdict != "safe" for each in results.values()) else 0


COMMANDS = (upgrade,)


def _checked(
    root: str, old: tuple[str, ...], new: tuple[str, ...], server: str | None, **chosen: Any
) -> UpgradeResult:
    refs = [each for each in old if "=" not in each]
    if not refs:
        return answer_of(UpgradeResult, "upgrade", root, server, from_versions=old, to_versions=new, **chosen)
    from bisect_service.cli.git_refs import upgrade_since

    if len(old) > 1 or new:
        raise InputError(
            f"--from {refs[0]} is not NAME=VERSION, and a git ref goes with no other --from or --to"
        )
    stated = upgrade_since(refs[0], Path(root), take_repro_options(chosen))
    if stated is None:
        return _of_added_folder(refs[0])
    old, new = (tuple(map("=".join, side.items())) for side in (stated.old, stated.new))
    return answer_for(
        UpgradeResult,
        "upgrade",
        root,
        lambda: stated.repro,
        server,
        from_versions=old,
        to_versions=new,
        **chosen,
    )


def _of_added_folder(ref: str) -> UpgradeResult:
    """The answer for a root module that has no old side. It needs no job."""
    return UpgradeResult(
        summary=f"Nothing to upgrade: this root module is not in {ref}.",
        notes=["Nothing was run. If the folder was only moved, check it with --from NAME=VERSION."],
        verdict="safe",
        depth="validate",
        not_applied=[],
        not_planned=[],
        moves={},
        findings=[],
        safe_up_to={},
        runs=0,
    )


def _echo(result: UpgradeResult, heading: str | None, markdown: bool) -> None:
    from bisect_service.cli.render import echo_answer
    from bisect_service.report.markdown import as_markdown

    if markdown:
        click.echo(as_markdown(replace(result, title=heading or result.title)))
        return
    if heading:
        click.secho(f"\n== {strip_colour(heading)}", bold=True)
    echo_answer(result)
