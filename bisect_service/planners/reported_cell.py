"""The reported cell: whether it reproduces, what the bug looks like there, and which shortcuts keep it."""

from dataclasses import dataclass

from bisect_service.domain.experiment import Mode, Toolset
from bisect_service.domain.operations import Request
from bisect_service.outcome.suspects import suspects_among
from bisect_service.outcome.verdict import BugDefinition, define_bug, judge_cell, judge_run
from bisect_service.planners.evidence import Evidence, JudgedCell
from bisect_service.planners.search_space import SearchSpace
from bisect_service.search.flakiness import REPRODUCE_TRIES

# Giving up on the fast command too early, as a flaky bug can make us, costs speed and nothing else.
_FAST_TRIES = 3
# A reported cell that never gets as far as the bug is less likely to be hiding a flaky one.
_TRIES_WHEN_UNSUPPORTED = 3


@dataclass(frozen=True)
class Reproduction:
    """How the reported cell stands. Its runs define the bug for every other cell of the job."""

    evidence: Evidence
    cell: JudgedCell
    minimum_mode: Mode  # the mode in which the job's other cells run
    requests: list[Request]  # empty once it is settled

    def sibling(self, toolset: Toolset) -> JudgedCell:
        """Another cell of the job, judged against the same bug."""
        return self.evidence.cell(toolset, self.minimum_mode, self.cell.bug)


def find_reproduction(
    search_space: SearchSpace, evidence: Evidence, *, has_symptom: bool, lowest: Mode, persist: bool = True
) -> Reproduction:
    """Chooses the reported cell among the candidates, and says which runs of it are still needed.

    Only a run with a real init defines the bug. `persist` retries a cell that does not show it.
    """
    reference_mode = max(lowest, Mode.INIT)
    blind = define_bug([], has_symptom)
    cells = []
    for candidate in search_space.candidates:
        toolset = _with_workable_providers(search_space, evidence, candidate, reference_mode, blind)
        readings = evidence.cell(toolset, reference_mode, blind).readings
        cells.append(evidence.cell(toolset, reference_mode, define_bug(readings, has_symptom)))

    if first_runs := [request for cell in cells if not cell.runs for request in cell.request(reference_mode)]:
        return Reproduction(evidence, cells[0], lowest, first_runs)

    if not has_symptom:  # any failure counts, but a neighbour too old for the repro reproduces nothing
        cells = [cell for cell in cells if not (cell.runs and _is_unsupported(cell, blind))] or cells

    if bad := [cell for cell in cells if cell.verdict == "bad"]:
        # With no stated symptom any failure counts, so prefer one that is not just a missing feature.
        best = min(bad, key=lambda cell: _is_unsupported(cell, blind))
        return _with_shortcuts(evidence, best, lowest)

    retries = [request for cell in cells for request in _retries(cell, reference_mode)] if persist else []
    best = min(cells, key=lambda cell: ("good", "other", None).index(cell.verdict))
    return Reproduction(evidence, best, lowest, retries)


def _with_workable_providers(
    search_space: SearchSpace,
    evidence: Evidence,
    toolset: Toolset,
    reference_mode: Mode,
    blind: BugDefinition,
) -> Toolset:
    """Steps back from providers that this Terraform cannot talk to, where the repro left their release open.

    Terraform's own `init` passes over such releases, so nobody can have met the bug with one.
    """
    untried = {source: list(line) for source, line in search_space.fallbacks.items() if line}
    while untried:
        cell = evidence.cell(toolset, reference_mode, blind)
        reading = cell.shown_reading
        if reading is None or not reading.failed_handshake or cell.verdict == "bad":
            break
        sources = [provider.product for provider in toolset.providers]
        blamed = [each for each in suspects_among(sources, reading.suspects) or sources if each in untried]
        if not blamed:
            break
        for source in blamed:
            toolset = toolset.with_release(untried[source].pop(0))
        untried = {source: line for source, line in untried.items() if line}
    return toolset


def _is_unsupported(cell: JudgedCell, blind: BugDefinition) -> bool:
    return judge_cell(cell.readings, blind).reason == "unsupported"


def _retries(cell: JudgedCell, reference_mode: Mode) -> list[Request]:
    """More runs of a reported cell that has not shown the bug.

    The last try takes no shortcut at all, in case the bug needs a newly booted cluster.
    """
    if not cell.judgement or all(each.outcome == "timeout" or each.unserved for each in cell.readings):
        return []
    tries = _TRIES_WHEN_UNSUPPORTED if cell.judgement.reason == "unsupported" else REPRODUCE_TRIES
    needs_plain = cell.toolset.kubernetes is not None and all(run.mode < Mode.PLAIN for run in cell.runs)
    missing = tries - len(cell.runs) - needs_plain
    return cell.request(reference_mode, missing) if missing > 0 else cell.request(Mode.PLAIN, needs_plain)


def _with_shortcuts(evidence: Evidence, reported: JudgedCell, lowest: Mode) -> Reproduction:
    """Sets the job's mode. It takes a shortcut only if the bug has been seen through it, on any cell."""
    every_run = evidence.cell(reported.toolset, lowest, reported.bug)
    bad = [run for run in every_run.runs if run.reading and judge_run(run.reading, reported.bug) == "bad"]
    in_init = any(run.reading and run.reading.step == 0 for run in bad)
    minimum_mode = max(min(run.mode for run in bad), Mode.INIT if in_init else Mode.FAST)
    if lowest == Mode.FAST and minimum_mode == Mode.INIT and not in_init:
        minimum_mode = Mode.FAST if evidence.shows_bug(Mode.FAST, reported.bug) else minimum_mode
    fast_runs = sum(run.mode == Mode.FAST for run in every_run.runs)
    untried = lowest == Mode.FAST < minimum_mode and not in_init and fast_runs < _FAST_TRIES
    if untried and (requests := every_run.request(Mode.FAST)):
        return Reproduction(evidence, every_run, lowest, requests)
    return Reproduction(
        evidence, evidence.cell(reported.toolset, minimum_mode, reported.bug), minimum_mode, []
    )
