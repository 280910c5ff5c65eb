"""What a cached folder's programs were when they were verified, and whether they still are.

Digests are too slow to work out for every cell, so each is kept with a stamp of its file. The kernel
moves the change time at every write, and no program can set it back: while the stamp stands, the
digest is taken to stand. It is worked out again when the stamp moves and, for damage below the
filesystem, after a restart of the machine and once a day.
"""

import hashlib
import json
import os
import time
import uuid
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

INTEGRITY_FILE = ".digests.json"  # its own modification time is the folder's last use
TRUST_SECONDS = 86400
_CLOCK_TICK_SECONDS = 0.02  # two writes within one tick of the kernel's clock share a change time
_RUNNABLE = 0o755

Stamps = dict[str, list[int]]


def record_integrity(folder: Path, programs: Iterable[Path]) -> None:
    """Saves the digests and stamps of a folder's programs. This blocks."""
    save_json(
        folder / INTEGRITY_FILE, _measure(folder, [str(program.relative_to(folder)) for program in programs])
    )


def is_trusted(folder: Path) -> bool:
    """Whether a folder's programs were verified recently, and their stamps still stand.

    This is quick, and counts as a use of the folder.
    """
    try:
        record = _read(folder)
        os.utime(folder / INTEGRITY_FILE)
        uptime = time.monotonic()
        is_recent = 0 <= time.time() - record["verified"] < min(TRUST_SECONDS, uptime)
        return is_recent and bool(_stamps(folder, record["stamps"]) == record["stamps"])
    except (OSError, ValueError, KeyError):
        return False


def last_use(folder: Path) -> float:
    """When a folder was last used. One that has lost its record counts as the oldest."""
    try:
        return (folder / INTEGRITY_FILE).stat().st_mtime
    except OSError:
        return 0


def verify_again(folder: Path) -> bool:
    """Works out the digests again, and returns whether they still hold. This blocks."""
    try:
        digests = _read(folder)["digests"]
        measured = _measure(folder, list(digests))
    except (OSError, ValueError, KeyError):
        return False
    if measured["digests"] != digests:
        return False
    with suppress(OSError):  # a full disk costs only another check
        save_json(folder / INTEGRITY_FILE, measured)
    return True


def current_stamps(folder: Path) -> Stamps | None:
    """Returns the stamps that a folder's programs have now, or None if the folder is damaged."""
    try:
        return _stamps(folder, _read(folder)["stamps"])
    except (OSError, ValueError, KeyError):
        return None


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def save_json(path: Path, value: object) -> None:
    """Writes a JSON file whole or not at all."""
    partial = path.with_suffix(f".{uuid.uuid4().hex}")
    try:
        partial.write_text(json.dumps(value))
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _read(folder: Path) -> Any:
    return json.loads((folder / INTEGRITY_FILE).read_bytes())


def _measure(folder: Path, names: list[str]) -> dict[str, object]:
    for name in names:
        if (folder / name).stat().st_mode & _RUNNABLE != _RUNNABLE:
            (folder / name).chmod(_RUNNABLE)
    # In this order, a write either is in the digest or moves the stamp.
    stamps = _stamps(folder, names)
    time.sleep(_CLOCK_TICK_SECONDS)
    digests = {name: sha256_of(folder / name) for name in names}
    return {"verified": time.time(), "stamps": stamps, "digests": digests}


def _stamps(folder: Path, names: Iterable[str]) -> Stamps:
    statuses = {name: (folder / name).stat() for name in names}
    return {name: [s.st_ino, s.st_size, s.st_mtime_ns, s.st_ctime_ns] for name, s in statuses.items()}
