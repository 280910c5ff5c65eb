"""The search along one axis: from the observations so far to the next runs and the edges."""

from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import TypeVar

from bisect_service.search.confidence import HiddenFailureRisk
from bisect_service.search.flakiness import MIN_PASSES, Flakiness
from bisect_service.search.growing_walk import GrowingWalk
from bisect_service.search.inference import inferred_from
from bisect_service.search.observation import Observation, Verdict, Want
from bisect_service.search.walk import STRIDE, Border, Walk, judged, long_unsupported

__all__ = ["STRIDE", "AxisSearch", "Observation", "Want", "interleave", "search_axis"]

MAX_GUESSES = 4

T = TypeVar("T")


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
    untested: list[int]  # releases at an edge that could not be had, or that a stride passed over
    others_at_edges: list[int]  # releases between the range and a good one that fail in another way
    # Releases that have not run and could still move an edge, nearest to the reported release first.
    remaining: list[int]
    proven: bool  # every release of the range has run, and up to the newest if there is no fix
    blocked: bool  # an unavailable release hides an edge
    confidence: float  # one minus the chance that flakiness hid a failure
    inferred: list[Verdict | None]  # for unmeasured releases between two alike ones that are close


def search_axis(
    observations: Sequence[Observation | None],
    reported: int,
    flakiness: Flakiness,
    *,
    landmarks: Container[int],
    hints: Sequence[int] = (),
    is_large: bool = False,
    cached: Container[int] = (),
) -> AxisSearch:
    """Find the bad range around `reported`, which must be bad. `observations` are oldest first.

    Until a good release turns up only `landmarks` are probed. From then on no good stretch of STRIDE
    releases is missed; a shorter one can hide among the `remaining`. `hints` are probed first, and never
    prolong the search.

    With `is_large`, the strides grow and prefer the `cached` releases, and nothing is guessed or inferred.
    """
    cells = judged(observations)
    if reported not in cells or cells[reported].verdict != "bad":
        raise ValueError("the reported release must have been seen to fail")
    down, up = walks = [
        GrowingWalk(observations, reported, step, cached)
        if is_large
        else Walk(observations, reported, step, landmarks)
        for step in (-1, 1)
    ]
    (needed_below, likely_below), (needed_above, likely_above) = down.probes(), up.probes()
    newest = len(observations) - 1

    needed_upwards = [newest, *needed_above] if observations[newest] is None else needed_above
    probes = interleave([needed_below, needed_upwards])
    if probes:
        probes = [i for i in hints if down.limit < i < up.limit and observations[i] is None] + probes

    # A flaky bug may pass or fail in other words, so any cell past the range could still turn out bad.
    suspects = [index for index in down.tail + up.tail if not cells[index].lacks_feature]
    edges = [index for index in suspects if index in (*down.tail[:1], down.good, *up.tail[:1], up.good)]
    if newest in cells and cells[newest].verdict == "good":
        suspects.append(newest)
        edges.append(newest)
    risk = HiddenFailureRisk(cells, suspects, flakiness)

    wants = [Want(index, 1) for index in probes]
    guesses = [Want(index, 1) for index in interleave([likely_below, likely_above])]
    if probes:
        # Probes that fail also show how steady the bug is, so most repeats wait for them.
        found = [walk.good for walk, needed in ((down, needed_below), (up, needed_above)) if not needed]
        to_repeat = [i for i in found if i is not None and cells[i].runs < MIN_PASSES]
        wants += [Want(index, MIN_PASSES) for index in to_repeat]
        if is_large:
            wants = _repeats_first(walks, cells, flakiness, wants)
    else:
        # An `other` cell amid bad ones is the first sign of a bug that fails in two ways.
        amid = [i for i in down.path + up.path if down.bad < i < up.bad and cells[i].verdict == "other"]
        wants = [Want(index, MIN_PASSES) for index in amid if cells[index].runs < MIN_PASSES]
        wants += risk.repeats(reported, edges)

    blocking = down.blocking() + up.blocking()
    passed_over = [] if probes else down.unrun_at_edge() + up.unrun_at_edge()
    return AxisSearch(
        wants=list(dict.fromkeys(wants)),
        guesses=[guess for guess in guesses if guess not in wants][:MAX_GUESSES],
        first_bad=down.bad,
        last_bad=up.bad,
        last_good=down.good,
        fixed_in=up.good,
        below=down.border,
        above=up.border,
        untested=sorted(blocking + passed_over),
        others_at_edges=sorted(down.others_at_edge() + up.others_at_edge()),
        remaining=sorted(_remaining(observations, cells, down, up), key=lambda index: abs(index - reported)),
        proven=all(index in cells for index in range(down.bad, up.limit)),
        blocked=bool(blocking),
        confidence=1 - risk.chance,
        inferred=_inferred(observations, cells, [] if is_large else walks),
    )


def interleave(lists: Iterable[Sequence[T]]) -> list[T]:
    """The first item of each list, then the second of each, and so on."""
    return [item for group in zip_longest(*lists) for item in group if item is not None]


def _repeats_first(
    walks: Sequence[Walk], cells: dict[int, Observation], flakiness: Flakiness, wants: list[Want]
) -> list[Want]:
    """Repeats a pass of a flaky bug before the releases next to it are fetched, since it may be luck."""
    for walk in walks:
        if flakiness.is_flaky and walk.good is not None and cells[walk.good].runs < flakiness.passes_needed:
            inside = walk.unrun_at_edge()
            others = [want for want in wants if want.index != walk.good and want.index not in inside]
            wants = [Want(walk.good, cells[walk.good].runs + 1), *others]
    return wants


def _remaining(
    observations: Sequence[Observation | None], cells: dict[int, Observation], down: Walk, up: Walk
) -> list[int]:
    """The releases that have not run and could still move an edge.

    Long stretches that lack the feature are left out, unless the answer would span them.
    """
    has_good = down.good is not None or up.good is not None
    unsupported = {index for index in long_unsupported(cells) if index < down.bad or not has_good}
    between = range(down.limit + 1, up.limit)
    return [index for index in between if observations[index] is None and index not in unsupported]


def _inferred(
    observations: Sequence[Observation | None], cells: dict[int, Observation], walks: Iterable[Walk]
) -> list[Verdict | None]:
    """The verdict of each unmeasured release that lies between two alike cells at most a stride apart."""
    inferred: list[Verdict | None] = [None] * len(observations)
    for walk in walks:
        for index, like in inferred_from({index: cells[index].kind for index in walk.path}).items():
            if observations[index] is None:
                inferred[index] = cells[like].verdict
    return inferred
