"""Unpacking a conda package whose digest has been checked.

rattler can do it, but holds Python's interpreter lock all the while, so the worker could renew no lease.
It is also several times slower on bzip2.
"""

import shutil
import tarfile
import zipfile
from pathlib import Path, PurePosixPath
from typing import IO

from bisect_service import machine
from bisect_service.domain.errors import Fault
from workers.toolchains.disk import check_disk_takes

_MAX_THREADS = 4
_CHUNK_BYTES = 1 << 20


def unpack_package(package: Path, folder: Path) -> None:
    """Writes the files of a .tar.bz2 or a .conda package into a folder. This blocks."""
    import indexed_bzip2
    import zstandard

    if package.name.endswith(".tar.bz2"):
        with indexed_bzip2.open(str(package), parallelization=min(machine.cores(), _MAX_THREADS)) as stream:
            _unpack_tar(stream, folder)
        return
    with zipfile.ZipFile(package) as archive:
        for name in archive.namelist():
            if name.endswith(".tar.zst"):
                decompressor = zstandard.ZstdDecompressor()
                with decompressor.stream_reader(archive.open(name), read_across_frames=True) as stream:
                    _unpack_tar(stream, folder)


def _unpack_tar(stream: IO[bytes], folder: Path) -> None:
    """Leaves symbolic links out, so that no name can lead out of the folder."""
    with tarfile.open(fileobj=stream, mode="r|", bufsize=_CHUNK_BYTES) as archive:
        for member in archive:
            if member.islnk():
                _place(member.name, folder).hardlink_to(_place(member.linkname, folder))
            elif member.isfile() and (packed := archive.extractfile(member)):
                check_disk_takes(member.size, folder)
                with _place(member.name, folder).open("wb") as file:
                    shutil.copyfileobj(packed, file, _CHUNK_BYTES)


def _place(name: str, folder: Path) -> Path:
    """Returns where a package's file belongs, and makes the folders above it."""
    path = PurePosixPath(name)
    if path.is_absolute() or ".." in path.parts:
        raise Fault(f"its package names a file outside itself, {name!r}")
    # Not the folder itself: if that has gone, the install was cancelled.
    for parent in reversed(path.parents[:-1]):
        (folder / parent).mkdir(exist_ok=True)
    return folder / path
