"""Reads a repro from disk."""

import stat
from pathlib import Path

from bisect_service.errors import InputError
from bisect_service.repro.files import accept_files
from bisect_service.repro.paths import SPEC_NAMES, Budget, clean_path, is_leftover, is_named_as_state


def read_folder(path: Path) -> tuple[dict[str, bytes], list[str]]:
    """The accepted files of a folder, or of a repro.yaml's folder, and notes on what was changed."""
    try:
        if not path.exists():
            raise InputError(f"{path} does not exist")
        if not path.is_dir():
            if path.name not in SPEC_NAMES:
                raise InputError(f"{path} is a file, and a repro is a folder: pass its folder, {path.parent}")
            path = path.parent
        files: dict[str, bytes] = {}
        _walk((path.resolve(),), "", files, Budget())
    except OSError as error:
        raise InputError(f"cannot read {error.filename or path}: {error.strerror}") from None
    return accept_files(files)


def _walk(trail: tuple[Path, ...], prefix: str, files: dict[str, bytes], budget: Budget) -> None:
    """Reads the last folder of `trail`: the real folders from the repro's own down to this one."""
    for entry in trail[-1].iterdir():
        budget.look_at_entry()
        if is_leftover(entry.name):
            continue
        name = clean_path(prefix + entry.name)
        real = _follow(entry, name, trail[0]) if entry.is_symlink() else entry
        status = real.stat()
        if stat.S_ISDIR(status.st_mode):
            if real in trail:
                raise InputError(f"{name} is a link to a folder that holds it")
            _walk((*trail, real), f"{name}/", files, budget)
        elif not stat.S_ISREG(status.st_mode):
            raise InputError(f"{name} is not a regular file")
        else:
            size = 0 if is_named_as_state(name) else status.st_size  # its name alone earns the note
            budget.add_file(name, size)
            with real.open("rb") as file:
                files[name] = file.read(size)


def _follow(link: Path, name: str, root: Path) -> Path:
    try:
        target = link.resolve(strict=True)
    except (OSError, RuntimeError):
        raise InputError(f"{name} is a link that leads nowhere") from None
    if not target.is_relative_to(root):
        raise InputError(f"{name} is a link that leaves the repro's folder; put a copy in its place")
    return target
