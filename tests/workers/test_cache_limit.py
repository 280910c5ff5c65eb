"""The cache's size limit, with packages in a folder. Each program takes about 4 MB, and its package 1 MB."""

import asyncio
import bz2
import dataclasses
import hashlib
import io
import os
import pickle
import random
import sys
import tarfile
import zipfile
from functools import cache
from pathlib import Path

import pytest
import zstandard

from bisect_service.domain.components import TERRAFORM
from bisect_service.domain.errors import Fault, InputError
from bisect_service.domain.experiment import Release
from bisect_service.settings import Settings
from bisect_service.sizes import GB, MB
from workers.toolchains import space
from workers.toolchains.cache import Toolchains
from workers.toolchains.integrity import INTEGRITY_FILE, current_stamps
from workers.toolchains.packages import unpack_package
from workers.toolchains.space import Need


def packed(*members):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:bz2", compresslevel=1) as archive:
        for name, content in members:
            member = tarfile.TarInfo(name)
            if isinstance(content, bytes):
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))
            else:
                member.type, member.linkname = content
                archive.addfile(member)
    return buffer.getvalue()


PROGRAM = random.Random(0).randbytes(MB) + bytes(3 * MB)


@cache
def package():
    return packed(("bin/terraform", PROGRAM))


@pytest.fixture
def releases(tmp_path):
    (tmp_path / "terraform.tar.bz2").write_bytes(package())
    url, digest = (tmp_path / "terraform.tar.bz2").as_uri(), hashlib.sha256(package()).hexdigest()
    return [Release(TERRAFORM, f"1.{minor}.0", digest, url, len(package())) for minor in range(8)]


@pytest.fixture
def limited(settings, tmp_path):
    def toolchains(megabytes):
        own = {"cache": tmp_path / "cache", "channel": str(tmp_path), "cache_limit": megabytes * MB}
        return Toolchains(dataclasses.replace(settings, **own))

    return toolchains


def cached(toolchains):
    return [item.name.split("-")[1] for item in toolchains.tools.items()]


async def test_what_was_used_least_lately_goes_first(limited, releases):
    toolchains = limited(15)
    folders = [await toolchains.ensure(release) for release in releases[:3]]
    for age, folder in enumerate(folders):
        os.utime(folder / INTEGRITY_FILE, (age, age))
    stamps = current_stamps(folders[0])
    async with toolchains.holding(releases[:1]):
        pass
    await toolchains.ensure(releases[3])
    assert cached(toolchains) == ["1.0.0", "1.2.0", "1.3.0"]
    assert current_stamps(folders[0]) == stamps


async def test_a_held_release_stays(limited, releases):
    async with limited(11).holding(releases[:1]):
        for release in releases[1:4]:
            await limited(11).ensure(release)
    assert cached(limited(11)) == ["1.0.0", "1.3.0"]


async def test_a_local_build_stays_until_its_job_ends(limited, releases):
    job, other = limited(200), limited(200)
    build = await job.adopt(Path("/bin/true"), TERRAFORM, "2.0.0")
    os.utime(await job.ensure(build) / INTEGRITY_FILE, (0, 0))
    for release in releases[:2]:
        await limited(7).ensure(release)
    assert cached(other) == ["1.1.0", "2.0.0"]
    await job.close()
    await limited(7).ensure(releases[2])
    assert cached(other) == ["1.2.0"]


async def test_a_release_that_cannot_fit_is_refused_and_evicts_nothing(limited, releases):
    await limited(20).ensure(releases[0])
    with pytest.raises(Fault, match=r"limit of 3 MB is too small for terraform-1.1.0.*TFBISECT_CACHE_LIMIT"):
        async with limited(3).holding(releases[1:2]):
            pass
    assert cached(limited(3)) == ["1.0.0"]


async def test_a_cell_does_not_wait_for_its_own_releases(limited, releases):
    with pytest.raises(Fault, match="too small"):
        async with limited(7).holding(releases[:2]):
            pass


async def test_a_cell_waits_for_the_room_that_another_holds(limited, releases, monkeypatch):
    refused, make = asyncio.Event(), space.NoRoom.could_pass
    monkeypatch.setattr(
        space.NoRoom, "could_pass", lambda *args, **named: refused.set() or make(*args, **named)
    )

    async def second_cell():
        async with limited(7).holding(releases[1:2]):
            return cached(limited(7))

    async with limited(7).holding(releases[:1]):
        second = asyncio.create_task(second_cell())
        await refused.wait()
        assert cached(limited(7)) == ["1.0.0"]
    assert await second == ["1.1.0"]


def writing(size, gate=None, started=None):
    async def build(folder, scratch):
        if gate:
            started.set()
            await gate.wait()
        (folder / "program").write_bytes(bytes(size))
        return [folder / "program"]

    return build


async def test_an_install_under_way_counts_in_full_before_it_writes(limited, releases):
    toolchains, gate, started = limited(15), asyncio.Event(), asyncio.Event()
    await toolchains.ensure(releases[0])
    need = Need(8 * MB, 8 * MB)
    slow = asyncio.create_task(toolchains.support.install("slow", writing(8 * MB, gate, started), need))
    await started.wait()
    await limited(15).ensure(releases[1])
    assert cached(toolchains) == ["1.1.0"]
    gate.set()
    await slow
    await toolchains.ensure(releases[2])
    assert cached(toolchains) == ["1.2.0"]
    assert [item.name for item in toolchains.support.items()] == ["slow"]


async def test_the_claim_of_a_killed_install_lapses(limited, releases):
    toolchains = limited(7)
    leftover = toolchains.space.staging / "killed"
    leftover.mkdir(parents=True)
    (leftover / "claim").write_text(str(GB))
    await toolchains.ensure(releases[0])
    assert not leftover.exists()


async def test_a_release_of_unknown_size_is_counted_once_it_is_known(limited, releases):
    toolchains = limited(9)
    for release in releases[:3]:
        await toolchains.ensure(dataclasses.replace(release, download_bytes=0))
    assert cached(toolchains) == ["1.1.0", "1.2.0"]


ON_A_SMALL_DISK = """
import asyncio, pickle, shutil, sys
from workers.toolchains.cache import Toolchains

async def cell(toolchains, release):
    async with toolchains.holding([release]):
        print(shutil.disk_usage(toolchains.tools_dir).free, flush=True)

async def main(settings, releases):
    toolchains = Toolchains(settings)
    await asyncio.gather(*(cell(toolchains, release) for release in releases))

asyncio.run(main(*pickle.loads(bytes.fromhex(sys.argv[1]))))
"""


@pytest.mark.real
async def test_two_processes_leave_a_quarter_of_a_small_disk_free(settings, releases, tmp_path):
    (tmp_path / "disk").mkdir()
    small = dataclasses.replace(settings, cache=tmp_path / "disk/cache", channel=str(tmp_path))
    halves = [pickle.dumps((small, half)).hex() for half in (releases[:5], releases[3:])]
    process = await asyncio.create_subprocess_exec(
        await Toolchains(settings).bubblewrap(),
        *("--dev-bind", "/", "/", "--size", str(20 * MB), "--tmpfs", tmp_path / "disk"),
        *("sh", "-ec", '"$0" -c "$1" "$2" & "$0" -c "$1" "$3"; wait $!', sys.executable, ON_A_SMALL_DISK),
        *halves,
        stdout=asyncio.subprocess.PIPE,
    )
    free = [int(line) for line in (await process.communicate())[0].split()]
    assert (process.returncode, len(free)) == (0, 10)
    assert min(free) >= 5 * MB


def test_a_conda_package_gives_its_description_and_its_programs(tmp_path):
    parts = {"info-a.tar.zst": packed(("info/about.json", b"{}")), "pkg-a.tar.zst": package()}
    with zipfile.ZipFile(tmp_path / "a.conda", "w") as archive:
        archive.writestr("metadata.json", "{}")
        for name, part in parts.items():
            tar = bz2.decompress(part)
            archive.writestr(name, zstandard.compress(tar[:2048]) + zstandard.compress(tar[2048:]))
    unpack_package(tmp_path / "a.conda", tmp_path)
    assert (tmp_path / "info/about.json").read_bytes() == b"{}"
    assert (tmp_path / "bin/terraform").read_bytes() == PROGRAM


def test_a_bzip2_package_keeps_its_files_and_hard_links_only(tmp_path):
    links = [("b/program", (tarfile.LNKTYPE, "a/b/first")), ("out", (tarfile.SYMTYPE, str(tmp_path)))]
    (tmp_path / "p.tar.bz2").write_bytes(packed(("./a/b/first", PROGRAM), *links, ("out/file", b"")))
    (tmp_path / "to").mkdir()
    unpack_package(tmp_path / "p.tar.bz2", tmp_path / "to")
    assert (tmp_path / "to/b/program").read_bytes() == PROGRAM
    assert not (tmp_path / "file").exists()


@pytest.mark.parametrize(
    "content", [packed(("../file", b"x")), b"not bzip2", b"", package()[:500_000]], ids=range(4)
)
async def test_a_package_that_is_published_broken_is_a_fault(limited, tmp_path, content):
    (tmp_path / "p.tar.bz2").write_bytes(content)
    release = Release(TERRAFORM, "1.0.0", hashlib.sha256(content).hexdigest(), f"file://{tmp_path}/p.tar.bz2")
    with pytest.raises(Fault, match=r"could not download terraform 1\.0\.0"):
        await limited(20).ensure(release)
    assert cached(limited(20)) == []


@pytest.mark.parametrize(
    ("text", "size"), [("8GB", 8 * GB), (" 1.5 gib ", 3 << 29), ("500m", 500 * MB), ("2Gi", 2 << 30)]
)
def test_a_limit_is_read_as_people_write_it(monkeypatch, text, size):
    monkeypatch.setenv("TFBISECT_CACHE_LIMIT", text)
    assert Settings.from_environment().cache_limit == size


@pytest.mark.parametrize("text", ["20", "0GB", "-1GB", "1,5GB", "lots"])
def test_a_limit_that_is_no_size_is_refused(monkeypatch, text):
    monkeypatch.setenv("TFBISECT_CACHE_LIMIT", text)
    with pytest.raises(InputError, match=r"TFBISECT_CACHE_LIMIT is .* such as 8GB"):
        Settings.from_environment()
