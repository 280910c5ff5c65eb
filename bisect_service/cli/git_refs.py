"""Reads the versions that a root module states, now and at a git ref."""

import os
import subprocess
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from bisect_service.cli.shared import read_with_secrets
from bisect_service.domain.components import TERRAFORM
from bisect_service.domain.errors import InputError
from bisect_service.repro.files.paths import CONFIG_SUFFIXES, SPEC_NAMES
from bisect_service.repro.load import load_repro
from bisect_service.repro.model import Repro


@dataclass(frozen=True)
class StatedUpgrade:
    """What changed in a root module since a ref. Versions are by component, and may be constraints."""

    old: dict[str, str]
    new: dict[str, str]
    edited: list[str]  # the Terraform files that differ in more than their versions


def upgrade_since(ref: str, folder: Path) -> StatedUpgrade | None:
    """Compares the folder with itself at `ref`. None if it held no root module then.

    Nothing is written to the work tree or to its repository.
    """
    now = load_repro(read_with_secrets(str(folder)).files)
    with tempfile.TemporaryDirectory() as scratch:
        earlier = _checked_out(ref, folder, Path(scratch))
        if not any(path.name.endswith((*CONFIG_SUFFIXES, *SPEC_NAMES)) for path in earlier.glob("*")):
            return None
        # The old side is read as a work tree too, with its version files and the installed modules.
        (Path(scratch) / "tree/.git").mkdir()
        with suppress(FileExistsError):
            (earlier / ".terraform").symlink_to(folder.resolve() / ".terraform")
        then = load_repro(read_with_secrets(str(earlier)).files)
    old, new = _versions_in(then), _versions_in(now)
    before, after = then.experiment.files, now.experiment.files
    paths = (path for path in sorted({*before, *after}) if path.endswith(CONFIG_SUFFIXES))
    edited = [path for path in paths if before.get(path, b"").split() != after.get(path, b"").split()]
    # A provider that the change adds has no old release, and so does not move.
    return StatedUpgrade({name: old.get(name, text) for name, text in new.items()}, new, edited)


def _versions_in(repro: Repro) -> dict[str, str]:
    return {name: said.text for name, said in {TERRAFORM: repro.terraform, **repro.providers}.items()}


def _checked_out(ref: str, folder: Path, scratch: Path) -> Path:
    """Writes the whole tree of `ref` under `scratch`, and returns the folder's place there."""

    def git(where: Path, *arguments: str) -> str:
        environment = os.environ | {"GIT_INDEX_FILE": str(scratch / "index"), "GIT_LFS_SKIP_SMUDGE": "1"}
        ran = subprocess.run(
            ["git", "-C", where, *arguments], env=environment, capture_output=True, text=True
        )
        if ran.returncode:
            raise InputError(
                f"--from {ref} is neither NAME=VERSION nor a git ref of {folder}: {ran.stderr.strip()}"
            )
        return ran.stdout.rstrip("\n")

    top = Path(git(folder, "rev-parse", "--show-toplevel"))
    git(top, "read-tree", git(top, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{tree}}"))
    git(top, "checkout-index", "--all", f"--prefix={scratch / 'tree'}/")
    return scratch / "tree" / git(folder, "rev-parse", "--show-prefix")
