"""Live progress on standard error: a moving display on a terminal, a line for each finding elsewhere."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

import click

from bisect_service.cli.render import strip_of_axis, strip_of_cells
from bisect_service.domain.components import name_of
from bisect_service.domain.results import BisectResult, MatrixResult, Result
from bisect_service.outcome.text import flatten
from bisect_service.report.activity import activity, findings
from bisect_service.report.bisection import provisional_lines
from bisect_service.report.commits import guesses_so_far

if TYPE_CHECKING:
    from rich.console import RenderableType


class Progress:
    """What a running job has shown so far. `fetching` is called from the workers' thread."""

    def __init__(self, *, as_lines: bool) -> None:
        self._as_lines = as_lines
        self._answer = Result()
        self._fetching: Sequence[str] = ()
        self._said: set[str] = set()

    def fetching(self, titles: Sequence[str]) -> None:
        """Takes note of what is being downloaded now."""
        self._fetching = titles
        for title in titles:
            self._say(f"Fetching {title}.")

    def update(self, answer: Result | None) -> None:
        """Takes note of the job's answer so far."""
        self._answer = answer or self._answer
        for key, line in findings(self._answer):
            self._say(line, once_for=key)

    def display(self) -> "RenderableType":
        """The moving display for a terminal."""
        from rich.console import Group
        from rich.spinner import Spinner
        from rich.text import Text

        spinner = Spinner("dots", Text(activity(self._answer)))
        spinner.start_time = 0
        fetches = [Text(f"  fetching {title}", style="dim") for title in self._fetching]
        return Group(*map(Text.from_ansi, _strips(self._answer)), spinner, *fetches)

    def _say(self, line: str, once_for: str | None = None) -> None:
        if self._as_lines and (once_for or line) not in self._said:
            self._said.add(once_for or line)
            click.echo(flatten(line), err=True)


def _strips(answer: Result) -> list[str]:
    if isinstance(answer, BisectResult):
        strips = [f"{strip_of_axis(axis)}  {name_of(axis.component)}" for axis in answer.axes.values()]
        return [*strips, *provisional_lines(answer), *map(flatten, guesses_so_far(answer))]
    return [strip_of_cells(answer.cells)] if isinstance(answer, MatrixResult) else []


@contextmanager
def showing_progress() -> Iterator[Progress]:
    """Shows a job's progress for as long as the block lasts."""
    progress = Progress(as_lines=not sys.stderr.isatty())
    if not sys.stderr.isatty():
        yield progress
        return
    from rich.console import Console
    from rich.live import Live

    with Live(
        console=Console(stderr=True), get_renderable=progress.display, transient=True, refresh_per_second=8
    ):
        yield progress
