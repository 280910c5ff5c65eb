"""Upgrade checks of a repro with an old side, with a function of the releases in place of Terraform."""

import pytest

from bisect_service.domain.errors import InputError
from bisect_service.domain.operations import ListResources
from bisect_service.domain.trials import Trial
from tests.scripted import minor
from tests.upgrade.test_planning import FILES, NO_CREDENTIALS, check, failing, is_after_apply, quiet, updating

pytestmark = pytest.mark.engines("sqlite")
EDITED = FILES | {f"tfbisect-old/{path}": data for path, data in FILES.items()}
REJECTED = Trial(failed=failing("Error: Unsupported argument"))


def new_syntax_from_20(then):
    """Today's files work from 3.20.0 on, and the old files before it."""
    return lambda task: REJECTED if task.operation.old_files == (minor(task) >= 20) else then(task)


def causes(result):
    return [(each["address"], each["first_bad"], each["may_be_edit"]) for each in result["findings"]]


async def test_what_the_edit_does_on_the_old_releases_is_no_finding(database):
    def world(task):
        changed = ["random_pet.edited", *["random_id.b"] * (minor(task) > 9)]
        return updating(*changed) if is_after_apply(task) else quiet(task)

    assert causes(await check(database, world, EDITED)) == [("random_id.b", "3.10.0", False)]


async def test_a_new_syntax_that_changes_nothing_is_safe(database):
    result = await check(database, new_syntax_from_20(quiet), EDITED)
    assert (result["verdict"], result["depth"]) == ("safe", "apply")
    assert "today's files fail with: Unsupported argument" in result["notes"][-1]


@pytest.mark.parametrize(("first_bad", "may_be_edit"), [(10, False), (20, True), (25, False)])
async def test_only_what_begins_with_the_new_syntax_may_be_the_edit(database, first_bad, may_be_edit):
    def world(task):
        return updating("random_pet.a") if is_after_apply(task) and minor(task) >= first_bad else quiet(task)

    result = await check(database, new_syntax_from_20(world), EDITED)
    assert causes(result) == [("random_pet.a", f"3.{first_bad}.0", may_be_edit)]


async def test_an_error_of_a_later_release_is_not_put_down_to_the_edit(database):
    world = new_syntax_from_20(
        lambda task: Trial(failed=failing("Error: It broke")) if minor(task) >= 25 else quiet(task)
    )
    assert causes(await check(database, world, EDITED)) == [(None, "3.25.0", False)]


async def test_an_edit_that_the_old_releases_reject_only_with_state_has_no_control(database):
    def world(task):
        if not is_after_apply(task) or task.operation.old_files:
            return quiet(task)
        return updating("random_pet.a") if minor(task) >= 20 else REJECTED

    assert causes(await check(database, world, EDITED)) == [("random_pet.a", "3.20.0", True)]


@pytest.mark.parametrize("depths", [("validate", "plan", "apply"), ("apply",)])
async def test_an_edit_that_fails_on_every_release_is_refused(database, depths):
    def world(task):
        return REJECTED if task.operation.depth in depths and not task.operation.old_files else quiet(task)

    with pytest.raises(InputError, match="Unsupported argument"):
        await check(database, world, EDITED)


async def test_what_either_side_cannot_plan_in_a_sandbox_is_named(database):
    def world(task):
        operation = task.operation
        if isinstance(operation, ListResources):
            cloudy = "null_resource.old" if operation.old_files else "null_resource.new"
            return {"random_pet.a": ["random"], cloudy: ["null"]}
        is_whole = operation.depth != "validate" and not operation.targets
        return new_syntax_from_20(
            lambda task: Trial(failed=failing(NO_CREDENTIALS)) if is_whole else quiet(task)
        )(task)

    result = await check(database, world, EDITED | {"more.tf": b'resource "null_resource" "new" {}'})
    assert (result["depth"], result["not_planned"]) == (
        "validate",
        ["null_resource.new", "null_resource.old"],
    )
