"""Whole upgrade checks through the store, with a function of the releases in place of Terraform."""

import itertools
import random
from dataclasses import replace

import pytest

from bisect_service.domain.documents import to_json
from bisect_service.domain.errors import Fault, InputError
from bisect_service.domain.operations import ListResources
from bisect_service.domain.transcript import Entry
from bisect_service.domain.trials import FIRST_PLAN, PLAN_AFTER_APPLY, Trial
from bisect_service.report.markdown import as_markdown
from bisect_service.upgrade.dependencies import needs_in
from bisect_service.upgrade.plan_values import PlanReader
from tests.scripted import minor, play, repro_files

pytestmark = pytest.mark.engines("sqlite")
FILES = repro_files("", provider="3.5.0", terraform="1.9.8")
NO_CREDENTIALS = (
    'Error: No valid credential sources found\n\n  with provider["registry.terraform.io/hashicorp/null"],\n'
    '  on main.tf line 1, in provider "null":\n   1: provider "null" {\n\nPlease see the manual.'
)


def changes(*resources):
    """Each resource is an address, an action, and its values before and after."""
    marks = {"before_sensitive": {}, "after_sensitive": {}}
    listed = [
        {"address": address, "change": {"actions": action.split(), "before": before, "after": after, **marks}}
        for address, action, before, after in resources
    ]
    return PlanReader().changes({"resource_changes": listed})


def failing(output, step=1):
    return Entry(step, "terraform plan", 1, output)


def quiet(task, size=1):
    """A configuration that plans one resource, and then nothing."""
    if task.operation.depth == "plan":
        return Trial(changes(("random_pet.a", "create", None, {"size": size})))
    return Trial()


def updating(*addresses, again=False):
    planned = changes(*((address, "update", {"size": 1}, {"size": 2}) for address in addresses))
    return Trial(planned, changes_again=planned if again else {})


async def check(database, world, files=FILES, **options):
    return await play(database, lambda task: to_json(world(task)), files, "upgrade", **options)


def edges(result):
    return [
        (each["kind"], each["component"], each["last_good"], each["first_bad"]) for each in result["findings"]
    ]


def is_after_apply(task):
    return task.operation.depth == "apply"


async def test_a_safe_upgrade_takes_three_trials(database):
    result = await check(database, quiet)
    assert (result["verdict"], result["depth"], result["runs"]) == ("safe", "apply", 3)
    assert result["safe_up_to"] == {"terraform": "1.13.5", "hashicorp/random": "3.29.0"}
    assert result["summary"].startswith("Safe: after an apply on the old releases")


@pytest.mark.parametrize("first_bad", [6, 7, 17, 28, 29])
async def test_each_finding_is_traced_to_its_own_component_and_release(database, first_bad):
    def world(task):
        if not is_after_apply(task):
            return quiet(task)
        planned = []
        if minor(task) >= first_bad:
            planned.append(("random_pet.a", "delete create", {"size": 1}, {"size": 1}))
        if task.toolset.terraform.numbers >= (1, 10, 2):
            planned.append(("random_id.b", "update", {"size": 1}, {"size": 2}))
        return Trial(changes(*planned))

    result = await check(database, world)
    last_good = f"3.{first_bad - 1}.0"
    assert result["verdict"] == "breaks"
    assert edges(result) == [
        ("replace", "hashicorp/random", last_good, f"3.{first_bad}.0"),
        ("update", "terraform", "1.10.0", "1.10.2"),
    ]
    assert result["safe_up_to"] == {"terraform": "1.10.0", "hashicorp/random": last_good}


async def test_resources_that_change_alike_are_one_finding(database):
    addresses = [f'random_pet.a["{number}.x"]' for number in range(300)]
    result = await check(
        database,
        lambda task: updating(*addresses) if is_after_apply(task) and minor(task) > 9 else quiet(task),
    )
    (finding,) = result["findings"]
    assert [finding["address"], *finding["also"]] == addresses
    assert (finding["attribute"], finding["before"], finding["after"], finding["lasting"]) == (
        "size",
        1,
        2,
        False,
    )
    assert "(and 299 more like it) goes from 1 to 2" in as_markdown(result.typed)


async def test_what_the_old_releases_do_too_is_no_finding(database):
    clock = itertools.count()

    def world(task):
        return updating("random_pet.a", again=True) if is_after_apply(task) else quiet(task, next(clock))

    assert (await check(database, world))["verdict"] == "safe"


async def test_a_clock_that_ticks_between_any_two_trials_is_no_finding(database):
    for tick in range(1, 8):
        calls = itertools.count()

        def world(task, calls=calls, tick=tick):
            return quiet(task, int(next(calls) >= tick))

        assert (await check(database, world))["findings"] == []


async def test_a_changed_default_shows_in_the_first_plan_alone(database):
    result = await check(database, lambda task: quiet(task, 2 if minor(task) > 20 else 1))
    assert (result["verdict"], edges(result)) == (
        "changes",
        [("value", "hashicorp/random", "3.20.0", "3.21.0")],
    )


async def test_a_new_attribute_is_harmless_where_the_plan_after_an_apply_is_empty(database):
    def world(task):
        values = {"size": 1, "numeric": True} if minor(task) > 9 else {"size": 1}
        return Trial() if is_after_apply(task) else Trial(changes(("random_pet.a", "create", None, values)))

    assert (await check(database, world))["verdict"] == "safe"


async def test_releases_that_fail_or_cannot_be_fetched_widen_the_edge(database):
    def world(task):
        if minor(task) == 12:
            raise Fault("could not download")
        if minor(task) == 13:
            return Trial(failed=failing("Error: Something else", 2))
        return updating("random_pet.a") if is_after_apply(task) and minor(task) > 12 else quiet(task)

    assert edges(await check(database, world)) == [("update", "hashicorp/random", "3.11.0", "3.14.0")]


async def test_a_flaky_crash_is_reported_and_gets_no_release(database):
    chance = random.Random(1)

    def world(task):
        if (
            minor(task) > 9
            and (task.operation.number == 1 or chance.random() < 0.3)
            and task.operation.number != 2
        ):
            return Trial(failed=failing("Error: It broke"))
        return quiet(task)

    result = await check(database, world, to_versions="random=3.20.0")
    (finding,) = result["findings"]
    assert (finding["flaky"], finding["component"], finding["first_bad"]) == (True, "hashicorp/random", None)
    assert (result["verdict"], result["safe_up_to"]) == ("breaks", {"hashicorp/random": "3.5.0"})


async def test_the_safe_releases_have_no_difference_that_an_error_hid(database):
    def world(task):
        if minor(task) > 20:
            return Trial(failed=failing("Error: It broke"))
        return updating("random_pet.a") if is_after_apply(task) and minor(task) > 9 else quiet(task)

    result = await check(database, world, to_versions="random=3.29.0")
    assert edges(result) == [("error", "hashicorp/random", "3.20.0", "3.21.0")]
    assert result["safe_up_to"] == {"hashicorp/random": "3.5.0"}


async def test_warnings_alone_leave_it_safe(database):
    result = await check(database, lambda task: Trial(warnings=["Deprecated"] if minor(task) > 9 else []))
    assert (result["verdict"], edges(result)) == (
        "safe",
        [("warning", "hashicorp/random", "3.9.0", "3.10.0")],
    )


async def test_a_provider_without_credentials_lowers_the_depth_only_for_what_needs_it(database):
    def world(task):
        if isinstance(task.operation, ListResources):
            return {
                "random_pet.a": ["random"],
                "null_resource.b": ["null"],
                "random_id.c": ["null", "random"],
            }
        if task.operation.depth != "validate" and task.operation.targets != ("random_pet.a",):
            return Trial(failed=failing(NO_CREDENTIALS))
        return updating("random_pet.a") if is_after_apply(task) and minor(task) > 9 else quiet(task)

    result = await check(database, world, FILES | {"more.tf": b'resource "null_resource" "b" {}'})
    assert (result["depth"], result["not_planned"]) == ("validate", ["null_resource.b", "random_id.c"])
    assert edges(result) == [("update", "hashicorp/random", "3.9.0", "3.10.0")]


@pytest.mark.parametrize(
    ("printed", "message"),
    [
        ("Error: Required variable not set: env", '"env" has no value'),
        ("Error: Invalid count argument", "fails on the releases that the upgrade starts from"),
    ],
)
async def test_a_configuration_that_fails_on_the_old_releases_is_never_safe(database, printed, message):
    with pytest.raises(InputError, match=message):
        await check(
            database,
            lambda task: Trial() if task.operation.depth == "validate" else Trial(failed=failing(printed)),
        )


@pytest.mark.parametrize(
    ("options", "moves"),
    [
        ({"to_versions": "terraform=1.11.2"}, {"terraform": ("1.9.8", "1.11.2")}),
        ({"to_versions": "opentofu=1.11.5"}, {"opentofu": ("1.9.8", "tofu-1.11.5")}),
        ({"to_versions": "random=3.2.0"}, {"hashicorp/random": ("3.5.0", "3.2.0")}),
        (
            {"from_versions": "random=< 3.3", "to_versions": "random=~> 3.7.0"},
            {"hashicorp/random": ("3.2.0", "3.7.0")},
        ),
        ({"from_versions": "terraform=1.9.9", "to_versions": "terraform=1.9.9"}, {}),
    ],
)
async def test_what_moves(database, options, moves):
    result = await check(database, quiet, **options)
    assert {name: (move["old"], move["new"]) for name, move in result["moves"].items()} == moves


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"to_versions": "aws=5.0.0"}, "'aws' is not one of this configuration's components"),
        ({"to_versions": "terraform"}, "not NAME=VERSION"),
        ({"to_versions": ("random=3.6.0", "hashicorp/random=3.7.0")}, "given twice"),
        ({"to_versions": "terraform=1.12.1"}, "1.12.1"),
        (
            {"files": {"main.tf": b'resource "random_pet" "a" {}'}},
            "nothing here says which releases you use now",
        ),
    ],
)
async def test_what_is_refused(database, options, message):
    with pytest.raises(InputError, match=message):
        await check(database, quiet, **options)


@pytest.mark.parametrize("is_hidden", [False, True])
async def test_an_error_of_a_provider_that_needs_no_network_is_the_configurations_own(database, is_hidden):
    def world(task):
        if isinstance(task.operation, ListResources):
            return {"random_pet.a": ["random"], "null_resource.b": ["null"]}
        if task.operation.depth == "validate":
            return Trial()
        if is_hidden and not task.operation.targets:
            return Trial(failed=failing(NO_CREDENTIALS))
        return Trial(failed=failing(NO_CREDENTIALS.replace("null", "random").replace("credential", "seed")))

    with pytest.raises(InputError, match=r"(?s)the upgrade starts from.*main.tf line 1: No valid seed"):
        await check(database, world, FILES | {"more.tf": b'resource "null_resource" "b" {}'})


async def test_a_plan_that_fails_after_the_apply_on_both_sides_lowers_the_depth(database):
    result = await check(
        database,
        lambda task: Trial(failed=failing("Error: Cannot read", 2)) if is_after_apply(task) else quiet(task),
    )
    assert (result["depth"], result["not_applied"]) == ("plan", ["random_pet.a"])


async def test_an_applied_resource_that_is_created_again_is_found_though_another_was_not_applied(database):
    applied, left = (("random_pet." + name, "create", None, {"size": 1}) for name in "ab")

    def world(task):
        if not is_after_apply(task):
            return Trial(changes(applied, left))
        planned = changes(applied, left) if minor(task) > 9 else changes(left)
        return Trial(planned, old_apply_failed=failing("Error: It broke"))

    result = await check(database, world)
    assert (result["not_applied"], edges(result)) == (
        ["random_pet.b"],
        [("create", "hashicorp/random", "3.9.0", "3.10.0")],
    )


async def test_an_output_that_was_null_and_gains_a_value_is_found(database):
    change = {"actions": ["create"], "after": "x", "before_sensitive": False, "after_sensitive": False}
    gained = Trial(PlanReader().changes({"output_changes": {"a": change}}))
    result = await check(
        database, lambda task: gained if is_after_apply(task) and minor(task) > 9 else quiet(task)
    )
    assert edges(result) == [("value", "hashicorp/random", "3.9.0", "3.10.0")]


async def test_a_move_to_opentofu_names_both_engines(database):
    result = await check(database, quiet, to_versions="opentofu=1.11.5")
    assert "Terraform 1.9.8 to OpenTofu 1.11.5" in as_markdown(result.typed)


async def test_a_data_source_that_finds_nothing_lowers_the_depth_only_near_it(database, monkeypatch):
    monkeypatch.setattr("bisect_service.planners.upgrade_reach._SELF_CONTAINED", {"random"})
    provider, data = r"provider[\"registry.terraform.io/hashicorp/null\"]", "module.m.data.null_data_source.t"
    needed = {data: provider, "null_resource.free": provider, "null_resource.reader": f"{data} (expand)"}
    needed["module.m.null_resource.beside"] = provider
    graph = "\n".join(f'"[root] {node} (expand)" -> "[root] {need}"' for node, need in needed.items())

    def world(task):
        if isinstance(task.operation, ListResources):
            return needs_in(graph)
        if "module.m.null_resource.beside" in task.operation.targets:
            return Trial(failed=failing("Error: Invalid index"))
        if task.operation.depth != "validate" and not task.operation.targets:
            return Trial(
                failed=failing('Error: Provider "null" has no module.m["a"].data.null_data_source.t[0].')
            )
        return quiet(task)

    files = FILES | {"more.tf": b'resource "null_resource" "free" {}'}
    result = await check(database, world, files, to_versions="random=3.6.0")
    assert result["not_planned"] == [data, "module.m.null_resource.beside", "null_resource.reader"]


async def test_an_error_names_the_line_at_fault(database):
    failed = Trial(failed=failing('Error: Read-only\n\n  on main.tf line 4, in resource "random_pet" "a":\n'))
    result = await check(database, lambda task: failed if minor(task) > 9 else quiet(task))
    assert [each["headline"] for each in result["findings"]] == ["main.tf line 4: Read-only"]


def timed(task, seconds):
    """A quiet trial, whose plan takes this long."""
    name = PLAN_AFTER_APPLY if is_after_apply(task) else FIRST_PLAN
    return replace(quiet(task), seconds={name: seconds})


@pytest.mark.parametrize("depth", ["plan", "apply"])
async def test_a_slower_plan_is_traced_to_its_release(database, depth):
    noise = random.Random(1)

    def world(task):
        is_slow = minor(task) >= 12 and task.operation.depth == depth
        return timed(task, (2.2 if is_slow else 1) + noise.random() / 20)

    result = await check(database, world)
    assert (result["verdict"], edges(result)) == (
        "changes",
        [("slower", "hashicorp/random", "3.11.0", "3.12.0")],
    )
    assert (result["findings"][0]["before"], result["findings"][0]["after"]) == (1.0, 2.2)
    assert result["safe_up_to"]["hashicorp/random"] == "3.11.0"


@pytest.mark.parametrize("old, new", [(0.2, 1.1), (5, 9.5)])
async def test_slower_needs_twice_the_time_and_a_second_more(database, old, new):
    result = await check(database, lambda task: timed(task, new if minor(task) > 5 else old))
    assert result["verdict"] == "safe"


async def test_a_busy_machine_is_no_finding(database):
    def world(task):
        is_disturbed = not task.operation.alone or task.operation.number < 3
        return timed(task, 9 if minor(task) > 5 and is_disturbed else 1)

    assert (await check(database, world))["verdict"] == "safe"
