"""Chooses the next build in a search among commits.

A *stage* is a run of neighbouring commits that compile the same files, and so are one build. The first stage
is expected to behave as *before* the edge, and the last as *after* it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import log2
from typing import Literal

Side = Literal["before", "after", "skipped"]

# A first build with some libraries compiles them all. The next takes about a twentieth of that time.
_COST_OF_NEW_LIBRARIES = 20
_COST_BESIDE_SKIPPED = 3  # what does not build tends to come in stretches


@dataclass(frozen=True)
class Stage:
    """What is known of one stage."""

    side: Side | None  # None until it has been built and has run enough
    weight: float  # how likely it is that the edge lies just before it
    dependencies: str
    is_built: bool = False


def bounds(stages: Sequence[Stage]) -> tuple[int, int]:
    """The stages that the edge lies between. Either may be an end that is yet to be tried."""
    high = next((index for index, stage in enumerate(stages) if stage.side == "after"), len(stages) - 1)
    return max((index for index in range(high) if stages[index].side == "before"), default=0), high


def contradicting_end(stages: Sequence[Stage]) -> int | None:
    """An end that behaves as the other end was expected to, if that leaves no edge to find."""
    if stages[0].side == "after":
        return 0
    last = len(stages) - 1
    return last if stages[last].side == "before" and bounds(stages)[1] == last else None


def next_stage(stages: Sequence[Stage]) -> int | None:
    """The stage that tells most for what its build costs. None once nothing can narrow the edge further.

    An end is built only when the edge has come next to it, since ends often have libraries of their own.
    """
    low, high = bounds(stages)
    total = sum(stage.weight for stage in stages[low + 1 : high + 1])
    compiled = {stage.dependencies for stage in stages if stage.is_built}
    worth: dict[int, float] = {}
    behind = 0.0
    for index in range(low + 1, high):
        behind += stages[index].weight
        if stages[index].side is None:
            cost = 1 if stages[index].dependencies in compiled else _COST_OF_NEW_LIBRARIES
            if "skipped" in (stages[index - 1].side, stages[index + 1].side):
                cost *= _COST_BESIDE_SKIPPED
            worth[index] = _entropy(behind / total) / cost
    if worth:
        return max(worth, key=worth.__getitem__)
    return untried_end(stages)


def untried_end(stages: Sequence[Stage]) -> int | None:
    """One of the two stages that the edge lies between, if either is yet to be tried."""
    return next((end for end in reversed(bounds(stages)) if stages[end].side is None), None)


def _entropy(share: float) -> float:
    return -sum(part * log2(part) for part in (share, 1 - share) if part > 0)
