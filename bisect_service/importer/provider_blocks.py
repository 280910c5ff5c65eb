"""Edits a report's provider settings, so that they reach the sandbox's services and no real one."""

import re
from collections.abc import Collection, Iterable

from bisect_service.domain.clouds import GOOGLE
from bisect_service.importer.lexing import code_only
from bisect_service.importer.providers import CLUSTER_CLIENTS
from bisect_service.repro.hcl.syntax import Edit, Entry, Source

_CREDENTIAL = re.compile(r"\b(?:host|token|exec|client_certificate|cluster_ca_certificate)\b")
_KEPT_SETTINGS = ("alias", "experiments", "ignore_labels", "ignore_annotations")


def provider_block(provider: str, lines: list[str], nested_as_value: bool) -> str:
    """A provider block with these lines. A client of a cluster is pointed at the sandbox's."""
    setting = 'config_path = "kubeconfig"'
    if provider == "helm":
        opening = "kubernetes = {" if nested_as_value else "kubernetes {"
        setting = f"{opening}\n    {setting}\n  }}"
    if provider in CLUSTER_CLIENTS:
        lines = [*lines, setting]
    return "".join([f'provider "{provider}" {{\n', *(f"  {line}\n" for line in lines), "}"])


def on_test_cluster(text: str, provider: str, nested_as_value: bool) -> str:
    """A cluster client's block, pointed at the sandbox's cluster unless a kubeconfig is all that it names."""
    code = code_only(text)
    if "config_path" in code and not _CREDENTIAL.search(code):
        return text
    source = source_of(text)
    lines = [
        source.data[entry.start : entry.value.end].decode()
        for each in source.root.labelled("provider")
        for entry in each.value.named(*_KEPT_SETTINGS)
    ]
    if nested := re.search(r"\bkubernetes\s*+(=?)\s*+\{", code):
        nested_as_value = bool(nested[1])
    return provider_block(provider, lines, nested_as_value)


def without_google_key(text: str) -> str:
    """No run uses Google's key, so its file must not count as missing."""
    source = source_of(text)
    blocks = source.root.labelled("provider")
    return _without([key for each in blocks for key in each.value.named(*GOOGLE.overriding)], source)


def requiring_only(text: str, wanted: Collection[str | None]) -> str:
    """A terraform block without the required providers that are not wanted."""
    source = source_of(text)
    required = (
        each for body in source.root.blocks("terraform") for each in body.blocks("required_providers")
    )
    return _without(
        [entry for each in required for entry in each.entries if entry.name not in wanted], source
    )


def source_of(text: str) -> Source:
    """A block or a file, parsed."""
    return Source("main.tf", text.encode())


def _without(entries: Iterable[Entry], source: Source) -> str:
    text = source.edited(Edit(entry.start, entry.value.end, b"") for entry in entries).decode()
    return re.sub(r"\n[ \t]++(?=\n)", "", text) if text.encode() != source.data else text
