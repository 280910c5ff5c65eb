"""How an upgrade's planner asks for trials, and reads those that have been made."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache, partial
from typing import TypeVar

from bisect_service.domain.documents import decompress
from bisect_service.domain.errors import Fault
from bisect_service.domain.experiment import Pin, Toolset
from bisect_service.domain.operations import ListResources, Request, TryReleases
from bisect_service.domain.results import Result
from bisect_service.domain.trials import Trial, TrialKind
from bisect_service.planners.operations import OperationState
from bisect_service.planners.plan import Plan, PlanContext
from bisect_service.upgrade.differences import fail_alike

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
        self._new_without_control: Toolset | None = None
        self.targets: tuple[str, ...] = ()  # if any, plans are of these resources only
        self.apply_targets: tuple[str, ...] = ()  # if any, they take the place of those for an apply
        self.used: set[tuple[str, TryReleases]] = set()

    def get(self, wanted: Iterable[Wanted], *, alone: bool = False) -> list[Trial]:
        """These trials. Those that are missing are asked for together. With `alone`, each runs by itself."""
        states = together(partial(self._state, *each, alone) for each in wanted)
        return [_decoded(_document_of(state)) for state in _ended(states)]

    def of_old_files(self, depth: TrialKind) -> Trial:
        """The first trial of the repro's old side on the old releases."""
        (state,) = _ended([self._state_with(depth, self._old, old_files=True)])
        return _decoded(_document_of(state))

    def do_without_control(self, new: Toolset) -> None:
        """From now on, a trial takes the repro's old side wherever its releases reject today's files."""
        self._new_without_control = new
        self.targets = self.apply_targets = ()

    def takes_old_files(self, depth: TrialKind, toolset: Toolset) -> bool:
        """Whether trials of these releases plan the old files. Those of the new releases never do."""
        new = self._new_without_control
        if new is None or toolset == new:
            return False
        if toolset == self._old:
            return True
        here, on_new = _ended([self._state_with(depth, each, old_files=False) for each in (toolset, new)])
        if here.document is None:
            return False
        # A failure that the new releases have too is a finding, whose first release is being looked for.
        trial = _decoded(here.document)
        if trial.unserved:
            return False
        return trial.failed is not None and not fail_alike(trial, _decoded(_document_of(on_new)))

    def made(self, depth: TrialKind, toolset: Toolset) -> Trial | None:
        """The first trial of these releases, if there has been one."""
        document = self._state(depth, toolset, 1).document
        return _decoded(document) if document else None

    def is_given_up(self, depth: TrialKind, toolset: Toolset, *, alone: bool = False) -> bool:
        """Whether faults, such as a release that cannot be fetched, prevented the first trial."""
        return self._state(depth, toolset, 1, alone).fault is not None

    def needs(self) -> dict[str, list[str]]:
        """Each resource, with the types of provider and the data sources that it depends on."""
        sides = [(self._new_without_control or self._old, False)]
        if self._context.repro.old_experiment:
            sides.append((self._old, True))
        states = [
            self._context.operations.state_of(ListResources(self._context.repro_id, old_files), toolset)
            for toolset, old_files in sides
        ]
        listed = [decompress(dict[str, list[str]], _document_of(state)) for state in _ended(states)]
        needs: dict[str, list[str]] = {}
        for of_side in listed:
            for address, needed in of_side.items():
                needs[address] = list(dict.fromkeys([*needs.get(address, ()), *needed]))
        return needs if all(listed) else {}  # an empty list may be one that could not be had

    def _state(
        self, depth: TrialKind, toolset: Toolset, number: int, alone: bool = False
    ) -> OperationState[Trial]:
        return self._state_with(depth, toolset, number, alone, old_files=self.takes_old_files(depth, toolset))

    def _state_with(
        self, depth: TrialKind, toolset: Toolset, number: int = 1, alone: bool = False, *, old_files: bool
    ) -> OperationState[Trial]:
        if depth == "apply":
            pins = (Pin(1, release) for release in (self._old.terraform, *self._old.providers))
            toolset = replace(toolset, pins=tuple(pins))
        elif depth == "steps":
            toolset = replace(toolset, pins=self._context.search_space.candidates[0].pins)
        targets = {"plan": self.targets, "apply": self.apply_targets or self.targets}.get(depth, ())
        operation = TryReleases(self._context.repro_id, depth, number, targets, alone, old_files)
        state = self._context.operations.state_of(operation, toolset)
        if state.document:
            self.used.add((toolset.digest, operation))
        return state


def _ended(states: list[OperationState[T]]) -> list[OperationState[T]]:
    """Raises Waiting unless each has its document, or has been given up."""
    if requests := [request for state in states for request in state.requests]:
        raise Waiting(requests)
    return states


def _document_of(state: OperationState[T]) -> bytes:
    if state.document is None:
        raise Fault(state.fault)
    return state.document


@lru_cache(maxsize=64)
def _decoded(document: bytes) -> Trial:
    """Kept, since a job plans again after every trial."""
    return decompress(Trial, document)
