"""Whole searches, compared with a linear scan."""

import random
import re
from dataclasses import replace
from statistics import mean

import pytest

from bench.worlds import (
    RATES,
    Job,
    World,
    cases,
    claims,
    edges,
    flaky_world,
    invented_large_world,
    invented_world,
    large_world,
    real_worlds,
    recorded,
    uneven_world,
)


def assert_edges_are_measured(job, search):
    assert job.observations[-1] is not None
    for bad, good in ((search.first_bad, search.last_good), (search.last_bad, search.fixed_in)):
        assert job.observations[bad].verdict == "bad"
        if good is not None:
            assert job.observations[good].verdict == "good"
            assert job.observations[good].runs >= 2
            between = range(min(bad, good) + 1, max(bad, good))
            assert all(job.observations[i].verdict in ("other", "unavailable") for i in between)
            assert set(between) <= {*search.untested, *search.others_at_edges}


@pytest.mark.parametrize("name", cases())
def test_real_bugs_give_their_expected_edges(name):
    labels, history = recorded(name)
    introduced, fixed = cases()[name]["introduced"] or {}, cases()[name]["fixed"] or {}
    seen_in = introduced.get("first_bad") or fixed.get("last_bad")
    reported = labels.index(seen_in) if seen_in else history.rindex("b")
    search = Job(World(history, reported), random.Random(0)).finish()
    last_good, first_bad, last_bad, fixed_in = (None if i is None else labels[i] for i in edges(search))
    assert (last_good, fixed_in) == (introduced.get("last_good"), fixed.get("first_good"))
    assert first_bad == (introduced.get("first_bad") or labels[history.index("b")])
    assert last_bad == (fixed.get("last_bad") or labels[history.rindex("b")])


def test_real_histories_equal_the_linear_scan_from_every_bad_release():
    for world in real_worlds():
        job = Job(world, random.Random(0))
        assert edges(job.finish()) == world.linear_scan(), world


def test_a_quick_search_of_list_of_dynamic_takes_about_a_dozen_runs():
    labels, history = recorded("list-of-dynamic")
    for seed in range(20):
        job = Job(World(history, labels.index("2.35.1")), random.Random(seed), "quick")
        assert labels[job.finish(cores=2).first_bad] == "2.30.0"
        assert job.runs <= 14


@pytest.mark.parametrize(("depth", "narrowest_good"), [("proof", 1), ("exhaustive", 1), ("quick", 4)])
def test_any_history_equals_the_linear_scan_despite_wrong_hints_and_late_results(depth, narrowest_good):
    rng = random.Random(depth)
    for _ in range(200):
        world = invented_world(rng, narrowest_good)
        hints = tuple(rng.randrange(-2, len(world.history) + 2) for _ in range(rng.randrange(4)))
        job = Job(world, rng, depth, hints)
        search = job.finish(cores=rng.choice([None, 1, 2, 8]))
        assert edges(search) == world.linear_scan(), world
        assert_edges_are_measured(job, search)
        assert not search.blocked
        assert search.proven or depth == "quick" or "g" not in world.history


def test_a_quick_search_misses_only_short_good_stretches_and_then_claims_no_proof():
    rng = random.Random(0)
    for _ in range(300):
        job = Job(invented_world(rng), rng, "quick")
        search = job.finish()
        assert_edges_are_measured(job, search)
        assert "gggg" not in job.world.history[search.first_bad : search.last_bad]
        assert not search.proven or "g" not in job.world.history[search.first_bad : search.last_bad]


def test_unavailable_releases_are_stepped_round_and_owned_up_to():
    rng = random.Random(0)
    for _ in range(300):
        world = invented_world(rng, gaps="xxo")
        job = Job(world, rng)
        search = job.finish()
        assert edges(search) == world.linear_scan(), world
        assert_edges_are_measured(job, search)
        start = search.first_bad if search.last_good is None else search.last_good
        end = search.last_bad if search.fixed_in is None else search.fixed_in
        if re.search("^g[ox]*x|x[ox]*g$|xxxx", world.history[start : end + 1]):
            assert search.blocked, world


def wrong_answers(worlds, rng):
    jobs = (Job(world, rng) for world in worlds)
    return sum(not job.is_right(job.finish()) for job in jobs)


@pytest.mark.parametrize("rate", RATES)
def test_99_in_100_answers_are_right_at_every_failure_rate(rate):
    rng = random.Random(rate)
    assert wrong_answers([flaky_world(rng, rate) for _ in range(100)], rng) <= 1


def test_releases_may_differ_in_their_failure_rates():
    rng = random.Random(0)
    assert wrong_answers([uneven_world(rng) for _ in range(100)], rng) <= 1


def test_a_flaky_bug_may_fail_in_other_words_instead_of_passing():
    rng = random.Random(0)
    assert wrong_answers([replace(flaky_world(rng, 0.5), otherwise="o") for _ in range(100)], rng) <= 1


def test_confidence_is_not_overstated_and_rises_with_the_share_of_right_answers():
    made = list(claims(random.Random(0), 300))
    shares = []
    for low, high in ((0, 0.5), (0.5, 0.95), (0.95, 1)):
        claimed, right = zip(*(claim for claim in made if low < claim[0] <= high), strict=True)
        assert mean(right) >= mean(claimed)
        shares.append(mean(right))
    assert shares[0] < 0.6 < shares[1] < 0.99 < shares[2]


def test_over_large_releases_edges_ran_and_only_a_right_answer_is_proven_whatever_is_cached():
    rng = random.Random(0)
    for _ in range(60):
        world = invented_large_world(rng, gaps="oopx")
        cached = frozenset(rng.sample(range(len(world.history)), rng.choice([0, 20])))
        job = Job(world, rng, rng.choice(["quick", "proof"]), cached=cached)
        search = job.finish(cores=rng.choice([None, 2, 8]))
        assert not any(search.inferred)
        for bad, good, step in (
            (search.first_bad, search.last_good, -1),
            (search.last_bad, search.fixed_in, 1),
        ):
            assert job.observations[bad].verdict == "bad"
            if good is not None:
                assert job.observations[good].verdict == "good"
                assert job.observations[bad + step] and job.observations[good - step]
                assert set(range(bad + step, good, step)) == {
                    i for i in search.untested + search.others_at_edges if (i - bad) * step > 0
                } - {i for i in search.untested if (i - good) * step > 0}
        for missed in re.compile("g+").finditer(world.history, search.first_bad, search.last_bad):
            assert not search.proven
            assert len(missed[0]) < min(abs(i - world.reported) for i in range(*missed.span())) + 1


@pytest.mark.parametrize("rate", [1, 0.7, 0.3])
def test_one_range_of_large_releases_is_found_in_few_downloads_though_the_bug_is_flaky(rate):
    rng = random.Random(rate)
    for _ in range(20):
        job = Job(large_world(rng, rate), rng)
        assert job.is_right(job.finish(cores=rng.choice([None, 2])))
        assert job.downloads <= 35
