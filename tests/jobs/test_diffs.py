"""What a bisect says of a plan that should have been empty, and how its drift is worded and found."""

import itertools

import pytest
from msgspec import UNSET

from bisect_service.domain.experiment import Step
from bisect_service.domain.transcript import Entry
from bisect_service.pages.export import export
from bisect_service.pages.site import Site
from bisect_service.report.advice import standing
from bisect_service.report.summary import remarks
from bisect_service.store import repros, results
from bisect_service.store.paging import EVERYTHING
from tests.outcome.captured import read
from tests.scripted import minor, play, repro_files
from workers.terraform import plan_changes

pytestmark = pytest.mark.engines("sqlite")

FILES = repro_files("steps: [apply, converged]")
REGRESSION = "Regression in hashicorp/random: broke in 3.14.0, not fixed as of 3.29.0. "
NO_NEED = "One apply clears the diff, so there is no need to pin."
ONCE = "The diff shows only once, but the apply that clears it "
REPLACE = ["delete", "create"]


def drifted(before, after, lasting=UNSET, **more):
    """The entry that the runner makes of a plan with this one change."""
    marks = {"before_sensitive": {}, "after_sensitive": {}}
    change = {"actions": ["update"], "before": before, "after": after} | marks | more
    plan, step = {"resource_changes": [{"address": "a_b.c", "change": change}]}, Step("converged")
    drift = plan_changes.drift(step, plan_changes.changes_in_json(plan))
    values = plan_changes.changed_values(step, drift, plan, lambda text: text.replace("held-secret", "xxx"))
    return Entry(2, "terraform plan", 0, "", drift=drift, values=values, lasting=lasting)


async def bisect(database, drift_of, first=14, last=29):
    def world(task):
        return (drift_of(task),) if first <= minor(task) <= last else None

    return await play(database, world, FILES, axis="provider")


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        (drifted({"a": [{"b": 1}]}, {"a": [{"b": 2}]}), "update a_b.c: a[0].b goes from 1 to 2"),
        (
            drifted({"z": "x"}, {"a": True, "z": "y"}),
            'update a_b.c: z goes from "x" to "y", among other changes',
        ),
        (
            drifted({"at": "noon"}, {}, after_unknown={"at": True}),
            'update a_b.c: at goes from "noon" to (known after apply)',
        ),
        (
            drifted({"a": 1, "k": {"n": 1}}, {"a": 2, "k": {"n": 3}}, actions=REPLACE, replace_paths=[["k"]]),
            "replace a_b.c, because of k.n, which goes from 1 to 3",
        ),
        (
            drifted({"k": {}}, {"k": None}, actions=REPLACE, replace_paths=[["k"]]),
            "replace a_b.c, because of k, which changes",
        ),
        (
            drifted({"a": "x" * 90 + "old"}, {"a": "x" * 90 + "new" + "y" * 90}),
            f'update a_b.c: a goes from ...{"x" * 12}old" to ...{"x" * 12}new{"y" * 19}...',
        ),
        (drifted({"a": "1\n2"}, {"a": "held-secret"}), 'update a_b.c: a goes from "1\\n2" to "xxx"'),
        (drifted({"a": 1}, None, actions=["delete"]), "delete a_b.c"),
    ],
)
def test_a_headline_names_the_attribute_with_both_values(entry, words):
    assert read(entry).headline == f"Drift: the plan would {words}"


@pytest.mark.parametrize("mark", [{"data": True}, True], ids=["marked", "no marks to go by"])
def test_a_sensitive_value_is_not_kept(mark):
    entry = drifted({"data": {"key": "hunter2"}}, {"data": {"key": "hunter3"}}, after_sensitive=mark)
    assert read(entry).headline.endswith("a_b.c: data changes (its values are hidden)")
    assert "hunter" not in repr(entry) and "key" not in repr(entry)


@pytest.mark.parametrize(
    ("entry", "harm", "ending"),
    [
        (drifted({}, {"a": 1}, False), None, NO_NEED),
        (drifted({}, {"a": 1}, True), None, "The diff is perpetual: one more apply does not clear it."),
        (drifted({"a": 0}, {"a": 1}, False), "overwrites", f"{ONCE}can overwrite a value."),
        (drifted({}, {"a": 1}, False, actions=REPLACE), "destroys", f"{ONCE}destroys a resource."),
        (drifted({}, None, False, actions=["delete"]), "destroys", f"{ONCE}destroys a resource."),
        (drifted(None, {}, False, actions=["create"]), "creates", f"{ONCE}creates a resource."),
    ],
)
async def test_only_a_harmless_one_time_diff_gets_no_pin(database, entry, harm, ending):
    result = await bisect(database, lambda task: entry)
    is_pinned = ending != NO_NEED
    assert result["summary"] == REGRESSION + ending + " Pin to 3.13.0." * is_pinned
    assert (result["diff"], bool(result["pin"])) == ({"lasting": entry.lasting, "harm": harm}, is_pinned)
    (bug,) = await results.histories_along(database, "hashicorp/random", only_public=False)
    assert ("Pin 3.13.0" in standing(bug).sentence) == is_pinned


@pytest.mark.parametrize("on_newest", [True, UNSET], ids=["lasts", "the apply fails"])
async def test_the_pin_stays_unless_one_apply_clears_every_bad_release(database, on_newest):
    result = await bisect(database, lambda task: drifted({}, {"a": 1}, minor(task) == 29 and on_newest))
    assert result["summary"] == f"{REGRESSION}Pin to 3.13.0." and "diff" not in result
    assert any("and not on others" in line for line in remarks(result.typed)) == (on_newest is True)


async def test_a_harmless_diff_with_no_good_release_before_it(database):
    result = await bisect(database, lambda task: drifted({}, {"a": 1}, False), first=0, last=19)
    assert result["summary"].endswith(f"as far back as 3.0.0: fixed in 3.20.0. {NO_NEED}")


async def test_values_that_vary_move_no_edge_and_a_search_finds_each(database, tmp_path):
    ids = itertools.count()
    result = await bisect(database, lambda task: drifted({"id": next(ids)}, {"id": "x", "zone": "EU-1c"}))
    assert result["summary"] == f"{REGRESSION}Pin to 3.13.0."
    (repro,) = (await repros.listed(database, EVERYTHING, public=None)).rows
    link = f'href="/repros/{repro.id}"'
    for is_public in (False, True):
        await repros.set_public(database, repro.id, is_public)
        for query in ("zone", "eu-1C", "a_b.c id"):
            assert link in await Site(database).home(query)
            assert (link in await Site(database, only_public=True).home(query)) == is_public
        await export(database, tmp_path / str(is_public), only_public=True)
        assert ("eu-1c" in (tmp_path / str(is_public) / "index.html").read_text()) == is_public
    assert link not in await Site(database).home("region")
