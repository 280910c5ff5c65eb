"""One axis of a bisect: a component's releases, their cells, and what the search makes of them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from bisect_service.domain import versions
from bisect_service.domain.components import Component, name_of
from bisect_service.domain.downloads import is_large, seconds_to_fetch
from bisect_service.domain.experiment import Mode, Release
from bisect_service.domain.operations import Request
from bisect_service.domain.results import AxisRelease, AxisResult
from bisect_service.domain.revisions import revision
from bisect_service.planners.evidence import JudgedCell
from bisect_service.planners.plan import PlanContext
from bisect_service.planners.reported_cell import Reproduction
from bisect_service.search.axis import AxisSearch, Observation, Want, search_axis
from bisect_service.search.coverage import Cost, Depth, releases_to_cover
from bisect_service.search.flakiness import Flakiness
from bisect_service.search.observation import Verdict

# For the estimate: what a run takes beside its commands, and what it takes to boot a cluster.
_SECONDS_AROUND_A_RUN = 0.1
_SECONDS_TO_BOOT = 4


@dataclass(frozen=True)
class Line:
    """An axis as far as it has been searched. Positions are indexes into `releases`."""

    context: PlanContext
    releases: Sequence[Release]
    cells: Sequence[JudgedCell]
    reported: int
    landmarks: set[int]  # the newest patch of each minor version
    is_large: bool  # its releases are costly to fetch
    cached: set[int]  # the releases to prefer, which matters only if they are large
    found: AxisSearch

    @property
    def component(self) -> Component:
        return self.releases[0].component

    @property
    def has_good(self) -> bool:
        return self.found.last_good is not None or self.found.fixed_in is not None

    def requests(self, wants: Iterable[Want], *, is_guess: bool = False) -> list[Request]:
        """The runs that meet the wants. No large release is fetched on a guess."""
        if is_guess and self.is_large:
            wants = [want for want in wants if want.index in self.cached]
        return [run for want in wants for run in self.cells[want.index].top_up(want.runs, is_guess=is_guess)]

    def runs_for_edges(self) -> list[Request]:
        """The runs that would find or confirm the edges. There are none once the edges are confirmed."""
        if self.found.wants:
            return self.requests(self.found.wants)
        # No release is recommended on the fast command's word alone.
        edges = (self.cells[i] for i in (self.found.last_good, self.found.fixed_in) if i is not None)
        return [run for cell in edges if not cell.has_real_init for run in cell.request(Mode.INIT)]

    def runs_to_cover(self, depth: Depth, *, is_last_hope: bool) -> list[Request]:
        """The runs that would prove the range, or sample an axis that has no good release."""
        observations = [cell.observation for cell in self.cells]
        chosen = releases_to_cover(
            self.found,
            observations,
            self.landmarks,
            self._cost_of,
            depth=depth,
            is_last_hope=is_last_hope,
            cached=self.cached,
        )
        return self.requests(Want(index, 1) for index in chosen)

    def notes(self) -> list[str]:
        """Says how far apart the runs were, if growing strides passed over releases that could be good."""
        if not self.is_large or not self.found.remaining:
            return []
        ran = sum(cell.verdict is not None for cell in self.cells)
        return [
            f"The releases of {name_of(self.component.name)} are large, so {ran} of its {len(self.cells)} "
            f"ran, in growing strides from {self.releases[self.reported].label}. A good one could lie "
            "between those: --exhaustive would find it."
        ]

    def as_result(self) -> AxisResult:
        """The axis as an answer shows it."""
        found = self.found
        labels = [release.label for release in self.releases]
        return AxisResult(
            component=self.component.name,
            reported=labels[self.reported],
            complete=self._is_complete,
            proven=found.proven,
            first_bad=labels[found.first_bad],
            last_bad=labels[found.last_bad],
            last_good=None if found.last_good is None else labels[found.last_good],
            fixed_in=None if found.fixed_in is None else labels[found.fixed_in],
            below=found.below,
            above=found.above,
            untested=self._untested(labels),
            others_at_edges=[labels[index] for index in found.others_at_edges],
            confidence=round(found.confidence, 4),
            releases=list(map(_release, labels, self.cells, found.inferred)),
        )

    @property
    def _is_complete(self) -> bool:
        """Whether a version that the line skips was never released."""
        return self.component.name in self.context.search_space.complete

    def _untested(self, labels: Sequence[str]) -> list[str]:
        """Releases at an edge that did not run, with those that the source lacks."""
        found = self.found
        untested = {labels[index] for index in found.untested}
        for low, high in ((found.last_good, found.first_bad), (found.last_bad, found.fixed_in)):
            if low is not None and high is not None and not self._is_complete:
                for index in range(low, high):
                    untested.update(versions.missing_between(labels[index], labels[index + 1]))
        return sorted(untested, key=revision)

    def _cost_of(self, indexes: Sequence[int]) -> Cost:
        search_space, reported = self.context.search_space, self.cells[self.reported]
        seconds = self.context.evidence.seconds_a_run + _SECONDS_AROUND_A_RUN
        if self.component.role == "service" or (
            reported.minimum_mode == Mode.PLAIN and reported.toolset.kubernetes
        ):
            seconds += _SECONDS_TO_BOOT
        # A release of a flaky bug runs until it fails.
        bad = [cell.judgement for cell in self.cells if cell.judgement and cell.verdict == "bad"]
        tries = sum(each.runs for each in bad) / sum(each.failures for each in bad)
        missing = [self.releases[i] for i in indexes if not search_space.is_cached(self.releases[i])]
        running = len(indexes) * tries * seconds / search_space.slots
        fetching = sum(seconds_to_fetch(release, search_space.slots) for release in missing)
        return Cost(running + fetching, sum(search_space.fetch_sizes[release.sha256] for release in missing))


def search_line(context: PlanContext, reproduction: Reproduction, axis: str, flakiness: Flakiness) -> Line:
    """Searches one of the search space's lines, outward from the reported cell."""
    releases = context.search_space.axes[axis]
    cells = [reproduction.sibling(reproduction.cell.toolset.with_release(release)) for release in releases]
    reported = releases.index(context.search_space.release_on(axis, reproduction.cell.toolset))
    observations = [cell.observation for cell in cells]
    if reproduction.cell.verdict != "bad":  # it has yet to run, and is expected to fail
        observations[reported] = Observation("bad", 1, 1)
    landmarks = versions.newest_patches([release.label for release in releases])
    said_good = [line[0] for line in context.search_space.from_good if line[0] in releases]
    hints = [*map(releases.index, said_good), *context.hints(releases, reported)]
    large = any(map(is_large, releases))
    cached = {i for i, release in enumerate(releases) if large and context.search_space.is_cached(release)}
    found = search_axis(
        observations, reported, flakiness, landmarks=landmarks, hints=hints, is_large=large, cached=cached
    )
    return Line(context, releases, cells, reported, landmarks, large, cached, found)


def _release(label: str, cell: JudgedCell, inferred: Verdict | None) -> AxisRelease:
    if cell.verdict:
        return AxisRelease(version=label, cell=cell.id, verdict=cell.verdict, basis="measured")
    cell_id = cell.id if cell.given_up else None
    if inferred is not None and inferred != "unavailable":
        return AxisRelease(version=label, cell=cell_id, verdict=inferred, basis="inferred")
    return AxisRelease(version=label, cell=cell_id, verdict=None, basis="untested")
