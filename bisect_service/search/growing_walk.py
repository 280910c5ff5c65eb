"""The walk over large releases: one probe at a time, in strides that double."""

from collections.abc import Container, Sequence

from bisect_service.search.observation import Observation
from bisect_service.search.walk import Walk


class GrowingWalk(Walk):
    """Probes 1, 3, 7, 15 and so on releases from the reported one, and then halves the last stride.

    So a good stretch is missed only if it is shorter than its distance from the reported release. A stride
    ends early on one of the `cached` releases, and is never longer for it.
    """

    def __init__(
        self, observations: Sequence[Observation | None], reported: int, step: int, cached: Container[int]
    ) -> None:
        super().__init__(observations, reported, step, landmarks=())
        self._reported = reported
        self._cached = cached

    def probes(self) -> tuple[list[int], list[int]]:
        """The one release that is needed now, if any. None is guessed at: a wrong guess costs a download."""
        for near, far in self._gaps():
            if not (unmeasured := self._unmeasured(near, far)):
                continue
            stride = abs(near - self._reported) + 1
            if far == self._past_end or abs(far - near) > stride:
                return [self._end_of_stride(near, stride, unmeasured)], []
            if self._may_hold_an_edge(near, far):
                return [near_middle(unmeasured, self._cached)], []
        return [], []

    def _end_of_stride(self, near: int, stride: int, unmeasured: list[int]) -> int:
        within = [index for index in unmeasured if abs(index - near) <= stride] or unmeasured[:1]
        cached = [index for index in within[len(within) // 2 :] if index in self._cached]
        return (cached or within)[-1]

    def _may_hold_an_edge(self, near: int, far: int) -> bool:
        """Whether two cells differ by more than the words of an unrelated failure."""
        one, other = self._cells[near], self._cells[far]
        return (one.verdict, one.lacks_feature) != (other.verdict, other.lacks_feature)


def near_middle(indexes: Sequence[int], cached: Container[int]) -> int:
    """The cached one of the middle half that is nearest to the middle, or else the middle itself."""
    middle, quarter = len(indexes) // 2, len(indexes) // 4
    places = [place for place in range(quarter, len(indexes) - quarter) if indexes[place] in cached]
    return indexes[min(places, key=lambda place: abs(place - middle), default=middle)]
