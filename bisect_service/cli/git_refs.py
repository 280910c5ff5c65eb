"""Reads a root module as it is now, and as it was at a git ref."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from bisect_service.cli.gathering import Gathered, Gathering
from bisect_service.domain.components import TERRAFORM
from bisect_service.domain.errors import InputError
from bisect_service.domain.experiment import Experiment
from bisect_service.repro.files.accept import Accepted
from bisect_service.repro.files.folder import accept_entries, named_folder, reading
from bisect_service.repro.files.ignoring import IGNORE_FILE
from bisect_service.repro.files.old_side import OLD_SIDE, in_side
from bisect_service.repro.files.paths import CONFIG_SUFFIXES, LOCK_FILE, SPEC_NAMES
from bisect_service.repro.load import load_repro
from bisect_service.repro.model import Repro
from bisect_service.repro.options import ReproOptions
from bisect_service.repro.version_files import VERSION_FILES


@dataclass(frozen=True)
class StatedUpgrade:
    """What changed in a root module since a ref. Versions are by component, and may be constraints."""

    old: dict[str, str]
    new: dict[str, str]
    repro: Accepted  # with the ref's files as its old side, if more than versions have changed


def upgrade_since(ref: str, path: Path, options: ReproOptions) -> StatedUpgrade | None:
    """Compares the folder with itself at `ref`. None if it held no root module then.

    Nothing is written to the work tree or to its repository.
    """
    with reading(path), tempfile.TemporaryDirectory(prefix="tfbisect-ref-") as scratch:
        folder, modules = named_folder(path), Path(scratch, "modules")
        modules.mkdir()
        today = Gathering(folder, options, modules).run()
        now = load_repro(today.accepted.files)
        checkout = _Checkout(ref, folder, Path(scratch))
        if not checkout.has_root_module():
            return None
        checkout.add_what_git_does_not_know(today)
        var_files = [str(checkout.var_file(file)) for file in today.var_files]
        old_options = replace(options, var_files=var_files, may_be_undeclared=True)
        try:
            earlier = Gathering(checkout.folder, old_options, modules, beside=today).run()
            then = load_repro(earlier.accepted.files)
        except InputError as error:
            raise InputError(f"in {ref}: {error}") from None
        old, new = _versions_in(then), _versions_in(now)
        # A provider that the change adds has no old release, and so does not move.
        old = {name: old.get(name, text) for name, text in new.items()}
        if old == new or _but_for_versions(earlier) == _but_for_versions(today):
            return StatedUpgrade(old, new, today.accepted)
        if earlier.levels_up > today.levels_up:  # the old files reach higher in the tree
            today = Gathering(folder, options, modules, beside=earlier).run()
        both = accept_entries(today.top, {**today.entries, **in_side(OLD_SIDE, earlier.entries)})
        both.notes.extend(today.remote.notes)
        return StatedUpgrade(old, new, both)


def _versions_in(repro: Repro) -> dict[str, str]:
    return {name: said.text for name, said in {TERRAFORM: repro.terraform, **repro.providers}.items()}


def _but_for_versions(gathered: Gathered) -> Experiment:
    """What a run of the real files sees, which has no constraints and no lock file, less version files."""
    experiment = load_repro(gathered.accepted.real).experiment
    files = {path: data for path, data in experiment.files.items() if Path(path).name not in VERSION_FILES}
    return replace(experiment, files=files)


class _Checkout:
    """The whole tree of a ref, written under a scratch folder, and read as a work tree in its turn."""

    def __init__(self, ref: str, folder: Path, scratch: Path) -> None:
        self._ref, self._named = ref, folder
        self._top = folder  # until git has said which it is
        self._top = Path(self._git("rev-parse", "--show-toplevel").rstrip("\n"))
        self._tree_id = self._git("rev-parse", "--verify", "--end-of-options", f"{ref}^{{tree}}").strip()
        self._copy = scratch.resolve() / "tree"
        (self._copy / ".git").mkdir(parents=True)
        own_index = {"GIT_INDEX_FILE": str(scratch / "index"), "GIT_LFS_SKIP_SMUDGE": "1"}
        self._git("read-tree", self._tree_id, **own_index)
        self._git("checkout-index", "--all", f"--prefix={self._copy}/", **own_index)
        self.folder = self._copy / folder.relative_to(self._top)

    def has_root_module(self) -> bool:
        return any(path.name.endswith((*CONFIG_SUFFIXES, *SPEC_NAMES)) for path in self.folder.glob("*"))

    def add_what_git_does_not_know(self, today: Gathered) -> None:
        """Gives the old side those of today's files that are no part of the change.

        Such are an ignored terraform.tfvars, a submodule's files, and the modules that init installed.
        """
        changed = self._listed("diff-index", "--name-only", self._tree_id)
        untracked = self._listed("ls-files", "--others", "--exclude-standard")
        changed |= {path for path in untracked if path.name.endswith(CONFIG_SUFFIXES)}
        for file in self._files_on_disk(today):
            is_version = file.name in (LOCK_FILE, *VERSION_FILES)
            # What today's rules keep private must stay so on both sides.
            if file.name == IGNORE_FILE or not (file in changed or is_version):
                self._add(file)
        if self._is_in_copy(self.folder):
            with suppress(FileExistsError):
                (self.folder / ".terraform").symlink_to(self._named / ".terraform")

    def var_file(self, file: Path) -> Path:
        """The old side's form of a variables file that an option names: the ref's, or else today's."""
        if not file.is_relative_to(self._top):
            return file
        old = self._copy / file.relative_to(self._top)
        if not old.exists():
            self._add(file)
        return old

    def _files_on_disk(self, today: Gathered) -> Iterator[Path]:
        taken = [today.top / path for path in (*today.accepted.real, *today.accepted.unstored)]
        for file in (*taken, *(self._named / name for name in SPEC_NAMES)):
            if file.is_file() or file.is_symlink():
                yield file

    def _add(self, file: Path) -> None:
        copy = self._copy / file.relative_to(self._top)
        if self._is_in_copy(copy.parent) and (copy.is_symlink() or not copy.is_dir()):
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.unlink(missing_ok=True)
            shutil.copyfile(file, copy, follow_symlinks=False)

    def _is_in_copy(self, folder: Path) -> bool:
        """A link of the ref's may lead out of the copy, and nothing is written there."""
        return folder.resolve().is_relative_to(self._copy)

    def _listed(self, command: str, *arguments: str) -> set[Path]:
        return {self._top / name for name in self._git(command, "-z", *arguments).split("\0") if name}

    def _git(self, *arguments: str, **variables: str) -> str:
        ran = subprocess.run(
            ["git", "-C", self._top, *arguments], env=os.environ | variables, capture_output=True
        )
        if ran.returncode:
            cause = f"--from {self._ref} is neither NAME=VERSION nor a git ref of {self._named}"
            raise InputError(f"{cause}: {ran.stderr.decode(errors='replace').strip()}")
        return os.fsdecode(ran.stdout)
