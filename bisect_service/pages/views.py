"""The shapes that templates draw. No I/O."""

import difflib
import shlex
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby, islice
from typing import Any, NamedTuple

from bisect_service.domain.cells import CellResult
from bisect_service.domain.components import KUBERNETES
from bisect_service.domain.history import Bug, Mark
from bisect_service.domain.results import AxisResult
from bisect_service.domain.revisions import revision
from bisect_service.domain.transcript import Entry

_MAX_COMPARED_LINES = 400
_MAX_DIFFERENCES = 200
_UNTESTED = Mark()
_FAR_PLACE = -99  # of a component that a cell lacks, such as Terraform where it ran OpenTofu


class Stretch(NamedTuple):
    """Neighbouring releases with one mark."""

    first: str
    last: str
    length: int
    verdict: str | None
    basis: str
    cell: str | None


class Grid(NamedTuple):
    """A table of releases against releases: its columns and its rows, both oldest first."""

    columns: list[str]
    rows: dict[str, dict[str, Any]]


def stretches(marks: Mapping[str, Mark], releases: Sequence[str]) -> list[Stretch]:
    """Joins neighbouring releases that have the same verdict on the same basis."""

    def look(release: str) -> tuple[str | None, str]:
        mark = marks.get(release, _UNTESTED)
        return "other" if mark.is_inconclusive else mark.verdict, mark.basis

    found = []
    for (verdict, basis), group in groupby(releases, key=look):
        alike = list(group)
        cell = marks.get(alike[0], _UNTESTED).cell
        found.append(Stretch(alike[0], alike[-1], len(alike), verdict, basis, cell))
    return found


def marks_of_axis(axis: AxisResult) -> dict[str, Mark]:
    return {each.version: Mark(each.verdict, each.basis, each.cell) for each in axis.releases}


def heat_maps(
    cells: Sequence[CellResult], provider: str | None, reported: Mapping[str, str]
) -> dict[str | None, Grid]:
    """Terraform by provider, for each Kubernetes release, the reported one first."""
    if provider is None:
        return {}
    rows: dict[str | None, dict[str, dict[str, CellResult]]] = defaultdict(lambda: defaultdict(dict))
    for cell in cells:
        rows[cell.kubernetes][cell.terraform][cell.providers[provider]] = cell
    first = reported.get(KUBERNETES)
    order = sorted(rows, key=lambda each: (each == first, revision(each or "0")), reverse=True)
    return {kubernetes: _grid(rows[kubernetes]) for kubernetes in order}


def bug_grid(bugs: Iterable[Bug]) -> Grid:
    """For each Terraform and provider release, the count of each verdict among the bugs that ran there."""
    verdicts: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for bug in bugs:
        for terraform, line in bug.by_terraform.items():
            row = verdicts[terraform]
            for release, verdict in line.items():
                row[release].append(verdict)
    return _grid({name: {at: Counter(each) for at, each in row.items()} for name, row in verdicts.items()})


def _grid(rows: Mapping[str, dict[str, Any]]) -> Grid:
    columns = sorted(set().union(*rows.values()), key=revision)
    return Grid(columns, {name: rows[name] for name in sorted(rows, key=revision)})


def nearest_good(cell: CellResult, cells: Sequence[CellResult]) -> CellResult | None:
    """The good cell to compare a failing one with.

    It differs in the fewest components and, among those that do, has the fewest judged releases between.
    """
    if cell.verdict == "good":
        return None
    own = cell.versions
    labels: dict[str, set[str]] = defaultdict(set)
    for each in cells:
        for name, label in each.versions.items():
            labels[name].add(label)
    places = {
        name: {label: place for place, label in enumerate(sorted(judged, key=revision))}
        for name, judged in labels.items()
    }

    def distance(other: CellResult) -> tuple[int, int]:
        apart = other.versions.items() - own.items()
        steps = 0
        for name, label in apart:
            own_place = places[name][own[name]] if name in own else _FAR_PLACE
            steps += abs(places[name][label] - own_place)
        return len(apart), steps

    return min((each for each in cells if each.verdict == "good"), key=distance, default=None)


def failure_first(output: Sequence[Entry], step: int | None) -> list[Entry]:
    """A run's commands, with those that failed at this step moved to the front."""

    def is_failure(entry: Entry) -> bool:
        return entry.step == step and (entry.exit_code != 0 or bool(entry.drift))

    return sorted(output, key=is_failure, reverse=True)


def difference(good: Sequence[Entry], failing: Sequence[Entry], step: int | None) -> list[str]:
    """The lines of a unified diff between what two runs printed at one step, without its header."""

    def lines(entries: Sequence[Entry]) -> list[str]:
        text = "\n".join(entry.output for entry in entries if entry.step == step)
        return [line[:500] for line in text.strip().splitlines()[:_MAX_COMPARED_LINES]]

    return list(
        islice(difflib.unified_diff(lines(good), lines(failing), lineterm="", n=2), 2, _MAX_DIFFERENCES)
    )


def repeating_command(cell: CellResult, provider: str | None) -> str:
    """The command that runs a cell again on the reader's own machine."""
    words = ["tfbisect", "run", "repro", "--terraform", cell.terraform]
    if provider and provider in cell.providers:
        words += ["--provider", cell.providers[provider]]
    if cell.kubernetes:
        words += ["--kubernetes", cell.kubernetes]
    if provider and len(cell.providers) > 1:
        words += ["--target", provider]
    return shlex.join([*words, "--fresh"])


def matches(words: str, query: str) -> bool:
    """Whether a search finds a repro's words. A few words of an error do, and so does all of it pasted.

    `static/site.js` has the same rule for the static site.
    """
    return all(word in words for word in query.split()) or any(
        len(line) > 12 and line in query for line in words.split("\n")
    )
