"""Lists the commits between two points of a history, each with what it compiles and how likely it looks."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import replace

from bisect_service.commits.compiled import CompiledFiles, content_digest
from bisect_service.commits.suspects import MAX_SUSPECTS, Clues, guess, notes_on
from bisect_service.domain.commits import Suspect
from bisect_service.domain.source import Chain, Commit
from bisect_service.outcome.text import shorten
from workers.source.repository import Header, Repository

MAX_COMMITS = 10_000
_MAX_FILES = 50  # that are kept of one commit
_MAX_SUBJECT = 300
_MAX_CHANGELOG_LINES = 3000
_NOTE_FOLDERS = (".changelog/", ".changes/")  # where a pull request adds its entry for the next changelog

Changes = Mapping[str, str | None]


async def list_chain(repository: Repository, older: str, newer: str | None, clues: Clues) -> Chain:
    """Each point is a release's version or a commit's id. With no newer one it is the default branch."""
    branch = None
    if newer is None:
        branch, newer = await repository.default_branch()
    ends = []
    for point in (older, newer):
        if (commit := await repository.commit_at(point)) is None:
            return Chain(problem=f"The repository has no tag v{point}. `git fetch --tags` may bring it.")
        ends.append(commit)
    if (fork := await repository.fork_of(*ends)) is None:
        return Chain(problem="The two ends share no history here. If the clone is shallow, make it whole.")
    sides = [await repository.line(fork, end) for end in ends]
    if sum(map(len, sides)) > MAX_COMMITS:
        return Chain(problem=f"The commits between the two are past the limit of {MAX_COMMITS:,}.")
    changelog = (await repository.text_of(ends[1], "CHANGELOG.md")).split("\n")[:_MAX_CHANGELOG_LINES]
    walk = _Walk(repository, clues, changelog)
    on_older, on_newer = [await walk.along(side) for side in sides]
    commits = [*on_older[:0:-1], *on_newer]
    likeliest = sorted((*on_older[1:], *on_newer[1:]), key=lambda commit: -commit.weight)[:MAX_SUSPECTS]
    suspects = [
        Suspect(commit=each.id, subject=each.subject, why=walk.reasons[each.id])
        for each in likeliest
        if each.weight > 1
    ]
    return Chain(commits, fork=len(on_older) - 1, suspects=suspects, branch=branch)


async def compiled_blobs(repository: Repository, commit: str) -> dict[str, str]:
    """The id of each file that a build of the commit compiles, by its path."""
    files, compiled = await asyncio.gather(repository.files(commit), repository.compiled_files(commit))
    return {path: blob for path, blob in files.items() if path in compiled}


class _Walk:
    """Goes from a commit through its children, and keeps track of the compiled files from their changes."""

    def __init__(self, repository: Repository, clues: Clues, changelog: Sequence[str]) -> None:
        self._repository, self._clues, self._changelog = repository, clues, changelog
        self.reasons: dict[str, str] = {}  # why each commit looks likely

    async def along(self, ids: Sequence[str]) -> list[Commit]:
        """`ids` start with the oldest, and each is a parent of the next."""
        repository = self._repository
        first, *headers = await repository.headers(ids)
        later = [_after(parent, header) for parent, header in zip(ids, headers, strict=False)]
        changes, embedding, files = await asyncio.gather(
            repository.changes(later),
            repository.changes(later, of_embedding=True),
            repository.files(first.id),
        )
        notes = await self._notes(changes)
        compiled = await repository.compiled_files(first.id)
        blobs = {path: blob for path, blob in files.items() if path in compiled}
        commits = [_commit(first, {}, compiled, content_digest(blobs), blobs)]
        for header in later:
            changed = changes[header.id]
            _apply(changed, files)
            own = {path: blob for path, blob in changed.items() if path in compiled}
            if embedding[header.id]:
                compiled = await repository.compiled_files(header.id)
                blobs = {path: blob for path, blob in files.items() if path in compiled}
            else:
                _apply(own, blobs)
            content = await asyncio.to_thread(content_digest, blobs) if own else commits[-1].content
            said = notes[header.id] + notes_on(header.subject, self._changelog)
            guessed = guess(self._clues, header.subject, list(own), said)
            self.reasons[header.id] = guessed.why
            commits.append(replace(_commit(header, changed, compiled, content, blobs), weight=guessed.weight))
        return commits

    async def _notes(self, changes: Mapping[str, Changes]) -> dict[str, str]:
        """The entries for the changelog that each commit adds."""
        entries = [
            (commit, blob)
            for commit, changed in changes.items()
            for path, blob in changed.items()
            if blob and path.startswith(_NOTE_FOLDERS)
        ]
        notes = dict.fromkeys(changes, "")
        contents = await self._repository.read([blob for _, blob in entries])
        for (commit, _), content in zip(entries, contents, strict=True):
            notes[commit] += content.decode(errors="replace") + "\n"
        return notes


def _after(parent: str, header: Header) -> Header:
    """The commit with this parent as its first. A tag may be on the side that a merge names second."""
    return header._replace(parents=(parent, *(each for each in header.parents if each != parent)))


def _apply(changes: Changes, files: dict[str, str]) -> None:
    for path, blob in changes.items():
        if blob:
            files[path] = blob
        else:
            files.pop(path, None)


def _commit(
    header: Header, changed: Changes, compiled: CompiledFiles, content: str, blobs: Mapping[str, str]
) -> Commit:
    paths = sorted(changed, key=lambda path: (path not in compiled, path.startswith("vendor/")))
    subject = shorten(header.subject, _MAX_SUBJECT)
    return Commit(
        header.id,
        header.parents,
        subject,
        tuple(paths[:_MAX_FILES]),
        len(paths),
        content,
        blobs.get("go.mod", ""),
    )
