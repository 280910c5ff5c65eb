"""Reads a repro from disk."""

import os
import stat
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from bisect_service.domain.errors import InputError
from bisect_service.domain.experiment import Link
from bisect_service.repro.files.accept import Accepted, accept_choice
from bisect_service.repro.files.choosing import choose
from bisect_service.repro.files.ignoring import IGNORE_FILE, OuterIgnoreFile
from bisect_service.repro.files.links import links_in
from bisect_service.repro.files.paths import SPEC_NAMES, Budget, clean_path, is_leftover
from bisect_service.repro.files.placeholders import FOLDER_MARK, is_folder_mark

Entries = Mapping[str, Path | bytes]  # by path in the repro: a file or link on disk, or a file's content


def read_folder(path: Path) -> tuple[dict[str, bytes], list[str]]:
    """The accepted files of a folder, or of a repro.yaml's folder, and notes on what was changed."""
    accepted = accept_folder(path)
    return accepted.files, accepted.notes


def accept_folder(path: Path) -> Accepted:
    """Reads a folder, or a repro.yaml's folder, and nothing outside it. Sorts out what may be stored."""
    with reading(path):
        folder = named_folder(path)
        return accept_entries(folder, dict(walk(folder, "", Budget())))


def accept_entries(folder: Path, entries: Entries) -> Accepted:
    """Sorts out what may be stored of a repro whose top is this folder."""
    entries = with_links_read(folder, entries)
    links = links_in({name: entry for name, entry in entries.items() if isinstance(entry, bytes)})
    read, size_of = partial(_read, entries), partial(_size_of, entries)
    return accept_choice(choose(entries, links, read, size_of, _outer_ignore_files(folder)))


def with_links_read(folder: Path, entries: Entries) -> Entries:
    """The entries of a repro whose top is this folder, with a `Link` for each link on disk."""
    return {
        name: Link(os.fsencode(_target(entry, folder)))
        if isinstance(entry, Path) and entry.is_symlink()
        else entry
        for name, entry in entries.items()
    }


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turns a failure to read the repro at this path into an InputError."""
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot read {error.filename or path}: {error.strerror}") from None


def named_folder(path: Path) -> Path:
    """The real path of the folder, or of the repro.yaml's folder, that a user names."""
    if not path.exists():
        raise InputError(f"{path} does not exist")
    if path.is_dir():
        return path.resolve()
    if path.name not in SPEC_NAMES:
        raise InputError(f"{path} is a file, and a repro is a folder: pass its folder, {path.parent}")
    return path.parent.resolve()


def work_tree_of(folder: Path) -> Path | None:
    """The top of the git work tree that holds the folder."""
    return next((each for each in (folder, *folder.parents) if (each / ".git").exists()), None)


def walk(folder: Path, prefix: str, budget: Budget) -> Iterator[tuple[str, Path]]:
    """Every file and link but leftovers, and a mark for each empty folder. No link is followed."""
    is_empty = True
    for entry in folder.iterdir():
        budget.look_at_entry()
        if is_leftover(entry.name):
            continue
        is_empty = False
        name = clean_path(prefix + entry.name)
        if stat.S_ISDIR(entry.lstat().st_mode):
            yield from walk(entry, f"{name}/", budget)
        else:
            yield name, entry
    if is_empty and prefix:
        yield prefix + FOLDER_MARK, folder / FOLDER_MARK


def _target(link: Path, root: Path) -> str:
    """As written, unless it reaches the repro's own files by way of a folder outside."""
    written = str(link.readlink())
    way = os.path.normpath(link.parent.relative_to(root) / written)
    real = Path(os.path.realpath(link))
    if way.startswith(("/", "../")) and real.is_relative_to(root):
        return os.path.relpath(real, link.parent)
    return written


def _size_of(entries: Entries, name: str) -> int:
    entry = entries[name]
    if isinstance(entry, bytes):
        return len(entry)
    return 0 if is_folder_mark(name) else entry.lstat().st_size


def _read(entries: Entries, name: str) -> bytes:
    if is_folder_mark(name):
        return b""
    entry = entries[name]
    if isinstance(entry, bytes):
        return entry
    status = entry.stat()
    if not stat.S_ISREG(status.st_mode):
        raise InputError(f"{name} is not a regular file")
    with entry.open("rb") as file:
        return file.read(status.st_size)


def _outer_ignore_files(root: Path) -> list[OuterIgnoreFile]:
    """Those of the git work tree that holds the folder, the weakest first."""
    top = work_tree_of(root)
    if top is None:
        return []
    above = [folder for folder in reversed(root.parents) if folder.is_relative_to(top)]
    files = [(top, top / ".git/info/exclude"), *((folder, folder / IGNORE_FILE) for folder in above)]
    return [
        ("/".join(root.relative_to(folder).parts), file.read_bytes())
        for folder, file in files
        if file.is_file()
    ]
