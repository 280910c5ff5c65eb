"""The nights of a watch that checks an upgrade: where they begin, and what one shows that is news."""

from collections.abc import Sequence
from dataclasses import replace

from bisect_service.domain.components import TERRAFORM
from bisect_service.domain.findings import Finding
from bisect_service.domain.options import JobOptions
from bisect_service.domain.results import Change, ChangeKind
from bisect_service.domain.upgrades import UpgradeResult, UpgradeVerdict
from bisect_service.planners.search_space import SearchSpace
from bisect_service.planners.upgrade_releases import named_in
from bisect_service.report.upgrades import releases_in_words, what_happens, where_it_begins
from bisect_service.repro.model import Repro
from bisect_service.upgrade.findings import verdict_on

_KINDS: dict[UpgradeVerdict, ChangeKind] = {"breaks": "broken", "changes": "changed", "safe": "warning"}
_OPENINGS: dict[ChangeKind, str] = {
    "broken": "The upgrade now breaks something",
    "changed": "The upgrade now changes something",
    "flaky": "The upgrade no longer gives one result",
    "inconclusive": "The upgrade may now change something",
    "warning": "The upgrade has a new warning",
}


def unstated_releases(repro: Repro, options: JobOptions, search_space: SearchSpace) -> list[str]:
    """As NAME=VERSION, where an upgrade began for each component whose release nothing states.

    Such a component begins at its newest allowed release. Unless later nights are held to this one, a new
    release would be on both of their sides, and would never be compared with anything.
    """
    given = named_in(repro, options.from_versions)
    return [
        f"{name}={search_space.axes[name][0].label}"
        for name, said in {TERRAFORM: repro.terraform, **repro.providers}.items()
        if not said.reported and name not in given
    ]


def compare_upgrades(before: UpgradeResult, tonight: UpgradeResult) -> tuple[list[Change], UpgradeResult]:
    """The changes, the most pressing first, and what the next night is compared with.

    A finding is forgotten only when new releases have run without it, as deep as it was seen. Otherwise
    one that comes and goes would be announced again and again.
    """
    arrived = {name: move.new for name, move in tonight.moves.items() if before.moves.get(name) != move}
    has_same_releases = before.moves == tonight.moves
    # A finding that was flaky is news again if a new release has made it steady.
    steady = [each for each in before.findings if not each.flaky]
    new = [
        each
        for each in tonight.findings
        if not _is_among(each, before.findings if each.flaky or has_same_releases else steady)
    ]
    changes = [_appeared(each) for each in new]
    if _saw_less(tonight, before):
        return changes, replace(before, findings=[*before.findings, *new])
    gone = [each for each in before.findings if not _is_among(each, tonight.findings)]
    unsafe = [each for each in steady if verdict_on([each]) != "safe"]
    if unsafe and tonight.verdict == "safe":
        changes.insert(0, _came_and_went(unsafe[0]) if has_same_releases else _safe_again(tonight, arrived))
    if has_same_releases:
        kept = [replace(each, flaky=True) for each in gone]
    else:
        kept = [each for each in gone if each.flaky]  # one clean trial does not show that it has gone
    return changes, replace(tonight, findings=[*tonight.findings, *kept])


def _is_among(finding: Finding, others: Sequence[Finding]) -> bool:
    """Whether the others say all that a finding says. Values are not compared, since they may be random."""
    alike = [each for each in others if (each.kind, each.attribute) == (finding.kind, finding.attribute)]
    if finding.address:
        return {finding.address, *finding.also} <= {
            address for each in alike for address in (each.address, *each.also)
        }
    # A later release may put the same failure in other words.
    cause = (finding.component, finding.first_bad)
    return any(
        each.headline == finding.headline or (each.first_bad and (each.component, each.first_bad) == cause)
        for each in alike
    )


def _saw_less(tonight: UpgradeResult, before: UpgradeResult) -> bool:
    """Whether a resource got less far in the sandbox than it did before."""
    if before.depth == "validate" and not before.not_planned:  # none got any further
        return False
    return (
        (tonight.depth == "validate" and not tonight.not_planned)
        or not set(tonight.not_planned) <= set(before.not_planned)
        or not set(tonight.not_applied) <= {*before.not_applied, *before.not_planned}
    )


def _appeared(finding: Finding) -> Change:
    kind = _KINDS[verdict_on([finding])]
    if finding.flaky and kind != "warning":
        kind = "flaky"
    elif finding.new_calls and kind != "warning":
        kind = "inconclusive"
    text = f"{_OPENINGS[kind]} ({where_it_begins(finding)})."
    return _change(kind, text, what_happens(finding), finding.component, finding.first_bad)


def _came_and_went(finding: Finding) -> Change:
    text = f"{_OPENINGS['flaky']}: the same releases ran without an earlier finding."
    return _change("flaky", text, what_happens(finding))


def _safe_again(tonight: UpgradeResult, arrived: dict[str, str]) -> Change:
    text = "The upgrade is safe again" + (f", with {releases_in_words(arrived)}." if arrived else ".")
    component, version = next(iter(arrived.items())) if len(arrived) == 1 else (None, None)
    # The summary says how deep the check went.
    return _change("fixed", text, tonight.summary, component, version)


def _change(
    kind: ChangeKind, text: str, headline: str, component: str | None = None, version: str | None = None
) -> Change:
    return Change(kind=kind, component=component, version=version, text=text, headline=headline, cells=[])
