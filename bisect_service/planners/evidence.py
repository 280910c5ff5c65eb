"""A job's view of the stored runs, cell by cell."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean, median

from msgspec import UNSET, UnsetType

from bisect_service.domain.cells import CellResult, Diff, Verdict, common_diff
from bisect_service.domain.experiment import Mode, Toolset
from bisect_service.domain.operations import Request
from bisect_service.outcome.parsed_run import ParsedRun
from bisect_service.outcome.run import Run
from bisect_service.outcome.verdict import BugDefinition, Judgement, judge_cell, judge_run
from bisect_service.search.axis import Observation
from bisect_service.search.flakiness import Flakiness

# Faults of ours on one cell before the job gives that cell up.
ATTEMPTS = 3
# Crashes with no stack trace on one cell before that is taken for how it crashes.
_TRIES_FOR_A_TRACE = 4


def cell_id_of(experiment: str, toolset: Toolset) -> str:
    """A cell's key, from its experiment's digest and its binaries."""
    return hashlib.sha256(f"{experiment}{toolset.digest}".encode()).hexdigest()[:32]


@dataclass(frozen=True)
class JudgedCell:
    """One choice of releases with its stored runs, judged against one definition of the bug."""

    id: str
    toolset: Toolset
    runs: list[Run]  # those with a transcript, in the minimum mode or above
    faults: list[str]
    minimum_mode: Mode
    bug: BugDefinition
    job_id: str

    @cached_property
    def readings(self) -> list[ParsedRun]:
        return [run.reading for run in self.runs if run.reading]

    @cached_property
    def judgement(self) -> Judgement | None:
        return judge_cell(self.readings, self.bug) if self.runs else None

    @property
    def verdict(self) -> Verdict | None:
        return self.judgement.verdict if self.judgement else None

    @property
    def shown(self) -> Run | None:
        """The run that best shows the verdict."""
        return self.runs[self.judgement.shown] if self.judgement else None

    @property
    def shown_reading(self) -> ParsedRun | None:
        return self.readings[self.judgement.shown] if self.judgement else None

    @property
    def is_unserved(self) -> bool:
        """Whether a request that the emulator could not serve left it without a verdict on the bug."""
        return self.judgement is not None and self.judgement.reason == "emulator"

    @property
    def given_up(self) -> bool:
        return len(self.faults) >= ATTEMPTS

    @property
    def observation(self) -> Observation | None:
        """What the search is told of the cell. None if it has yet to run."""
        # A failure that was seen stands. A pass that could not be confirmed does not.
        if self.given_up and self.verdict != "bad":
            return Observation("unavailable", 0, 0)
        if not self.judgement:
            return None
        judged = self.judgement
        group = self.readings[judged.shown].signature if judged.verdict == "other" else None
        # A stretch that the emulator cannot serve says as little as one that lacks the feature.
        says_nothing = judged.reason in ("unsupported", "emulator")
        return Observation(judged.verdict, judged.runs, judged.failures, group, says_nothing)

    @property
    def stored_runs(self) -> int:
        """How many of its runs were made for earlier jobs."""
        return sum(run.job_id != self.job_id for run in self.runs)

    @property
    def has_real_init(self) -> bool:
        return any(run.mode >= Mode.INIT for run in self.runs)

    @property
    def seconds(self) -> float:
        """The median time of its runs in the quickest mode, since a real init adds time. 0 if unknown."""
        timed = [(run.mode, run.reading.seconds) for run in self.runs if run.reading and run.reading.seconds]
        if not timed:
            return 0
        quickest = min(mode for mode, _ in timed)
        return round(median(seconds for mode, seconds in timed if mode == quickest), 3)

    @property
    def diff(self) -> Diff | UnsetType:
        """What one more apply did in its bad runs. A drift at another step than the bug's is not the bug."""
        bad = [reading for reading in self.readings if judge_run(reading, self.bug) == "bad"]
        return common_diff(reading.diff if reading.step == self.bug.step else None for reading in bad)

    def request(self, mode: Mode, count: int = 1, *, is_guess: bool = False) -> list[Request]:
        """So many more runs of the cell, unless it was given up."""
        return [] if self.given_up else [Request(self.id, self.toolset, mode, is_guess)] * count

    def top_up(self, total: int, *, is_guess: bool = False) -> list[Request]:
        """Runs that bring the cell to `total`. The first repeat of a pass is made with a real init."""
        missing = total - len(self.runs)
        if missing <= 0:
            return []
        confirm = int(total > 1 and self.verdict in (None, "good") and not self.has_real_init)
        # The slower run goes first, so that the others fit beside it.
        slow = self.request(max(self.minimum_mode, Mode.INIT), confirm, is_guess=is_guess)
        return slow + self.request(self.minimum_mode, missing - confirm, is_guess=is_guess)

    def as_result(self) -> CellResult:
        """The cell as an answer shows it."""
        judged, reading = self.judgement, self.shown_reading
        calls = [each.calls for each in self.readings if each.calls is not None]
        return CellResult(
            id=self.id,
            terraform=self.toolset.terraform.label,
            providers={provider.product: provider.label for provider in self.toolset.providers},
            kubernetes=self.toolset.kubernetes.label if self.toolset.kubernetes else None,
            outcome=reading.outcome if reading else None,
            verdict=self.verdict,
            reason=judged.reason if judged else None,
            step=reading.step if reading else None,
            headline=reading.headline if reading else None,
            signature=reading.signature if reading else None,
            runs=len(self.runs),
            failures=judged.failures if judged else 0,
            calls=sorted(set().union(*calls)) if calls else UNSET,
            unserved=list(reading.unserved) if reading and reading.unserved else UNSET,
            cached=bool(self.runs) and self.stored_runs == len(self.runs),
            fault=self.faults[-1] if self.given_up else None,
            seconds=self.seconds or UNSET,
            diff=self.diff,
        )


class Evidence:
    """The stored runs of one experiment that a job may use."""

    def __init__(self, job_id: str, experiment: str, runs: Iterable[Run]) -> None:
        self.job_id = job_id
        self._experiment = experiment
        self._by_cell: dict[str, list[Run]] = defaultdict(list)
        self.caused = 0  # real runs that this job caused
        self.last_own_run = 0  # the id of the job's newest run or fault
        for run in runs:
            self._by_cell[run.cell_id].append(run)
            if run.job_id == job_id:
                self.last_own_run = run.id
                self.caused += run.fault is None

    def cell(self, toolset: Toolset, minimum_mode: Mode, bug: BugDefinition) -> JudgedCell:
        cell_id = cell_id_of(self._experiment, toolset)
        stored = self._by_cell.get(cell_id, [])
        runs = _countable(stored, minimum_mode, bug)
        faults = [run.fault for run in stored if run.fault is not None]
        return JudgedCell(cell_id, toolset, runs, faults, minimum_mode, bug, self.job_id)

    def shows_bug(self, mode: Mode, bug: BugDefinition) -> bool:
        """Whether any run in this very mode, on any cell, is bad."""
        runs = (run for runs in self._by_cell.values() for run in runs if run.mode == mode)
        return any(run.reading and judge_run(run.reading, bug) == "bad" for run in runs)

    def out_of_reach(self, cell_ids: Iterable[str]) -> ParsedRun | None:
        """A run of one of these cells that needed a cloud with no emulator, if there is one."""
        readings = (run.reading for cell_id in cell_ids for run in self._by_cell.get(cell_id, []))
        return next((reading for reading in readings if reading and reading.out_of_reach), None)

    def flakiness(self, minimum_mode: Mode, bug: BugDefinition) -> Flakiness:
        """From every stored cell of the experiment, whichever job ran it."""
        cells = (
            [run.reading for run in _countable(runs, minimum_mode, bug) if run.reading]
            for runs in self._by_cell.values()
        )
        judged = (judge_cell(readings, bug) for readings in cells if readings)
        return Flakiness.from_cells(Observation(cell.verdict, cell.runs, cell.failures) for cell in judged)

    @cached_property
    def seconds_a_run(self) -> float:
        """The mean time that a run's commands took."""
        readings = (run.reading for runs in self._by_cell.values() for run in runs if run.reading)
        return fmean([reading.seconds for reading in readings] or [0])


def _countable(stored: Sequence[Run], minimum_mode: Mode, bug: BugDefinition) -> list[Run]:
    """The runs of one cell that its verdict rests on.

    Terraform at times loses a provider's stack trace, and the crash then reads as another failure. Such a
    run is taken for the crash that the cell showed elsewhere. If it showed nothing else, it is run again.
    """
    read = [(run, run.reading) for run in stored if run.reading and run.mode >= minimum_mode]
    lost = {run.id for run, reading in read if reading.lost_trace and judge_run(reading, bug) != "bad"}
    if len(lost) == len(read) < _TRIES_FOR_A_TRACE:
        return []
    traced = {
        reading.step: reading for _, reading in read if reading.outcome == "crash" and not reading.lost_trace
    }
    runs = [
        replace(run, reading=traced.get(reading.step, reading)) if run.id in lost else run
        for run, reading in read
    ]
    # A run with its own trace comes first, so that it is the one whose output is shown.
    return sorted(runs, key=lambda run: run.id in lost)
