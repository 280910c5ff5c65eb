"""Every example against the verdicts measured for it the plain way."""

from pathlib import Path

import pytest
import yaml

from bisect_service.versions import sort_key

EXPECTED = Path(__file__).parents[1] / "expected"
FOUNDING = {
    "list-of-dynamic": "Regression in hashicorp/kubernetes: broke in 2.30.0, not fixed as of 3.",
    "map-of-dynamic": "It fails this way from 2.8.0 on, and with a different error up to 2.7.1.",
    "unknown-exec-block": "hashicorp/kubernetes: broke in 2.25.0, fixed in 2.34.0. Upgrade to 2.34.0.",
    "identity-schemas": "broke in 2.37.0, fixed in 2.37.1",
    "aliased-provider-module": "look at the configuration, not at a release",
}
SWEEPS = {"map-of-dynamic": "docker", "aliased-provider-module": "http"}
OTHERS = sorted({path.stem for path in EXPECTED.glob("*.yaml")} - set(FOUNDING))


def skip_repeated_sweep(request, name, way):
    if SWEEPS.get(name, way) != way and not request.config.getoption("every_way"):
        pytest.skip(f"it runs every release, so by default only {SWEEPS[name]} does; see --every-way")


def check(tfbisect, name, *arguments, **settings):
    expected = yaml.load((EXPECTED / f"{name}.yaml").read_text(), yaml.BaseLoader)
    result = tfbisect.json("bisect", f"example:{name}", "--axis", expected["axis"], *arguments, **settings)
    axis = result["axes"][expected["axis"]]
    for edge, good, bad, stated_good in (
        ("introduced", "last_good", "first_bad", "last_good"),
        ("fixed", "fixed_in", "last_bad", "first_good"),
    ):
        if expected[edge] == "null":
            assert axis[good] is None
        else:
            # The channel may have gained releases between the two that were measured.
            low, high = sorted([expected[edge][stated_good], expected[edge][bad]], key=sort_key)
            between = [
                r["version"]
                for r in axis["releases"]
                if sort_key(low) <= sort_key(r["version"]) <= sort_key(high)
            ]
            assert {axis[good], axis[bad]} <= set(between) and axis[good] != axis[bad]
    if "bad_range" in expected:
        assert axis["first_bad"] == expected["bad_range"][0]
        assert axis["last_bad"] in (expected["bad_range"][1], axis["releases"][-1]["version"])
    seen = {
        r["version"]: r["verdict"]
        for r in axis["releases"]
        if r["verdict"] and r["version"] in expected["measured"]
    }
    assert seen == {version: expected["measured"][version] for version in seen}
    assert result["conclusion"] == ("never-worked" if expected["introduced"] == "null" else "regression")
    assert [
        cell for cell in result["cells"] if (cell["predicted"] or {}).get("agreement") == "model-wrong"
    ] == []
    assert FOUNDING.get(name, "") in result["summary"]
    return result


@pytest.mark.parametrize("name", FOUNDING)
def test_a_founding_case_in_each_sandbox(tfbisect, name, sandbox, request):
    skip_repeated_sweep(request, name, sandbox)
    first = check(tfbisect, name, sandbox=sandbox)
    again = check(tfbisect, name, sandbox=sandbox)
    assert first["runs"] > 0 and again["runs"] == 0


@pytest.mark.parametrize("name", FOUNDING)
def test_a_founding_case_over_http(tfbisect, server, name, request):
    skip_repeated_sweep(request, name, "http")
    assert check(tfbisect, name, "--server", server)["runs"] > 0


@pytest.mark.parametrize("name", OTHERS)
def test_another_public_bug(tfbisect, name):
    check(tfbisect, name)


def test_a_bug_that_needs_both_sides(tfbisect):
    result = tfbisect.json("bisect", "example:identity-schemas")
    assert result["at_fault"] == ["provider", "terraform"]
    assert result["axes"]["terraform"]["last_good"] == "1.11.2"
    assert result["pin"] == {"axis": "provider", "version": "2.37.1"}
    assert result["opentofu"]["verdict"] == "good"
