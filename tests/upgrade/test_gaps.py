"""Upgrade checks that meet a gap of the emulated AWS, with a function in place of Terraform."""

from dataclasses import replace

import pytest

from bisect_service.domain.operations import ListResources
from bisect_service.domain.transcript import Entry
from bisect_service.domain.trials import Trial
from bisect_service.upgrade.dependencies import needs_in
from tests.scripted import aws_files, minor
from tests.upgrade.test_planning import changes, check, edges, is_after_apply, updating

pytestmark = pytest.mark.engines("sqlite")
FREE, MACHINE, READER = EVERY = ("aws_s3_bucket.free", "aws_sfn_state_machine.a", "aws_ssm_parameter.reader")
PROVIDER = 'provider[\\"registry.terraform.io/hashicorp/aws\\"]'
GRAPH = "\n".join(
    f'"[root] {node} (expand)" -> "[root] {needed}"'
    for node, needed in ((FREE, PROVIDER), (MACHINE, PROVIDER), (READER, f"{MACHINE} (expand)"))
)
NEW = "states:Validate"
GAP = Entry(2, "terraform plan", 1, f"Error: 501\n\n  with {MACHINE}[0],\n", calls=(NEW,), unserved=(NEW,))
SILENT_GAP = replace(GAP, exit_code=0, output="")


async def upgrade(database, trial_of):
    """`trial_of(task)` gives a trial that has the state machine, or None where it is a quiet one."""

    def world(task):
        if isinstance(task.operation, ListResources):
            return needs_in(GRAPH)
        targets = task.operation.targets or EVERY
        if task.operation.depth != "validate" and MACHINE in targets and (trial := trial_of(task)):
            return trial
        is_plan = task.operation.depth == "plan"
        return Trial(changes(*((each, "create", None, {}) for each in targets if is_plan)))

    return await check(database, world, aws_files(""), to_versions="aws=5.9.0")


@pytest.mark.parametrize("releases", [range(7, 10), range(6), range(10)], ids=["new", "old", "both"])
@pytest.mark.parametrize(("gap", "left_out"), [(GAP, [MACHINE, READER]), (SILENT_GAP, list(EVERY))])
async def test_what_cannot_be_planned_on_the_emulator_is_only_validated(database, releases, gap, left_out):
    result = await upgrade(database, lambda task: minor(task) in releases and Trial(failed=gap))
    assert (result["findings"], result["depth"], result["not_planned"]) == ([], "validate", left_out)
    assert f"The emulator cannot serve {NEW}, so not everything could be planned." in result["notes"]


@pytest.mark.parametrize("command", ["failed", "old_apply_failed"])
@pytest.mark.parametrize(("gap", "left_out"), [(GAP, [MACHINE, READER]), (SILENT_GAP, list(EVERY))])
async def test_what_cannot_be_applied_and_read_again_is_only_planned(database, command, gap, left_out):
    result = await upgrade(database, lambda task: is_after_apply(task) and Trial(**{command: gap}))
    assert (result["findings"], result["depth"], result["not_applied"]) == ([], "plan", left_out)
    assert any(NEW in note for note in result["notes"])


async def test_a_change_that_the_emulator_cannot_apply_is_found_and_is_no_error(database):
    trial = replace(updating(MACHINE), new_apply_failed=GAP, changes_again=None)
    result = await upgrade(database, lambda task: is_after_apply(task) and minor(task) >= 7 and trial)
    assert edges(result) == [("update", "hashicorp/aws", "5.6.0", "5.7.0")]
    assert "new_calls" not in result["findings"][0]


async def test_a_release_on_the_way_that_goes_unserved_is_neither_good_nor_bad(database):
    trials = {7: Trial(failed=GAP), 8: updating(MACHINE), 9: updating(MACHINE)}
    result = await upgrade(database, lambda task: is_after_apply(task) and trials.get(minor(task)))
    assert edges(result) == [("update", "hashicorp/aws", "5.6.0", "5.8.0")]
    assert result["safe_up_to"] == {"hashicorp/aws": "5.6.0"}


async def test_a_finding_that_begins_with_a_new_call_may_be_the_emulators(database):
    trial = replace(updating(MACHINE), calls=[NEW])
    result = await upgrade(database, lambda task: is_after_apply(task) and minor(task) >= 7 and trial)
    assert result["findings"][0]["new_calls"] == [NEW]
    assert result["summary"].startswith("The upgrade may change something")
    assert f"or from the emulator, since that is the first to call {NEW}" in result["summary"]
