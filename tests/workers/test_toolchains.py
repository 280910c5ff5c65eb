"""Against a conda channel that the test serves on loopback."""

import asyncio
import dataclasses
import hashlib
import io
import json
import os
import tarfile

import pytest
from aiohttp import web

from bisect_service.domain.components import ETCD, TERRAFORM
from bisect_service.domain.errors import Fault, InputError
from bisect_service.release_lists import read_release_lists
from bisect_service.settings import Settings
from workers.toolchains.cache import Toolchains
from workers.toolchains.integrity import is_trusted

PRODUCT = "acme/widget"
PACKAGE = "terraform-provider-widget"


def package(path, owner="acme"):
    about = json.dumps({"dev_url": f"https://github.com/{owner}/{PACKAGE}"}).encode()
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:bz2") as archive:
        for name, data in {path: b"program", "info/about.json": about}.items():
            member = tarfile.TarInfo(name)
            member.size, member.mtime = len(data), 1_700_000_000
            archive.addfile(member, io.BytesIO(data))
    return buffer.getvalue()


class Channel:
    def __init__(self):
        self.index, self.files, self.downloads = {}, {}, 0
        self.publish("1.9.0", package(f"bin/{PACKAGE}_v1.9.0_x4"))
        self.publish("1.10.0", package(f"plugins/acme/widget/1.10.0/linux_amd64/{PACKAGE}_v1.10.0"))

    def publish(self, version, data=b"", package=PACKAGE, build="0", number=0):
        name = f"{package}-{version}-{build}.tar.bz2"
        self.files[name] = data
        record = {"name": package, "version": version, "build": build, "build_number": number, "depends": []}
        self.index[name] = {**record, "subdir": "linux-64", "sha256": hashlib.sha256(data).hexdigest()}

    async def serve(self, request):
        name = request.match_info["name"]
        if name == "repodata.json":
            return web.json_response({"info": {"subdir": "linux-64"}, "packages": self.index})
        if name not in self.files:
            raise web.HTTPNotFound
        self.downloads += 1
        return web.Response(body=self.files[name])


@pytest.fixture
async def channel(aiohttp_server):
    channel = Channel()
    app = web.Application()
    app.router.add_get("/channel/linux-64/{name}", channel.serve)
    channel.server = await aiohttp_server(app)
    return channel


@pytest.fixture
def local(settings, channel, tmp_path):
    return dataclasses.replace(
        settings, cache=tmp_path / "cache", channel=str(channel.server.make_url("/channel")), releases={}
    )


def age_lists(local):
    for saved in (local.cache / "lists").iterdir():
        os.utime(saved, (0, 0))


async def test_releases_are_in_version_order_and_both_layouts_install_alike(local):
    toolchains = Toolchains(local)
    releases = await toolchains.releases(PRODUCT)
    assert [release.version for release in releases] == ["1.9.0", "1.10.0"]
    for release in releases:
        program = await toolchains.ensure(release) / f"{PACKAGE}_v{release.version}"
        assert (program.read_bytes(), program.stat().st_mode & 0o777) == (b"program", 0o755)


async def test_racing_installs_download_once_and_report_progress(local, channel):
    shown = []
    release = (await Toolchains(local).releases(PRODUCT))[0]
    racers = [Toolchains(local, shown.append) for _ in range(3)]
    assert len(set(await asyncio.gather(*(each.ensure(release) for each in racers * 2)))) == 1
    assert channel.downloads == 1
    assert (shown[0], shown[-1]) == (("acme/widget 1.9.0",), ())


@pytest.mark.parametrize(
    ("served", "message"),
    [
        (package("bin/terraform-provider-widget_other"), "digest"),
        (package("bin/x")[:40], "could not download"),
    ],
    ids=["swapped", "cut short"],
)
async def test_a_wrong_download_leaves_nothing(local, channel, served, message):
    toolchains = Toolchains(local)
    release = (await toolchains.releases(PRODUCT))[0]
    channel.files[f"{PACKAGE}-1.9.0-0.tar.bz2"] = served
    with pytest.raises(Fault, match=message):
        await toolchains.ensure(release)
    assert not [*toolchains.tools_dir.iterdir(), *(local.cache / "staging").iterdir()]


async def test_another_authors_provider_of_the_same_name_is_refused(local, channel):
    channel.publish("2.0.0", package(f"bin/{PACKAGE}", owner="rival"))
    toolchains = Toolchains(local)
    with pytest.raises(Fault, match="is rival/widget, not acme/widget"):
        await toolchains.ensure((await toolchains.releases(PRODUCT))[-1])


async def test_a_damaged_binary_is_fetched_again(local):
    toolchains = Toolchains(local)
    release = (await toolchains.releases(PRODUCT))[0]
    program = await toolchains.ensure(release) / f"{PACKAGE}_v1.9.0"
    program.write_bytes(b"garbage")
    await toolchains.ensure(release)
    assert program.read_bytes() == b"program"


async def test_a_binary_that_is_only_verified_again_is_not_reported_as_fetched(local, channel):
    release = (await Toolchains(local).releases(PRODUCT))[0]
    folder = await Toolchains(local).ensure(release)
    os.utime(folder / f"{PACKAGE}_v1.9.0", (0, 0))
    assert not is_trusted(folder)
    shown = []
    await Toolchains(local, shown.append).ensure(release)
    assert (shown, channel.downloads, is_trusted(folder)) == ([], 1, True)


async def test_an_old_list_is_renewed_and_serves_when_the_channel_is_gone(local, channel):
    toolchains = Toolchains(local)
    await toolchains.releases(PRODUCT)
    channel.publish("2.0.0", package(f"bin/{PACKAGE}"))
    age_lists(local)
    releases = await toolchains.releases(PRODUCT)
    assert releases[-1].version == "2.0.0"
    folder = await toolchains.ensure(releases[0])

    await channel.server.close()
    age_lists(local)
    offline = Toolchains(local)
    assert await offline.releases(PRODUCT) == releases
    assert await offline.ensure(releases[0]) == folder
    with pytest.raises(Fault, match="could not download"):
        await offline.ensure(releases[1])


async def test_pruning_spares_what_a_cell_holds(local):
    toolchains = Toolchains(local)
    release = (await toolchains.releases(PRODUCT))[0]
    folder = await toolchains.ensure(release)
    async with toolchains.holding([release]):
        assert not toolchains.tools.remove(folder.name)
    assert [item.name for item in toolchains.tools.items()] == [folder.name]
    assert toolchains.tools.remove(folder.name) and not folder.exists()


def versions(releases):
    return [release.version for release in releases]


async def test_terraform_that_cells_cannot_drive_is_not_listed(local, channel):
    for version in ("0.9.3", "0.10.8", "0.11.0", "1.0.0", "1.1.0rc1"):
        channel.publish(version, package="terraform")
    assert versions(await Toolchains(local).releases(TERRAFORM)) == ["0.11.0", "1.0.0"]


async def test_etcd_stays_when_the_channel_gains_a_release_or_a_build(local, channel):
    toolchains = Toolchains(local)
    for version in ("3.3.15", "3.5.1", "3.10.0"):
        channel.publish(version, package="etcd")
    assert versions(await toolchains.list_afresh(ETCD)) == ["3.5.1"]
    channel.publish("3.4.16", b"first", "etcd", "ha8f183a_0")
    [pinned] = await toolchains.list_afresh(ETCD)
    assert pinned.version == "3.4.16"
    channel.publish("3.4.16", b"second", "etcd", "h0000000_0")
    channel.publish("3.4.16", b"third", "etcd", "ha8f183a_1", 1)
    assert await toolchains.list_afresh(ETCD) == [pinned]


async def test_named_releases_limit_one_command_and_not_the_saved_list(local, channel):
    limited = Toolchains(dataclasses.replace(local, releases=read_release_lists(f"{PRODUCT}: 1.9.0 7.0.0")))
    for listing in (limited.list_afresh, limited.releases):
        assert versions(await listing(PRODUCT)) == ["1.9.0"]
    await channel.server.close()
    assert versions(await Toolchains(local).releases(PRODUCT)) == ["1.9.0", "1.10.0"]


def test_named_releases_are_read_as_people_write_them(monkeypatch, tmp_path):
    text = "\ufeff# frozen\r\nTerraform: 1.9.8, v1.10.0  # ours\r\n\t1.5.7\r\nAcme/Widget 1.0.0"
    (tmp_path / "releases").write_bytes(text.encode())
    monkeypatch.delenv("TFBISECT_RELEASES")
    monkeypatch.setenv("TFBISECT_RELEASES_FILE", str(tmp_path / "releases"))
    assert Settings.from_environment().releases == {
        TERRAFORM: {"1.5.7", "1.9.8", "1.10.0"},
        PRODUCT: {"1.0.0"},
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("terraform: 1.9", "has '1.9'"),
        ("random: 3.5.1", "has 'random'"),
        ("1.9.8", "has '1.9.8'"),
        ("terraform:\nopentofu: 1.9.1", "no version of terraform"),
    ],
)
def test_a_mistake_in_the_named_releases_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        read_release_lists(text)
