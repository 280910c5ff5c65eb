"""Adds the namespaces that a draft uses and does not create."""

import re
from typing import Any

from bisect_service.importer.objects import with_cluster_file
from bisect_service.repro.model import Files
from bisect_service.repro.spec_editor import as_yaml

_FILE = "namespaces.yaml"
_BUILT_IN = ("default", "kube-system", "kube-public", "kube-node-lease")
_USED = re.compile(r'\bnamespace"?\s*+=\s*+"([a-z0-9-]++)"')
_CREATED = re.compile(r'"kubernetes_namespace\w*+"[^}]{0,500}?\bname\s*+=\s*+"([^"]++)"')


def missing_namespaces(files: Files, objects: list[dict[str, Any]], has_cluster: bool) -> list[str]:
    """The namespaces that the objects or the configuration name, and that nothing creates."""
    sources = [data for name, data in files.items() if ".tf" in name]
    configuration = b"\n".join(sources).decode(errors="replace")
    used = {each["metadata"].get("namespace") for each in objects}
    if has_cluster:
        used.update(_USED.findall(configuration))
    created = {each["metadata"].get("name") for each in objects if each.get("kind") == "Namespace"}
    created.update(_CREATED.findall(configuration))
    return sorted(name for name in used - created if isinstance(name, str) and name not in _BUILT_IN)


def with_namespaces(files: Files, names: list[str]) -> Files:
    """The draft with a cluster that starts with these namespaces."""
    if not names:
        return files
    namespaces = [{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}} for name in names]
    if _FILE in files:
        return {**files, _FILE: files[_FILE] + b"---\n" + as_yaml(*namespaces).encode()}
    return with_cluster_file(files, _FILE, as_yaml(*namespaces))
