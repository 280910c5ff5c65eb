"""The plan of a bisect job: the reported cell first, then every axis outward from it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest

from bisect_service import versions
from bisect_service.experiment import OPENTOFU, Mode, Release
from bisect_service.jobs.anchor import Anchor
from bisect_service.jobs.evidence import Cell
from bisect_service.jobs.plan import Plan, Situation
from bisect_service.jobs.survey import swapped
from bisect_service.options import Axis
from bisect_service.search.axis import STRIDE, AxisSearch, Observation, Want, search_axis, sweep
from bisect_service.search.flakiness import Flakiness
from bisect_service.store.jobs import Json
from bisect_service.store.tasks import Request


@dataclass(frozen=True)
class _Line:
    axis: Axis
    releases: Sequence[Release]
    cells: Sequence[Cell]
    reported: int
    found: AxisSearch
    is_complete: bool  # a version that the line skips was never released

    def requests(self, wants: Iterable[Want], *, is_guess: bool = False) -> list[Request]:
        return [run for want in wants for run in self.cells[want.index].top_up(want.runs, is_guess=is_guess)]

    def needed(self) -> list[Request]:
        if self.found.wants:
            return self.requests(self.found.wants)
        # No release is recommended on the fast command's word alone.
        edges = (
            self.cells[index] for index in (self.found.last_good, self.found.fixed_in) if index is not None
        )
        return [run for cell in edges if not cell.has_real_init for run in cell.request(Mode.INIT)]

    def label(self, index: int | None) -> str | None:
        return None if index is None else self.releases[index].label


def plan_bisection(situation: Situation) -> Plan:
    anchor = situation.anchor()
    reported = anchor.cell
    if reported.verdict != "bad":
        # Searching on the assumption that it will fail keeps idle workers useful for the first run.
        guesses = [] if reported.runs or not anchor.requests else _early_guesses(situation, anchor)
        conclusion = "not-reproduced" if reported.verdict == "good" else "inconclusive"
        cells = [
            anchor.evidence.cell(each, reported.floor, reported.target)
            for each in situation.survey.candidates
        ]
        answer = _answer(situation, anchor, conclusion, [], None, cells)
        return Plan(anchor.requests + guesses, answer, quote=reported.shown)

    flakiness = situation.evidence.flakiness(anchor.floor, reported.target)
    lines = [_search(situation, anchor, axis, flakiness) for axis in situation.survey.lines]
    if situation.options.kind == "reduce":  # one good neighbour is enough
        lines = lines[
            : next((at for at, line in enumerate(lines, 1) if line.found.wants or _pin([line])), None)
        ]
    other_line = situation.survey.rival
    rival = anchor.sibling(swapped(reported.toolset, other_line)) if other_line else None

    needed = _interleave([line.needed() for line in lines])
    if rival:
        needed += rival.top_up(flakiness.passes_needed if rival.verdict == "good" else 1)
    if not needed and not _pin(lines) and situation.options.kind == "bisect":
        # Before saying that nothing ever worked, look at every release of the component under test.
        needed = lines[0].requests(sweep([cell.observation for cell in lines[0].cells]))
    guesses = _interleave([line.requests(line.found.guesses, is_guess=True) for line in lines])

    if any(line.found.last_good is not None for line in lines):
        conclusion = "regression"
    elif any(line.found.blocked or _has_holes(line, lines) for line in lines):
        conclusion = "inconclusive"
    else:
        conclusion = "never-worked"
    cells = [cell for line in lines for cell in line.cells] + ([rival] if rival else [])
    return Plan(
        anchor.requests + needed + guesses, _answer(situation, anchor, conclusion, lines, rival, cells)
    )


def _has_holes(line: _Line, lines: Sequence[_Line]) -> bool:
    """Whether a release that could not be had might be the only good one."""
    return not _pin(lines) and any(cell.given_up and cell.verdict != "bad" for cell in line.cells)


def _search(situation: Situation, anchor: Anchor, axis: Axis, flakiness: Flakiness) -> _Line:
    releases = situation.survey.lines[axis]
    cells = [anchor.sibling(swapped(anchor.cell.toolset, release)) for release in releases]
    reported = releases.index(situation.survey.release_on(axis, anchor.cell.toolset))
    observations = [cell.observation for cell in cells]
    if anchor.cell.verdict != "bad":
        observations[reported] = Observation("bad", 1, 1)
    stride = 1 if situation.options.exhaustive else STRIDE
    found = search_axis(
        observations, reported, flakiness, stride=stride, hints=situation.edges(releases, reported)
    )
    return _Line(axis, releases, cells, reported, found, releases[0].product in situation.survey.complete)


def _early_guesses(situation: Situation, anchor: Anchor) -> list[Request]:
    line = _search(situation, anchor, next(iter(situation.survey.lines)), Flakiness.from_cells([]))
    wants = [want for want in line.found.wants if want.index != line.reported]
    return [replace(request, is_guess=True) for request in line.requests(wants)]


def _interleave(lists: Sequence[Sequence[Request]]) -> list[Request]:
    return [request for group in zip_longest(*lists) for request in group if request]


def _pin(lines: Sequence[_Line]) -> Json | None:
    upgrades = [(line, line.found.fixed_in) for line in lines]
    downgrades = [(line, line.found.last_good) for line in lines]
    changes = (
        {"axis": line.axis, "version": line.label(at)} for line, at in upgrades + downgrades if at is not None
    )
    return next(changes, None)


def _answer(
    situation: Situation,
    anchor: Anchor,
    conclusion: str,
    lines: Sequence[_Line],
    rival: Cell | None,
    cells: list[Cell],
) -> Json:
    touched = {cell.id: cell for cell in [*cells, anchor.cell] if cell.runs or cell.given_up}
    is_opentofu = anchor.cell.toolset.terraform.product == OPENTOFU
    return {
        "conclusion": conclusion,
        "axes": {line.axis: _axis_json(line) for line in lines},
        "at_fault": [line.axis for line in lines if line.found.last_good is not None],
        "pin": _pin(lines),
        "runs": situation.evidence.caused,
        "cells": [cell.as_json() for cell in touched.values()],
        "reported": anchor.cell.as_json(),
        "terraform" if is_opentofu else "opentofu": rival and rival.as_json(),
        "has_symptom": situation.has_symptom,
        "notes": situation.notes(anchor),
    }


def _axis_json(line: _Line) -> Json:
    found = line.found
    labels = [release.label for release in line.releases]
    untested = [labels[index] for index in found.untested]
    for low, high in ((found.last_good, found.first_bad), (found.last_bad, found.fixed_in)):
        if low is not None and high is not None and not line.is_complete:
            untested += [
                gap for i in range(low, high) for gap in versions.missing_between(labels[i], labels[i + 1])
            ]
    return {
        "component": line.releases[0].product,
        "reported": labels[line.reported],
        "complete": line.is_complete,
        "first_bad": line.label(found.first_bad),
        "last_bad": line.label(found.last_bad),
        "last_good": line.label(found.last_good),
        "fixed_in": line.label(found.fixed_in),
        "below": found.below,
        "above": found.above,
        "untested": sorted(set(untested), key=versions.sort_key),
        "confidence": round(found.confidence, 4),
        "releases": [
            {"version": label, "cell": cell.id, "verdict": cell.verdict, "basis": "measured"}
            if cell.verdict
            else {
                "version": label,
                "cell": cell.id if cell.given_up else None,
                "verdict": inferred,
                "basis": "inferred" if inferred else "untested",
            }
            for label, cell, inferred in zip(labels, line.cells, found.inferred, strict=True)
        ],
    }
