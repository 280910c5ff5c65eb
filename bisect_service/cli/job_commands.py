"""The commands that are jobs."""

import json
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from bisect_service.cli.shared import (
    NOT_GOOD,
    OUR_FAULT,
    Command,
    folder_of,
    for_a_service,
    json_option,
    read_with_secrets,
    repro_options,
    server_option,
    take_repro_options,
    target_option,
)
from bisect_service.domain.cells import CellResult
from bisect_service.domain.documents import to_json
from bisect_service.domain.errors import Fault, InputError
from bisect_service.domain.job import Job
from bisect_service.domain.options import AXES, Axis, Kind, Options
from bisect_service.domain.results import (
    BisectResult,
    MatrixResult,
    PredictResult,
    Result,
    RunResult,
)

if TYPE_CHECKING:
    from bisect_service.repro.files.accept import Accepted

_PROGRAM = click.Path(exists=True, dir_okay=False, path_type=Path)
R = TypeVar("R", bound=Result)


def _answering(command: Command) -> Command:
    for decorate in (
        server_option,
        click.option(
            "--markdown", is_flag=True, help="Print the answer as Markdown, to paste into an issue."
        ),
        json_option,
        repro_options(),
        click.argument("repro"),
    ):
        command = decorate(command)
    return command


def _shared(command: Command) -> Command:
    for decorate in (
        _answering,
        click.option("--fresh", is_flag=True, help="Ignore stored runs."),
        click.option(
            "--plain", is_flag=True, help="No shortcuts: a real init and a new cluster for every run."
        ),
        target_option,
        click.option("--terraform-binary", type=_PROGRAM, help="A local build, as the newest release."),
        click.option("--provider-binary", type=_PROGRAM, help="A local build, as the newest release."),
    ):
        command = decorate(command)
    return command


def _selecting(metavar: str) -> Callable[[Command], Command]:
    def add(command: Command) -> Command:
        command = click.option(
            "--check",
            is_flag=True,
            help="Be a gate: run every cell afresh after a real init, and exit with 1 if one is not good.",
        )(command)
        command = click.option("--repeat", default=1, metavar="N", help="Run each cell at least N times.")(
            command
        )
        for axis in reversed(AXES):
            command = click.option(f"--{axis}", metavar=metavar, help="Left out, it stays as reported.")(
                command
            )
        return command

    return add


@click.command()
@click.option("--axis", multiple=True, type=click.Choice(AXES), help="Vary only this; may be repeated.")
@click.option("--quick", is_flag=True, help="Stop at confirmed edges, without running each release between.")
@click.option("--exhaustive", is_flag=True, help="Run every release in the range, whatever that costs.")
@click.option(
    "--git",
    multiple=True,
    metavar="PATH|URL",
    help="The repository of a provider, Terraform or OpenTofu: narrow each of its edges to a commit.",
)
@click.option("--commits", is_flag=True, help="The same, in the repositories of TFBISECT_REPOSITORIES.")
@_shared
def bisect(**arguments: Any) -> int:
    """Find where the failure began and ended, and what to pin."""
    result = _do(BisectResult, "bisect", **arguments)
    return _status(result.cells, check=False) if result.conclusion == "inconclusive" else 0


@click.command()
@_selecting("RELEASES")
@click.option(
    "--junit", type=click.Path(dir_okay=False, writable=True, path_type=Path), help="Write JUnit XML."
)
@_shared
def matrix(check: bool, junit: Path | None, **arguments: Any) -> int:
    """Run every selected cell. RELEASES is all, A..B or A,B; tofu-all is every OpenTofu."""
    if junit and not junit.parent.is_dir():
        raise InputError(f"--junit: the folder {junit.parent} does not exist")
    result = _do(MatrixResult, "matrix", check=check, **arguments)
    if junit:
        from bisect_service.report.junit import as_junit

        junit.write_bytes(as_junit(result))
    return _status(result.cells, check)


@click.command()
@_selecting("RELEASE")
@_shared
def run(check: bool, **arguments: Any) -> int:
    """Run one cell and show Terraform's own output."""
    return _status([_do(RunResult, "run", check=check, **arguments)], check)


@click.command()
@click.option("--provider", metavar="RELEASES", help="As for matrix; all by default.")
@click.option("--confirm", is_flag=True, help="Try the model's ideas for a workaround in real runs.")
@_answering
def predict(**arguments: Any) -> None:
    """Say what each release of the Kubernetes provider will do, and why, without running it."""
    _do(PredictResult, "predict", **arguments)


@click.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--provider-binary", type=_PROGRAM)
@click.option("--terraform-binary", type=_PROGRAM)
@click.option("--git", metavar="PATH|URL", help="Build this repository's checked-out commit, and try that.")
@click.option("--check", is_flag=True, help="Exit with 1 if the build breaks a repro, or may.")
@json_option
def verify(folder: Path, git: str | None, check: bool, as_json: bool, **binaries: Path | None) -> int:
    """Say which of the repros in FOLDER a local build fixes or breaks, against the newest release."""
    from bisect_service.cli.verification import verify_folder

    if len([given for given in (git, *binaries.values()) if given]) != 1:
        raise InputError("give one of --git, --provider-binary and --terraform-binary")
    if git:
        binaries = _built_from(git)
    effects = verify_folder(
        folder,
        lambda repro: answer_of(MatrixResult, "matrix", str(repro), None, check=check, **binaries),
        as_json,
    )
    if "not run" in effects:
        return OUR_FAULT
    return NOT_GOOD if check and effects.keys() & {"broken", "inconclusive"} else 0


def _built_from(repository: str) -> dict[str, Path | None]:
    """Builds a repository's checked-out commit, and gives it as the option of a local build would."""
    from bisect_service.cli.interrupts import run_interruptibly
    from bisect_service.cli.progress import showing_progress
    from bisect_service.cli.source_option import build_checked_out

    with showing_progress() as progress:
        release, program = run_interruptibly(build_checked_out(repository, progress))
    click.echo(f"Trying commit {release.commit}. What is not committed is not in the build.", err=True)
    return {f"{release.component.axis}_binary": program}


COMMANDS = (bisect, matrix, run, predict, verify)


def answer_of(expected: type[R], kind: Kind, repro: str, server: str | None, **chosen: Any) -> R:
    """Does a job, here or at a service, and gives its result. `chosen` are the command's options."""
    read = partial(read_with_secrets, repro, take_repro_options(chosen))
    return answer_for(expected, kind, repro, read, server, **chosen)


def answer_for(
    expected: type[R],
    kind: Kind,
    repro: str,
    read: Callable[[], "Accepted"],
    server: str | None,
    **chosen: Any,
) -> R:
    """As `answer_of`, but `read` gives the repro's files."""
    from bisect_service.cli.interrupts import run_interruptibly
    from bisect_service.cli.progress import showing_progress

    binaries: dict[Axis, Path] = {axis: path for axis in AXES if (path := chosen.pop(f"{axis}_binary", None))}
    if binaries and server:
        raise InputError("a service takes no binaries; leave out --server to try a local build")
    if repositories := chosen.pop("git", ()):
        if server:
            raise InputError(
                "a service takes no repository from you; --commits uses those that its operator lists"
            )
        chosen["commits"] = True
    options, folder = Options(kind, **chosen), folder_of(repro)
    with showing_progress() as progress:
        if server:
            from bisect_service.cli.remote import do_remotely

            job = run_interruptibly(do_remotely(server, *for_a_service(read()), options, progress, folder))
        else:
            from bisect_service.cli.submitting import do_locally

            job = run_interruptibly(do_locally(read(), options, progress, binaries, folder, repositories))
    return result_of(expected, job)


def result_of(expected: type[R], job: Job) -> R:
    """The result of a job that has ended. Raises what it failed with, if it has none."""
    if isinstance(job.result, expected):
        return job.result
    if job.error and job.error.cause == "input":
        raise InputError(job.error.message)
    raise Fault(job.error.message if job.error else f"the job was {job.state}")


def _status(cells: Sequence[CellResult], check: bool) -> int:
    if any(cell.fault for cell in cells):
        return OUR_FAULT
    return NOT_GOOD if check and any(cell.verdict != "good" for cell in cells) else 0


def _do(
    expected: type[R],
    kind: Kind,
    repro: str,
    server: str | None,
    as_json: bool,
    markdown: bool,
    **chosen: Any,
) -> R:
    """Does a job and prints its answer."""
    check_format(as_json, markdown)
    result = answer_of(expected, kind, repro, server, **chosen)
    if as_json:
        echo_json(result)
    elif markdown:
        from bisect_service.report.markdown import as_markdown

        click.echo(as_markdown(result), nl=False)
    else:
        from bisect_service.cli.render import echo_answer

        echo_answer(result)
    return result


def check_format(as_json: bool, markdown: bool) -> None:
    """Raises InputError if the answer is asked for in two formats."""
    if as_json and markdown:
        raise InputError("choose one of --json and --markdown")


def echo_json(value: object) -> None:
    """Prints a result as one JSON document."""
    click.echo(json.dumps(to_json(value), indent=2))
