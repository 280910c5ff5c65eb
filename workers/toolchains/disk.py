"""What files take on the cache's disk, and a last guard against filling it."""

import errno
import os
import shutil
from contextlib import suppress
from pathlib import Path

from bisect_service.sizes import MB

_LAST_FREE_BYTES = 100 * MB


def size_of(folder: Path | str) -> int:
    """Adds up the files below a folder, which another process may be changing. This blocks."""
    total = 0
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            with suppress(FileNotFoundError):
                is_folder = entry.is_dir(follow_symlinks=False)
                total += size_of(entry.path) if is_folder else entry.stat(follow_symlinks=False).st_size
    return total


def check_disk_takes(size: int, folder: Path) -> None:
    """Raises as a full disk would, if writing so many bytes would leave it almost full.

    Room is made from an estimate, so this is asked once a file's true size is known.
    """
    disk = shutil.disk_usage(folder)
    if disk.free - size < min(_LAST_FREE_BYTES, disk.total // 20):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
