"""A result on a terminal. Each mark has its own shape, so nothing depends on colour."""

import os
import shutil
import sys
from collections.abc import Iterator, Sequence

import click

from bisect_service.cli.next_command import next_command
from bisect_service.domain.cells import CellResult
from bisect_service.domain.components import name_of
from bisect_service.domain.findings import Finding
from bisect_service.domain.history import CompatReport, UpgradeCheck
from bisect_service.domain.results import (
    AxisResult,
    BisectResult,
    MatrixResult,
    PredictResult,
    Result,
    RunResult,
)
from bisect_service.domain.transcript import Entry
from bisect_service.domain.upgrades import UpgradeResult
from bisect_service.outcome.text import counted, flatten, shorten, strip_colour
from bisect_service.report.commits import edge_reports
from bisect_service.report.predictions import predicted_ranges
from bisect_service.report.ranges import Range, ranges_of_axis, ranges_of_matrix, versions_of
from bisect_service.report.summary import remarks
from bisect_service.report.upgrades import how_long_it_lasts, moves_in_words, what_happens, where_it_begins

_COLOURS = {"good": "green", "bad": "red", "other": "yellow"}
_MARKS = {
    ("good", "measured"): "●",
    ("bad", "measured"): "■",
    ("other", "measured"): "▲",
    ("bad", "inferred"): "□",
    ("other", "inferred"): "△",
}
_QUOTED_LINES = 40


def echo_answer(result: Result) -> None:
    """Prints a finished job's answer, with a command to follow the one that is running."""
    remarked = [flatten(line) for line in remarks(result)]
    body = [*_body(result), *remarked]
    notes = [click.style(f"Note: {flatten(note)}", dim=True) for note in result.notes]
    answer = click.style(flatten(result.summary), bold=True)
    # The answer comes last, where the eye is when the command ends.
    text = "\n".join([*body, *notes, "", *_next_lines(result), answer]).lstrip("\n")
    click.echo(text, color=False if os.environ.get("NO_COLOR") else None)


def compat_lines(document: CompatReport | UpgradeCheck) -> Iterator[str]:
    """The lines that show every bug on every release, or what an upgrade does about each."""
    if isinstance(document, CompatReport):
        for bug in document.bugs:
            standings = map(bug.releases.get, document.releases)
            strip = "".join(_mark(each.verdict, each.basis) if each else _mark(None) for each in standings)
            yield from (flatten(bug.title), f"  {document.releases[0]} {strip} {document.releases[-1]}")
    else:
        for effect, changes in document.by_effect.items():
            for change in changes:
                sides = (
                    f"{side.verdict or ''} {side.basis}".strip() for side in (change.before, change.after)
                )
                yield f"{effect:8} {flatten(change.title)} ({' -> '.join(sides)})"
    yield from ("", click.style(flatten(document.summary), bold=True))


def strip_of_axis(axis: AxisResult) -> str:
    """One mark for each release of an axis, between its oldest and its newest."""
    marks = "".join(_mark(release.verdict, release.basis) for release in axis.releases)
    return f"{axis.releases[0].version} {marks} {axis.releases[-1].version}"


def strip_of_cells(cells: Sequence[CellResult]) -> str:
    """One mark for each cell."""
    return "".join(_mark(cell.verdict) for cell in cells)


def _mark(verdict: str | None, basis: str = "measured") -> str:
    if verdict is None or (verdict, basis) not in _MARKS:
        return click.style("·", dim=True)
    return click.style(_MARKS[verdict, basis], fg=_COLOURS[verdict], dim=False)


def _next_lines(result: Result) -> list[str]:
    running = click.get_current_context(silent=True)
    command = next_command(result, running.params) if running else None
    return [f"Next: {command}", ""] if command else []


def _body(result: Result) -> Iterator[str]:
    """What stands above an answer's remarks and its summary."""
    match result:
        case BisectResult():
            yield from _bisection(result)
            return
        case MatrixResult():
            yield from _matrix(result)
        case UpgradeResult():
            yield from _upgrade(result)
        case PredictResult():
            yield from _prediction(result)
        case RunResult():
            for entry in result.output or []:
                yield from _entry(entry)
    if remarks(result):
        yield ""


def _upgrade(result: UpgradeResult) -> Iterator[str]:
    if result.moves:
        yield f"Upgrading {', '.join(moves_in_words(result))}."
    yield from _findings(result.findings)


def _findings(findings: Sequence[Finding]) -> Iterator[str]:
    for finding in findings:
        cause = "; ".join(filter(None, (where_it_begins(finding), how_long_it_lasts(finding))))
        yield from (
            "",
            f"  {click.style(f'{finding.kind:8}', bold=True)} {flatten(what_happens(finding))}",
            f"{'':11}{cause}",
        )


def _bisection(result: BisectResult) -> Iterator[str]:
    if result.title:
        yield flatten(result.title)
    yield f"Reported on {versions_of(result.reported)}."
    yield from _findings(result.findings or [])
    for axis in result.axes.values():
        yield from ("", click.style(name_of(axis.component), bold=True), f"  {strip_of_axis(axis)}")
        yield from _rows(ranges_of_axis(axis, result.cells))
        for report in edge_reports(axis.commits) if axis.commits else ():
            yield from ("", f"  {flatten(report.headline)}")
            yield from (f"    {flatten(line)}" for line in (report.pull_request_url, *report.details) if line)
    if result.axes:
        legend = "  ".join(f"{_mark(verdict)} {verdict}" for verdict in _COLOURS)
        yield from (
            "",
            f"{legend}  (hollow: inferred, not run)  · untested.  {counted(result.runs, 'new run')}.",
        )
    for entry in (result.output or [])[-1:]:
        yield from _entry(entry, _QUOTED_LINES)
        yield ""


def _matrix(result: MatrixResult) -> Iterator[str]:
    for title, ranges in ranges_of_matrix(result).items():
        strip = strip_of_cells([cell for each in ranges for cell in each.cells])
        yield from ("", click.style(title, bold=True), f"  {ranges[0].first} {strip} {ranges[-1].last}")
        yield from _rows(ranges, with_durations=True)


def _prediction(result: PredictResult) -> Iterator[str]:
    ranges = predicted_ranges(result.predictions)
    width = max(len(each.span) for each in ranges)
    yield click.style("hashicorp/kubernetes, predicted by the model", bold=True)
    for each in ranges:
        predicted = each.prediction
        outcome = click.style(
            each.outcome, fg={"pass": "green", "unknown": None}.get(predicted.outcome, "red")
        )
        yield f"  {each.span:{width}}  {outcome}  {flatten(predicted.headline or '')}".rstrip()
        if predicted.outcome != "pass":
            yield f"  {'':{width}}  {click.style(flatten(predicted.explanation), dim=True)}"
    if diff := result.reported.type_diff:
        yield from ("", f"The types in {result.reported.provider}, {strip_colour(diff)}")


def _entry(entry: Entry, last_lines: int = 0) -> Iterator[str]:
    yield click.style(f"\nstep {entry.step}: {flatten(entry.command)}", bold=True)
    yield from entry.output.strip("\n").splitlines()[-last_lines:]


def _rows(ranges: Sequence[Range], *, with_durations: bool = False) -> Iterator[str]:
    evidence = [each.evidence for each in ranges]
    if with_durations:
        evidence = [", ".join(filter(None, (each.evidence, each.duration))) for each in ranges]
    span_width = max((len(each.span) for each in ranges), default=0)
    evidence_width = max(map(len, evidence), default=0)
    columns = shutil.get_terminal_size().columns if sys.stdout.isatty() else 1000
    room = columns - span_width - evidence_width - 13
    for each, rests_on in zip(ranges, evidence, strict=True):
        verdict = click.style(f"{each.verdict or 'fault':5}", fg=_COLOURS.get(each.verdict or ""))
        row = f"  {each.span:{span_width}}  {verdict}  {rests_on:{evidence_width}}"
        what = flatten(each.what)
        # On a narrow terminal the headline is worth a line of its own.
        yield (
            f"{row}  {what}" if len(what) <= room else f"{row}\n      {shorten(what, 2 * columns - 6)}"
        ).rstrip()
