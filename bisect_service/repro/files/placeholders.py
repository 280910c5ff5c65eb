"""What is stored in place of an empty folder, or of a private file that a run may read."""

import posixpath

from bisect_service.domain.errors import InputError
from bisect_service.repro.model import Files, Repro

MAX_NAMES_SHOWN = 10

# An empty file of this name keeps its folder in storage. A run removes it before the first command.
FOLDER_MARK = ".tfbisect-empty-folder"

_NOT_STORED = b"tfbisect does not store the content of this private file."
# Both are valid where Terraform expects variables.
_PLACEHOLDER = b"# %s\n" % _NOT_STORED
_JSON_PLACEHOLDER = b'{"//": "%s"}\n' % _NOT_STORED
_PRIVATE_MARK = "tfbisect does not publish this private file."


def is_folder_mark(path: str) -> bool:
    return posixpath.basename(path) == FOLDER_MARK


def placeholder_for(path: str) -> bytes:
    return _JSON_PLACEHOLDER if path.endswith(".json") else _PLACEHOLDER


def is_placeholder(data: bytes) -> bool:
    return data in (_PLACEHOLDER, _JSON_PLACEHOLDER)


def refuse_placeholders(files: Files) -> None:
    """Raises InputError if a run would meet a placeholder, since its verdict could then be wrong."""
    if missing := [path for path, data in sorted(files.items()) if is_placeholder(data)]:
        raise InputError(
            f"a run may read {listed(missing)}, whose content was left out: git-ignored, hidden, credential "
            "and state files are never stored or sent. Run the command on the original folder without "
            "--server. Or move each file out of the folder if no run needs it, and otherwise put what is "
            "not secret in a file that is neither ignored nor hidden."
        )


def refuse_unheld(repro: Repro) -> None:
    """Raises InputError if the repro has placeholders, and this process does not hold the real files."""
    if repro.is_real:
        return
    for experiment in filter(None, (repro.experiment, repro.old_experiment)):
        for files in (experiment.files, *(step.write for step in experiment.steps)):
            refuse_placeholders(files)


def marked_private(path: str, text: str) -> str:
    """Adds a comment by which `publish` knows a private file that has to be stored. No line moves."""
    if _PRIVATE_MARK in text or not text.strip():
        return text
    if path.endswith(".json"):
        return text.replace("{", f'{{"//": "{_PRIVATE_MARK}", ', 1) if '"' in text else text
    line_end = "" if text.endswith("\n") else "\n"
    return f"{text}{line_end}# {_PRIVATE_MARK}"


def is_marked_private(data: bytes) -> bool:
    return _PRIVATE_MARK.encode() in data


def listed(paths: list[str]) -> str:
    """The first few paths, for a message."""
    names = ", ".join(paths[:MAX_NAMES_SHOWN])
    if len(paths) > MAX_NAMES_SHOWN:
        names += f" and {len(paths) - MAX_NAMES_SHOWN:,} more"
    return names
