"""What an answer says when it rests on the emulated AWS."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from bisect_service.domain.components import name_of
from bisect_service.domain.results import AxisResult, Result
from bisect_service.outcome.emulator import some_operations
from bisect_service.outcome.text import as_sentence

ON_THE_EMULATOR = "It ran on an emulated AWS."
NO_CLEARANCE = "A pass on the emulator does not clear a release on real AWS."


class EdgeView(NamedTuple):
    """How the calls differ between the two releases at an edge."""

    older: str
    newer: str
    added: Sequence[str]
    removed: Sequence[str]


def with_emulator(summary: str, result: Result) -> str:
    """A summary that says so if the answer rests on the emulator, since it is often read on its own."""
    if not result.emulator or "emulator" in summary:
        return summary
    return f"{as_sentence(summary)} {ON_THE_EMULATOR}"


def emulator_remarks(result: Result) -> list[str]:
    """Which emulator it was, and what that leaves open."""
    return [f"AWS was emulated, by {result.emulator}. {NO_CLEARANCE}"] if result.emulator else []


def calls_at_edges(axis: AxisResult) -> Iterator[EdgeView]:
    """The calls at each edge that the axis has, the older edge first."""
    if not axis.calls:
        return
    edges = (
        (axis.last_good, axis.first_bad, axis.calls.broke),
        (axis.last_bad, axis.fixed_in, axis.calls.fixed),
    )
    for older, newer, changes in edges:
        if older and newer and changes:
            yield EdgeView(older, newer, changes.added, changes.removed)


def edge_remarks(axis: AxisResult) -> Iterator[str]:
    """A sentence on the calls at each edge."""
    for older, newer, added, _ in calls_at_edges(axis):
        calls = f"{some_operations(added)}, which" if added else "no operation that"
        yield f"{name_of(axis.component)} {newer} calls {calls} {older} does not."
