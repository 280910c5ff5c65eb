"""Real builds of small programs, in both sandboxes. Their modules come from a proxy in a folder."""

import asyncio
import base64
import hashlib
import subprocess
import zipfile
from contextlib import ExitStack
from dataclasses import replace

import pytest

from bisect_service.commits.compiled import content_digest
from bisect_service.domain.errors import Fault
from bisect_service.domain.experiment import COMMIT_SCHEME, Release
from bisect_service.sizes import GB, MB
from tests import toy_history as toy
from tests.workers.lab import eventually, open_lab
from workers.agent.protocol import BUILD_CACHE, BUILD_FOLDERS, MODULES, SOURCE
from workers.source import go
from workers.source.chains import compiled_blobs
from workers.source.go import DoesNotBuild
from workers.source.repository import Repository
from workers.toolchains.cache import Toolchains
from workers.toolchains.disk import size_of


@pytest.fixture
def history(tmp_path):
    history = toy.History(tmp_path / "repository")
    history.begin()
    return history


@pytest.fixture
async def builder(sandboxed_settings, build_cache, history):
    repositories = {toy.PROVIDER: str(history.folder)}
    async with open_lab(replace(sandboxed_settings, cache=build_cache, repositories=repositories)) as lab:
        yield lab


async def build(lab, history, files=None):
    """Commits the files, and returns the program that is built of that commit."""
    commit = history.commit("Change", files)
    content = content_digest(await compiled_blobs(Repository(history.folder), commit))
    return await lab.runner.build(Release(toy.PROVIDER, "1.0.0", content, COMMIT_SCHEME + commit))


class Library:
    """A module that no other test has, since the tests share Go's cache of modules."""

    def __init__(self, proxy):
        self.path = f"example.com/m{hashlib.sha256(bytes(proxy)).hexdigest()[:8]}"
        self.folder = proxy / self.path / "@v"
        self.folder.mkdir(parents=True)

    def publish(self, word):
        """Puts the module on the proxy, and returns the files of a program that prints its word."""
        go_mod = f"module {self.path}\n"
        own = {"go.mod": go_mod, "a.go": f'package a\n\nconst Word = "{word}"\n'}
        files = {f"{self.path}@v1.0.0/{name}": text for name, text in own.items()}
        (self.folder / "v1.0.0.info").write_text('{"Version": "v1.0.0"}')
        (self.folder / "v1.0.0.mod").write_text(go_mod)
        with zipfile.ZipFile(self.folder / "v1.0.0.zip", "w") as archive:
            for name, text in files.items():
                archive.writestr(name, text)
        sums = {"v1.0.0": sum_of(files), "v1.0.0/go.mod": sum_of({"go.mod": go_mod})}
        return {
            "go.mod": f"{toy.GO_MOD}\nrequire {self.path} v1.0.0\n",
            "go.sum": "".join(f"{self.path} {version} {digest}\n" for version, digest in sums.items()),
            "main.go": f'package main\n\nimport a "{self.path}"\n\nfunc main() {{ print(a.Word) }}\n',
        }


def sum_of(files):
    lines = (f"{hashlib.sha256(files[name].encode()).hexdigest()}  {name}\n" for name in sorted(files))
    return "h1:" + base64.b64encode(hashlib.sha256("".join(lines).encode()).digest()).decode()


@pytest.fixture
def library(tmp_path, monkeypatch):
    monkeypatch.setenv("GOPROXY", (tmp_path / "proxy").as_uri())
    return Library(tmp_path / "proxy")


def printed_by(program):
    return subprocess.run([program], capture_output=True, text=True, check=True).stderr


async def test_a_module_is_used_only_if_go_sum_vouches_for_it(builder, history, library):
    files = library.publish("genuine")
    library.publish("altered")
    with pytest.raises(Fault, match="checksum mismatch") as refused:
        await build(builder, history, files)
    assert not isinstance(refused.value, DoesNotBuild)  # which is stored, and would outlast the proxy's cure
    library.publish("genuine")
    assert printed_by(await build(builder, history)) == "genuine"
    with pytest.raises(DoesNotBuild, match=r"missing go\.sum entry"):
        await build(builder, history, {"go.sum": None})


async def test_a_module_that_cannot_be_fetched_is_not_the_commits_fault(builder, history, library):
    files = library.publish("word")
    (library.folder / "v1.0.0.zip").unlink()
    with pytest.raises(Fault, match="its modules could not be fetched") as refused:
        await build(builder, history, files)
    assert not isinstance(refused.value, DoesNotBuild) and "proxy" not in refused.value.in_public
    vendored = {
        "vendor/modules.txt": f"# {library.path} v1.0.0\n## explicit\n{library.path}\n",
        f"vendor/{library.path}/a.go": 'package a\n\nconst Word = "vendored"\n',
    }
    assert printed_by(await build(builder, history, vendored)) == "vendored"


@pytest.mark.parametrize(
    ("files", "error"),
    [
        (toy.DOES_NOT_BUILD, r"^\./unfinished\.go:3:18: undefined: missing$"),
        ({"go.mod": toy.GO_MOD + "nonsense\n"}, "unknown directive: nonsense"),
        ({"go.mod": None}, "it has no go.mod"),
        ({"main.go": "package library\n", "release.go": None}, "requires exactly one main package"),
    ],
)
async def test_a_commit_that_does_not_build_says_why(builder, history, files, error):
    with pytest.raises(DoesNotBuild, match=error):
        await build(builder, history, files)


async def test_no_repro_reaches_the_caches_of_go(builder, history, build_cache):
    await build(builder, history)
    caches = build_cache / "source"
    before = size_of(caches)
    script = f"""
        for folder in {" ".join(BUILD_FOLDERS)} {caches}/go-build/cache {caches}/go-modules/cache; do
            ls -A $folder 2>/dev/null
            touch $folder/written 2>/dev/null && echo wrote to $folder
        done
        for folder in /tools/go-*/go /tools/*-build-*; do
            touch $folder/written 2>/dev/null && echo wrote to $folder
        done
        grep -e go-build -e go-modules /proc/self/mountinfo
        echo looked
    """
    assert await builder.script(script, versions={"terraform": "1.5.7"}) == ["looked"]
    assert size_of(caches) == before > 0


async def test_a_build_has_no_network_and_cannot_change_its_source_or_modules(builder, history, monkeypatch):
    script = f"""
        for folder in {SOURCE} {MODULES} {BUILD_CACHE}; do
            test -w $folder && echo writes $folder
        done
        grep -v ^Iface /proc/net/route
        exit 1
    """
    monkeypatch.setattr(go, "build_command", lambda *_: (["/bin/sh", "-c", script], {}))
    with pytest.raises(DoesNotBuild, match=f"^writes {BUILD_CACHE}$"):
        await build(builder, history)


async def test_what_a_stopped_build_wrote_can_be_removed_by_another_user(builder, history, build_cache):
    """Under Docker the sandbox's user is not the host's, who need not be root."""

    def is_open_to_all():
        folders = [*build_cache.glob("staging/*/*/scratch/output/go-build*/")]
        return folders and all(folder.stat().st_mode & 0o777 == 0o777 for folder in folders)

    building = asyncio.create_task(build(builder, history, toy.SLOW_TO_BUILD))
    await eventually(lambda: is_open_to_all() or building.done())
    assert building.cancel()
    await asyncio.wait([building])
    assert not [*build_cache.glob("staging/*"), *build_cache.glob("tools/*-build-*")]
    shared = (build_cache / "source/go-build/cache").rglob("*/")
    assert {folder.stat().st_mode & 0o777 for folder in shared} == {0o777}


async def test_builds_and_the_caches_of_go_count_towards_the_limit(builder, history, build_cache):
    program = await build(builder, history)
    usage = builder.toolchains.space.usage()
    sizes = {item.name: item.bytes for _, item in usage.items}
    assert min(sizes[program.parent.name], sizes["go-build"]) > MB // 2 and "go-modules" in sizes

    # With all else in use, the room that one more build needs is there only once this one has gone.
    limit = usage.bytes + GB // 2 - sizes[program.parent.name] // 2
    toolchains = Toolchains(builder.settings)
    with ExitStack() as held:
        for part, item in toolchains.space.usage().items:
            if item.name != program.parent.name:
                held.enter_context(part.hold(item.name))
        async with open_lab(replace(builder.settings, cache_limit=limit)) as tight:
            later = await build(tight, history, toy.handing_over_to(toy.BAD))
        assert later.exists() and not program.exists()
        async with open_lab(replace(builder.settings, cache_limit=usage.bytes)) as tighter:
            with pytest.raises(Fault, match="raise TFBISECT_CACHE_LIMIT") as refused:
                await build(tighter, history, toy.handing_over_to(toy.GOOD))
    assert not isinstance(refused.value, DoesNotBuild)
