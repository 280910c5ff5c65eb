"""Which releases of an axis to run once its edges are found, and whether that is affordable."""

from collections.abc import Callable, Container, Sequence
from typing import Literal, NamedTuple

from bisect_service.search.axis import AxisSearch, Observation

# quick stops at confirmed edges, proof runs the range within the budget, and exhaustive has no budget.
Depth = Literal["quick", "proof", "exhaustive"]

MAX_SECONDS = 5 * 60
MAX_BYTES = 5 * 10**9


class Cost(NamedTuple):
    """An estimate of what running some releases takes."""

    seconds: float
    bytes: int  # that the cache would gain

    @property
    def is_affordable(self) -> bool:
        return self.seconds <= MAX_SECONDS and self.bytes <= MAX_BYTES


def releases_to_cover(
    found: AxisSearch,
    observations: Sequence[Observation | None],
    landmarks: Container[int],
    cost_of: Callable[[Sequence[int]], Cost],
    *,
    depth: Depth,
    is_last_hope: bool,
    cached: Container[int] = (),
) -> list[int]:
    """The releases to run next, on an axis whose edges are confirmed.

    `is_last_hope` means that this axis is the likeliest to be at fault, and that no axis has shown a good
    release. If nothing more is affordable, only releases that are `cached` are run.
    """
    if depth == "exhaustive":
        start = 0 if found.last_good is None else found.last_good
        end = len(observations) if found.fixed_in is None else found.fixed_in
        return [index for index in range(start, end) if observations[index] is None]
    if depth == "quick" and not is_last_hope:
        return []
    sample = [index for index in found.remaining if index in landmarks]
    if found.last_good is not None or found.fixed_in is not None:
        choices = [found.remaining]
    elif is_last_hope:
        choices = [found.remaining, sample]
    else:
        choices = [sample]
    choices.append([index for index in choices[0] if index in cached])
    return next((choice for choice in choices if cost_of(choice).is_affordable), [])
