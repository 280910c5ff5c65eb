"""`bisect` with good versions, through the store, with a function of the releases in place of Terraform."""

import itertools
import random
from dataclasses import replace

import pytest

from bisect_service.domain.documents import to_json
from bisect_service.domain.errors import InputError
from bisect_service.domain.trials import Trial
from bisect_service.report.markdown import as_markdown
from bisect_service.upgrade.plan_values import PlanReader
from tests.scripted import minor, play, repro_files
from tests.upgrade.test_planning import edges, is_after_apply, quiet, updating

pytestmark = pytest.mark.engines("sqlite")
GOOD = "good: {providers: {random: 3.4.0}}"
NO_VALUE = 'Error: No value for required variable\n\nThe root module input variable "zone" is not set.'


async def bisect(database, trials, spec=GOOD, runs=lambda task: None):
    def world(task):
        return to_json(trials(task)) if task.operation else runs(task)

    return await play(database, world, repro_files(spec), quick=True)


def output(value):
    return PlanReader().outputs({"pick": {"value": value, "sensitive": False}})


async def test_a_planned_value_is_traced_when_nothing_fails(database):
    result = await bisect(database, lambda task: quiet(task, size=int(minor(task) >= 9)))
    assert (result["conclusion"], edges(result)) == (
        "changed",
        [("value", "hashicorp/random", "3.8.0", "3.9.0")],
    )
    assert result["pin"] == {"axis": "provider", "component": "hashicorp/random", "version": "3.8.0"}
    assert result["summary"].startswith("Nothing fails, but size of random_pet.a goes from 0 to 1 (from")
    assert "| value |" in as_markdown(result.typed)
    assert result["reported"]["runs"] == 1


async def test_the_steps_own_time_and_outputs_are_compared(database):
    def trials(task):
        if task.operation.depth != "steps":
            return quiet(task)
        return Trial(output(minor(task) >= 6), seconds={"step 1 (apply)": 30 if minor(task) >= 11 else 2})

    result = await bisect(database, trials, f"{GOOD}\nsteps: [apply]")
    assert edges(result) == [
        ("value", "hashicorp/random", "3.5.0", "3.6.0"),
        ("slower", "hashicorp/random", "3.10.0", "3.11.0"),
    ]
    assert result["findings"][1]["headline"] == "the time of step 1 (apply) goes from 2.0 s to 30.0 s"


async def test_an_output_that_is_drawn_at_random_is_no_finding(database):
    dice = random.Random(1)

    def trials(task):
        return Trial(output(dice.randrange(2))) if task.operation.depth == "steps" else quiet(task)

    for number in range(5):
        result = await bisect(database, trials, f"{GOOD}\nsteps: [apply]\ntitle: try {number}")
        assert (result["conclusion"], result["findings"]) == ("not-reproduced", [])


async def test_a_new_attribute_that_one_apply_fills_in_gets_no_pin(database):
    def trials(task):
        if not is_after_apply(task) or minor(task) < 9:
            return quiet(task)
        trial = updating("random_pet.a")
        return replace(trial, changes={"random_pet.a": replace(trial.changes["random_pet.a"], before={})})

    result = await bisect(database, trials)
    assert result["pin"] is None
    assert result["summary"].endswith("One apply clears it.")


async def test_a_flaky_failure_is_still_found_when_nothing_else_differs(database):
    count = itertools.count()
    result = await bisect(
        database, quiet, runs=lambda task: "Error: The bug" if minor(task) > 9 and next(count) % 2 else None
    )
    assert (result["conclusion"], result["axes"]["provider"]["first_bad"]) == ("regression", "3.10.0")


async def test_good_says_that_a_likely_mistake_is_the_bug_unless_it_fails_alike(database):
    result = await bisect(database, quiet, runs=lambda task: NO_VALUE if minor(task) > 9 else None)
    assert result["axes"]["provider"]["first_bad"] == "3.10.0"
    with pytest.raises(InputError, match="zone"):
        await bisect(database, quiet, f"{GOOD}\ntimeout: 9", runs=lambda task: NO_VALUE)


async def test_a_good_release_that_is_bad_is_named(database):
    result = await bisect(database, quiet, runs=lambda task: "Error: The bug" if minor(task) > 2 else None)
    assert result["axes"]["provider"]["last_good"] == "3.2.0"
    assert any("3.4.0 was given as good" in note for note in result["notes"])


async def test_the_good_releases_must_differ_from_the_reported(database):
    with pytest.raises(InputError, match="the good releases are the reported ones"):
        await bisect(database, quiet, "good: {providers: {random: 3.15.0}}")
