"""Searches of the AWS provider's real list of releases, through the store, counting what they would fetch."""

import asyncio
import random
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import pytest

from bisect_service.domain.components import AWS_PROVIDER
from bisect_service.domain.documents import to_json
from bisect_service.domain.experiment import Release, digest_of
from bisect_service.domain.options import Options
from bisect_service.domain.revisions import revision
from bisect_service.store import jobs, tasks
from tests.scripted import BUG, Played, ScriptedServices, perform, start
from tests.search.test_whole_jobs import UNSUPPORTED, edges
from tests.upgrade.test_planning import is_after_apply, quiet, updating
from workers.queue.prefetching import Prefetcher

pytestmark = pytest.mark.engines("sqlite")


def listed(entry):
    version, megabytes = entry.split(":")
    suffix = ".tar.bz2" if revision(version) <= revision("4.40.0") else ".conda"
    return Release(AWS_PROVIDER, version, digest_of(version), version + suffix, int(megabytes) * 10**6)


ENTRIES = (Path(__file__).parents[1] / "aws_releases.txt").read_text().partition("\n")[2]
RELEASES = [listed(entry) for entry in ENTRIES.split()]
VERSIONS = [release.version for release in RELEASES]


@dataclass
class Services(ScriptedServices):
    slots: int = 2
    cached: tuple = ()

    def fetch_size(self, release):
        return 0 if release.version in self.cached else int(release.download_bytes * 3.5)

    async def releases(self, product, engine="terraform", needed=(), afresh=False):
        if product == AWS_PROVIDER:
            return RELEASES
        return (await super().releases(product))[-1:]


def span(first, last):
    return VERSIONS[VERSIONS.index(first) : VERSIONS.index(last) + 1]


def aws_of(toolset):
    return toolset.providers[0].version


def bad_in(first, last):
    return lambda task: BUG if aws_of(task.toolset) in span(first, last) else None


def files_reporting(version):
    spec = f"reported: {{terraform: 1.13.5, providers: {{aws: {version}}}}}\nsymptom: The bug\n"
    return {"main.tf": b'resource "aws_vpc" "a" {}\n', "repro.yaml": spec.encode()}


async def search(database, world, reported, slots=2, cached=(), kind="bisect", **options):
    """The result, and every release that was ever queued and not cached. Runs end in a seeded order."""
    job_id = await start(
        database, files_reporting(reported), Options(kind, **options), Services(slots, cached)
    )
    rng, running, queued = random.Random(f"{reported} {slots}"), [], set()
    while True:
        queued.update(map(aws_of, await tasks.upcoming(database, tasks.MAX_QUEUED_PER_JOB, job_id)))
        while len(running) < slots and (task := await tasks.claim(database, 60, job_id)):
            running.append(task)
        if not running:
            return Played((await jobs.get(database, job_id)).result), queued - set(cached)
        await perform(database, running.pop(rng.randrange(len(running))), world)


@pytest.mark.parametrize(
    ("reported", "slots", "expected", "options", "downloads", "proven"),
    [
        ("4.36.0", 2, ("4.35.0", "4.36.0", "4.36.0", "4.36.1"), {}, 4, True),
        ("5.86.0", 8, ("5.85.0", "5.86.0", "5.86.0", "5.86.1"), {}, 4, True),
        ("6.22.0", 8, ("6.21.0", "6.22.0", "6.22.0", "6.22.1"), {}, 4, True),
        ("6.0.0", 2, ("5.100.0", "6.0.0", "6.4.0", "6.5.0"), {}, 9, True),
        ("5.66.0", 8, ("5.54.1", "5.55.0", "5.75.0", "5.75.1"), {"quick": True}, 16, False),
        ("5.66.0", 2, ("5.54.1", "5.55.0", "5.75.0", "5.75.1"), {}, 16, False),
        ("5.31.0", 8, ("5.26.0", "5.27.0", "6.46.0", None), {}, 13, False),
        ("3.13.0", 2, ("3.12.0", "3.13.0", "3.44.0", "3.45.0"), {}, 12, False),
    ],
)
async def test_real_regressions_give_their_edges_in_few_downloads(
    database, slots, reported, expected, options, downloads, proven
):
    result, fetched = await search(database, bad_in(*expected[1:3]), reported, slots, **options)
    axis = result["axes"]["provider"]
    assert (edges(axis), axis["proven"], len(fetched)) == (expected, proven, downloads)
    assert {each["version"] for each in axis["releases"] if each["verdict"]} == fetched
    bad = span(*expected[1:3])
    assert (f"bad in the {len(fetched & set(bad))} of {len(bad)} that ran" in result["summary"]) != proven


async def test_with_no_good_release_the_answer_says_how_few_ran(database):
    result, fetched = await search(database, lambda task: BUG, "5.31.0")
    assert len(fetched) == 16
    assert "(bad in the 16 of 256 that ran)" in result["summary"]
    assert "are large, so 16 of its 256 ran" in result["notes"][-1]


async def test_older_releases_that_strides_passed_over_are_not_said_to_fail(database):
    def world(task):
        version = aws_of(task.toolset)
        return BUG if version in span("6.38.0", "6.46.0") else f"Error: No {version.replace('.', 'x')}"

    result, fetched = await search(database, world, "6.42.0")
    assert len(fetched) <= 13
    assert f"is good among the {len(fetched)} of 256 that ran" in result["summary"]


async def test_good_releases_are_found_between_the_range_and_those_that_lack_the_feature(database):
    def world(task):
        lacks_it = aws_of(task.toolset) in span("1.60.0", "5.20.0")
        return UNSUPPORTED if lacks_it else bad_in("5.21.0", "6.46.0")(task)

    result, fetched = await search(database, world, "6.0.0")
    assert edges(result["axes"]["provider"]) == ("5.20.1", "5.21.0", "6.46.0", None)
    assert len(fetched) <= 21


async def test_a_bug_that_does_not_reproduce_fetches_one_release(database):
    result, fetched = await search(database, lambda task: None, "5.31.0", slots=8)
    assert (result["conclusion"], fetched) == ("not-reproduced", {"5.31.0"})


async def test_cached_releases_spare_downloads_and_leave_the_edges_alone(database):
    cached = ("5.51.0", "5.57.0", "5.63.0", "5.69.0", "5.73.0", "5.77.0")
    result, fetched = await search(database, bad_in("5.55.0", "5.75.0"), "5.66.0", cached=cached, quick=True)
    assert edges(result["axes"]["provider"]) == ("5.54.1", "5.55.0", "5.75.0", "5.75.1")
    assert len(fetched) <= 12


async def test_the_time_to_unpack_counts_towards_the_budget(database):
    """These releases would add under 5 GB to the cache, but are all .tar.bz2."""
    result, fetched = await search(database, bad_in("3.13.0", "3.40.0"), "3.13.0", slots=1)
    rest = [each for each in RELEASES if each.version in set(span("3.13.0", "3.40.0")) - fetched]
    assert 0 < sum(map(Services(1, ()).fetch_size, rest)) < 5e9
    assert not result["axes"]["provider"]["proven"]


async def test_an_exhaustive_search_runs_the_whole_range(database):
    result, fetched = await search(database, bad_in("5.55.0", "5.75.0"), "5.55.0", 8, exhaustive=True)
    assert result["axes"]["provider"]["proven"] and fetched >= set(span("5.54.1", "5.75.1"))


@pytest.mark.parametrize(("cached", "downloads"), [((), 9), (("5.88.0", "5.62.0", "5.50.0"), 7)])
async def test_an_upgrade_tries_one_large_release_at_a_time_and_prefers_a_cached_one(
    database, cached, downloads
):
    def world(task):
        is_bad = is_after_apply(task) and aws_of(task.toolset) in span("5.55.0", "6.46.0")
        return to_json(updating("aws_vpc.a") if is_bad else quiet(task))

    result, fetched = await search(database, world, "5.31.0", 8, cached, "upgrade")
    assert [(each["last_good"], each["first_bad"]) for each in result["findings"]] == [("5.54.1", "5.55.0")]
    assert len(fetched) <= downloads


async def test_a_matrix_fetches_large_releases_for_its_next_two_cells_only(database):
    job_id = await start(
        database, files_reporting("6.0.0"), Options("matrix", provider="6.0.0..6.5.0"), Services()
    )
    fetched, spawned = set(), []

    async def ensure(release):
        fetched.add(release.version)

    def spawn(work):
        spawned.append(asyncio.create_task(work))

    toolchains = SimpleNamespace(for_cell=lambda toolset: toolset, ensure=ensure)
    Prefetcher(database, toolchains, SimpleNamespace(spawn=spawn), job_id).look_ahead()
    while spawned:
        await spawned.pop()
    assert fetched == {"1.13.5", "6.0.0", "6.1.0"}
