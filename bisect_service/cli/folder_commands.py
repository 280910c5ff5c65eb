"""import, reduce and triage: the jobs that make a repro's folder."""

from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import click

from bisect_service.cli.job_commands import R, answer_of, echo_json
from bisect_service.cli.shared import (
    check_empty,
    json_option,
    read_with_secrets,
    repro_options,
    server_option,
    take_repro_options,
    target_option,
)
from bisect_service.domain.errors import Fault, InputError
from bisect_service.domain.options import Options
from bisect_service.domain.results import (
    ImportResult,
    NewRepro,
    ReduceResult,
    TriageResult,
)
from bisect_service.outcome.text import flatten

_output_option = click.option(
    "-o",
    "--output",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="A new or empty folder.",
)


@click.command("import")
@click.argument("report", type=click.File("rb"))
@_output_option
@click.option("--no-run", is_flag=True, help="Only read the text: no trial run, and so no mends.")
@server_option
@json_option
def import_report(report: IO[bytes], output: Path, no_run: bool, server: str | None, as_json: bool) -> None:
    """Turn a bug report into a repro.

    REPORT is a file, or - for standard input. It holds text, or what
    `gh issue view --json title,body,comments` prints.
    """
    from bisect_service.cli.output_folder import write_folder
    from bisect_service.importer.draft import read_report
    from bisect_service.planners.import_report import import_result
    from bisect_service.repro.files.files_json import files_from_json

    check_empty(output)
    text = _text_of(report)
    draft = read_report(text)
    result, missing = None, list(draft.missing)
    if draft.runnable and not no_run:
        try:
            result = _answer_to(text, ImportResult, Options("import"), server)
        except (InputError, Fault) as error:
            missing.append(f"A trial run, which could not be made: {error}")
    # Without a job nothing is stored, so there is no id to give.
    result = result or replace(import_result(draft.files, draft.assumed, missing, reproduces=None), repro="")
    write_folder(files_from_json(result), output)
    lines = [
        *(f"Assumed: {each}" for each in result.assumed),
        *(f"Missing: {each}" for each in result.missing),
    ]
    _print(result, output, lines, as_json)


@click.command()
@click.argument("repro")
@_output_option
@repro_options()
@target_option
@server_option
@json_option
def reduce(repro: str, output: Path, server: str | None, as_json: bool, **chosen: Any) -> None:
    """Shrink a repro for as long as it fails in the same way."""
    from bisect_service.cli.output_folder import write_folder
    from bisect_service.repro.files.files_json import files_from_json
    from bisect_service.repro.secrets.holding import revealed

    check_empty(output)
    accepted = read_with_secrets(repro, take_repro_options(dict(chosen)))
    result = answer_of(ReduceResult, "reduce", repro, server, **chosen)
    files = files_from_json(result)
    # The folder holds what was run, and a service ran the stand-ins.
    write_folder(files if server else revealed(accepted, files), output)
    _print(result, output, [], as_json)


@click.command()
@click.argument("report", type=click.File("rb"))
@click.option(
    "-o",
    "--output",
    type=click.Path(file_okay=False, path_type=Path),
    help="Also write the repro to this folder.",
)
@click.option("--quick", is_flag=True, help="Stop at confirmed edges, without running each release between.")
@server_option
@json_option
def triage(report: IO[bytes], output: Path | None, quick: bool, server: str | None, as_json: bool) -> None:
    """Import, bisect and reduce a bug report, and print a reply to post.

    REPORT is as for import.
    """
    from bisect_service.cli.output_folder import write_folder
    from bisect_service.report.markdown import as_markdown
    from bisect_service.repro.files.files_json import files_from_json

    if output:
        check_empty(output)
    result = _answer_to(_text_of(report), TriageResult, Options("triage", quick=quick), server)
    if as_json:
        echo_json(result)
    else:
        click.echo(as_markdown(result), nl=False)
    if output:
        write_folder(files_from_json(result), output)


def _text_of(report: IO[bytes]) -> str:
    from bisect_service.importer.draft import MAX_REPORT_CHARACTERS
    from bisect_service.repro.text import decode

    return decode(report.name, report.read(4 * MAX_REPORT_CHARACTERS + 4))


def _answer_to(report: str, expected: type[R], options: Options, server: str | None) -> R:
    """Does a job that starts from a report, here or at a service."""
    from bisect_service.cli.interrupts import run_interruptibly
    from bisect_service.cli.job_commands import result_of
    from bisect_service.cli.progress import showing_progress

    with showing_progress() as progress:
        if server:
            from bisect_service.cli.remote import submit_remotely

            asked = {"kind": options.kind, "quick": options.quick, "report": report}
            return result_of(expected, run_interruptibly(submit_remotely(server, progress, json=asked)))
        from bisect_service.cli.local import submit_locally
        from bisect_service.jobs.importing import check_report

        return result_of(expected, run_interruptibly(submit_locally(check_report(report, options), progress)))


def _print(result: NewRepro, folder: Path, lines: list[str], as_json: bool) -> None:
    if as_json:
        echo_json(result)
        return
    names = ", ".join(sorted({**(result.files or {}), **(result.binary_files or {}), **(result.links or {})}))
    for line in (*lines, f"Wrote {names} to {folder}.", ""):
        click.echo(flatten(line))
    click.echo(click.style(flatten(result.summary), bold=True))


COMMANDS = (import_report, reduce, triage)
