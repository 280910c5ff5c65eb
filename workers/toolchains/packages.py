"""Unpacking a conda package whose digest has been checked."""

import shutil
import tarfile
from pathlib import Path, PurePosixPath

from bisect_service import machine
from bisect_service.domain.errors import Fault
from workers.toolchains.disk import check_disk_takes

_MAX_THREADS = 4
_CHUNK_BYTES = 1 << 20


def unpack_package(package: Path, folder: Path) -> None:
    """Writes a package's files into a folder. This blocks."""
    if package.name.endswith(".tar.bz2"):
        _unpack_bzip2(package, folder)
    else:
        from rattler.package_streaming import extract

        extract(package, folder)


def _unpack_bzip2(package: Path, folder: Path) -> None:
    """Unpacks the older format, for which rattler takes several times as long, on one core.

    Symbolic links are left out, so that no name can lead out of the folder.
    """
    import indexed_bzip2

    with (
        indexed_bzip2.open(str(package), parallelization=min(machine.cores(), _MAX_THREADS)) as stream,
        tarfile.open(fileobj=stream, mode="r|", bufsize=_CHUNK_BYTES) as archive,
    ):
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
