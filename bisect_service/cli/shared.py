"""What several groups of commands use. Slow imports wait until a command needs them."""

from collections.abc import Awaitable, Callable
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from bisect_service.domain.errors import InputError
from bisect_service.resources import example_folder
from bisect_service.settings import Settings

if TYPE_CHECKING:
    from bisect_service.repro.files.accept import Accepted
    from bisect_service.repro.options import ReproOptions
    from bisect_service.store.database import Database

T = TypeVar("T")
Command = TypeVar("Command", bound=Callable[..., Any])

NOT_GOOD = 1
BAD_INPUT = 2
OUR_FAULT = 3
INTERRUPTED = 130

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")
server_option = click.option("--server", metavar="URL", help="Have a running service do the work.")
target_option = click.option(
    "--target", metavar="PROVIDER", help="The provider under test, if there are several."
)

_VARIABLE_OPTIONS = (
    click.option(
        "--var-file",
        "var_files",
        multiple=True,
        metavar="FILE",
        help="A variables file, looked for in the root module first; may be repeated.",
    ),
    click.option(
        "--var", "variables", multiple=True, metavar="NAME=VALUE", help="Set a variable; may be repeated."
    ),
)
_BUG_OPTIONS = (
    click.option("--steps", metavar="STEP,...", help="The steps to run, such as apply,converged."),
    click.option(
        "--symptom",
        "symptoms",
        multiple=True,
        metavar="TEXT",
        help="Text that marks the bug; may be repeated.",
    ),
    click.option(
        "--bad",
        multiple=True,
        metavar="NAME=VERSION",
        help="Where the bug was seen. NAME is terraform, a provider or cluster; may be repeated.",
    ),
    click.option(
        "--good",
        multiple=True,
        metavar="NAME=VERSION",
        help="Where it worked, likewise. If nothing fails, bisect finds what else changed since.",
    ),
)


def repro_options(*, only_variables: bool = False) -> Callable[[Command], Command]:
    """Gives a command the options that take the place of a repro.yaml. `take_repro_options` reads them."""

    def add(command: Command) -> Command:
        for option in reversed(_VARIABLE_OPTIONS if only_variables else _VARIABLE_OPTIONS + _BUG_OPTIONS):
            command = option(command)
        return command

    return add


def take_repro_options(arguments: dict[str, Any]) -> "ReproOptions":
    """Takes what `repro_options` added out of a command's arguments."""
    from bisect_service.repro.options import ReproOptions

    names = [each.name for each in fields(ReproOptions) if each.name in arguments]
    return ReproOptions(**{name: arguments.pop(name) for name in names})


def read_repro(name: str, given: "ReproOptions | None" = None) -> tuple[dict[str, bytes], list[str]]:
    """The repro's files for a service or a watch to run, and notes on what was changed."""
    return for_a_service(read_with_secrets(name, given))


def for_a_service(accepted: "Accepted") -> tuple[dict[str, bytes], list[str]]:
    """The files that may be sent, and their notes. Raises InputError if a run needs any other."""
    from bisect_service.repro.files.placeholders import refuse_placeholders

    refuse_placeholders(accepted.files)
    return accepted.files, accepted.notes


def read_with_secrets(name: str, given: "ReproOptions | None" = None) -> "Accepted":
    """Reads the folder or the example that a command names, with all that it reaches and its real values."""
    from bisect_service.cli.gathering import gather
    from bisect_service.repro.options import ReproOptions

    folder = example_folder(name.removeprefix("example:")) if name.startswith("example:") else Path(name)
    return gather(folder, given or ReproOptions())


def folder_of(name: str) -> str | None:
    """What lists call the folder that a command names: its path in its git work tree, or its own name."""
    from bisect_service.domain.job import folder_name
    from bisect_service.repro.files.folder import named_folder, work_tree_of

    if name.startswith("example:"):
        return None
    folder = named_folder(Path(name))
    top = work_tree_of(folder)
    return folder_name(str(folder.relative_to(top)) if top and top != folder else folder.name)


def check_empty(folder: Path) -> None:
    """Raises InputError if the folder exists and holds anything."""
    if folder.exists() and any(folder.iterdir()):
        raise InputError(f"{folder} is not empty; name a new folder")


def on_database(work: Callable[["Database"], Awaitable[T]]) -> T:
    """Opens the database, does the work on it, and returns the work's result."""
    from bisect_service.cli.interrupts import run_interruptibly
    from bisect_service.store.owners import open_database

    async def connected() -> T:
        async with open_database(Settings.from_environment().database_url) as database:
            return await work(database)

    return run_interruptibly(connected())
