"""A watch on a real service builds a real history's default branch."""

import json

from tests import toy_history as toy


def test_a_night_names_the_commit_that_broke_main_and_never_the_repository(site, build_cache, tmp_path):
    history, repro = toy.History(tmp_path / "operators-own"), tmp_path / "repro"
    history.begin()
    broke = history.commit("Move to the framework (#12)", toy.handing_over_to(toy.BAD))
    history.commit("Explain the move", {"docs/shuffle.md": "It shuffles.\n"})
    repro.mkdir()
    for name, text in toy.REPRO.items():
        (repro / name).write_text(text.replace(toy.BAD, toy.GOOD))
    site.settings |= {
        "cache": build_cache,
        "releases": toy.RELEASES.partition(f" {toy.BAD}")[0],
    }
    _, url = site.start("serve", "--port", "0", repositories=f"{toy.PROVIDER}={history.folder}")
    assert site.command("nightly", "add", repro, "--commits", "--server", url)["commits"]

    [night] = site.command("nightly", "run", "--server", url)["nights"]
    [change] = night["changes"]
    assert (change["kind"], change["branch"]["edge"]["commit"]) == ("broken", broke)

    history.folder.rename(tmp_path / "gone")
    [night] = site.command("nightly", "run", "--server", url)["nights"]
    assert night["changes"] == [] and "git could not read the repository" in night["summary"]
    assert "operators-own" not in json.dumps(night)
    assert "operators-own" in (tmp_path / "log").read_text()
