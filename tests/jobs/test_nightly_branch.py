"""A watch that tries the default branch, with a list of commits in place of git and the builds."""

from xml.etree import ElementTree

import pytest

from bisect_service.domain.errors import Fault, InputError
from bisect_service.domain.experiment import digest_of
from bisect_service.domain.operations import BuildCommit, FindRelease, ListCommits
from bisect_service.domain.options import Options
from bisect_service.domain.source import BuildOutcome, Chain, Commit
from bisect_service.jobs import watching
from bisect_service.jobs.advance import advance
from bisect_service.jobs.start import begin
from bisect_service.jobs.submit import check_submission
from bisect_service.pages.site import Site
from bisect_service.report.feed import as_atom, as_message
from bisect_service.report.markdown import as_markdown
from bisect_service.store import jobs, tasks, watches
from tests.scripted import BUG, ScriptedServices, perform, repro_files

pytestmark = pytest.mark.engines("sqlite")
PROVIDER = "hashicorp/random"
CRASH = "Error: Something else"
NO_BUILD = "does not build"


class WithRepository(ScriptedServices):
    repositories = (PROVIDER,)


class Branch:
    """Every release prints `released`, and each commit what it is pushed with. The n-th has the id nnn..."""

    def __init__(self, database, released=None):
        self.database, self.released = database, released
        self.commits, self.printed, self.builds, self.is_reachable = [], {}, 0, True
        self.push(released, "Release")

    def push(self, printed, subject="Tidy"):
        name = str(len(self.commits)) * 40
        parents = tuple(each.id for each in self.commits[-1:])
        self.commits.append(Commit(name, parents, subject, ("main.go",), 1, digest_of(name), "go.mod"))
        self.printed[name] = printed

    async def watch(self, spec="symptom: The bug", provider="latest"):
        submission = check_submission(repro_files(spec), Options("matrix", provider=provider))
        added = await watching.add_watch(
            self.database, submission, "0 3 * * *", WithRepository().releases, commits_in=[PROVIDER]
        )
        self.watch_id = added.id
        return self

    async def night(self):
        """The night's changes. `last` is the night, and `builds` counts those that it asked for."""
        database, self.builds = self.database, 0
        night_id = await watching.run_now(database, self.watch_id, notify=True)
        await begin(database, await jobs.get(database, night_id), WithRepository())
        await self.play(night_id)
        await watching.close_ended(database, notify=True)
        self.last = await watches.night(database, night_id)
        assert self.last.state == "done"
        return [(each.kind, each.text.removeprefix(f"{PROVIDER}: ")) for each in self.last.changes]

    async def play(self, job_id):
        await advance(self.database, job_id)
        while task := await tasks.claim(self.database, 60, job_id):
            await self.perform(task)

    async def perform(self, task):
        if task.operation is None:
            await perform(self.database, task, self.run)
            return
        try:
            await tasks.finish(self.database, task, self.operate(task.operation), None)
        except Fault as fault:
            await tasks.finish(self.database, task, None, str(fault))
        await advance(self.database, task.job_id)

    def run(self, task):
        printed = self.printed.get(task.toolset.providers[0].commit, self.released)
        return printed() if callable(printed) else printed

    def operate(self, operation):
        match operation:
            case ListCommits() if self.is_reachable:
                return Chain(self.commits, branch=None if operation.newer else "main")
            case BuildCommit(release=release):
                self.builds += 1
                return BuildOutcome("undefined: x" if self.printed[release.commit] == NO_BUILD else None)
            case FindRelease():
                return None
        raise Fault("git could not read the repository")


@pytest.mark.engines("sqlite", "postgresql")
async def test_a_break_and_its_end_are_each_announced_once(database):
    branch = await Branch(database).watch()
    assert await branch.night() == []
    assert "Good on main, at 000000000, as in 3.29.0." in branch.last.summary
    branch.push(None)
    branch.push(BUG, "Rework it (#7)")
    branch.push(BUG)
    assert await branch.night() == [
        ("broken", 'Broken on main by 222222222 "Rework it (#7)", in no release yet.')
    ]
    assert (await branch.night(), branch.builds) == ([], 0)
    branch.push(BUG)
    assert (await branch.night(), branch.builds) == ([], 1)
    branch.push(None)
    assert await branch.night() == [("fixed", "Good again on main, at 555555555.")]
    assert await branch.night() == []


async def test_a_fix_that_is_in_no_release_and_its_loss(database):
    branch = await Branch(database, released=BUG).watch()
    branch.push(None, "Mend it")
    branch.push(None)
    assert await branch.night() == [("fixed", 'Fixed on main by 111111111 "Mend it", in no release yet.')]
    assert await branch.night() == []
    branch.push(BUG)
    assert await branch.night() == [("broken", "Bad again on main, at 333333333.")]


@pytest.mark.parametrize("spec", ["symptom: The bug", ""])
async def test_a_failure_that_no_release_has_is_a_break_too(database, spec):
    branch = await Branch(database).watch(spec, provider="3.1.0")
    branch.push(CRASH, "Rework it")
    branch.push(CRASH)
    assert await branch.night() == [("broken", 'Broken on main by 111111111 "Rework it", in no release yet.')]
    check = branch.last.changes[0].branch
    assert (check.release, check.headline) == ("3.29.0", "Something else")


async def test_a_night_with_no_verdict_announces_nothing_and_forgets_nothing(database):
    branch = await Branch(database).watch()
    branch.push(NO_BUILD)
    assert await branch.night() == []
    assert "No verdict on main, at 111111111: it does not build: undefined: x" in branch.last.summary
    branch.push(None)
    branch.push(BUG)
    assert [kind for kind, _ in await branch.night()] == ["broken"]
    branch.is_reachable = False
    assert await branch.night() == []
    assert "No verdict on the default branch" in branch.last.summary
    branch.is_reachable = True
    assert await branch.night() == []


async def test_a_failure_that_does_not_come_again_blames_no_commit(database):
    branch, once = await Branch(database).watch(), iter([CRASH])
    branch.push(lambda: next(once, None))
    assert await branch.night() == []
    assert "it failed in only 1 of " in branch.last.summary


async def test_a_head_that_fails_as_a_build_of_the_release_does_is_no_break(database):
    branch = await Branch(database).watch()
    branch.printed[branch.commits[0].id] = BUG
    branch.push(BUG)
    [(kind, text)] = await branch.night()
    assert kind == "inconclusive" and "no commit is blamed" in text


async def test_a_subject_stays_text_wherever_it_is_shown(database):
    branch = await Branch(database).watch()
    branch.push(BUG, "<!channel> @all [see](x) <b>\x1b[2J (#7)")
    await branch.night()
    night, url = branch.last, "https://github.com/hashicorp/terraform-provider-random/pull/7"
    message = as_message(night, None)
    assert '"&lt;!channel&gt; @\u2060all [see]\u2060(x) &lt;b&gt; (#7)"' in message["text"]
    assert message["text"].endswith(url)
    assert message["night"]["changes"][0]["branch"]["edge"]["commit"] == "1" * 40
    feed = ElementTree.fromstring(as_atom([night], "http://example.com"))
    assert '"<!channel> @all [see](x) <b> (#7)"' in feed.findtext("{*}entry/{*}content")
    site, job = Site(database), await jobs.get(database, night.id)
    for page in (await site.nightly(), await site.job(job), await site.repro(night.repro)):
        assert "&lt;!channel&gt;" in page and "<!channel>" not in page and f'href="{url}"' in page
    assert url in as_markdown(job.result) and "[see](x)" not in as_markdown(job.result)


@pytest.mark.parametrize(
    ("options", "refusal"),
    [(Options("upgrade"), "not of an upgrade"), (Options("matrix", terraform="all"), "of terraform\\.")],
)
async def test_a_watch_that_could_build_nothing_is_refused(database, options, refusal):
    submission = check_submission(repro_files(), options)
    with pytest.raises(InputError, match=refusal):
        await watching.add_watch(
            database, submission, "0 3 * * *", WithRepository().releases, commits_in=[PROVIDER]
        )
