"""Finds the commands that new releases make slower."""

from dataclasses import dataclass
from functools import partial
from statistics import median

from bisect_service.domain.experiment import Toolset
from bisect_service.domain.trials import FIRST_PLAN, Trial, TrialKind, Value
from bisect_service.planners.trials import Trials, together
from bisect_service.upgrade.differences import Difference

# A command is slower if it takes this many times as long, and these seconds more, in this many runs alone.
_TIMES, _SECONDS, _RUNS = 2, 1, 3
# Trials that share the machine blur a gap, so a smaller one is enough to have a command timed alone.
_SUSPECT_TIMES, _SUSPECT_SECONDS = 1.4, 0.75


@dataclass(frozen=True)
class Slowdown:
    """A command that is slower on the new releases, with its seconds on each side."""

    depth: TrialKind
    command: str
    old: float
    new: float

    @property
    def difference(self) -> Difference:
        before, after = (Value("", round(seconds, 1)) for seconds in (self.old, self.new))
        headline = f"the time of {self.command} goes from {before.shown} s to {after.shown} s"
        return Difference("slower", subject=self.command, before=before, after=after, headline=headline)

    @property
    def threshold(self) -> float:
        """The time from which a release on the way is slow. It stays clear of the new time's own noise."""
        return min(_slower_from(self.old), (self.old + self.new) / 2)


def slowdowns(trials: Trials, depth: TrialKind, old: Toolset, new: Toolset) -> list[Slowdown]:
    """The commands of one kind of trial that are slower. Most upgrades need no further trial for this."""
    (on_new,) = trials.get([(depth, new, 1)])
    if depth == "apply":
        # The old releases' own plan after an apply costs another apply, and is no quicker than their first.
        first_plan = trials.get([("plan", old, 1)])[0].seconds.get(FIRST_PLAN, 0)
        if not _suspects(Trial(seconds=dict.fromkeys(on_new.seconds, first_plan)), on_new):
            return []
    (on_old,) = trials.get([(depth, old, 1)])
    found = together(partial(_timed, trials, depth, each, old, new) for each in _suspects(on_old, on_new))
    return [each for each in found if each]


def is_slow(trials: Trials, slowdown: Slowdown, toolset: Toolset) -> bool | None:
    """Whether these releases are slow too. None if the command fails on them, or they cannot be had.

    Noise only ever adds time, so one quick run settles it.
    """
    if trials.is_given_up(slowdown.depth, toolset, alone=True):
        return None
    for number in range(1, _RUNS + 1):
        (trial,) = trials.get([(slowdown.depth, toolset, number)], alone=True)
        if slowdown.command not in trial.seconds:
            return None
        if trial.seconds[slowdown.command] < slowdown.threshold:
            return False
    return True


def _suspects(old: Trial, new: Trial) -> list[str]:
    return [
        command
        for command, before in old.seconds.items()
        if new.seconds.get(command, 0) >= max(before * _SUSPECT_TIMES, before + _SUSPECT_SECONDS)
    ]


def _timed(trials: Trials, depth: TrialKind, command: str, old: Toolset, new: Toolset) -> Slowdown | None:
    """Times the sides in turns, and stops as soon as a new run is too quick."""
    on_old, on_new = [], []
    for number in range(1, _RUNS + 1):
        before, after = trials.get([(depth, old, number), (depth, new, number)], alone=True)
        if command not in before.seconds or command not in after.seconds:
            return None
        on_old.append(before.seconds[command])
        on_new.append(after.seconds[command])
        if min(on_new) < _slower_from(min(on_old)):
            return None
    if min(on_new) < _slower_from(median(on_old)):
        return None
    return Slowdown(depth, command, median(on_old), median(on_new))


def _slower_from(seconds: float) -> float:
    return max(seconds * _TIMES, seconds + _SECONDS)
