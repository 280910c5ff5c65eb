"""Turns traced differences into the findings of an answer."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import get_args

from msgspec import UNSET

from bisect_service.domain.findings import Finding, FindingKind
from bisect_service.domain.upgrades import UpgradeVerdict
from bisect_service.upgrade.differences import Difference, without_indexes
from bisect_service.upgrade.plan_values import OUTPUT
from bisect_service.upgrade.tracing import Stop

_BREAKING = ("crash", "error", "replace", "delete")


@dataclass(frozen=True)
class Traced:
    """A difference, and where on the path it begins."""

    difference: Difference
    edge: tuple[int, int] | None  # the last stop without it and the first with it; None if it is flaky
    lasting: bool | None
    may_be_edit: bool = False
    new_calls: tuple[str, ...] = ()  # what the first stop with it calls, and the last one without it does not


def findings_of(traced: Iterable[Traced], path: Sequence[Stop]) -> list[Finding]:
    """The findings, worst first.

    Resources of one type that change alike from one release on are one finding.
    """
    groups: dict[object, list[Finding]] = {}
    for each in traced:
        finding = _finding(each, path)
        alike = vars(finding) | {"address": _type_of(finding.address), "also": None}
        groups.setdefault(repr(alike), []).append(finding)
    merged = [
        replace(first, also=[each.address for each in others if each.address])
        for first, *others in groups.values()
    ]
    return sorted(merged, key=lambda finding: get_args(FindingKind).index(finding.kind))


def verdict_on(findings: Iterable[Finding]) -> UpgradeVerdict:
    """Warnings alone leave an upgrade safe."""
    kinds = {finding.kind for finding in findings}
    if kinds.intersection(_BREAKING):
        return "breaks"
    return "changes" if kinds - {"warning"} else "safe"


def _finding(traced: Traced, path: Sequence[Stop]) -> Finding:
    difference = traced.difference
    is_sensitive = any(value.is_sensitive for value in (difference.before, difference.after) if value)
    last_good, first_bad = traced.edge or (0, len(path) - 1)
    stops = path[last_good + 1 : first_bad + 1]
    left, moved = stops[0].left, stops[-1].moved
    assert left and moved
    is_one_component = not any(stop.ends_component for stop in stops[:-1])
    has_edge = is_one_component and traced.edge is not None
    return Finding(
        kind=difference.kind,
        address=difference.address,
        also=[],
        attribute=difference.attribute,
        before=difference.before.shown if difference.before and not is_sensitive else None,
        after=difference.after.shown if difference.after and not is_sensitive else None,
        sensitive=is_sensitive,
        headline=difference.headline,
        component=moved.product if is_one_component else None,
        last_good=left.label if has_edge else None,
        first_bad=moved.label if has_edge else None,
        lasting=traced.lasting,
        flaky=traced.edge is None,
        may_be_edit=traced.may_be_edit,
        new_calls=list(traced.new_calls) or UNSET,
    )


def _type_of(address: str | None) -> str | None:
    """A resource's type. Each output stands alone."""
    if address is None or address.startswith(OUTPUT):
        return address
    return without_indexes(address).split(".")[-2]
