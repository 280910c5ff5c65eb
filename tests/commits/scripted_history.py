"""A history in memory, which answers a job's listings, builds and runs in place of git, Go and a sandbox."""

import hashlib
from dataclasses import replace

from bisect_service.domain.commits import Suspect
from bisect_service.domain.errors import Fault
from bisect_service.domain.operations import BuildCommit, FindRelease, ListCommits
from bisect_service.domain.options import Options
from bisect_service.domain.revisions import revision
from bisect_service.domain.source import BuildOutcome, Chain, Commit
from bisect_service.jobs.advance import advance
from bisect_service.store import jobs, tasks
from tests.scripted import BUG, Played, ScriptedServices, perform, repro_files, start


class ScriptedHistory:
    """Each commit behaves as `good`, `bad`, `other`, `broken` (it does not build) or `fault`."""

    def __init__(self, component="hashicorp/random"):
        self.component = component
        self.commits, self.behaviour, self.tags = {}, {}, {}  # by id, by content, and by version
        self.head = None
        self.releases = {}  # how each release behaves, by its version
        self.built, self.ran = [], []  # ids
        self.shows_bug = lambda: True
        self.failing = ()  # the kinds of operation that meet a fault

    def add(self, behaviour, subject="Change", *, on=None, merging=None, weight=1):
        """Adds a commit after `on`, or after the head. With the behaviour `docs` it compiles nothing new."""
        parents = tuple(filter(None, (on or self.head, merging)))
        self.head = hashlib.sha1(str(len(self.commits)).encode()).hexdigest()
        content = self.commits[parents[0]].content if behaviour == "docs" else self.head
        self.behaviour.setdefault(content, behaviour)
        self.commits[self.head] = Commit(self.head, parents, subject, ("main.go",), 1, content, "", weight)
        return self.head

    def extend(self, behaviours):
        return [self.add(behaviour) for behaviour in behaviours.split()]

    def release(self, version, behaviour=None):
        """Tags the head. The released binary behaves as a build of it does, unless told otherwise."""
        self.tags[version] = self.head
        self.releases[version] = behaviour or self.behaviour_of(self.head)

    def behaviour_of(self, commit):
        return self.behaviour[self.commits[commit].content]

    def operate(self, operation):
        match operation:
            case ListCommits(older=older, newer=newer):
                return self._chain(older, newer)
            case FindRelease(commit=commit):
                having = [version for version, tag in self.tags.items() if self._has(tag, commit)]
                return min(having, key=revision, default=None)
            case BuildCommit(release=release):
                self.built.append(release.commit)
                if self.behaviour[release.sha256] == "fault":
                    raise Fault("the disk is full")
                error = "undefined: missing" if self.behaviour[release.sha256] == "broken" else None
                return BuildOutcome(error)

    def run(self, task):
        behaviour = "bad"
        for release in task.toolset.releases:
            if release.commit:
                self.ran.append(release.commit)
                behaviour = self.behaviour[release.sha256]
            elif release.product == self.component:
                behaviour = self.releases[release.version]
        if behaviour == "other":
            return "Error: Something else"
        return BUG if behaviour == "bad" and self.shows_bug() else None

    def _chain(self, older, newer):
        ends = [self.tags.get(point, point) for point in (older, newer or self.head)]
        if missing := [end for end in ends if end not in self.commits]:
            return Chain(problem=f"The repository has no tag v{missing[0]}.")
        back, forth = map(self._first_parents, ends)
        fork = next(commit for commit in back if commit in forth)
        commits = [*back[: back.index(fork)], *forth[forth.index(fork) :: -1]]
        suspects = [Suspect(commit=c.id, subject=c.subject, why="it is so") for c in commits if c.weight > 1]
        return replace(Chain(commits, back.index(fork), suspects), branch=None if newer else "main")

    def _first_parents(self, commit):
        parents = self.commits[commit].parents
        return [self.commits[commit], *(self._first_parents(parents[0]) if parents else ())]

    def _has(self, commit, ancestor):
        return commit == ancestor or any(self._has(each, ancestor) for each in self.commits[commit].parents)

    async def bisect(self, database, files=None, fresh=True):
        """Plays a whole job, in which the component has only this history's releases."""
        history = self

        class Services(ScriptedServices):
            repositories = (self.component,)

            async def releases(self, product, *arguments, **keywords):
                listed = await super().releases(product, *arguments, **keywords)
                is_own = product == history.component
                return [each for each in listed if not is_own or each.version in history.releases]

        axis = "provider" if "/" in self.component else "terraform"
        options = Options("bisect", axis=(axis,), commits=True, fresh=fresh)
        job_id = await start(database, files or repro_files(), options, Services())
        self.progress = []
        while task := await tasks.claim(database, 60, job_id):
            self.progress.append((task.operation, (await jobs.get(database, job_id)).progress))
            await self._perform(database, task)
        self.job = job = await jobs.get(database, job_id)
        assert job.state == "done", job.error
        return Played(job.result)

    async def _perform(self, database, task):
        if task.operation is None:
            await perform(database, task, self.run)
            return
        try:
            if isinstance(task.operation, self.failing):
                raise Fault("git: it is gone")
            await tasks.finish(database, task, self.operate(task.operation), None)
        except Fault as fault:
            await tasks.finish(database, task, None, str(fault))
        await advance(database, task.job_id)
