"""Histories as data, and a job that searches them. Shared by the tests and bench/accuracy.py.

A history has one letter per release, oldest first:
g good, b bad, o and p two other failures, u unsupported, x unavailable.
"""

import random
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

import yaml

from bisect_service.domain.revisions import revision
from bisect_service.domain.versions import is_opentofu, select
from bisect_service.search.axis import Observation, Want, search_axis
from bisect_service.search.coverage import Cost, releases_to_cover
from bisect_service.search.flakiness import REPRODUCE_TRIES, Flakiness

VERDICTS = {"g": "good", "b": "bad", "o": "other", "p": "other", "u": "other", "x": "unavailable"}
RATES = (0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
# As of the AWS provider on conda-forge: its releases, and what one adds to the cache on average.
LARGE_RELEASES = 256
LARGE_RELEASE_BYTES = 550 * 10**6


@dataclass(frozen=True)
class World:
    history: str
    reported: int
    rates: tuple[float, ...] = (1.0,)  # how often a bad release fails; repeated along the history
    otherwise: str = "g"  # what a bad release does when it does not show the symptom
    is_large: bool = False  # its releases are costly to fetch

    def run(self, index, rng):
        letter = self.history[index]
        lucky = letter == "b" and rng.random() >= self.rates[index % len(self.rates)]
        return self.otherwise if lucky else letter

    def linear_scan(self):
        """(last_good, first_bad, last_bad, fixed_in), read straight off the history."""
        below, above = self.history.rfind("g", 0, self.reported), self.history.find("g", self.reported)
        end = len(self.history) if above < 0 else above
        first_bad, last_bad = self.history.index("b", below + 1), self.history.rindex("b", 0, end)
        return (None if below < 0 else below, first_bad, last_bad, None if above < 0 else above)


def edges(search):
    return (search.last_good, search.first_bad, search.last_bad, search.fixed_in)


@cache
def cases():
    """The expected results of the real bugs, by name."""
    paths = sorted((Path(__file__).parents[1] / "tests" / "expected").glob("*.yaml"))
    return {path.stem: yaml.safe_load(path.read_text()) for path in paths}


@cache
def recorded(name):
    """A real bug's releases and history."""
    case = cases()[name]
    verdicts = case["measured"]
    if "history" in case:
        releases = recorded("list-of-dynamic")[0]
        spans = case["history"].items()
        verdicts = {label: verdict for span, verdict in spans for label in select(span, releases, "provider")}
    labels = sorted((label for label in verdicts if not is_opentofu(label)), key=revision)
    return labels, "".join(verdicts[label][0] for label in labels)


@cache
def real_worlds():
    """Every real history, reported from each of its bad releases."""
    histories = [recorded(name)[1] for name in cases()]
    return [World(history, i) for history in histories for i, letter in enumerate(history) if letter == "b"]


def invented_world(rng, narrowest_good=1, gaps="oop", size=None):
    """Good and bad stretches over a real release list, some behind an unsupported start or broken by gaps."""
    lists = ("list-of-dynamic", "templatefile-sensitive-vars", "random-shuffle-zero-results")
    size = size or len(recorded(rng.choice([*lists, "helm-set-block-removed"]))[0])
    while True:
        history = "u" * rng.choice([0, rng.randrange(size // 3)])
        letter = rng.choice("gb")
        while len(history) < size:
            longest = rng.choice([1, 4, size // 3, size])
            history += letter * (rng.randrange(longest) + (narrowest_good if letter == "g" else 1))
            if rng.random() < 0.25:
                history += rng.choice(gaps) * rng.choice([1, 1, 2, 6])
                letter = rng.choice("gb")
            else:
                letter = "g" if letter == "b" else "b"
        if bad := [i for i, letter in enumerate(history[:size]) if letter == "b"]:
            return World(history[:size], rng.choice(bad))


def large_world(rng, rate=1.0):
    """Large releases with one bad range, of any length from one release to all that follow."""
    first_bad = rng.randrange(1, LARGE_RELEASES)
    length = round((2 * LARGE_RELEASES) ** rng.random())
    history = ("g" * first_bad + "b" * length).ljust(LARGE_RELEASES, "g")[:LARGE_RELEASES]
    return World(history, rng.randint(first_bad, history.rindex("b")), (rate,), is_large=True)


def invented_large_world(rng, gaps="oop"):
    """Large releases with a bug that comes and goes."""
    return replace(invented_world(rng, gaps=gaps, size=LARGE_RELEASES), is_large=True)


def mixed_world(rng):
    """A real history or an invented one, evenly."""
    if rng.random() < 0.5:
        return invented_world(rng)
    history = recorded(rng.choice(list(cases())))[1]
    return World(history, rng.choice([i for i, letter in enumerate(history) if letter == "b"]))


def flaky_world(rng, rate, otherwise="g"):
    return replace(mixed_world(rng), rates=(rate,), otherwise=otherwise)


def uneven_world(rng):
    """Each release has a failure rate of its own."""
    world = mixed_world(rng)
    return replace(world, rates=tuple(rng.uniform(RATES[0], RATES[-1]) for _ in world.history))


@dataclass
class Job:
    """Runs a world's cells as the search asks, keeping what a real job would store."""

    world: World
    rng: random.Random
    depth: str = "proof"
    hints: tuple[int, ...] = ()
    cached: frozenset[int] = frozenset()
    observations: list = field(init=False)

    def __post_init__(self):
        self.observations = [None] * len(self.world.history)

    @property
    def runs(self):
        return sum(cell.runs for cell in self.observations if cell)

    @property
    def downloads(self):
        return sum(cell is not None and i not in self.cached for i, cell in enumerate(self.observations))

    def runs_at(self, index):
        return self.observations[index].runs if self.observations[index] else 0

    def run(self, index):
        letter, before = self.world.run(index, self.rng), self.observations[index]
        failures = (before.failures if before else 0) + (letter == "b")
        verdict = "bad" if failures else VERDICTS[letter]
        group = letter if verdict == "other" else None
        self.observations[index] = Observation(
            verdict, self.runs_at(index) + 1, failures, group, group == "u"
        )

    def reproduce(self):
        reported = self.world.reported
        for _ in range(REPRODUCE_TRIES):
            self.run(reported)
            if self.observations[reported].failures:
                return True
        return False

    def search(self):
        flakiness = Flakiness.from_cells(filter(None, self.observations))
        landmarks = range(len(self.observations))
        found = search_axis(
            self.observations,
            self.world.reported,
            flakiness,
            landmarks=landmarks,
            hints=self.hints,
            is_large=self.world.is_large,
            cached=self.cached,
        )
        if found.wants:
            return found
        is_hopeless = found.last_good is None and found.fixed_in is None
        rest = releases_to_cover(
            found,
            self.observations,
            landmarks,
            self._cost_of,
            depth=self.depth,
            is_last_hope=is_hopeless,
            cached=self.cached,
        )
        return replace(found, wants=[Want(index, 1) for index in rest])

    def steps(self, cores=None):
        """Yield each search. `cores` runs are kept in flight, guesses included, and finish in any order.

        With no limit on cores, every wanted run is made between searches.
        """
        flying = []
        while True:
            search = self.search()
            yield search
            if not search.wants:
                break
            for want in search.wants + (search.guesses if cores else []):
                assert self._is_useful(want)
                flying += [want.index] * (want.runs - self.runs_at(want.index) - flying.count(want.index))
            flying = flying[:cores]
            for _ in range(1 if cores else len(flying)):
                self.run(flying.pop(self.rng.randrange(len(flying))))
        for index in flying:
            self.run(index)

    def finish(self, cores=None):
        """The last search, or None if the failure was not reproduced."""
        return list(self.steps(cores))[-1] if self.reproduce() else None

    def is_right(self, search):
        """Whether the edges are the linear scan's, and the newest release is not wrongly called good."""
        newest = self.observations[-1]
        fooled = self.world.history[-1] == "b" and newest is not None and newest.verdict == "good"
        return search is not None and edges(search) == self.world.linear_scan() and not fooled

    def _cost_of(self, indexes):
        """Only the space that large releases take is counted."""
        return Cost(0, len(set(indexes) - self.cached) * LARGE_RELEASE_BYTES if self.world.is_large else 0)

    def _is_useful(self, want):
        cell = self.observations[want.index]
        return cell is None or (cell.verdict != "unavailable" and want.runs > cell.runs)


def claims(rng, count):
    """(confidence, was it right) each time that only repeats were left, over steady and flaky bugs."""
    for _ in range(count):
        rate = rng.uniform(RATES[0], 1) if rng.random() < 0.3 else 1
        job = Job(flaky_world(rng, rate), rng)
        if job.reproduce():
            for search in job.steps():
                if not search.remaining and all(want.runs > 1 for want in search.wants):
                    yield search.confidence, job.is_right(search)
