"""A result to paste into an issue."""

import re
from collections.abc import Iterator, Sequence

from bisect_service.domain.components import (
    KUBERNETES_PROVIDER,
    component,
    name_of,
)
from bisect_service.domain.findings import Finding
from bisect_service.domain.results import (
    AxisResult,
    BisectResult,
    ImportResult,
    MatrixResult,
    NewRepro,
    PredictResult,
    Result,
    RunResult,
    TriageResult,
)
from bisect_service.domain.revisions import is_local, revision
from bisect_service.domain.transcript import Entry
from bisect_service.domain.upgrades import UpgradeResult
from bisect_service.outcome.text import flatten
from bisect_service.report.branches import branch_report
from bisect_service.report.commits import EdgeReport, edge_reports
from bisect_service.report.predictions import predicted_ranges
from bisect_service.report.ranges import Range, ranges_of_axis, ranges_of_matrix, versions_of
from bisect_service.report.summary import remarks
from bisect_service.report.upgrades import how_long_it_lasts, moves_in_words, what_happens, where_it_begins

_SPECIAL = re.compile(r"[\\`*_\[\]<>|~&!#$]")
# GitHub links these even when they are escaped: a mention, an issue number, an address, an emoji.
_AUTOLINK = re.compile(r"(@|#|\bGH-|\bwww|:)(?=[\w/.])", re.IGNORECASE)
_QUOTED_LINES = 60


def as_markdown(result: Result) -> str:
    """The whole answer. No text of a user's becomes markup, a link or a mention."""
    blocks = [f"### {_text(result.title)}"] if result.title else []
    blocks += [f"**{_text(result.summary)}**", *_body(result)]
    points = [*remarks(result), *result.notes]
    if isinstance(result, ImportResult):
        points += [f"Assumed: {each}" for each in result.assumed] + [
            f"Missing: {each}" for each in result.missing
        ]
    if points:
        blocks.append("\n".join(f"- {_text(line)}" for line in points))
    return "\n\n".join(blocks) + "\n"


def compare_url(name: str, older: str, newer: str) -> str:
    """The address of what changed between two releases of a component. Each release has a tag."""
    tags = f"v{revision(older).version}...v{revision(newer).version}"
    return f"https://github.com/{component(name).repository}/compare/{tags}"


def _body(result: Result) -> Iterator[str]:
    match result:
        case BisectResult():
            yield f"Reported on {_text(versions_of(result.reported))}."
            yield from _findings(result.findings or [])
            for axis in result.axes.values():
                yield _table(name_of(axis.component), ranges_of_axis(axis, result.cells))
                yield from _changes(axis)
                yield from map(_commit, edge_reports(axis.commits) if axis.commits else ())
            yield from _last_output(result.output or [])
        case MatrixResult():
            yield from (_table(title, ranges) for title, ranges in ranges_of_matrix(result).items())
            yield from (_commit(branch_report(each)) for each in result.branches or () if each.edge)
        case RunResult():
            yield from _last_output(result.output or [])
        case PredictResult():
            rows = [
                (each.span, each.outcome, each.prediction.headline or "", each.prediction.explanation)
                for each in predicted_ranges(result.predictions)
            ]
            yield _rows([(KUBERNETES_PROVIDER, "Predicted", "Headline", "Why"), *rows])
            if result.reported.type_diff:
                yield _fenced(result.reported.type_diff)
        case UpgradeResult():
            yield from _upgrade(result)
        case NewRepro():
            if isinstance(result, TriageResult) and result.bisect:
                yield from _body(result.bisect)
            yield from (
                f"{_text(name)}\n\n{_fenced(text.rstrip())}" for name, text in (result.files or {}).items()
            )


def _upgrade(result: UpgradeResult) -> Iterator[str]:
    if result.moves:
        yield f"Upgrading {_text(', '.join(moves_in_words(result)))}."
    yield from _findings(result.findings)


def _findings(findings: Sequence[Finding]) -> Iterator[str]:
    rows = [
        (each.kind, what_happens(each), where_it_begins(each), how_long_it_lasts(each)) for each in findings
    ]
    if rows:
        yield _rows([("Kind", "What happens", "Cause", "Shows"), *rows])


def _last_output(entries: Sequence[Entry]) -> list[str]:
    return [_fenced("\n".join(entry.output.strip().splitlines()[-_QUOTED_LINES:])) for entry in entries[-1:]]


def _changes(axis: AxisResult) -> list[str]:
    edges = {"Broke": (axis.last_good, axis.first_bad), "Fixed": (axis.last_bad, axis.fixed_in)}
    return [
        f"{verb} between [{older} and {newer}]({compare_url(axis.component, older, newer)})."
        for verb, (older, newer) in edges.items()
        if older and newer and not is_local(newer)
    ]


def _commit(report: EdgeReport) -> str:
    link = f" [Its pull request]({report.pull_request_url})." if report.pull_request_url else ""
    return "\n".join([_text(report.headline) + link, *(f"- {_text(line)}" for line in report.details)])


def _table(title: str, ranges: Sequence[Range]) -> str:
    rows = [(title, "Verdict", "Evidence", "What happens")]
    rows += [(each.span, each.verdict or "untested", each.evidence, each.what) for each in ranges]
    return _rows(rows)


def _rows(rows: Sequence[tuple[str, str, str, str]]) -> str:
    lines = [f"| {' | '.join(map(_text, row))} |" for row in rows]
    return "\n".join([lines[0], "|---|---|---|---|", *lines[1:]])


def _text(text: str) -> str:
    return _SPECIAL.sub(r"\\\g<0>", _AUTOLINK.sub("\\1\u2060", flatten(text)))


def _fenced(text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}text\n{text}\n{fence}"
