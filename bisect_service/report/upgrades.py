"""An upgrade's answer in words."""

import json
from collections.abc import Sequence

from bisect_service.domain import versions
from bisect_service.domain.components import name_of
from bisect_service.domain.findings import Finding
from bisect_service.domain.results import BisectResult
from bisect_service.domain.revisions import revision
from bisect_service.domain.upgrades import UpgradeResult
from bisect_service.outcome.emulator import some_operations
from bisect_service.outcome.text import counted

_MAX_NAMED = 5
_VERBS = {"replace": "is replaced", "delete": "is deleted", "create": "is created", "update": "is updated"}


def upgrade_summary(result: UpgradeResult) -> str:
    """The verdict, how deep the check went, and how far it is safe to go."""
    if not result.moves:
        return "Nothing to upgrade: the old and the new releases are the same."
    if result.verdict == "safe":
        return f"Safe{_how_far(result)}"
    serious = [finding for finding in result.findings if finding.kind != "warning"]
    head = "The upgrade breaks something" if result.verdict == "breaks" else "The upgrade changes something"
    if all(finding.new_calls for finding in serious):
        head = f"The upgrade may {'break' if result.verdict == 'breaks' else 'change'} something"
    sentences = [f"{head}: {_worst_of(serious)}."]
    if result.is_cleared_by_one_apply:
        sentences.append("One apply clears it.")
    elif moved := safe_moves(result):
        sentences.append(f"Safe up to {releases_in_words(moved)}.")
    return " ".join(sentences)


def changes_summary(result: BisectResult) -> str:
    """What a bisect found between its good releases and reported ones that do not fail."""
    if not result.findings and result.emulator:
        return "No difference from the good releases showed, as far as the emulator could serve them."
    if not result.findings:
        return "Its plans, outputs and times are those of the good releases."
    sentences = [f"Nothing fails, but {_worst_of(result.findings)}."]
    if result.findings[0].address is None and result.findings[0].kind != "slower":
        sentences = [
            f"The steps pass, but there is a new {result.findings[0].kind}: {_worst_of(result.findings)}."
        ]
    if pin := result.pin:
        sentences.append(f"{releases_in_words({pin.component: pin.version})} behaves as the good one does.")
    elif all(each.fills_in_once for each in result.findings):
        sentences.append("One apply clears it.")
    return " ".join(sentences)


def safe_moves(result: UpgradeResult) -> dict[str, str]:
    """The release that is safe to go to, for each component that can move at all."""
    return {name: label for name, label in result.safe_up_to.items() if label != result.moves[name].old}


def moves_in_words(result: UpgradeResult) -> list[str]:
    """One line for each component that moves."""
    lines = []
    for name, move in result.moves.items():
        if versions.is_opentofu(move.old) == versions.is_opentofu(move.new):
            lines.append(f"{name_of(name)} {revision(move.old).version} to {revision(move.new).version}")
        else:
            lines.append(f"{_engine(move.old)} to {_engine(move.new)}")
    return lines


def releases_in_words(labels: dict[str, str]) -> str:
    """A release of each of these components."""
    return " and ".join(f"{name_of(name)} {revision(label).version}" for name, label in labels.items())


def what_happens(finding: Finding) -> str:
    """A finding without its cause."""
    if finding.address is None:
        return finding.headline or finding.kind
    subject = finding.address
    if finding.also:
        subject += f" (and {len(finding.also)} more like it)"
    change = _change_of_value(finding)
    if finding.kind == "replace" and finding.attribute:
        return f"{subject} is replaced, because of {finding.attribute}" + (
            f", which {change}" if change else ""
        )
    if finding.attribute:
        return f"{finding.attribute} of {subject} {change or 'changes'}"
    return f"{subject} {_VERBS.get(finding.kind) or change or 'changes'}"


def where_it_begins(finding: Finding) -> str:
    """The release that causes a finding, as far as that is known."""
    words = _release_behind(finding) + (", or from your edit" if finding.may_be_edit else "")
    if finding.new_calls:
        words += (
            f", or from the emulator, since that is the first to call {some_operations(finding.new_calls)}"
        )
    return words


def _release_behind(finding: Finding) -> str:
    if finding.flaky:
        return "only in some runs"
    if not (finding.component and finding.last_good and finding.first_bad):
        return "the release is not known, since others on the way fail"
    name, first_bad = name_of(finding.component), revision(finding.first_bad).version
    if versions.adjacent(finding.last_good, finding.first_bad):
        return f"from {name} {first_bad}"
    if versions.is_opentofu(finding.last_good) != versions.is_opentofu(finding.first_bad):
        return f"with {name} {first_bad}"
    return f"{name} after {revision(finding.last_good).version}, by {first_bad}"


def how_long_it_lasts(finding: Finding) -> str:
    """Empty where that was not tried."""
    if finding.lasting is None or finding.kind != "update":
        return ""
    return "in every plan" if finding.lasting else "once"


def upgrade_remarks(result: UpgradeResult) -> list[str]:
    """What the check could not see."""
    lines = []
    if result.not_planned:
        lines.append(f"Only validated: {_some(result.not_planned)}.")
    if result.not_applied:
        lines.append(f"Planned but not applied: {_some(result.not_applied)}.")
    if any(finding.kind in ("crash", "error") for finding in result.findings):
        lines.append("A failure hides whatever later releases would change. Check again once it is mended.")
    return lines


def _worst_of(findings: Sequence[Finding]) -> str:
    more = f", and {len(findings) - 1} more" if len(findings) > 1 else ""
    return f"{what_happens(findings[0]).rstrip('.')} ({where_it_begins(findings[0])}){more}"


def _how_far(result: UpgradeResult) -> str:
    warnings = sum(finding.kind == "warning" for finding in result.findings)
    warned = (
        f" There {'is' if warnings == 1 else 'are'} {counted(warnings, 'new warning')}." if warnings else ""
    )
    if result.depth == "apply":
        return f": after an apply on the old releases, the new ones plan nothing new.{warned}"
    if result.depth == "plan":
        left = counted(len(result.not_applied), "resource")
        return f" as far as a plan shows: {left} could not be applied in a sandbox.{warned}"
    left = counted(len(result.not_planned), "resource") if result.not_planned else "the configuration"
    return f" only as far as validate shows: {left} could not be planned in a sandbox.{warned}"


def _change_of_value(finding: Finding) -> str:
    if finding.sensitive:
        return "changes (sensitive)"
    if finding.before is None and finding.after is None:
        return ""
    before, after = (json.dumps(each, ensure_ascii=False) for each in (finding.before, finding.after))
    return f"goes from {before} to {after}"


def _engine(label: str) -> str:
    return f"{'OpenTofu' if versions.is_opentofu(label) else 'Terraform'} {revision(label).version}"


def _some(addresses: Sequence[str]) -> str:
    more = f" and {len(addresses) - _MAX_NAMED} more" if len(addresses) > _MAX_NAMED else ""
    return ", ".join(addresses[:_MAX_NAMED]) + more
