"""Files that can take the place of those that a report's configuration reads and the report lacks."""

import io
import re
import zipfile
from typing import NamedTuple

from bisect_service.domain.errors import InputError
from bisect_service.outcome.diagnostics import Diagnostic
from bisect_service.outcome.mistakes import find_mistake
from bisect_service.repro.files.paths import SOURCE_SUFFIXES, clean_path

CHART = "placeholder-chart"
CHART_FILES = {f"{CHART}/Chart.yaml": b"apiVersion: v2\nname: placeholder\nversion: 1.0.0\n"}

_NOT_OPENED = re.compile(r"\bopen (\S+): no such file or directory")
_TEXT = b"placeholder: true\n"  # which is also YAML


class MadeUpFile(NamedTuple):
    """A file for the draft."""

    name: str  # of what it takes the place of, such as "folder site/"
    path: str
    content: bytes


def file_for(error: Diagnostic) -> MadeUpFile | None:
    """A file for the path that an error finds nothing at, if that lies inside the repro."""
    mistake, opened = find_mistake([error]), _NOT_OPENED.search(error.worded())
    written = mistake.subject if mistake and mistake.kind == "file" else opened[1] if opened else ""
    try:
        path = clean_path(written)
    except InputError:
        return None
    if not re.fullmatch(r"\w[\w./-]*+", path) or path.endswith(SOURCE_SUFFIXES):
        return None
    if "missing directory" in error.worded():
        return MadeUpFile(f"folder {path}/", f"{path}/placeholder.txt", _TEXT)
    return MadeUpFile(f"file {path}", path, _content_of(path))


def _content_of(path: str) -> bytes:
    if not path.endswith(".zip"):
        return b"{}\n" if path.endswith(".json") else _TEXT
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(zipfile.ZipInfo("placeholder.txt"), _TEXT)
    return buffer.getvalue()
