"""Whole jobs that go on from releases to commits, on scripted histories. The bug is reported on 3.15.0."""

import random
import re

import pytest

from bisect_service.cli.progress import Progress
from bisect_service.cli.render import echo_answer
from bisect_service.domain.operations import BuildCommit, FindRelease, ListCommits
from bisect_service.pages.site import Site
from bisect_service.report.commits import guesses_so_far
from bisect_service.report.markdown import as_markdown
from tests.commits.scripted_history import ScriptedHistory
from tests.scripted import repro_files

pytestmark = pytest.mark.engines("sqlite")


@pytest.fixture
def history():
    return starting_good()


def starting_good():
    history = ScriptedHistory()
    history.add("good")
    history.release("3.14.0")
    return history


async def broke(history, database, behaviour="bad"):
    """Releases the head as the reported version, and gives the edge before it and the summary."""
    history.release("3.15.0", behaviour)
    result = await history.bisect(database)
    return result["axes"]["provider"]["commits"]["broke"], result["summary"]


def named(edge):
    return edge["state"], edge["commit"], edge["parent"]


async def test_both_edges_are_narrowed_to_a_commit_and_its_pull_request(history, database):
    *_, before = history.extend("good good good")
    culprit = history.add("bad", "Rewrite it (#7)")
    history.extend("bad bad")
    history.release("3.15.0")
    *_, last_bad = history.extend("bad bad")
    fix = history.add("good", "Mend it")
    history.extend("good")
    history.release("3.16.0")
    result = await history.bisect(database)
    commits = result["axes"]["provider"]["commits"]
    assert named(commits["broke"]) == ("found", culprit, before)
    assert named(commits["fixed"]) == ("found", fix, last_bad)
    assert [commits[edge]["released_in"] for edge in ("broke", "fixed")] == ["3.15.0", "3.16.0"]
    assert [commits[edge]["pull_request"] for edge in ("broke", "fixed")] == [7, None]
    assert commits["broke"]["pull_request_url"].endswith("/hashicorp/terraform-provider-random/pull/7")
    assert result["summary"].endswith(
        f'Broken by {culprit[:9]} "Rewrite it (#7)". Fixed by {fix[:9]} "Mend it".'
    )
    assert commits["head"] is None


async def test_commits_that_compile_nothing_new_are_neither_built_nor_blamed(history, database):
    docs = history.extend("docs docs docs")
    culprit = history.add("bad")
    history.extend("docs docs")
    edge, _ = await broke(history, database)
    assert named(edge) == ("found", culprit, docs[-1])
    assert (edge["builds"], edge["commits"]) == (2, 6)
    assert set(history.built) - {history.head} == {history.tags["3.14.0"], culprit}


async def test_the_search_goes_into_a_merge_and_into_a_merge_within_that(history, database):
    main = history.add("good")
    outer = history.add("good", on=history.tags["3.14.0"])
    before, culprit, inner = history.extend("good bad bad")
    branch = history.add("bad", "Merge branch 'inner'", on=outer, merging=inner)
    history.add("bad", "Merge pull request #12 from a/outer", on=main, merging=branch)
    edge, summary = await broke(history, database)
    assert (*named(edge), edge["pull_request"]) == ("found", culprit, before, 12)
    assert f'Broken by {culprit[:9]} "Change" (#12).' in summary


@pytest.mark.parametrize("on_branch", ["good good", "docs"])
async def test_a_merge_is_the_culprit_if_its_branch_is_good_alone(history, database, on_branch):
    *_, branch = history.extend(on_branch)
    main = history.add("good", on=history.tags["3.14.0"])
    merge = history.add("bad", "Merge pull request #12 from a/b", merging=branch)
    edge, _ = await broke(history, database)
    assert (*named(edge), edge["pull_request"]) == ("found", merge, main, 12)


@pytest.mark.parametrize(
    ("on_branch", "hidden"), [("broken broken", [0, 1, "merge"]), ("broken bad bad", [0, 1])]
)
async def test_a_branch_that_does_not_build_hides_its_culprit(history, database, on_branch, hidden):
    ids = dict(enumerate(history.extend(on_branch)))
    ids["merge"] = history.add(
        "bad", "Merge pull request #3", on=history.tags["3.14.0"], merging=history.head
    )
    edge, _ = await broke(history, database)
    assert (edge["commit"], edge["candidates"]) == (None, [ids[each] for each in hidden])
    assert edge["pull_request"] == 3


async def test_a_merge_stays_a_candidate_if_its_branch_may_have_been_bad_from_the_start(database):
    history = ScriptedHistory()
    root, main = history.extend("broken good")
    history.release("3.14.0")
    branch = history.add("bad", on=root)
    merge = history.add("bad", on=main, merging=branch)
    edge, _ = await broke(history, database)
    assert edge["candidates"] == [branch, merge]


async def test_many_suspects_that_do_not_build_do_not_end_the_search(database):
    history = ScriptedHistory()
    root, _ = history.extend("good good")
    history.release("3.14.0")
    for _ in range(6):
        history.add("broken", weight=1000)
    main = history.add("good")
    culprit = history.add("bad", on=root)
    history.add("bad", on=main, merging=culprit)
    edge, _ = await broke(history, database)
    assert len(edge["skipped"]) >= 5
    assert named(edge) == ("found", culprit, root)


async def test_tags_may_be_on_branches_of_their_own(database):
    history = ScriptedHistory()
    fork, *_ = history.extend("good good good")
    history.release("3.14.0")
    before = history.add("good", on=fork)
    culprit, _ = history.extend("bad bad")
    edge, _ = await broke(history, database)
    assert (*named(edge), edge["only_in_older"]) == ("found", culprit, before, False)


async def test_a_fix_that_only_the_older_branch_has_is_named_as_lacking(database):
    history = ScriptedHistory()
    fork, before = history.extend("bad bad")
    fix = history.add("good", "Mend it")
    history.extend("docs good")
    history.release("3.14.0")
    history.add("bad", on=fork)
    edge, summary = await broke(history, database)
    assert (*named(edge), edge["only_in_older"]) == ("found", fix, before, True)
    assert f'Broken by the lack of {fix[:9]} "Mend it", which only the older' in summary


@pytest.mark.parametrize("subject", ["Mend it (#5) (#6)", "backport of commit {}"])
async def test_a_backport_is_not_said_to_be_lacking_from_the_branch_that_it_came_from(database, subject):
    history = ScriptedHistory()
    fork = history.add("bad")
    before = history.add("good", "Mend it (#5)")
    culprit = history.add("bad")
    history.add("good", subject.format(before), on=fork, weight=1000)
    history.release("3.14.0")
    history.head = culprit
    edge, _ = await broke(history, database)
    assert (*named(edge), edge["only_in_older"]) == ("found", culprit, before, False)


@pytest.mark.parametrize(
    ("behaviour", "why"),
    [
        ("broken", "it does not build: undefined: missing"),
        ("fault", "it could not be built: the disk is full"),
        ("other", "it fails in another way: Something else"),
    ],
)
async def test_a_commit_with_no_verdict_is_stepped_over(history, database, behaviour, why):
    skipped = history.add(behaviour, weight=100)
    before, culprit = history.extend("good bad")
    edge, _ = await broke(history, database)
    assert named(edge) == ("found", culprit, before)
    assert edge["skipped"] == [{"commit": skipped, "subject": "Change", "why": why}]


async def test_the_next_job_builds_again_only_what_failed_through_no_fault_of_its_own(history, database):
    history.extend("good broken")
    unlucky, _ = history.extend("fault bad")
    history.release("3.15.0")
    await history.bisect(database, fresh=False)
    history.built.clear()
    history.behaviour[unlucky] = "good"
    result = await history.bisect(database, fresh=False)
    assert named(result["axes"]["provider"]["commits"]["broke"]) == ("found", history.head, unlucky)
    assert history.built == [unlucky]


async def test_commits_that_do_not_build_are_named_where_they_hide_the_culprit(history, database):
    _, first, _, second, third, _ = history.extend("good broken docs broken bad bad")
    edge, summary = await broke(history, database)
    assert (*named(edge), edge["candidates"]) == ("hidden", None, None, [first, second, third])
    assert f"is one of {first[:9]}, {second[:9]}, {third[:9]};" in summary


async def test_a_history_of_which_nothing_builds_is_soon_given_up(database):
    history = ScriptedHistory()
    history.add("broken")
    history.release("3.14.0", "good")
    history.extend("broken " * 40)
    edge, summary = await broke(history, database)
    assert (edge["state"], edge["commit"], edge["candidates"], edge["builds"]) == ("unknown", None, [], 5)
    assert "undefined: missing" in edge["reason"]
    assert summary.endswith(
        f"undefined: missing. No verdict on main, at {history.head[:9]}, "
        "since it does not build: undefined: missing."
    )


@pytest.mark.parametrize(("first", "later"), [("good", "good"), ("bad", "bad"), ("good", "docs")])
async def test_no_commit_is_blamed_if_builds_do_not_differ(database, first, later):
    history = ScriptedHistory()
    history.add(first)
    history.release("3.14.0", "good")
    history.extend(f"{later} " * 4)
    edge, summary = await broke(history, database)
    assert (*named(edge), edge["candidates"]) == ("no-difference", None, None, [])
    assert "Builds from source do not differ where the releases do" in summary
    assert "Fixed on main" not in summary


async def test_a_flaky_repro_is_repeated_on_commits(history, database):
    *_, before = history.extend("good good")
    culprit, *_ = history.extend("bad " * 6)
    turns = iter(range(10_000))
    history.shows_bug = lambda: next(turns) % 4 == 3
    edge, _ = await broke(history, database)
    assert named(edge) == ("found", culprit, before)
    assert history.ran.count(before) > 4


async def test_an_unfixed_bug_is_tried_on_the_default_branch(history, database):
    history.add("bad")
    history.release("3.15.0")
    *_, head = history.extend("bad bad bad")
    result = await history.bisect(database)
    commits = result["axes"]["provider"]["commits"]
    assert (commits["fixed"], commits["head"]["verdict"]) == (None, "bad")
    assert result["summary"].endswith(f"Still bad on main, at {head[:9]}.")


async def test_a_fix_that_is_in_no_release_is_found_on_the_default_branch(history, database):
    history.add("bad")
    history.release("3.15.0")
    before, fix, _ = history.extend("bad good good")
    result = await history.bisect(database)
    edge = result["axes"]["provider"]["commits"]["fixed"]
    assert (*named(edge), edge["released_in"]) == ("found", fix, before, None)
    assert result["summary"].endswith(f'Fixed on main by {fix[:9]} "Change", in no release yet.')


async def test_opentofu_is_searched_under_its_own_labels(database):
    history = ScriptedHistory("opentofu")
    history.add("bad")
    history.release("1.9.1")
    before, fix = history.extend("bad good")
    history.release("1.11.5")
    result = await history.bisect(database, files=repro_files(terraform="tofu-1.9.1"))
    edge = result["axes"]["terraform"]["commits"]["fixed"]
    assert (*named(edge), edge["released_in"]) == ("found", fix, before, "tofu-1.11.5")


async def test_a_missing_tag_costs_only_the_commit(history, database):
    history.add("bad")
    del history.tags["3.14.0"]
    edge, summary = await broke(history, database)
    assert (edge["state"], edge["reason"]) == ("unknown", "The repository has no tag v3.14.0.")
    assert summary.startswith("Regression in hashicorp/random")


async def test_a_repository_that_cannot_be_read_costs_only_the_commit(history, database):
    history.add("bad")
    history.failing = ListCommits
    edge, _ = await broke(history, database)
    assert (edge["state"], edge["reason"]) == ("unknown", "The commits could not be listed: git: it is gone")


async def test_a_commit_is_named_even_if_its_release_cannot_be_found(history, database):
    culprit = history.add("bad")
    history.failing = FindRelease
    edge, _ = await broke(history, database)
    assert (edge["commit"], edge["released_in"]) == (culprit, None)


@pytest.mark.parametrize("suspected", [3, 12])
async def test_a_suspect_chooses_the_first_builds_and_never_the_answer(history, database, suspected):
    ids = [history.add("good" if n < 3 else "bad", weight=200 if n == suspected else 1) for n in range(16)]
    edge, _ = await broke(history, database)
    assert named(edge) == ("found", ids[3], ids[2])
    beside_head = [commit for commit in history.built if commit != history.head]
    assert beside_head[0] in (ids[suspected], ids[suspected - 1])
    assert (len(beside_head) == 2) == (suspected == 3)
    shown = next(so_far for work, so_far in history.progress if is_build_of(work, beside_head[0]))
    assert list(guesses_so_far(shown)) == [f'A guess: {ids[suspected][:9]} "Change", since it is so.']


def is_build_of(operation, commit):
    return isinstance(operation, BuildCommit) and operation.release.commit == commit


async def test_a_subject_stays_text(history, database, capsys):
    subject = "\x1b]0;title\x07\x1b[2J\r\x9b1m<img src=x> [a](http://example.com) @team `b` **c**"
    history.add("broken", subject, weight=100)
    history.add("good")
    history.add("bad", subject)
    history.release("3.15.0")
    result = await history.bisect(database)
    assert result["axes"]["provider"]["commits"]["broke"]["subject"] == subject
    echo_answer(result.typed)
    progress = Progress(as_lines=True)
    for _, so_far in history.progress:
        progress.update(so_far)
    printed, markdown = "".join(capsys.readouterr()), as_markdown(result.typed)
    for opening in ("A guess:", "Stepped over", "Broken by"):
        assert re.search(rf"{opening} .*<img src=x> \[a\]\(http://example.com\)", printed)
    assert (printed + markdown).replace("\n", "").replace("\u2060", "").isprintable()
    assert r"\<img src=x" in markdown
    assert not [markup for markup in (" <img", "m<img", "[a](", "@team", "`b`", "**c") if markup in markdown]
    site = Site(database)
    for page in (await site.job(history.job), await site.repro(history.job.repro_id)):
        assert "&lt;img src=x&gt;" in page and "<img src=x" not in page


@pytest.mark.parametrize("seed", range(12))
async def test_a_named_commit_and_its_parent_both_ran_and_differ(database, seed):
    """In these histories the bug comes and goes at random, also within merged branches."""
    chance, history = random.Random(seed), starting_good()

    def grow(count, depth):
        for _ in range(count):
            [behaviour] = chance.choices(["good", "bad", "docs", "broken", "other"], [5, 5, 2, 2, 1])
            if depth and behaviour != "docs" and chance.random() < 0.4:
                main, history.head = history.head, chance.choice(list(history.commits))
                grow(3, depth - 1)
                history.add(behaviour, on=main, merging=history.head)
            else:
                history.add(behaviour, weight=chance.choice([1, 1, 50]))

    grow(8, depth=2)
    history.add("bad")
    edge, _ = await broke(history, database)
    if edge["state"] == "hidden":
        assert edge["skipped"] and edge["candidates"] and edge["commit"] is None
        return
    commit, parent = history.commits[edge["commit"]], history.commits[edge["parent"]]
    assert parent.id == commit.parents[0]
    assert {commit.content, parent.content} <= {history.commits[each].content for each in history.ran}
    assert (history.behaviour_of(parent.id), history.behaviour_of(commit.id)) == ("good", "bad")
