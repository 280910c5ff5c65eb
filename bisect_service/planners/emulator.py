"""Keeps a bisect from taking an edge of the emulated AWS for an edge of a release."""

from collections.abc import Sequence
from dataclasses import replace

from msgspec import UNSET, UnsetType

from bisect_service.domain.cells import CellResult
from bisect_service.domain.results import AxisResult, BisectResult, CallChanges, EdgeCalls


def with_calls_compared(answer: BisectResult) -> BisectResult:
    """The answer with the calls at each edge. If the emulator may be the cause, it blames no release."""
    axes = {name: _with_calls(axis, answer.cells) for name, axis in answer.axes.items()}
    answer = replace(answer, axes=axes)
    if any(axis.new_calls for axis in axes.values()):
        return replace(answer, conclusion="inconclusive", at_fault=[], pin=None)
    # A release that the emulator could not serve might be the good one.
    if answer.conclusion == "never-worked" and any(axis.below == "emulator" for axis in axes.values()):
        return replace(answer, conclusion="inconclusive")
    if answer.conclusion == "never-worked" and not any(axis.fixed_in for axis in axes.values()):
        on_axes = {release.cell for axis in axes.values() for release in axis.releases}
        if any(cell.reason == "emulator" and cell.id in on_axes for cell in answer.cells):
            return replace(answer, conclusion="inconclusive")
    return answer


def _with_calls(axis: AxisResult, cells: Sequence[CellResult]) -> AxisResult:
    by_id: dict[str | None, CellResult] = {cell.id: cell for cell in cells}
    ran = {each.version: by_id[each.cell] for each in axis.releases if each.basis == "measured"}
    labels = list(ran)

    def changes(older: str | None, newer: str | None) -> CallChanges | None:
        if older not in ran or newer not in ran:
            return None
        before, after = ran[older], ran[newer]
        return CallChanges(added=after.calls_beyond(before), removed=before.calls_beyond(after))

    def is_unserved(beyond: Sequence[str]) -> bool:
        return bool(beyond) and ran[beyond[0]].reason == "emulator"

    calls: EdgeCalls | UnsetType = UNSET
    if any(cell.calls is not UNSET for cell in ran.values()):
        calls = EdgeCalls(
            broke=changes(axis.last_good, axis.first_bad), fixed=changes(axis.last_bad, axis.fixed_in)
        )
    below, above = labels[: labels.index(axis.first_bad)], labels[labels.index(axis.last_bad) + 1 :]
    return replace(
        axis,
        calls=calls,
        below="emulator" if is_unserved(below[::-1]) else axis.below,
        above="emulator" if is_unserved(above) else axis.above,
    )
