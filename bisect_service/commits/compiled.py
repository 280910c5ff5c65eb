"""Which of a commit's files a build compiles.

A build is given these files and no others, and is kept under their digest. So if the choice ever misses a
file, the commit fails to build; it is never taken for a commit that changed nothing.
"""

import hashlib
import posixpath
import re
from collections.abc import Iterable, Mapping
from fnmatch import translate

# Raise it when a change to how builds are made could change what a run prints.
BUILD_REVISION = 1

_SOURCES = (".go", ".s", ".h", ".syso", ".pgo")
_OF_MODULES = ("go.mod", "go.sum", "go.work", "go.work.sum", "modules.txt")
_PATTERN = re.compile(r'"([^"]+)"|`([^`]+)`|(\S+)')


class CompiledFiles:
    """Tells a commit's compiled files by their paths."""

    def __init__(self, directives: Iterable[tuple[str, str]] = ()) -> None:
        """`directives` are the commit's `//go:embed` lines, each after the path of its file."""
        patterns = [
            re.escape(path[: path.rfind("/") + 1]) + translate("".join(parts).removeprefix("all:") + below)
            for path, line in directives
            if _is_source(path)
            for parts in _PATTERN.findall(line.partition("go:embed")[2])
            for below in ("", "/*")  # a pattern may name a folder
        ]
        self._embedded = re.compile("|".join(patterns) or "(?!)")

    def __contains__(self, path: str) -> bool:
        return _is_source(path) or bool(self._embedded.match(path))


def content_digest(blobs: Mapping[str, str]) -> str:
    """The key of a build of these files, which are given as git's id for each path."""
    listing = "\0".join(f"{path}\0{blobs[path]}" for path in sorted(blobs))
    return hashlib.sha256(f"{BUILD_REVISION}\0{listing}".encode(errors="replace")).hexdigest()


def _is_source(path: str) -> bool:
    if path.startswith(("_", ".")) or path.endswith("_test.go") or "/testdata/" in f"/{path}":
        return False
    return path.endswith(_SOURCES) or posixpath.basename(path) in _OF_MODULES
