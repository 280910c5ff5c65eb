"""Taking one program out of an archive. No name in the archive is ever used as a path."""

import shutil
import tarfile
import zipfile
import zlib
from fnmatch import fnmatchcase
from pathlib import Path

from bisect_service.domain.errors import Fault
from workers.toolchains.disk import check_disk_takes

MAX_UNPACKED_BYTES = 2 << 30


def from_zip(path: Path, pattern: str, target: Path) -> None:
    """Writes the largest file at the archive's top level that matches `pattern` to `target`. This blocks."""
    try:
        with zipfile.ZipFile(path) as archive:
            matches = [
                member
                for member in archive.infolist()
                if "/" not in member.filename and fnmatchcase(member.filename.lower(), pattern)
            ]
            if not matches:
                raise Fault(f"its archive holds no {pattern}")
            member = max(matches, key=lambda member: member.file_size)
            # zipfile stops at the declared size, but bounds its memory for these methods only.
            if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise Fault("its archive is compressed in a way that Terraform does not read")
            _check_size(member.file_size)
            check_disk_takes(member.file_size, target.parent)
            with archive.open(member) as packed, target.open("wb") as file:
                shutil.copyfileobj(packed, file)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise Fault(f"its archive is damaged: {error}") from error


def from_tar(path: Path, target: Path) -> None:
    """Writes the archive's first plain file that is named like `target` to `target`. This blocks."""
    try:
        with tarfile.open(path, "r|gz") as archive:
            for member in archive:
                _check_size(member.offset_data + member.size)
                wanted = member.isfile() and member.name.rpartition("/")[2] == target.name
                if wanted and (packed := archive.extractfile(member)):
                    check_disk_takes(member.size, target.parent)
                    with target.open("wb") as file:
                        shutil.copyfileobj(packed, file)
                    return
    except tarfile.TarError as error:
        raise Fault(f"its archive is damaged: {error}") from error
    raise Fault(f"its archive holds no {target.name}")


def _check_size(size: int) -> None:
    if size > MAX_UNPACKED_BYTES:
        raise Fault(f"its archive unpacks to more than the limit of {MAX_UNPACKED_BYTES >> 20} MiB")
