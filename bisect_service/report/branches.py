"""How a night found a default branch, in words, and what of that is news."""

from collections.abc import Sequence

from bisect_service.domain.commits import SHORT_ID, BranchCheck, Standing
from bisect_service.domain.components import name_of
from bisect_service.domain.results import Change, ChangeKind
from bisect_service.outcome.text import as_sentence, flatten
from bisect_service.report.commits import EdgeReport, edge_report

# A head that is like its release again, by how it stood and how it stands. Where a new release is what
# made them alike, the matrix announces that.
_TURNS_BACK: dict[tuple[Standing, Standing], tuple[ChangeKind, str]] = {
    ("broken", "good"): ("fixed", "Good again"),
    ("inconclusive", "good"): ("fixed", "Good again"),
    ("fixed", "bad"): ("broken", "Bad again"),
}
_DIFFERENCES: dict[Standing, ChangeKind] = {
    "broken": "broken",
    "fixed": "fixed",
    "inconclusive": "inconclusive",
}


def branch_report(check: BranchCheck) -> EdgeReport:
    """One branch, as every format lays it out. Whoever shows it escapes it."""
    name, place, release = name_of(check.component), _place(check), check.release
    if check.edge is None:
        words = {
            "good": f"Good on {place}, as in {release}.",
            "bad": f"Still bad on {place}, as in {release}.",
            "inconclusive": f"The result on {place}, is not that of {release}. {check.reason}",
            "unknown": f"No verdict on {place}: {check.reason}",
        }
        return EdgeReport(as_sentence(flatten(f"{name}: {words[check.standing]}")), [])
    report = edge_report(check.edge, broke=check.standing == "broken", head=check.head)
    opening = "" if check.edge.state == "found" else f"{check.standing.capitalize()} on {place}. "
    details = [*filter(None, [check.headline]), *report.details]
    return report._replace(headline=flatten(f"{name}: {opening}{report.headline}"), details=details)


def branch_changes(before: Sequence[BranchCheck], tonight: Sequence[BranchCheck]) -> list[Change]:
    """What is news. A head that differs from its release is news on a watch's first night too."""
    known = {check.component: check for check in before}
    changes = (_change(known.get(check.component), check) for check in tonight)
    return [change for change in changes if change]


def remembered_branches(before: Sequence[BranchCheck], tonight: Sequence[BranchCheck]) -> list[BranchCheck]:
    """What the next night is compared with. A night that learns less leaves what was known."""
    known = {check.component: check for check in before}
    for check in tonight:
        old = known.get(check.component)
        lost_its_commit = old and old.standing == check.standing and _culprit(old) and not _culprit(check)
        if check.standing != "unknown" and not lost_its_commit:
            known[check.component] = check
    return list(known.values())


def _change(old: BranchCheck | None, check: BranchCheck) -> Change | None:
    if kind := _DIFFERENCES.get(check.standing):
        if old and old.standing == check.standing and _culprit(check) in (None, _culprit(old)):
            return None
        text = branch_report(check).headline
    elif old and (old.standing, check.standing) in _TURNS_BACK:
        kind, words = _TURNS_BACK[old.standing, check.standing]
        text = flatten(f"{name_of(check.component)}: {words} on {_place(check)}.")
    else:
        return None
    return Change(
        kind=kind,
        component=check.component,
        version=None,
        text=text,
        headline=check.headline,
        cells=[],
        branch=check,
    )


def _culprit(check: BranchCheck) -> str | None:
    return check.edge.commit if check.edge else None


def _place(check: BranchCheck) -> str:
    return f"{check.head.branch}, at {check.head.commit[:SHORT_ID]}" if check.head else "the default branch"
