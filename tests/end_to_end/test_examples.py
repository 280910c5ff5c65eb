"""Every example against the verdicts measured for it the plain way.

The founding five search every axis, two with default settings. To save time, the others share one service
and are bisected with --quick, or only have their measured cells run. pytest's --whole bisects them all.
"""

import os
from itertools import groupby
from pathlib import Path

import pytest
import yaml

from bisect_service.domain.revisions import revision
from bisect_service.release_lists import read_release_lists

EXPECTED = Path(__file__).parents[1] / "expected"
# Words of each founding case's answer, given the releases of tests/releases.txt.
FOUNDING = {
    "list-of-dynamic": "Regression in hashicorp/kubernetes: broke in 2.30.0, not fixed as of 3.1.0",
    "map-of-dynamic": "It fails this way from 2.8.0 on, and with a different error up to 2.7.1.",
    "unknown-exec-block": "hashicorp/kubernetes: broke in 2.25.0, fixed in 2.34.0. Upgrade to 2.34.0.",
    "identity-schemas": "broke in 2.37.0, fixed in 2.37.1",
    "aliased-provider-module": "look at the configuration, not at a release",
}
# The founding five search every axis. Two are cut down to the reported releases and the edges.
FEWER_RELEASES = {
    "terraform": ["1.7.5", "1.8.5", "1.10.2", "1.10.3", "1.11.2", "1.13.5"],
    "kubernetes": ["1.29.4", "1.32.3"],
}
# Bisecting one of these takes up to a minute. Without --whole, only its measured cells run.
LONG = {
    *("upgrade-list-to-tuple-state", "empty-list-becomes-null", "autoscaler-metric-removed-api"),
    *("schemaless-edit-forces-replace", "service-account-waits-for-token", "outside-list-breaks-plan"),
    *("decimal-number", "int-or-string-mixed-list", "unknown-untyped-list"),
    *("nested-list-fixed-then-broken", "list-objects-uneven-tuples", "upgrade-identity-change"),
}
# Each of these fetches gigabytes, so only --whole bisects them.
ON_AWS = {path.stem for path in EXPECTED.glob("aws-*.yaml")}
OTHERS = {path.stem for path in EXPECTED.glob("*.yaml")} - set(FOUNDING)
CHEAP = "templatefile-sensitive-vars"


def pytest_generate_tests(metafunc):
    if "other" in metafunc.fixturenames:
        whole = metafunc.config.getoption("whole")
        metafunc.parametrize("other", sorted(OTHERS if whole else OTHERS - LONG - ON_AWS))


def expected_of(name):
    return yaml.load((EXPECTED / f"{name}.yaml").read_text(), yaml.BaseLoader)


def bisected(tfbisect, name, *arguments, **settings):
    """Bisects an example, and checks the result against what was measured for it."""
    expected = expected_of(name)
    result = tfbisect.json("bisect", f"example:{name}", *arguments, **settings)
    axis = result["axes"][expected["axis"]]
    measured = expected["measured"]

    if expected["introduced"] == "null":
        assert (result["conclusion"], axis["last_good"]) == ("never-worked", None)
    else:
        assert result["conclusion"] == "regression"
        assert {key: axis[key] for key in ("last_good", "first_bad")} == expected["introduced"]
        assert axis["first_bad"] in result["summary"]
    if expected["fixed"] == "null":
        assert axis["fixed_in"] is None
    else:
        assert {"last_bad": axis["last_bad"], "first_good": axis["fixed_in"]} == expected["fixed"]
        assert axis["fixed_in"] in result["summary"]
    if "bad_range" in expected:
        assert [axis["first_bad"], axis["last_bad"]] == expected["bad_range"]

    verdicts = {release["version"]: release["verdict"] for release in axis["releases"]}
    compared = {version: verdicts[version] for version in measured if verdicts.get(version)}
    assert "bad" in compared.values()
    assert compared == {version: measured[version] for version in compared}
    assert "model-wrong" not in agreements(result)
    return result


def agreements(result):
    """How the model's predictions compare with the result's cells. It is empty where nothing is predicted."""
    return {cell["predicted"]["agreement"] for cell in result["cells"] if cell["predicted"]}


@pytest.fixture
def depth(request):
    """The options of a bisect whose whole range would take a minute or more."""
    return () if request.config.getoption("whole") else ("--quick",)


def founding(tfbisect, name, *arguments):
    lists = read_release_lists(os.environ["TFBISECT_RELEASES"]) | FEWER_RELEASES
    releases = "\n".join(f"{component}: {' '.join(versions)}" for component, versions in lists.items())
    result = bisected(tfbisect, name, *arguments, releases=releases)
    assert FOUNDING[name] in result["summary"]
    return result


@pytest.mark.parametrize("name", ["list-of-dynamic", "map-of-dynamic"])
def test_a_founding_case_that_the_model_explains(tfbisect, name, depth):
    assert "agrees" in agreements(founding(tfbisect, name, *depth))


def test_the_founding_case_that_was_fixed(tfbisect):
    result = founding(tfbisect, "unknown-exec-block")
    assert result["at_fault"] == ["provider"] and result["axes"]["provider"]["proven"]


def test_the_founding_case_that_needs_both_sides(tfbisect):
    result = founding(tfbisect, "identity-schemas")
    assert result["at_fault"] == ["provider", "terraform"]
    assert result["axes"]["terraform"]["last_good"] == "1.11.2"
    assert result["pin"] == {"axis": "provider", "component": "hashicorp/kubernetes", "version": "2.37.1"}
    assert result["opentofu"]["verdict"] == "good"


def test_the_founding_case_that_no_release_is_to_blame_for(tfbisect, depth):
    result = founding(tfbisect, "aliased-provider-module", *depth)
    assert (result["at_fault"], result["unsearched"], result["pin"]) == ([], [], None)


def test_a_bisect_in_each_sandbox_and_again_from_its_stored_runs(tfbisect, sandbox):
    first = bisected(tfbisect, CHEAP, sandbox=sandbox)
    again = bisected(tfbisect, CHEAP, sandbox=sandbox)
    assert first["runs"] > 0 and again["runs"] == 0


def test_another_public_bug_over_http(tfbisect, shared_server, other, depth):
    arguments = ["--axis", expected_of(other)["axis"], "--server", shared_server, *depth]
    assert bisected(tfbisect, other, *arguments)["runs"] > 0


@pytest.mark.parametrize("name", sorted(LONG))
def test_the_measured_cells_of_a_long_case(tfbisect, shared_server, name):
    axis, measured = (expected_of(name)[key] for key in ("axis", "measured"))
    # Of each stretch with one verdict, the ends.
    stretches = (list(run) for _, run in groupby(sorted(measured, key=revision), key=measured.get))
    ends = {version: measured[version] for stretch in stretches for version in (stretch[0], stretch[-1])}
    result = tfbisect.json(
        "matrix", f"example:{name}", f"--{axis}", ",".join(ends), "--server", shared_server
    )
    assert [cell["verdict"] for cell in result["cells"]] == list(ends.values())
    assert "model-wrong" not in agreements(result)


def test_an_aws_example_among_two_releases(tfbisect):
    arguments = ("bisect", "example:aws-default-tags-null", "--axis", "provider")
    result = tfbisect.json(*arguments, releases="hashicorp/aws: 4.35.0 4.36.0")
    assert (result["conclusion"], result["pin"]["version"]) == ("regression", "4.35.0")
