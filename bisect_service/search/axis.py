"""The search along one axis: from the observations so far to the next runs and the edges."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise, zip_longest

from bisect_service.search.doubt import Doubt
from bisect_service.search.flakiness import FEWEST_PASSES, Flakiness
from bisect_service.search.observation import Observation, Verdict, Want
from bisect_service.search.walk import Border, Walk, judged, long_unsupported

__all__ = ["STRIDE", "AxisSearch", "Observation", "Want", "search_axis", "sweep"]

MOST_GUESSES = 4
STRIDE = 4


@dataclass(frozen=True)
class AxisSearch:
    """What to run next, and the answer so far. Positions are indexes into the observations."""

    wants: list[Want]  # best first; the axis is finished when there are none
    guesses: list[Want]  # likely to be wanted next, for idle cores
    first_bad: int
    last_bad: int
    last_good: int | None
    fixed_in: int | None
    below: Border  # what lies next to the range; a good release may lie beyond an `other` one
    above: Border
    untested: list[int]  # releases at an edge that could not be had or judged
    blocked: bool  # an unavailable release hides an edge
    confidence: float  # one minus the chance that flakiness hid a failure
    inferred: list[Verdict | None]  # for unmeasured releases between two alike ones


def search_axis(
    observations: Sequence[Observation | None],
    anchor: int,
    flakiness: Flakiness,
    *,
    stride: int = STRIDE,
    hints: Sequence[int] = (),
) -> AxisSearch:
    """Find the bad range around `anchor`, which must be bad. `observations` are oldest first.

    No good stretch of `stride` releases is missed. `hints` are probed first, and never prolong the search.
    """
    cells = judged(observations)
    if anchor not in cells or cells[anchor].verdict != "bad":
        raise ValueError("the anchor must have been seen to fail")
    down, up = walks = Walk(observations, anchor, -1, stride), Walk(observations, anchor, 1, stride)
    (needed_below, likely_below), (needed_above, likely_above) = down.probes(), up.probes()
    newest = len(observations) - 1

    probes = _alternate(
        needed_below, [newest, *needed_above] if observations[newest] is None else needed_above
    )
    if probes:
        probes = [i for i in hints if down.limit < i < up.limit and observations[i] is None] + probes

    # A flaky bug may pass or fail in other words, so any cell past the range could still turn out bad.
    suspects = [index for index in down.tail + up.tail if not cells[index].lacks_feature]
    edges = [index for index in suspects if index in (*down.tail[:1], down.good, *up.tail[:1], up.good)]
    if newest in cells and cells[newest].verdict == "good":
        suspects.append(newest)
        edges.append(newest)
    doubt = Doubt(cells, suspects, flakiness)

    wants = [Want(index, 1) for index in probes]
    guesses = [Want(index, 1) for index in _alternate(likely_below, likely_above)]
    if probes:
        # Probes that fail also show how steady the bug is, so most repeats wait for them.
        found = [walk.good for walk, needed in ((down, needed_below), (up, needed_above)) if not needed]
        seconds = [i for i in found if i is not None and cells[i].runs < FEWEST_PASSES]
        wants += [Want(index, FEWEST_PASSES) for index in seconds]
    else:
        # An `other` cell amid bad ones is the first sign of a bug that fails in two ways.
        amid = [i for i in down.path + up.path if down.bad < i < up.bad and cells[i].verdict == "other"]
        wants = [Want(index, FEWEST_PASSES) for index in amid if cells[index].runs < FEWEST_PASSES]
        wants += doubt.repeats(anchor, edges)

    blocking = down.blocking() + up.blocking()
    return AxisSearch(
        wants=list(dict.fromkeys(wants)),
        guesses=[guess for guess in guesses if guess not in wants][:MOST_GUESSES],
        first_bad=down.bad,
        last_bad=up.bad,
        last_good=down.good,
        fixed_in=up.good,
        below=down.border,
        above=up.border,
        untested=sorted(blocking + down.unjudged() + up.unjudged()),
        blocked=bool(blocking),
        confidence=1 - doubt.chance,
        inferred=_inferred(observations, cells, walks),
    )


def sweep(observations: Sequence[Observation | None]) -> list[Want]:
    """Every unmeasured release outside long unsupported stretches, newest first."""
    sampled = long_unsupported(judged(observations))
    return [Want(i, 1) for i, cell in enumerate(observations) if cell is None and i not in sampled][::-1]


def _alternate(a: list[int], b: list[int]) -> list[int]:
    return [index for pair in zip_longest(a, b) for index in pair if index is not None]


def _inferred(
    observations: Sequence[Observation | None], cells: dict[int, Observation], walks: Iterable[Walk]
) -> list[Verdict | None]:
    inferred: list[Verdict | None] = [None] * len(observations)
    for walk in walks:
        for older, newer in pairwise(sorted(walk.path)):
            if cells[older].kind == cells[newer].kind:
                for index in range(older + 1, newer):
                    if observations[index] is None:
                        inferred[index] = cells[older].verdict
    return inferred
