"""What jobs and pages make of the emulated AWS's gaps, with a function in place of the sandbox."""

from dataclasses import replace
from xml.etree import ElementTree

import pytest

from bisect_service.domain.draft import Symptom
from bisect_service.domain.errors import InputError
from bisect_service.domain.experiment import AWS_EMULATOR
from bisect_service.domain.options import Options
from bisect_service.domain.pattern import Pattern
from bisect_service.domain.transcript import Entry
from bisect_service.importer.evidence import finding_of
from bisect_service.importer.trial import Trial
from bisect_service.jobs import watching
from bisect_service.jobs.submit import check_submission
from bisect_service.outcome.parsed_run import parse_run
from bisect_service.outcome.verdict import define_bug, judge_cell
from bisect_service.pages.site import Site
from bisect_service.reducer.sameness import is_same_failure
from bisect_service.report.emulator import NO_CLEARANCE
from bisect_service.report.junit import as_junit
from bisect_service.report.markdown import as_markdown
from bisect_service.repro.load import load_repro
from bisect_service.store import jobs, listings
from bisect_service.store.paging import First
from tests import scripted
from tests.jobs.test_nightly import night
from tests.scripted import BUG, ScriptedServices, aws_files, minor, play

pytestmark = pytest.mark.engines("sqlite")
START, READ, NEW = "sts:GetCallerIdentity", "s3:HeadBucket", "s3:ListTags"


def ran(printed=None, calls=(START, READ), **more):
    return (Entry(1, "terraform plan", 1 if printed else 0, printed or "", calls=calls, **more),)


GOOD, BAD = ran(), ran(BUG, (START,))
BAD_WITH_A_NEW_CALL = ran(BUG, (START, NEW))
GAP = ran(BUG, (START, NEW), unserved=(NEW,))


def history(**from_minor):
    edges = {int(name[1:]): transcript for name, transcript in from_minor.items()}
    return lambda task: edges[max(edge for edge in edges if edge <= minor(task))]


async def bisect(database, world, spec="symptom: The bug"):
    return await play(database, world, aws_files(spec), axis="provider")


async def last_job(database):
    (listed,) = (await listings.list_jobs(database, First(1), only_public=False)).rows
    return await jobs.get(database, listed.id)


@pytest.mark.parametrize("symptom", [[], [Pattern("The bug")]])
@pytest.mark.parametrize(
    "ending",
    [
        {},
        {"exit_code": None},
        {"exit_code": 0},
        {"exit_code": 0, "drift": ("update aws_s3_bucket.a",)},
        {"exit_code": 0, "expect": "error"},
        {"expect": "error"},
        {"expect": "any"},
        {"exit_code": 2, "output": "panic: The bug\n\ngoroutine 1 [running]:\nmain.main()\n\tmain.go:1"},
    ],
)
def test_an_unserved_request_is_never_the_bug_nor_a_pass(ending, symptom):
    run = parse_run([replace(GAP[0], **ending)], symptom, [Pattern("It broke")])
    bug = define_bug([run], bool(symptom))
    assert bug == define_bug([], bool(symptom))
    judged = judge_cell([run], bug)
    assert (judged.verdict, judged.reason) == ("other", "emulator")
    assert run.headline == f"The emulator cannot serve {NEW}"


def test_neither_a_cut_nor_an_import_takes_a_gap_for_the_failure():
    bad, gap = (parse_run(each, [Pattern("The bug")], []) for each in (BAD, GAP))
    assert is_same_failure(bad, bad, has_symptom=True)
    assert not is_same_failure(gap, bad, has_symptom=True)
    files = {"main.tf": b"locals {}", "repro.yaml": b"symptom: The bug"}
    failed = replace(GAP[0], output=BUG)
    trials = [Trial(files, load_repro(files), (each,)) for each in (replace(failed, unserved=()), failed)]
    assert [finding_of(each, Symptom("The bug", ("The bug",))) for each in trials] == ["same", "other"]


@pytest.mark.parametrize("spec", ["symptom: The bug", ""])
@pytest.mark.parametrize("printed", [BUG, "Error: No valid credential sources found"])
async def test_a_reported_cell_that_goes_unserved_ends_a_bisect_after_one_run(database, spec, printed):
    result = await bisect(database, lambda task: (replace(GAP[0], output=printed),), spec)
    assert (result["conclusion"], result["axes"], result["runs"]) == ("inconclusive", {}, 1)
    assert (result["reported"]["reason"], result["reported"]["unserved"]) == ("emulator", [NEW])
    assert result["summary"].startswith(f"Inconclusive: the emulator cannot serve {NEW}, which ")
    assert "mistake" not in as_markdown(result.typed)
    assert await Site(database).compat("hashicorp/aws") is None


async def test_there_is_nothing_to_reduce_in_a_gap(database):
    with pytest.raises(InputError, match=f"nothing to reduce. .* cannot serve {NEW}"):
        await play(database, lambda task: GAP, aws_files(), "reduce")


async def test_a_regression_that_only_stops_early_stays_one_and_says_where_it_ran(database):
    result = await bisect(database, history(_0=GOOD, _4=BAD, _7=ran(calls=(START, READ, NEW))))
    assert (result["conclusion"], result["pin"]["version"]) == ("regression", "5.7.0")
    assert result["axes"]["provider"]["calls"] == {
        "broke": {"added": [], "removed": [READ]},
        "fixed": {"added": [READ, NEW], "removed": []},
    }
    assert result["emulator"] == AWS_EMULATOR
    assert result["summary"].endswith("Upgrade to 5.7.0. It ran on an emulated AWS.")
    site, job = Site(database), await last_job(database)
    compat = await site.compat("hashicorp/aws")
    cell_page = await site.cell(job.repro_id, result["reported"]["id"])
    for shown in (as_markdown(result.typed), await site.job(job), cell_page, site.compat_page(compat)):
        assert NO_CLEARANCE in shown
    assert f"<li>{START}</li>" in cell_page
    assert "API calls from 5.3.0 to 5.4.0" in await site.job(job)
    assert "passes from 5.7.0 (emulated)" in await site.badge(job.repro_id)
    assert compat.report().bugs[0].emulated is True


async def test_a_first_bad_release_with_a_new_call_gives_edges_and_blames_nobody(database):
    result = await bisect(database, history(_0=GOOD, _4=BAD_WITH_A_NEW_CALL))
    axis = result["axes"]["provider"]
    assert (result["conclusion"], result["pin"], result["at_fault"]) == ("inconclusive", None, [])
    assert (axis["last_good"], axis["first_bad"]) == ("5.3.0", "5.4.0")
    assert axis["calls"] == {"broke": {"added": [NEW], "removed": [READ]}, "fixed": None}
    assert result["summary"] == (
        "Inconclusive: hashicorp/aws passes on 5.3.0 and fails on 5.4.0, not fixed as of 5.9.0. "
        f"The emulator may be the cause, since 5.4.0 is the first to call {NEW}."
    )
    site, repro_id = Site(database), (await last_job(database)).repro_id
    assert await site.compat("hashicorp/aws") is None
    assert "inconclusive on 5.9.0" in await site.badge(repro_id)
    assert "Pin " not in await site.repro(repro_id)


async def test_a_call_that_any_run_of_the_good_release_made_is_not_new(database):
    seen = set()

    def world(task):
        is_first = task.toolset not in seen
        seen.add(task.toolset)
        return BAD_WITH_A_NEW_CALL if minor(task) >= 4 else GOOD if is_first else ran(calls=(START, NEW))

    assert (await bisect(database, world))["conclusion"] == "regression"


@pytest.mark.parametrize(
    ("world", "conclusion", "borders", "words"),
    [
        (history(_0=GAP, _4=BAD), "inconclusive", ("emulator", "end"), "which may be good"),
        (history(_0=GAP, _4=BAD, _7=GOOD), "inconclusive", ("emulator", "good"), "fixed in 5.7.0"),
        (history(_0=BAD, _7=GAP), "inconclusive", ("end", "emulator"), "which may be good"),
        (history(_0=GOOD, _4=BAD, _7=GAP), "regression", ("good", "emulator"), "cannot serve releases after"),
        (history(_0=GOOD, _3=GAP, _4=BAD), "regression", ("emulator", "end"), "broke after 5.2.0, by 5.4.0"),
    ],
)
async def test_a_gap_beside_the_range_is_no_evidence(database, world, conclusion, borders, words):
    result = await bisect(database, world)
    axis = result["axes"]["provider"]
    assert (result["conclusion"], (axis["below"], axis["above"])) == (conclusion, borders)
    assert words in result["summary"]


@pytest.mark.parametrize("relapse", [GAP, BAD_WITH_A_NEW_CALL, ran("Error: Another", (NEW,))])
async def test_an_upgrade_into_a_gap_gains_no_known_bug(database, relapse):
    world = history(_0=GOOD, _4=BAD, _6=GOOD, _8=relapse)
    await play(database, world, aws_files(), "matrix", provider="all")
    compat = await Site(database).compat("hashicorp/aws")
    assert len(compat.upgrade("5.3.0", "5.4.0").gained) == 1
    check = compat.upgrade("5.7.0", "5.9.0")
    assert (check.gained, len(check.unknown)) == ([], 1)
    assert "v5.9.0,inconclusive,measured" in compat.as_csv()


async def test_a_matrix_names_the_operation_and_junit_has_an_error(database):
    result = await play(database, history(_0=GOOD, _8=GAP), aws_files(""), "matrix", provider="all")
    assert result["summary"] == f"10 cells: 8 good, 2 other. In 2 cells the emulator cannot serve {NEW}."
    assert result["runs"] <= 11  # the reported cell is not retried to compare it with a gap
    suite = ElementTree.fromstring(as_junit(result.typed))[0]
    assert (suite.get("failures"), suite.get("errors")) == ("0", "2")
    assert suite.find("properties/property").get("value") == AWS_EMULATOR


@pytest.mark.parametrize(
    ("tonight", "kind", "text"),
    [
        (GAP, "inconclusive", "hashicorp/aws 5.7.0 cannot be judged on the emulator."),
        (
            BAD_WITH_A_NEW_CALL,
            "inconclusive",
            f"hashicorp/aws 5.7.0 fails, but the emulator may be the cause, "
            f"since it is the first to call {NEW}.",
        ),
        (BAD, "broken", "hashicorp/aws: broke in 5.7.0, on an emulated AWS."),
    ],
)
async def test_a_watch_announces_no_gap_as_a_break(database, monkeypatch, tonight, kind, text):
    releases, world = scripted.LINES["hashicorp/aws"], history(_0=GOOD, _7=tonight, _8=GOOD)
    submission = check_submission(aws_files(), Options("matrix", provider="latest"))
    watch = await watching.add_watch(database, submission, "0 3 * * *", ScriptedServices().releases)
    changes = []
    for count in (7, 8, 9):
        monkeypatch.setitem(scripted.LINES, "hashicorp/aws", releases[:count])
        changes.append((await night(database, watch.id, world))[0])
    assert changes[:2] == [[], [(kind, text)]]
    assert changes[2][0][0] == ("new" if tonight is GAP else "fixed")
