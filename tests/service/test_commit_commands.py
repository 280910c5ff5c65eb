"""`bisect --git`, `verify --git` and `--commits`, with real builds of the toy history."""

import json
import os
import signal
import subprocess

import pytest

from tests import toy_history as toy
from tests.service.conftest import PROGRAM, eventually, expire_leases


@pytest.fixture
def history(tmp_path):
    """Its owner is in the middle of some work, none of which builds."""
    history = toy.ToyHistory(tmp_path / "repository")
    (history.folder / "staged.go").write_text("staged")
    history.git("add", "staged.go")
    (history.folder / "main.go").write_text("edited")
    (history.folder / "untracked.go").write_text("untracked")
    return history


@pytest.fixture
def repro(tmp_path):
    folder = tmp_path / "repros/shuffle"
    folder.mkdir(parents=True)
    for name, text in toy.REPRO.items():
        (folder / name).write_text(text)
    return folder


@pytest.fixture
def site(site, build_cache):
    site.settings |= {"cache": build_cache, "releases": toy.RELEASES, "slots": 2}
    return site


def commits_of(result):
    return result["axes"]["provider"]["commits"]


def is_compiling(cache):
    return any(cache.glob("staging/*/*/scratch/output/go-build*"))


def start(site, *arguments, **settings):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, "process_group": 0}
    return subprocess.Popen([PROGRAM, *arguments], env=site.environment(**settings), **options)


def test_a_path_gives_both_commits_and_is_left_untouched(site, sandbox, history, repro, build_cache):
    before = history.snapshot()
    result = site.command("bisect", repro, "--axis", "provider", "--git", history.folder, sandbox=sandbox)
    broke, fixed = commits_of(result)["broke"], commits_of(result)["fixed"]
    assert (broke["commit"], broke["pull_request"], broke["released_in"]) == (history.broke, 12, toy.BAD)
    assert (fixed["commit"], fixed["pull_request"], fixed["released_in"]) == (history.fixed, 20, "3.6.1")
    assert fixed["files"] == ["release.go", "docs/shuffle.md"]
    # Nine commits compile three programs, and one more does not build.
    assert len([*build_cache.glob("tools/*-build-*")]) <= 3
    assert history.snapshot() == before


def test_an_address_gives_a_fix_that_is_in_no_release(site, repro, tmp_path):
    history = toy.History(tmp_path / "repository")
    history.begin()
    unfinished = history.commit("Begin the move", toy.DOES_NOT_BUILD)
    moved = history.commit("Move", toy.BUILDS_AGAIN | toy.handing_over_to(toy.BAD), tag=f"v{toy.BAD}")
    fix = history.commit("Mend it", toy.handing_over_to(toy.GOOD))
    history.commit("Explain it", {"README.md": "It is mended.\n"})
    arguments = ("bisect", repro, "--axis", "provider", "--git", history.folder.as_uri())
    with start(site, *arguments, releases=toy.RELEASES.removesuffix(" 3.6.1")) as process:
        output, errors = process.communicate(timeout=600)
    assert process.returncode == 0, errors
    assert "Building commit" in errors and "Fetching the repository file://" in errors
    said = " ".join(output.split())
    assert f"The commit that broke it is one of {unfinished[:9]}, {moved[:9]};" in said
    assert "it does not build: ./unfinished.go:3:18: undefined: missing" in said
    assert f'Fixed on main by {fix[:9]} "Mend it", in no release yet.' in said


@pytest.mark.parametrize("command", ["bisect", "verify"])
def test_ctrl_c_during_a_build_leaves_nothing_behind(site, sandbox, repro, build_cache, tmp_path, command):
    history = toy.History(tmp_path / "repository")
    history.begin(toy.BAD)
    history.commit("Grow", toy.SLOW_TO_BUILD)
    before = history.snapshot()
    only = {"sandbox": sandbox, "releases": toy.RELEASES.replace(f"{toy.GOOD} {toy.BAD} 3.6.1", toy.BAD)}
    with start(site, command, repro, "--git", history.folder, **only) as process:
        eventually(lambda: is_compiling(build_cache) or process.poll() is not None)
        os.killpg(process.pid, signal.SIGINT)  # as a terminal does
        _, errors = process.communicate(timeout=60)
    assert (process.returncode, errors.splitlines()[-1]) == (130, "tfbisect: interrupted")
    assert history.snapshot() == before
    assert not [path for left in ("staging/*", "sandbox/running/*") for path in build_cache.glob(left)]


def test_verify_fails_a_commit_that_breaks_a_repro(site, sandbox, history, repro):
    def verify(status):
        before = history.snapshot()
        arguments = ("verify", repro.parent, "--git", history.folder, "--check")
        answer = site.command(*arguments, status=status, sandbox=sandbox)
        assert history.snapshot() == before
        return answer

    assert verify(0)["summary"] == "1 still good"
    history.git("checkout", "-qf", history.broke)
    assert verify(1)["summary"] == "1 broken"
    history.git("checkout", "-qf", history.broken_build)
    assert f"commit {history.broken_build[:9]} does not build" in verify(2)["error"]["message"]


def test_a_service_that_is_killed_during_a_build_goes_on_to_the_commits(
    site, sandbox, history, repro, build_cache, unused_tcp_port
):
    before = history.snapshot()
    serve = ("serve", "--port", str(unused_tcp_port))
    own = {"sandbox": sandbox, "repositories": f"{toy.PROVIDER}={history.folder}"}
    killed, url = site.start(*serve, **own)
    with start(site, "bisect", repro, "--axis", "provider", "--commits", "--server", url, "--json") as asking:
        eventually(lambda: any(build_cache.glob("staging/*-build-*/*/scratch/source")))
        killed.kill()
        killed.wait()
        expire_leases(f"sqlite+aiosqlite:///{site.settings['home']}/tfbisect.db")
        site.start(*serve, **own)
        output, errors = asking.communicate(timeout=600)
    assert asking.returncode == 0, errors
    broke, fixed = (commits_of(json.loads(output))[edge] for edge in ("broke", "fixed"))
    assert (broke["commit"], fixed["commit"]) == (history.broke, history.fixed)
    assert {each["commit"] for each in broke["skipped"] + fixed["skipped"]} <= {history.broken_build}
    assert str(history.folder) not in output + errors
    assert not [*build_cache.glob("staging/*")]
    assert history.snapshot() == before


def test_prune_removes_clones_and_the_caches_of_go(site, tmp_path):
    names = ["clone-0123456789abcdef", "go-build"]
    for name in names:
        (tmp_path / "own/source" / name).mkdir(parents=True)
    assert site.command("cache", "prune", "--all", cache=tmp_path / "own")["removed"] == names
    assert not [*tmp_path.glob("own/source/*")]
