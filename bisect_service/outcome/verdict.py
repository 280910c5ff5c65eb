"""Whether a run, or a cell of several runs, has the bug that a job is about."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from bisect_service.domain.cells import Reason, Verdict
from bisect_service.outcome.parsed_run import ParsedRun


@dataclass(frozen=True)
class BugDefinition:
    """What counts as the bug."""

    has_symptom: bool
    step: int | None = None  # where the reported cell first shows the symptom, or else fails
    symptom_steps: frozenset[int] = frozenset()  # where a stated symptom counts; with none, anywhere
    signatures: frozenset[str] = frozenset()  # the reported cell's failure, when no symptom is stated
    # Symptoms that the reported cell shows in a message. Elsewhere, a value with that text is only an echo.
    messages: frozenset[int] = frozenset()


@dataclass(frozen=True)
class Judgement:
    """The verdict on a cell, with the runs that it rests on."""

    verdict: Verdict
    runs: int
    failures: int  # runs that are bad
    shown: int  # index of the run that best shows the verdict
    reason: Reason | None = None  # why the verdict is "other"


def define_bug(reported: Sequence[ParsedRun], has_symptom: bool) -> BugDefinition:
    """The bug, from the runs of the reported cell."""
    messages = frozenset(seen.pattern for run in reported for seen in run.sightings if not seen.as_value)
    steps = frozenset(step for run in reported for step in _symptom_steps(run, messages))
    # The symptom's words can also stand in the output of a step that passed, such as an earlier plan.
    failing = frozenset(run.step for run in reported if run.step in _symptom_steps(run, messages))
    steps = frozenset(step for step in steps if step in failing) or steps
    if has_symptom and steps:
        return BugDefinition(True, min(steps), steps, messages=messages)
    failed = [run for run in reported if run.signatures or run.passed_wrongly]
    if not failed:
        return BugDefinition(has_symptom)
    run = failed[_commonest(failed)]
    return BugDefinition(has_symptom, run.step, signatures=frozenset(() if has_symptom else run.signatures))


def judge_run(reading: ParsedRun, bug: BugDefinition) -> Verdict:
    """The verdict on one run. Nothing else decides whether a run is good or has the bug."""
    if reading.unserved or reading.out_of_reach:
        return "other"
    if reading.passed_wrongly or _shows_bug(reading, bug):
        return "bad"
    return "good" if reading.outcome == "pass" or reading.accepted else "other"


def judge_cell(readings: Sequence[ParsedRun], bug: BugDefinition) -> Judgement:
    """The verdict on a cell that has run at least once."""
    verdicts = [judge_run(reading, bug) for reading in readings]
    verdict = max(verdicts, key=("good", "other", "bad").index)
    agreeing = [index for index, each in enumerate(verdicts) if each == verdict]
    shown = agreeing[_commonest([readings[index] for index in agreeing])]
    reason = _reason(readings[shown], bug) if verdict == "other" else None
    return Judgement(verdict, len(readings), verdicts.count("bad"), shown, reason)


def _shows_bug(run: ParsedRun, bug: BugDefinition) -> bool:
    if bug.has_symptom:
        steps = _symptom_steps(run, bug.messages)
        return bool(steps & bug.symptom_steps if bug.symptom_steps else steps)
    return run.step == bug.step and not bug.signatures.isdisjoint(run.signatures)


def _symptom_steps(run: ParsedRun, messages: frozenset[int]) -> set[int]:
    return {seen.step for seen in run.sightings if not (seen.as_value and seen.pattern in messages)}


def _commonest(runs: Sequence[ParsedRun]) -> int:
    """The index of the first run with the commonest ending."""
    endings = [(run.step, run.signature) for run in runs]
    return endings.index(Counter(endings).most_common(1)[0][0])


def _reason(run: ParsedRun, bug: BugDefinition) -> Reason:
    if run.unserved:
        return "emulator"
    if run.unsupported:
        return "unsupported"
    if run.step is not None and bug.step is not None and run.step < bug.step:
        return "setup"
    return "fails-differently"
