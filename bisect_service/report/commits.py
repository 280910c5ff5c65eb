"""A search among commits in words. A subject is a user's text, and whoever shows these lines escapes them."""

from collections.abc import Iterator
from typing import NamedTuple

from bisect_service.domain.commits import SHORT_ID, AxisCommits, BranchHead, CommitEdge
from bisect_service.domain.results import BisectResult
from bisect_service.outcome.text import as_sentence, counted

_MAX_NAMED = 5


class EdgeReport(NamedTuple):
    """One edge's commit, as every format lays it out."""

    headline: str
    details: list[str]
    pull_request_url: str | None = None


def commit_sentences(result: BisectResult) -> list[str]:
    """What an answer's summary says of its commits."""
    reports = (
        report for axis in result.axes.values() if axis.commits for report in edge_reports(axis.commits)
    )
    return [report.headline for report in reports]


def edge_reports(commits: AxisCommits) -> Iterator[EdgeReport]:
    """Each edge, and then how the default branch stands if that is no edge."""
    if commits.broke:
        yield edge_report(commits.broke, broke=True)
    if commits.fixed:
        yield edge_report(commits.fixed, broke=False, head=commits.head)
    elif commits.head:
        yield EdgeReport(head_in_words(commits.head), [])


def edge_report(edge: CommitEdge, *, broke: bool, head: BranchHead | None = None) -> EdgeReport:
    """`head` is given where the edge lies between the newest release and the default branch."""
    details = []
    if edge.files:
        details.append(f"It changes {_some(edge.files, edge.file_count)}.")
    details += [
        f"Stepped over {_named(each.commit, each.subject)}: {each.why}" for each in edge.skipped[:_MAX_NAMED]
    ]
    if edge.state != "found":
        details += guess_lines(edge)
    if edge.builds:
        details.append(f"{counted(edge.builds, 'build')} among {counted(edge.commits, 'commit')}.")
    return EdgeReport(as_sentence(_headline(edge, broke, head)), details, edge.pull_request_url)


def guess_lines(edge: CommitEdge) -> list[str]:
    """The suspects, each called a guess."""
    return [f"A guess: {_named(each.commit, each.subject)}, since {each.why}." for each in edge.suspects]


def guesses_so_far(progress: BisectResult) -> Iterator[str]:
    """The suspects of each edge that is still being searched."""
    for axis in progress.axes.values():
        for edge in (axis.commits.broke, axis.commits.fixed) if axis.commits else ():
            if edge and edge.state == "searching":
                yield from (guess_lines(edge))


def head_in_words(head: BranchHead) -> str:
    """How the default branch stands."""
    place = f"{head.branch}, at {head.commit[:SHORT_ID]}"
    if head.verdict in ("good", "bad"):
        return f"{'Good' if head.verdict == 'good' else 'Still bad'} on {place}."
    return as_sentence(f"No verdict on {place}, since {head.why_not}")


def _headline(edge: CommitEdge, broke: bool, head: BranchHead | None) -> str:
    verb = "Broken" if broke else "Fixed"
    which = f"The commit that {'broke' if broke else 'fixed'} it" + (f" on {head.branch}" if head else "")
    if edge.state == "searching":
        return f"{which} is being sought."
    if edge.state == "no-difference":
        return (
            f"Builds from source do not differ where the releases do, so no commit is blamed. {edge.reason}"
        )
    if edge.state == "unknown":
        return (
            f"{which} is not known. {edge.reason}"
            if head or edge.commits
            else f"No commit was tried. {edge.reason}"
        )
    if edge.state == "hidden":
        among = _some([each[:SHORT_ID] for each in edge.candidates], len(edge.candidates))
        if len(edge.candidates) == 1:
            return f"{which} may be {among}, but it and its parent could not both be tried."
        return f"{which} is one of {among}; commits that could not be tried hide which."
    assert edge.commit and edge.subject is not None
    commit = _named(edge.commit, edge.subject)
    if edge.pull_request and f"#{edge.pull_request}" not in edge.subject:
        commit += f" (#{edge.pull_request})"
    if edge.only_in_older:
        return f"{verb} by the lack of {commit}, which only the older release's branch has."
    if head:
        released = f"released in {edge.released_in}" if edge.released_in else "in no release yet"
        return f"{verb} on {head.branch} by {commit}, {released}."
    return f"{verb} by {commit}."


def _named(commit: str, subject: str) -> str:
    return f'{commit[:SHORT_ID]} "{subject}"'


def _some(names: list[str], count: int) -> str:
    return ", ".join(names[:_MAX_NAMED]) + (f" and {count - _MAX_NAMED} more" if count > _MAX_NAMED else "")
