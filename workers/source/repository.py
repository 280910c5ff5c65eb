"""Reads a git repository. Only objects and refs are read, so a work tree and its index are untouched."""

import io
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from bisect_service.addresses import without_passwords
from bisect_service.commits.compiled import CompiledFiles
from bisect_service.domain.errors import Fault, OperatorsFault
from bisect_service.domain.revisions import revision
from bisect_service.release_lists import FULL_RELEASE
from workers.source.programs import run_program

_COMMIT_ID = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
_REGULAR = "100"  # begins the mode of a file that is neither a link nor a submodule
_EMBED = r"^[[:space:]]*//go:embed[[:space:]]"
# A hook's variables would point git at another repository than the one that is named.
_OF_ANOTHER_REPOSITORY = (
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_COMMON_DIR",
)
# An editor that runs hooks may set one of these, and `*.go` would then match other files or none.
_OF_PATTERNS = ("GIT_LITERAL_PATHSPECS", "GIT_GLOB_PATHSPECS", "GIT_NOGLOB_PATHSPECS", "GIT_ICASE_PATHSPECS")


class Header(NamedTuple):
    """What a commit says of itself."""

    id: str
    parents: tuple[str, ...]
    subject: str


async def git(
    *arguments: str | Path, given: str = "", may_find_nothing: bool = False, **variables: str
) -> bytes:
    """Returns git's output. Raises Fault if it fails, with no password in the message."""
    left_out = (*_OF_ANOTHER_REPOSITORY, *_OF_PATTERNS)
    environment = {name: value for name, value in os.environ.items() if name not in left_out}
    environment |= {"GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0", **variables}
    ran = await run_program(["git", *arguments], environment, given=given.encode())
    if ran.status and not (may_find_nothing and ran.status == 1):
        said = without_passwords(ran.errors)[:400]
        raise OperatorsFault(f"git: {said}", in_public="git could not read the repository")
    return ran.output


class Repository:
    """One repository on this machine. Every failure is a Fault."""

    def __init__(self, folder: Path, *, is_our_clone: bool = False) -> None:
        # With `safe.bareRepository = explicit`, git opens a bare repository only if it is named as one.
        self.git_options = ("--git-dir" if is_our_clone else "-C", folder)

    async def commit_at(self, point: str) -> str | None:
        """The id of the commit that is tagged as a release's version, or that has this id, if any."""
        names = [point] if _COMMIT_ID.fullmatch(point) else [f"refs/tags/v{point}", f"refs/tags/{point}"]
        for name in names:
            if commit := await self._resolved(name):
                return commit
        return None

    async def checked_out(self) -> str:
        """The id of the commit that HEAD names."""
        if commit := await self._resolved("HEAD"):
            return commit
        raise Fault("git: the repository has no commit")

    async def default_branch(self) -> tuple[str, str]:
        """The name and head of the branch that the repository was cloned with, or else of the usual one."""
        usual = ["refs/heads/main", "refs/heads/master"]
        is_bare = await self._text("rev-parse", "--is-bare-repository") == "true"
        for name in ["HEAD"] if is_bare else ["refs/remotes/origin/HEAD", *usual, "HEAD"]:
            if commit := await self._resolved(name):
                branch = await self._text("rev-parse", "--symbolic-full-name", name)
                return re.sub(r"^refs/(heads|remotes/origin)/", "", branch), commit
        raise Fault("git: the repository has no branch")

    async def fork_of(self, one: str, other: str) -> str | None:
        """The newest commit that both have, if there is any."""
        return await self._text("merge-base", one, other, may_find_nothing=True) or None

    async def line(self, ancestor: str, commit: str) -> list[str]:
        """The commits from an ancestor to this one. It goes by first parents wherever those lead there."""
        listed = await self._text("rev-list", "--ancestry-path", "--parents", f"{ancestor}..{commit}", "--")
        parents = {ids[0]: ids[1:] for ids in map(str.split, listed.splitlines())}
        line = [commit]
        while line[-1] != ancestor:
            line.append(next(each for each in parents[line[-1]] if each in parents or each == ancestor))
        return line[::-1]

    async def headers(self, commits: Sequence[str]) -> list[Header]:
        options = ("--no-walk=unsorted", "--stdin", "-z", "--no-show-signature", "--encoding=UTF-8")
        listed = await self._fields("log", *options, "--format=%H%n%P%n%s", given=_lines(commits))
        parts = (each.split("\n", 2) for each in listed)
        return [Header(commit, tuple(parents.split()), subject) for commit, parents, subject in parts]

    async def files(self, commit: str) -> dict[str, str]:
        """The id of each of a commit's regular files, by its path."""
        entries = (
            each.partition("\t") for each in await self._fields("ls-tree", "-rz", "--full-tree", commit)
        )
        return {path: about.split()[2] for about, _, path in entries if about.startswith(_REGULAR)}

    async def changes(
        self, commits: Sequence[Header], *, of_embedding: bool = False
    ) -> dict[str, dict[str, str | None]]:
        """What each commit changes against its first parent: each path's new id, or None if its file goes.

        With `of_embedding`, only the Go files in which it adds or removes a `//go:embed` line.
        """
        pairs = _lines(f"{each.id} {each.parents[0]}" for each in commits if each.parents)
        only = ("--text", "--no-textconv", f"-G{_EMBED}", "--", ":(top)*.go") if of_embedding else ()
        options = ("--stdin", "-r", "-z", "--no-renames", "--no-abbrev", "--no-relative")
        fields = iter(await self._fields("diff-tree", *options, *only, given=pairs))
        changes: dict[str, dict[str, str | None]] = {each.id: {} for each in commits}
        commit = ""
        for field in fields:
            if field.startswith(":"):
                _, mode, _, blob, _ = field.split()
                changes[commit][next(fields)] = blob if mode.startswith(_REGULAR) else None
            else:
                commit = field
        return changes

    async def compiled_files(self, commit: str) -> CompiledFiles:
        # These undo what a user's settings and attributes may ask for, such as `vendor/** -diff`.
        plainly = ("--text", "--no-line-number", "--no-column", "--no-color", "--no-recurse-submodules")
        options = (*plainly, "-zE", "--full-name", "-e", _EMBED)
        found = await self._text("grep", *options, commit, "--", ":(top)*.go", may_find_nothing=True)
        lines = (line.removeprefix(f"{commit}:").partition("\0") for line in found.split("\n") if line)
        return CompiledFiles((path, directive) for path, _, directive in lines)

    async def read(self, blobs: Sequence[str]) -> Iterator[bytes]:
        """The content of each of these files, which are given by their ids."""
        return _contents(await git(*self.git_options, "cat-file", "--batch", given=_lines(blobs)))

    async def text_of(self, commit: str, path: str) -> str:
        """One of a commit's files. Empty if it has no such file."""
        blob = await self._text("rev-parse", "--verify", "--quiet", f"{commit}:{path}", may_find_nothing=True)
        return b"".join(await self.read([blob] if blob else [])).decode(errors="replace")

    async def first_release_with(self, commit: str) -> str | None:
        """The lowest version of a full release whose tag has the commit."""
        tags = await self._text(
            "for-each-ref", f"--contains={commit}", "--format=%(refname:lstrip=2)", "refs/tags"
        )
        versions = (tag.removeprefix("v") for tag in tags.split())
        return min(filter(FULL_RELEASE.fullmatch, versions), key=revision, default=None)

    async def _resolved(self, name: str) -> str | None:
        return (
            await self._text("rev-parse", "--verify", "--quiet", f"{name}^{{commit}}", may_find_nothing=True)
            or None
        )

    async def _text(self, *arguments: str, given: str = "", may_find_nothing: bool = False) -> str:
        output = await git(*self.git_options, *arguments, given=given, may_find_nothing=may_find_nothing)
        return output.decode(errors="replace").removesuffix("\n")

    async def _fields(self, *arguments: str, given: str = "") -> list[str]:
        return [field for field in (await self._text(*arguments, given=given)).split("\0") if field]


def _lines(items: Iterable[str]) -> str:
    return "".join(f"{each}\n" for each in items)


def _contents(batch: bytes) -> Iterator[bytes]:
    """The files in the output of `cat-file --batch`."""
    stream = io.BytesIO(batch)
    while header := stream.readline().split():
        if header[-1] == b"missing":
            raise Fault(f"git: the repository lacks the object {header[0].decode()}")
        yield stream.read(int(header[-1]))
        stream.readline()
