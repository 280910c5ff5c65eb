"""A repro's files inside a JSON document."""

from base64 import b64decode, b64encode
from collections.abc import Mapping
from typing import Any

from bisect_service.repro.model import Files


def files_json(files: Files) -> dict[str, Any]:
    texts, others = {}, {}
    for path, data in files.items():
        try:
            texts[path] = data.decode()
        except UnicodeDecodeError:
            others[path] = b64encode(data).decode()
    return {"files": texts, "binary_files": others}


def files_from_json(document: Mapping[str, Any]) -> dict[str, bytes]:
    texts = {path: text.encode() for path, text in document["files"].items()}
    return texts | {path: b64decode(text) for path, text in document.get("binary_files", {}).items()}
