"""Finds where on the path from the old releases to the new a difference first shows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from bisect_service.domain.downloads import is_large
from bisect_service.domain.experiment import Release, Toolset
from bisect_service.search.growing_walk import near_middle


@dataclass(frozen=True)
class Stop:
    """One choice of releases on the path."""

    toolset: Toolset
    moved: Release | None = None  # the release that the stop before it lacks
    left: Release | None = None  # the release whose place that took
    ends_component: bool = False  # the component has reached its new release


def path_through(old: Toolset, lines: Sequence[Sequence[Release]]) -> list[Stop]:
    """The old releases, and then each line in turn. A line starts with a component's old release."""
    path = [Stop(old)]
    for line in lines:
        for index, release in enumerate(line[1:], 1):
            toolset = path[-1].toolset.with_release(release)
            path.append(Stop(toolset, release, line[index - 1], ends_component=index == len(line) - 1))
    return path


def edge_in(seen: Mapping[int, bool | None]) -> tuple[int, int]:
    """The first stop that shows a difference, after the last one before it that does not.

    `seen` has each stop that was tried, with None where a failure hid the answer.
    """
    first_bad = min(stop for stop, shows in seen.items() if shows)
    return max(stop for stop, shows in seen.items() if shows is False and stop < first_bad), first_bad


def stops_to_try(
    path: Sequence[Stop], seen: Mapping[int, bool | None], count: int, is_cached: Callable[[Release], bool]
) -> list[int]:
    """Up to `count` stops that narrow the edge. The component is settled first, which spares downloads.

    Where a large release would have to be fetched, it is one stop, which is cached if one near the middle is.
    """
    last_good, first_bad = edge_in(seen)
    open_stops = [stop for stop in range(last_good + 1, first_bad) if stop not in seen]
    open_stops = [stop for stop in open_stops if path[stop].ends_component] or open_stops
    if not open_stops:
        return []
    tried = {release for stop in seen for release in path[stop].toolset.releases}
    at_hand = {
        stop
        for stop in open_stops
        if all(not is_large(each) or each in tried or is_cached(each) for each in path[stop].toolset.releases)
    }
    if len(at_hand) < len(open_stops):
        return [near_middle(open_stops, at_hand)]
    return sorted({open_stops[len(open_stops) * share // (count + 1)] for share in range(1, count + 1)})
