"""Slots that follow memory."""

import asyncio
from contextlib import asynccontextmanager
from dataclasses import replace

import pytest

from bisect_service import machine
from bisect_service.domain.experiment import Experiment, Mode, Release
from bisect_service.settings import Settings
from bisect_service.sizes import GB, MB
from tests.workers.lab import open_lab
from workers.memory import likely_memory
from workers.queue.scheduling import RunLock


async def side_by_side(lock, weights):
    """The weights of the runs that are under way as each one starts."""
    inside, seen = [], []

    async def run(weight):
        async with lock.together(weight):
            inside.append(weight)
            seen.append(list(inside))
            for _ in range(20):
                await asyncio.sleep(0)
            inside.remove(weight)

    await asyncio.gather(*map(run, weights))
    return seen


@pytest.mark.parametrize(
    ("memory", "weights", "most"),
    [(10, [1] * 6, 4), (10, [4] * 6, 2), (10, [11] * 3, 1), (None, [11] * 6, 4)],
)
async def test_as_many_runs_go_together_as_fit(memory, weights, most):
    assert max(map(len, await side_by_side(RunLock(4, memory), weights))) == most


async def test_light_runs_do_not_overtake_a_heavy_one():
    assert await side_by_side(RunLock(4, 10), [2, 9, 3, 1]) == [[2], [9], [3], [3, 1]]


def test_a_cell_weighs_by_its_providers_and_their_aliases():
    plain = Experiment({"main.tf": b'provider "aws" {}', "notes.md": b'alias = "a"'}, ())
    aliased = Experiment({"a.tf": b'provider "aws" { alias = "a" }', "b.tf.json": b'{"alias": "b"}'}, ())
    old, new = (Release("terraform", version, "", "") for version in ("1.5.7", "1.6.0"))
    assert likely_memory(plain, new, []) < likely_memory(aliased, new, [20 * MB]) < 250 * MB
    assert 1.3 * GB < likely_memory(plain, new, [1330 * MB]) < 1.4 * GB
    assert 1.7 * GB < likely_memory(aliased, new, [1330 * MB]) < 1.8 * GB
    assert 3.5 * GB < likely_memory(aliased, old, [1330 * MB]) < 3.6 * GB


@pytest.mark.real
@pytest.mark.parametrize(("memory", "most"), [(300 * MB, 1), (GB, 2)])
async def test_the_runner_holds_back_a_cell_that_does_not_fit(settings, memory, most):
    async with open_lab(replace(settings, sandbox="bubblewrap", memory=memory)) as lab:
        busy, lend = [], lab.runner._runner

        @asynccontextmanager
        async def counted():
            async with lend() as runner:
                busy.append(lab.runner._busy)
                yield runner

        lab.runner._runner = counted
        cell = await lab.cell({"main.tf": 'resource "random_id" "a" { byte_length = 1 }'})
        await asyncio.gather(*(lab.runner.run(*cell, Mode.FAST) for _ in range(2)))
    assert max(busy) == most


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        ("0::/", {"memory.max": "max"}, 8 << 30),
        ("0::/", {"memory.max": "2000"}, 2000),
        ("0::/a/b", {"a/memory.max": "3000", "a/b/memory.max": "max"}, 3000),
        ("5:cpu:/\n4:memory:/docker/id", {"memory/memory.limit_in_bytes": "4000"}, 4000),
        ("4:memory:/", {"memory/memory.limit_in_bytes": "9223372036854771712"}, 8 << 30),
    ],
)
def test_a_control_group_limits_the_memory(tmp_path, membership, files, expected):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    files |= {"proc/meminfo": "MemTotal:  8388608 kB\nHugePages_Total:  0", "proc/self/cgroup": membership}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert machine.memory(tmp_path) == expected


def test_slots_that_are_set_stand_unless_memory_is_set_too(monkeypatch):
    assert 0 < Settings.from_environment().memory < machine.memory()
    monkeypatch.setenv("TFBISECT_SLOTS", "6")
    assert Settings.from_environment().memory is None
    monkeypatch.setenv("TFBISECT_MEMORY", "3GB")
    assert Settings.from_environment().memory == 3 * GB
