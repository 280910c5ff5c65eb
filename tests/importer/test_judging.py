"""Operations judge a run as a search does."""

from itertools import chain, cycle, repeat

import pytest

from bisect_service.domain.pattern import Pattern
from bisect_service.domain.transcript import Entry
from bisect_service.outcome.parsed_run import parse_run
from bisect_service.reducer.sameness import is_same_failure
from bisect_service.search.flakiness import MIN_PASSES
from bisect_service.search.trials import keeps_passing, measure_bug

BUG = "Error: The bug\n\nIt broke.\n\n"
OTHER = "Error: Something else\n\nIt is odd.\n\n"
FINE = "Error: Rightly refused\n\nDo not.\n\n"


def reading(output, symptom="The bug", step=1):
    entry = Entry(step, "terraform plan", int("Error" in output), output)
    return parse_run([entry], [Pattern(symptom)] if symptom else [], [Pattern("Rightly refused")])


def running(outputs):
    outputs = iter(outputs)

    async def run():
        return reading(next(outputs))

    return run


async def test_a_flaky_bug_needs_more_passes_than_a_steady_one():
    _, steady = await measure_bug(running(repeat(BUG)), has_symptom=True)
    target, flaky = await measure_bug(running(cycle(["", "", "", BUG])), has_symptom=True)
    assert MIN_PASSES <= steady < flaky
    assert not await keeps_passing(running(chain(repeat("", steady), [BUG])), target, flaky)
    assert await keeps_passing(running(cycle(["", FINE])), target, flaky)
    assert not await keeps_passing(running([OTHER]), target, flaky)


@pytest.mark.parametrize("output", ["", OTHER, FINE])
async def test_there_is_nothing_to_work_around_unless_the_original_has_the_bug(output):
    assert await measure_bug(running(repeat(output)), has_symptom=True) is None


@pytest.mark.parametrize("symptom", ["The bug", None])
@pytest.mark.parametrize(
    ("original", "smaller", "is_same"),
    [
        (BUG, BUG, True),
        (BUG + OTHER, BUG, True),
        (BUG, BUG + FINE, True),
        (BUG, BUG + OTHER, False),
        (BUG, OTHER, False),
        (BUG, FINE, False),
        (BUG, "", False),
    ],
)
def test_a_reduction_keeps_the_failure_at_any_step_and_adds_none(symptom, original, smaller, is_same):
    was = reading(original, symptom, step=3)
    assert is_same_failure(reading(smaller, symptom), was, bool(symptom)) == is_same
