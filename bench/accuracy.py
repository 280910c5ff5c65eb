"""Accuracy, run counts and calibration of the search, beside plain halving and git-bayesect.

From the top folder: python -m bench.accuracy [--worlds N] [--baseline-worlds N]
"""

import argparse
import random
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from statistics import mean

import numpy
from git_bayesect import Bisector

from bench import worlds
from bench.worlds import Job, World

SHORT_FIXES = "invented, steady, good stretches from 1 release"
BAYESECT_CONFIDENCE = 0.99
BAYESECT_MOST_RUNS = 300

Fails = Callable[[int], bool]
# Takes releases from the anchor outward, and gives the last of them that is bad.
EdgeFinder = Callable[[range, Fails], int]


def halving(outward: range, fails: Fails) -> int:
    bad, good = 0, len(outward) - 1
    while good - bad > 1:
        middle = (bad + good) // 2
        bad, good = (middle, good) if fails(outward[middle]) else (bad, middle)
    return outward[bad]


def bayesect(outward: range, fails: Fails) -> int:
    bisector = Bisector([1] * len(outward))
    for _ in range(BAYESECT_MOST_RUNS):
        position = bisector.select()
        bisector.record(position, fails(outward[position]))
        if bisector.distribution.max() >= BAYESECT_CONFIDENCE:
            break
    return outward[int(bisector.distribution.argmax())]


def baseline(find: EdgeFinder, world: World, rng: random.Random) -> tuple[bool, int]:
    """Try each end of the list, and bisect towards an end that does not show the symptom."""
    results: list[bool] = []

    def fails(index: int) -> bool:
        results.append(world.run(index, rng) == "b")
        return results[-1]

    sides = range(world.anchor, -1, -1), range(world.anchor, len(world.history))
    found = tuple(side[-1] if len(side) == 1 or fails(side[-1]) else find(side, fails) for side in sides)
    return found == world.linear_scan()[1:3], len(results)


def tfbisect(world: World, rng: random.Random, depth: str = "proof") -> tuple[bool, int]:
    job = Job(world, rng, depth)
    return job.is_right(job.finish()), job.runs


def one_flip(rng: random.Random, rate: float) -> World:
    good = rng.randrange(1, 68)
    return World("g" * good + "b" * (69 - good), 68, (rate,))


POPULATIONS: dict[str, Callable[[random.Random], World]] = {
    "real histories, steady": lambda rng: rng.choice(worlds.real_worlds()),
    SHORT_FIXES: worlds.invented_world,
    "one flip, steady": partial(one_flip, rate=1),
    "one flip, fails 70%": partial(one_flip, rate=0.7),
    "one flip, fails 30%": partial(one_flip, rate=0.3),
    **{f"fails {rate:.0%}": partial(worlds.flaky_world, rate=rate) for rate in reversed(worlds.RATES)},
    "each release fails 30 to 90%": worlds.uneven_world,
    "fails 50%, else in other words": lambda rng: replace(worlds.flaky_world(rng, 0.5), otherwise="o"),
}


LARGE_POPULATIONS: dict[str, Callable[[random.Random], World]] = {
    "one range, steady": worlds.large_world,
    "one range, fails 70%": partial(worlds.large_world, rate=0.7),
    "one range, fails 30%": partial(worlds.large_world, rate=0.3),
    SHORT_FIXES: worlds.invented_large_world,
}


def print_accuracy(count: int, baseline_count: int) -> None:
    print("| worlds | tfbisect | runs | halving | runs | git-bayesect | runs |\n|---|" + "--:|" * 6)
    for name, make in POPULATIONS.items():
        rng = random.Random(name)
        sample = [make(rng) for _ in range(count)]
        columns = [
            [tfbisect(world, rng) for world in sample],
            [baseline(halving, world, rng) for world in sample],
            [baseline(bayesect, world, rng) for world in sample[:baseline_count]],
        ]
        cells = [f"{mean(ok for ok, _ in c):.1%} | {mean(runs for _, runs in c):.0f}" for c in columns]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def print_quick(count: int) -> None:
    rng = random.Random(SHORT_FIXES)
    sample = [worlds.invented_world(rng) for _ in range(count)]
    right, runs = zip(*(tfbisect(world, rng, "quick") for world in sample), strict=True)
    print(f"\n--quick on {SHORT_FIXES}: {mean(right):.1%} right, in {mean(runs):.0f} runs")


def print_large(count: int) -> None:
    """For each population, the growing strides and then the fixed ones with no budget."""
    print("| worlds of large releases | right | downloads | most | proven | wrong, yet proven ", end="")
    print("| right with fixed strides | downloads |\n|---|" + "--:|" * 7)
    for name, make in LARGE_POPULATIONS.items():
        rng = random.Random(name)
        sample = [make(rng) for _ in range(count)]
        right, proven, downloads = zip(*(searched(world, rng) for world in sample), strict=True)
        fixed = [searched(replace(world, is_large=False), rng) for world in sample]
        misled = sum(claims and not ok for ok, claims in zip(right, proven, strict=True))
        print(
            f"| {name} | {mean(right):.1%} | {mean(downloads):.0f} | {max(downloads)} | {mean(proven):.0%} "
            f"| {misled} | {mean(ok for ok, _, _ in fixed):.1%} | {mean(n for _, _, n in fixed):.0f} |",
            flush=True,
        )


def searched(world: World, rng: random.Random) -> tuple[bool, bool, int]:
    """Whether the answer is right, whether it has a good release and is proven, and the downloads."""
    job = Job(world, rng)
    found = job.finish()
    has_good = found is not None and (found.last_good, found.fixed_in) != (None, None)
    return job.is_right(found), has_good and found.proven, job.downloads


def print_calibration(count: int) -> None:
    print("| confidence | answers | claimed | right |\n|---|--:|--:|--:|")
    made = list(worlds.claims(random.Random(0), count))
    for low, high in ((0, 0.5), (0.5, 0.8), (0.8, 0.95), (0.95, 0.99), (0.99, 0.996), (0.996, 1)):
        claimed, right = zip(*(claim for claim in made if low < claim[0] <= high), strict=True)
        print(f"| {low} to {high} | {len(right)} | {mean(claimed):.2%} | {mean(right):.2%} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--worlds", type=int, default=1000)
    parser.add_argument("--baseline-worlds", type=int, default=50, help="for git-bayesect, which is slow")
    options = parser.parse_args()
    with numpy.errstate(divide="ignore", invalid="ignore"):  # git-bayesect takes log(0) and discards it
        print_accuracy(options.worlds, options.baseline_worlds)
    print_quick(options.worlds)
    print()
    print_large(options.worlds)
    print()
    print_calibration(options.worlds * 4)


if __name__ == "__main__":
    main()
