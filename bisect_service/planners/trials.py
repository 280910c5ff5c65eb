"""How an upgrade's planner asks for trials, and reads those that have been made."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache
from typing import TypeVar

from bisect_service.domain.documents import decompress
from bisect_service.domain.errors import Fault
from bisect_service.domain.experiment import Pin, Toolset
from bisect_service.domain.operations import ListResources, Request, TryReleases
from bisect_service.domain.results import Result
from bisect_service.domain.trials import Trial, TrialKind
from bisect_service.planners.operations import OperationState
from bisect_service.planners.plan import Plan, PlanContext

T = TypeVar("T")
Wanted = tuple[TrialKind, Toolset, int]  # a trial's depth, its releases and its number


class Waiting(Exception):
    """The plan cannot go on until these requests have been met."""

    def __init__(self, requests: list[Request]) -> None:
        self.requests = requests
        self.phase = ""

    def plan(self, answer: Result) -> Plan:
        """The plan that asks for each of them once, with this answer so far."""
        distinct = {(each.cell_id, each.operation): each for each in self.requests}
        return Plan(list(distinct.values()), replace(answer, phase=self.phase))


@contextmanager
def phase(words: str) -> Iterator[None]:
    """Says what the trials that the block waits for are for."""
    try:
        yield
    except Waiting as waiting:
        waiting.phase = words
        raise


def together(parts: Iterable[Callable[[], T]]) -> list[T]:
    """Each part's result.

    If any is waiting, this waits for all that they need, so that those run side by side.
    """
    results, requests = [], []
    for part in parts:
        try:
            results.append(part())
        except Waiting as waiting:
            requests += waiting.requests
    if requests:
        raise Waiting(requests)
    return results


class Trials:
    """One job's trials. Asking for one that has yet to be made raises Waiting."""

    def __init__(self, context: PlanContext, old: Toolset) -> None:
        self._context = context
        self._old = old
        self.targets: tuple[str, ...] = ()  # if any, plans are of these resources only
        self.used: set[tuple[str, TryReleases]] = set()

    def get(self, wanted: Iterable[Wanted], *, alone: bool = False) -> list[Trial]:
        """These trials. Those that are missing are asked for together. With `alone`, each runs by itself."""
        states = [self._state(*each, alone) for each in wanted]
        if requests := [request for state in states for request in state.requests]:
            raise Waiting(requests)
        return [_decoded(_document_of(state)) for state in states]

    def made(self, depth: TrialKind, toolset: Toolset) -> Trial | None:
        """The first trial of these releases, if there has been one."""
        document = self._state(depth, toolset, 1).document
        return _decoded(document) if document else None

    def is_given_up(self, depth: TrialKind, toolset: Toolset, *, alone: bool = False) -> bool:
        """Whether faults, such as a release that cannot be fetched, prevented the first trial."""
        return self._state(depth, toolset, 1, alone).fault is not None

    def needs(self) -> dict[str, list[str]]:
        """Each resource, with the types of provider and the data sources that it depends on."""
        state = self._context.operations.state_of(ListResources(self._context.repro_id), self._old)
        if state.requests:
            raise Waiting(state.requests)
        return decompress(dict[str, list[str]], _document_of(state))

    def _state(
        self, depth: TrialKind, toolset: Toolset, number: int, alone: bool = False
    ) -> OperationState[Trial]:
        if depth == "apply":
            pins = (Pin(1, release) for release in (self._old.terraform, *self._old.providers))
            toolset = replace(toolset, pins=tuple(pins))
        elif depth == "steps":
            toolset = replace(toolset, pins=self._context.search_space.candidates[0].pins)
        targets = self.targets if depth in ("plan", "apply") else ()
        operation = TryReleases(self._context.repro_id, depth, number, targets, alone)
        state = self._context.operations.state_of(operation, toolset)
        if state.document:
            self.used.add((toolset.digest, operation))
        return state


def _document_of(state: OperationState[T]) -> bytes:
    if state.document is None:
        raise Fault(state.fault)
    return state.document


@lru_cache(maxsize=64)
def _decoded(document: bytes) -> Trial:
    """Kept, since a job plans again after every trial."""
    return decompress(Trial, document)
