"""Walks from the reported release towards one end of an axis, taking every verdict at face value."""

from collections.abc import Container, Sequence
from itertools import groupby, pairwise
from typing import Literal

from bisect_service.search.observation import Observation

Border = Literal["good", "fails-differently", "unsupported", "end"]

STRIDE = 4  # the widest step between two releases that are run while the edges are sought
# An unsupported stretch of this many releases is sampled, not measured in full.
LONG_STRETCH = 8


def judged(observations: Sequence[Observation | None]) -> dict[int, Observation]:
    """The cells that have a verdict, by index, in order."""
    return {i: cell for i, cell in enumerate(observations) if cell and cell.verdict != "unavailable"}


def long_unsupported(cells: dict[int, Observation]) -> set[int]:
    """The indexes within long stretches whose measured cells all lack the feature in the same way."""
    inside: set[int] = set()
    for _, alike in groupby(cells, key=lambda i: cells[i].kind):
        stretch = list(alike)
        if cells[stretch[0]].lacks_feature and stretch[-1] - stretch[0] + 1 >= LONG_STRETCH:
            inside.update(range(stretch[0], stretch[-1] + 1))
    return inside


class Walk:
    """The search for the edge on one side of the reported release.

    `step` is -1 towards older releases and 1 towards newer. `landmarks` are the releases that stand for the
    rest where no good release has been seen.
    """

    def __init__(
        self, observations: Sequence[Observation | None], reported: int, step: int, landmarks: Container[int]
    ) -> None:
        self._observations = observations
        self._cells = judged(observations)
        self._step = step
        self._landmarks = landmarks
        self._is_sampled = all(cell.verdict != "good" for cell in self._cells.values())
        self._past_end = len(observations) if step > 0 else -1

        self.path: list[int] = []  # judged cells from the reported release to the nearest good one
        self.good: int | None = None
        for index in range(reported, self._past_end, step):
            if index in self._cells:
                self.path.append(index)
                if self._cells[index].verdict == "good":
                    self.good = index
                    break
        # The furthest bad cell, the judged cells beyond it, and the index at which the walk ends.
        self.bad = [i for i in self.path if self._cells[i].verdict == "bad"][-1]
        self.tail = self.path[self.path.index(self.bad) + 1 :]
        self.limit = self._past_end if self.good is None else self.good

    @property
    def border(self) -> Border:
        """What lies next to the range on this side."""
        if not self.tail:
            return "end"
        cell = self._cells[self.tail[0]]
        if cell.verdict == "good":
            return "good"
        return "unsupported" if cell.unsupported else "fails-differently"

    def probes(self) -> tuple[list[int], list[int]]:
        """Unmeasured releases that are needed now, and those likely to be needed next."""
        needed: list[int] = []
        likely: list[int] = []
        unsettled = False  # a good release may yet turn up nearer the reported release than this gap
        for near, far in self._gaps():
            unmeasured = self._worth_probing(near, far)
            if not unmeasured:
                continue
            steps = self._strides(near, far, unmeasured)
            wanted = likely if unsettled else needed
            if far in self._cells and self._cells[near].kind == self._cells[far].kind:
                wanted.extend(steps)
                continue
            steps = steps or _middle_first(unmeasured)
            wanted.append(steps[0])
            likely += steps[1:3]
            unsettled = True
        if needed:
            return needed, likely
        beyond = self._unmeasured(self.bad, self.limit)
        if self.good is not None:
            return beyond, []
        unsupported = long_unsupported(self._cells)
        return [i for i in beyond if i in self._landmarks and i not in unsupported], []

    def blocking(self) -> list[int]:
        """Unavailable releases that could move this edge."""
        found: list[int] = []
        for near, far in self._gaps():
            if self._is_beyond(far):
                ends = [self._cells[i] for i in (near, far) if i in self._cells]
                matters = self.good is not None or not all(cell.lacks_feature for cell in ends)
            else:
                matters = abs(far - near) > STRIDE and not self._unmeasured(near, far)
            if matters:
                found += [i for i in range(near + self._step, far, self._step) if self._observations[i]]
        return found

    def others_at_edge(self) -> list[int]:
        """The `other` releases that keep this edge from being sharp."""
        return [] if self.good is None else self.tail[:-1]

    def unrun_at_edge(self) -> list[int]:
        """The releases between the range and the nearest good one that have not run."""
        return [] if self.good is None else self._unmeasured(self.bad, self.good)

    def _is_beyond(self, index: int) -> bool:
        return (index - self.bad) * self._step > 0

    def _gaps(self) -> list[tuple[int, int]]:
        """Each pair of neighbouring judged cells on the walk, the one nearer the reported release first."""
        return list(pairwise(self.path if self.good is not None else [*self.path, self._past_end]))

    def _unmeasured(self, near: int, far: int) -> list[int]:
        return [i for i in range(near + self._step, far, self._step) if self._observations[i] is None]

    def _worth_probing(self, near: int, far: int) -> list[int]:
        unmeasured = self._unmeasured(near, far)
        # Where the failure changes in a newer release, as when a crash becomes an error, that is news.
        is_upper_border = self._step > 0 and near == self.bad and far in self._cells
        if self._is_sampled and not is_upper_border:
            return [index for index in unmeasured if index in self._landmarks]
        return unmeasured

    def _strides(self, near: int, far: int, unmeasured: list[int]) -> list[int]:
        """The fewest probes that leave no gap wider than the stride, and reach the end of the axis.

        They count from `near`, so that a result arriving further out does not move those in flight.
        """
        old_end = self._step < 0 and self.good is None and self._is_beyond(near)
        stride = STRIDE**2 if old_end and self._cells[near].lacks_feature else STRIDE
        steps = []
        for index, following in pairwise([*unmeasured, far]):
            if following == self._past_end or abs(following - near) > stride:
                steps.append(index)
                near = index
        return steps


def _middle_first(indexes: list[int]) -> list[int]:
    """The middle, then the middles of the two halves."""
    middle = len(indexes) // 2
    halves = (indexes[middle + 1 :], indexes[:middle])
    return [indexes[middle], *(half[len(half) // 2] for half in halves if half)]
