"""Sorts the pasted Kubernetes objects into a draft's files."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from bisect_service.importer.notes import Notes
from bisect_service.importer.privacy import as_writable
from bisect_service.repro.model import Files
from bisect_service.repro.spec_editor import SpecEditor, as_yaml

CRD_FILE = "crd.yaml"
LIVE_FILE = "live.yaml"  # objects that the configuration manages, as the reporter's cluster showed them
OBJECTS_FILE = "objects.yaml"  # any others

_READ_FILE = re.compile(
    r'\b(?:template)?file(?:base64)?(?:sha\d{1,3}|md5)?\(\s*+"(?:\$\{path\.\w{1,9}+\}/|\./)?([^"$\n]{1,200}+)"'
)
# A folder or a file that a provider reads: an archive's source, a local chart, or a function's package.
_READ_PATH = re.compile(
    r'\b(?:source_dir|source_file)\s*+=\s*+"(?:\$\{path\.\w{1,9}+\}/|\./)?([^"$\n]{1,200}+)"'
    r'|\bchart\s*+=\s*+"(?:\$\{path\.\w{1,9}+\}/|\./|(?=\.\./))([^"$\n]{1,200}+)"'
)


def object_files(
    objects: list[dict[str, Any]], texts: Mapping[str, str], notes: Notes
) -> tuple[dict[str, str], dict[str, str]]:
    """The objects as two groups of files: those that the configuration reads, and those for the cluster.

    A file that the configuration reads, and that neither `texts` nor an object supplies, is noted as missing.
    """
    configuration = "\n".join(text for name, text in texts.items() if ".tf" in name)
    read = _READ_FILE.findall(configuration)
    lacking = [name for name in read if name not in texts]
    with_read_files = configuration + "\n".join(texts.get(name, "") for name in read)
    supplied: dict[str, str] = {}
    for_cluster: dict[str, list[Any]] = defaultdict(list)
    for thing in map(as_writable, objects):
        name, kind = str(thing["metadata"].get("name")), str(thing.get("kind"))
        is_mentioned = name in with_read_files and kind in with_read_files
        is_managed = is_mentioned and "kubernetes_manifest" in configuration
        if is_crd(thing):
            if not is_managed:
                for_cluster[CRD_FILE].append(thing)
        elif lacking and lacking[0].endswith((".yaml", ".yml")):
            notes.assumed.append(f"The pasted {kind} is taken to be {lacking[0]}.")
            supplied[lacking.pop(0)] = as_yaml(thing)
        else:
            for_cluster[LIVE_FILE if is_managed else OBJECTS_FILE].append(thing)
    notes.missing += [f"The file {name}, which the configuration reads." for name in lacking]
    notes.missing += _missing_paths(configuration, texts)
    return supplied, {name: as_yaml(*things) for name, things in for_cluster.items()}


def _missing_paths(configuration: str, texts: Mapping[str, str]) -> Iterator[str]:
    there = {*texts, *(name[: slash.start()] for name in texts for slash in re.finditer("/", name))}
    for found in _READ_PATH.finditer(configuration):
        path = (found[1] or found[2]).rstrip("/")
        if path in there:
            continue
        if found[2]:
            yield f"The chart {path}/, which the configuration installs."
        else:
            name = f"folder {path}/" if found[0].startswith("source_dir") else f"file {path}"
            yield f"The {name}, which the configuration reads."


def is_crd(thing: Mapping[str, Any]) -> bool:
    return thing.get("kind") == "CustomResourceDefinition"


def with_cluster_file(files: Files, name: str, text: str) -> Files:
    """The draft with one more file, whose objects are the first that its cluster starts with."""
    spec = SpecEditor({**files, name: text.encode()})
    return spec.set("cluster", [name, *spec.items("cluster")]).files()
