"""Whole jobs on a channel that the test controls: a release appears, a download is cut, a disk fills."""

import asyncio
import json
import os
import shutil
import subprocess
import tarfile
import threading
from functools import partial
from hashlib import sha256
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from bisect_service.resources import example_folder
from tests.service.conftest import PROGRAM
from workers.toolchains.cache import Toolchains

RANDOM = "hashicorp/random"
SHUFFLE = "example:random-shuffle-zero-results"


def real(settings, product, *versions):
    """Each release, and its folder in the user's cache."""

    async def fetch():
        toolchains = Toolchains(settings)
        await asyncio.gather(toolchains.runtime(), toolchains.bubblewrap())
        releases = [each for each in await toolchains.releases(product) if each.version in versions]
        return {each: await toolchains.ensure(each) for each in releases}

    return asyncio.run(fetch())


class Channel(ThreadingHTTPServer):
    """Lists real releases under their real digests, so that a warm cache serves them."""

    def __init__(self, folder):
        self.folder, self.packages, self.cuts = folder, {}, 0
        super().__init__(("127.0.0.1", 0), partial(Handler, directory=folder))
        self.url = f"http://127.0.0.1:{self.server_port}"
        for platform in ("linux-64", "noarch"):
            (folder / platform).mkdir(parents=True)

    def publish(self, release, digest=None):
        name = {"kubernetes": "kubernetes-server"}.get(release.product, release.product)
        name = f"terraform-provider-{name.split('/')[1]}" if "/" in name else name
        record = {"name": name, "version": release.version, "build": "0", "build_number": 0, "depends": []}
        file = f"{name}-{release.version}-0.tar.bz2"
        self.packages[file] = record | {
            "sha256": digest(self.folder / "linux-64" / file) if digest else release.sha256
        }
        (self.folder / "linux-64/repodata.json").write_text(json.dumps({"packages": self.packages}))

    def publish_with_package(self, release, programs):
        def build(path):
            with tarfile.open(path, "w:bz2", compresslevel=1) as archive:
                archive.add(programs, "bin")
            return sha256(path.read_bytes()).hexdigest()

        self.publish(release, build)


class Handler(SimpleHTTPRequestHandler):
    def send_head(self):
        del self.headers["If-Modified-Since"]  # whole seconds are too coarse
        return super().send_head()

    def copyfile(self, source, destination):
        if self.path.endswith(".tar.bz2") and self.server.cuts:
            self.server.cuts -= 1
            destination.write(source.read(100_000))
        else:
            super().copyfile(source, destination)

    def log_message(self, *_):
        pass


@pytest.fixture
def channel(tmp_path, site):
    with Channel(tmp_path / "channel") as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        site.settings |= {"channel": server.url, "sandbox": "bubblewrap", "slots": 2}
        yield server
        server.shutdown()


def test_a_release_revealed_between_two_nights(site, channel, machine_settings):
    spec = (example_folder("unknown-exec-block") / "repro.yaml").read_text()
    providers = real(machine_settings, "hashicorp/kubernetes", "2.24.0", "2.32.0", "2.33.0", "2.34.0")
    *earlier, fix = providers
    folder = shutil.copytree(example_folder("unknown-exec-block"), site.folder / "repro")
    reported = "reported: {terraform: 1.9.8, providers: {hashicorp/kubernetes: 2.32.0}}\n"
    (folder / "repro.yaml").write_text(reported + spec[spec.index("symptom") :])
    for release in (*real(machine_settings, "terraform", "1.9.8"), *earlier):
        channel.publish(release)
    _, url = site.start("serve", "--port", "0")
    watch = site.command("nightly", "add", folder, "--server", url)
    assert site.command("nightly", "add", folder) == watch
    assert site.command("nightly", "run")["nights"][0]["changes"] == []
    channel.publish(fix)
    (night,) = site.command("nightly", "run", watch["id"], "--server", url)["nights"]
    assert [change["text"] for change in night["changes"]] == ["hashicorp/kubernetes: fixed in 2.34.0."]
    assert [each["id"] for each in site.command("nightly", "list", "--server", url)["watches"]] == [
        watch["id"]
    ]
    site.command("nightly", "remove", watch["id"], "--server", url)
    assert site.command("nightly", "list") == {"watches": []}


def test_a_release_that_would_break_an_upgrade_appears_between_two_nights(site, channel, machine_settings):
    *earlier, breaking = real(machine_settings, RANDOM, "3.1.0", "3.4.1")
    for release in (*real(machine_settings, "terraform", "1.9.8"), *earlier):
        channel.publish(release)
    folder = site.folder / "prod"
    folder.mkdir()
    # 3.4.1 takes a null keeper that an older release left out of the state for a change.
    (folder / "main.tf").write_text('resource "random_pet" "a" { keepers = { a = null } }\n')
    _, url = site.start("serve", "--port", "0")
    asked = ("nightly", "add", folder, "--upgrade", "--from", "random=3.1.0")
    assert site.command(*asked, "--server", url) == site.command(*asked)
    (night,) = site.command("nightly", "run")["nights"]
    assert (night["state"], night["changes"], night["folder"]) == ("done", [], "prod")
    channel.publish(breaking)
    (night,) = site.command("nightly", "run", "--server", url)["nights"]
    assert [(each["kind"], each["component"], each["version"]) for each in night["changes"]] == [
        ("broken", RANDOM, "3.4.1")
    ]
    assert night["changes"][0]["headline"].startswith("random_pet.a is replaced")


@pytest.fixture
def shuffle(site, channel, machine_settings):
    """A repro whose provider has to be downloaded. Returns where that is then cached."""
    ((terraform, _),) = real(machine_settings, "terraform", "1.9.8").items()
    ((provider, programs),) = real(machine_settings, RANDOM, "3.5.1").items()
    channel.publish(terraform)
    channel.publish_with_package(provider, programs)
    (site.folder / "main.tf").write_text('resource "random_pet" "a" {}\n')
    repro = site.folder / "repro"
    repro.mkdir()
    (site.folder / "main.tf").rename(repro / "main.tf")
    digest = channel.packages["terraform-provider-random-3.5.1-0.tar.bz2"]["sha256"]
    cached = machine_settings.cache / "tools" / f"hashicorp-random-3.5.1-{digest[:12]}"
    yield repro, cached
    shutil.rmtree(cached, ignore_errors=True)


def test_a_cut_download_then_a_corrupt_binary(site, channel, shuffle):
    repro, cached = shuffle
    (package,) = channel.folder.glob("linux-64/*.tar.bz2")
    whole = package.read_bytes()
    package.write_bytes(whole[:100_000])
    cell = site.command("run", repro, status=3)
    assert cell["verdict"] is None and "could not download hashicorp/random" in cell["fault"]
    assert not cached.exists() and not list((cached.parents[1] / "staging").glob(cached.name))
    package.write_bytes(whole)
    channel.cuts = 1
    assert site.command("run", repro)["verdict"] == "good"
    (program,) = cached.glob("terraform-provider-*")
    with program.open("r+b") as file:
        file.write(b"\0" * 100)
    assert site.command("run", repro, "--fresh")["verdict"] == "good"


@pytest.mark.skipif(os.geteuid() != 0, reason="mounting a small disk needs root")
def test_a_full_disk_is_named_and_leaves_nothing(site, shuffle):
    repro, cached = shuffle
    staging = cached.parents[1] / "staging"
    mount = f'mount -t tmpfs -o size=1m none "{staging}" && "$@"; ls -A "{staging}" >&2'
    command = ["unshare", "--mount", "sh", "-c", mount, "sh", PROGRAM, "run", repro, "--json"]
    ran = subprocess.run(command, env=site.environment(), capture_output=True, text=True)
    cell = json.loads(ran.stdout)
    assert cell["verdict"] is None and "the cache's disk is too full" in cell["fault"]
    assert cached.name not in ran.stderr and not cached.exists()
    assert site.command("run", repro)["verdict"] == "good"


def test_a_local_build_against_a_folder_of_repros(site, machine_settings):
    site.settings |= {"slots": 2}
    for name in ("random-null-keeper-upgrade", "random-shuffle-zero-results", "count-refers-to-own-instance"):
        shutil.copytree(example_folder(name), site.folder / "repros" / name)
    broken = site.command("run", SHUFFLE)["providers"][RANDOM]
    (build,) = next(iter(real(machine_settings, RANDOM, broken).values())).glob("terraform-provider-*")
    result = site.command("verify", site.folder / "repros", "--provider-binary", build, "--check", status=1)
    effects = {row["repro"]: row["effect"] for row in result["repros"]}
    assert (effects["count-refers-to-own-instance"], effects["random-shuffle-zero-results"]) == (
        "skipped",
        "broken",
    )
    label = f"local-{sha256(build.read_bytes()).hexdigest()[:8]}"
    axis = site.command("bisect", SHUFFLE, "--axis", "provider", "--provider-binary", build)["axes"][
        "provider"
    ]
    assert (axis["releases"][-1]["version"], axis["releases"][-1]["verdict"]) == (label, "bad")
    refused = site.command("run", SHUFFLE, "--provider-binary", build, "--server", "127.0.0.1:1", status=2)
    assert "takes no binaries" in refused["error"]["message"]
