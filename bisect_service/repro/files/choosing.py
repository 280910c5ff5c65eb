"""Chooses which of a folder's files are stored, and which only a local command holds in memory."""

import posixpath
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, reduce

from bisect_service.domain.errors import InputError
from bisect_service.domain.experiment import KUBECONFIG
from bisect_service.repro.files.ignoring import IGNORE_FILE, IgnoreRules, OuterIgnoreFile
from bisect_service.repro.files.links import Links, follow, real_paths
from bisect_service.repro.files.needs import Needs, find_needs
from bisect_service.repro.files.old_side import (
    OLD_SIDE,
    in_side,
    of_side,
    paths_of_side,
    sides_of,
    with_old_notes,
)
from bisect_service.repro.files.paths import (
    CONFIG_SUFFIXES,
    MAX_BYTES,
    MAX_FILES,
    SOURCE_SUFFIXES,
    SPEC_NAMES,
    TEST_SUFFIXES,
    VAR_OPTIONS_FILE,
    Budget,
    folders_of,
    is_backup,
    is_hidden,
    is_named_as_credentials,
    is_named_as_state,
    is_own_state,
    is_tool_setting,
)
from bisect_service.repro.files.placeholders import (
    FOLDER_MARK,
    MAX_NAMES_SHOWN,
    is_folder_mark,
    is_placeholder,
    listed,
)
from bisect_service.repro.files.recognising import holds_credentials, is_saved_plan, is_state
from bisect_service.repro.spec import spec_or_default

# Of the files that no run seems to read. Each run lays them out, so node_modules must not fit.
MAX_UNSTORED_FILES = 500
MAX_UNSTORED_BYTES = 8 * 2**20

_KEEP_A_FOLDER = (FOLDER_MARK, ".gitkeep", ".keep", IGNORE_FILE)


@dataclass(frozen=True)
class Choice:
    """A folder's files, sorted by what becomes of them."""

    files: dict[str, bytes]  # to be stored, once their secrets are taken out
    private: set[str]  # those of `files` that are there only because a run may need them
    withheld: set[str]  # those of `private` of which no content may be stored
    unstored: dict[str, bytes]  # for a local run alone
    left_out: list[str]  # seen by no run
    notes: list[str]


def choose(
    paths: Collection[str],
    links: Links,
    read: Callable[[str], bytes],
    size_of: Callable[[str], int],
    outer: Sequence[OuterIgnoreFile] = (),
) -> Choice:
    """Sorts a folder's files, and reads no more of them than the limits allow."""

    def choose_in(side: str) -> Choice:
        return _Choosing(
            paths_of_side(side, paths),
            of_side(side, links),
            lambda path: read(side + path),
            lambda path: size_of(side + path),
            outer,
        ).run()

    choices = [choose_in(side) for side in sides_of(paths)]
    return reduce(_with_old_side, choices)


def _with_old_side(today: Choice, old: Choice) -> Choice:
    return Choice(
        today.files | in_side(OLD_SIDE, old.files),
        today.private | {OLD_SIDE + path for path in old.private},
        today.withheld | {OLD_SIDE + path for path in old.withheld},
        today.unstored | in_side(OLD_SIDE, old.unstored),
        today.left_out + [OLD_SIDE + path for path in old.left_out],
        with_old_notes(today.notes, old.notes),
    )


class _Choosing:
    def __init__(
        self,
        paths: Collection[str],
        links: Links,
        read: Callable[[str], bytes],
        size_of: Callable[[str], int],
        outer: Sequence[OuterIgnoreFile],
    ) -> None:
        self._paths, self._links, self._size_of = set(paths), links, size_of
        self._read_uncounted = cache(read)
        self._read = cache(self._read_counted)
        self._budget = Budget()
        ignore_files = [path for path in paths if posixpath.basename(path) == IGNORE_FILE]
        self._rules = IgnoreRules({path: self._read(path) for path in ignore_files}, outer)
        real = real_paths(self._paths, links)
        self._spec = spec_or_default({name: self._read(real[name]) for name in SPEC_NAMES if name in real})

    def _read_counted(self, path: str) -> bytes:
        self._budget.add_file(path, self._size_of(path))
        return self._read_uncounted(path)

    def run(self) -> Choice:
        # Every run starts from an empty state, so it never sees the folder's own.
        own_state = {path for path in self._paths if is_own_state(path, self._spec.root)}
        paths = self._paths - own_state
        secretive = {path for path in sorted(paths) if self._is_secretive(path)}
        private = secretive | set(filter(is_backup, paths))
        results = {path for path in sorted(paths - private) if self._holds_state_or_plan(path)}
        secretive |= results
        private |= results
        needs = self._needs(paths) if private else Needs()

        # A step that names a saved plan writes it first.
        named = {path for path in private & needs.files if not self._is_plan(path)}
        others = private - named
        stored = paths - others
        unstored = self._affordable(others, folders_of(stored), needs)
        # A stored repro keeps its placeholders when it passes through here again.
        stored |= {path for path, data in unstored.items() if is_placeholder(data)}
        too_large: set[str] = set()
        if needs.may_read_any_file:
            # A few placeholders are enough to tell a service that it cannot run the repro.
            stored |= set(_shallowest_first(filter(self._may_be_data, unstored))[:MAX_NAMES_SHOWN])
            too_large = others - unstored.keys()
        files = {path: unstored.get(path) or self._read(path) for path in sorted(stored)}
        for path in files.keys() & self._links:
            follow(path, self._links)
        files |= dict.fromkeys(self._folder_marks(paths - stored, folders_of(stored), needs), b"")

        withheld = {path for path in secretive & stored if self._is_data(path, needs)}
        not_stored = self._paths - stored
        return Choice(
            files,
            {path for path in private & stored if not is_tool_setting(path) and path not in self._links},
            withheld,
            {path: data for path, data in unstored.items() if path not in files},
            sorted(not_stored - unstored.keys()),
            _notes(sorted(not_stored), results, too_large),
        )

    def _is_secretive(self, path: str) -> bool:
        """Whether the file is git-ignored, hidden, state or credentials."""
        if is_folder_mark(path):
            return self._is_in_private_tree(path)
        if path == VAR_OPTIONS_FILE:  # which is not on disk, so no rule such as *.tfvars is about it
            return False
        if (
            is_hidden(path)
            or is_named_as_credentials(path)
            or is_named_as_state(path)
            or self._rules.ignores(path)
        ):
            return True
        if path in self._links or path.endswith(SOURCE_SUFFIXES) or is_backup(path):
            return False
        return holds_credentials(self._read(path))

    def _is_in_private_tree(self, path: str) -> bool:
        """Whether the file's folder is hidden, or lies inside an ignored one."""
        folder = posixpath.dirname(path)
        return is_hidden(folder) or self._rules.ignores_folder(posixpath.dirname(folder))

    def _holds_state_or_plan(self, path: str) -> bool:
        return is_state(self._read(path)) or is_saved_plan(self._read(path))

    def _is_plan(self, path: str) -> bool:
        return path.endswith(".tfplan") or is_saved_plan(self._read(path))

    def _needs(self, paths: set[str]) -> Needs:
        """What a run needs, with the links on the way to each file."""
        real = {path: path for path in self._links} | real_paths(paths, self._links)
        needs = find_needs(self._spec, real, lambda path: self._read(real[path]))
        for path in sorted(needs.files):
            target, passed = follow(path, self._links)
            needs.files |= {target, *passed}
            if path in needs.definitions:
                needs.definitions.add(target)
        return needs

    def _is_data(self, path: str, needs: Needs) -> bool:
        """Whether the repro can be loaded without the file's content, and that content could be secret."""
        is_configuration = path.endswith(CONFIG_SUFFIXES + TEST_SUFFIXES) and path in needs.files
        return not (
            is_configuration or path in needs.definitions or is_tool_setting(path) or path in self._links
        )

    def _may_be_data(self, path: str) -> bool:
        return not (is_tool_setting(path) or is_backup(path) or path in self._links)

    def _affordable(self, paths: set[str], stored_folders: set[str], needs: Needs) -> dict[str, bytes]:
        """As many of the files as fit the limits, smallest first. A folder is taken whole or not at all."""
        max_files, max_bytes = MAX_UNSTORED_FILES, MAX_UNSTORED_BYTES
        if needs.may_read_any_file:
            max_files, max_bytes = MAX_FILES, MAX_BYTES
        groups = defaultdict(list)
        kubeconfig = posixpath.join(self._spec.root, KUBECONFIG)
        for path in sorted(paths):
            if path != kubeconfig and posixpath.basename(path) not in (IGNORE_FILE, ".gitattributes"):
                groups[_top_outside(path, stored_folders)].append(path)
        small = [group for group in groups.values() if len(group) <= max_files]
        sized = [(len(group), sum(map(self._size_of, group)), group) for group in small]
        files: dict[str, bytes] = {}
        total = 0
        for count, size, group in sorted(sized):
            if len(files) + count > max_files or total + size > max_bytes:
                continue
            total += size
            for path in group:
                with suppress(InputError, OSError):  # a socket, a link that leaves, another user's file
                    follow(path, self._links)
                    files[path] = self._read_uncounted(path)
        return files

    def _folder_marks(self, not_stored: set[str], stored_folders: set[str], needs: Needs) -> list[str]:
        """A mark for each folder that would vanish, if it is kept on purpose or a path leads into it."""
        kept = {
            posixpath.dirname(path)
            for path in not_stored
            if posixpath.basename(path) in _KEEP_A_FOLDER and not self._is_in_private_tree(path)
        }
        kept |= folders_of(not_stored) & needs.folders_entered
        return [f"{folder}/{FOLDER_MARK}" for folder in sorted(kept - stored_folders)]


def _top_outside(path: str, folders: set[str]) -> str:
    """The path's outermost folder that is not among `folders`, or else the path itself."""
    while posixpath.dirname(path) not in folders:
        path = posixpath.dirname(path)
    return path


def _shallowest_first(paths: Iterable[str]) -> list[str]:
    return sorted(paths, key=lambda path: (path.count("/"), path))


def _notes(not_stored: list[str], results: set[str], too_large: set[str]) -> list[str]:
    """`results` are known by their content as state or plans. `too_large` may be read, but is not held."""
    notes, others = [], []
    for path in not_stored:
        if path in results or is_named_as_state(path):
            notes.append(f"{path} was left out: state and plan files are never stored.")
        elif path.endswith((".tfvars", ".tfvars.json")) and len(notes) < MAX_NAMES_SHOWN:
            notes.append(
                f"{path} was left out: it is git-ignored or hidden, and no step loads it with -var-file."
            )
        elif not (is_backup(path) or is_folder_mark(path) or "/.git" in f"/{path}"):
            others.append(path)
    if others:
        names = listed(_shallowest_first(others))
        notes.append(f"Git-ignored, hidden and credential files that nothing names were not stored: {names}.")
    if unseen := too_large.intersection(others):
        notes.append(f"No run sees these private files: {listed(_shallowest_first(unseen))}.")
    return notes
