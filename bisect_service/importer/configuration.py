"""Writes the pasted blocks as Terraform files."""

import json
import posixpath
import re
from collections import defaultdict
from typing import Any, NamedTuple

from bisect_service.importer import placeholders
from bisect_service.importer.edits import described_edit
from bisect_service.importer.extract import Block, head_of
from bisect_service.importer.gaps import GapFiller
from bisect_service.importer.modules import note_missing_module, with_modules_placed
from bisect_service.importer.notes import Notes
from bisect_service.importer.report import BugReport

OVERLAY = "changed"  # the folder of the configuration's second version

_REPEATABLE = ("moved", "import", "removed")
_HEAD = re.compile(r"^\w[^{\n]*+", re.MULTILINE)
_ALIAS = re.compile(r'\balias\s*+=\s*+"[\w-]++"')
_TERRAFORM_SETTING = re.compile(r"\b(?:required_\w++|backend|cloud)\b")
_ASSIGNED_NAME = re.compile(r"^[ \t]*+([\w-]++)[ \t]*+=", re.MULTILINE)
_SOURCE_IN_JSON = re.compile(r'"source": "([^"\n]{1,300}+)"')
_HELM_2_BLOCK = re.compile(r"^[ \t]*+(?:set|set_sensitive|set_list|postrender) *+\{", re.MULTILINE)


class Configuration(NamedTuple):
    """A draft's Terraform files."""

    files: dict[str, str]
    is_edited: bool  # the second version is laid over the first before the last step
    is_whole: bool  # no resource and no module's call was left out


def configuration_of(report: BugReport, notes: Notes) -> Configuration:
    """The Terraform files by name. A second version of some blocks goes into the overlay."""
    blocks = with_modules_placed(report.pasted.blocks, notes)
    if report.check:
        blocks = [*blocks, report.check.block]
        notes.assumed.append(
            f"{report.check.block.file} holds the output {report.check.name} to its expected value."
        )
    before, after, is_edited = _versions(blocks, report, notes)
    files = _files_of(before, after, report, notes)
    files |= {name: "\n\n".join(texts) + "\n" for name, texts in report.pasted.tests.items()}
    if report.pasted.json:
        files["main.tf.json"] = json.dumps(report.pasted.json, indent=2) + "\n"
        folders = {posixpath.dirname(name) for name in files}
        for source in _SOURCE_IN_JSON.findall(json.dumps(report.pasted.json.get("module", ""))):
            if posixpath.normpath(source) not in folders:
                note_missing_module(source, None, "", notes)
    pasted = {
        block.head for block in report.pasted.blocks if block.head.startswith(("resource", "data", "module"))
    }
    kept = {head_of(head) for text in files.values() for head in _HEAD.findall(text)}
    return Configuration(files, is_edited, is_whole=pasted <= kept)


def _versions(blocks: list[Block], report: BugReport, notes: Notes) -> tuple[list[Block], list[Block], bool]:
    """The blocks as first given and as last given, and whether the steps go from one to the other."""
    first: dict[object, Block] = {}
    last: dict[object, Block] = {}
    for block in blocks:
        key = _identity(block)
        first.setdefault(key, block)
        last[key] = block._replace(file=first[key].file)
    twice = [block.head for key, block in last.items() if block.text != first[key].text]
    before, after = list(first.values()), list(last.values())
    goes_on = "apply" in report.listed.runs[:-1]
    if not all(head.startswith(("terraform", "provider")) for head in twice):
        meaning = "an edit before the last step" if goes_on else f"in {OVERLAY}/"
        notes.assumed += [f"`{head}` is given twice; the later one is {meaning}." for head in twice]
        return before, after, goes_on
    notes.assumed += [f"`{head}` is given twice; the later one is used." for head in twice]
    if edit := described_edit(report.listed.text, after):
        notes.assumed.append(edit[2])
        return edit[0], edit[1], True
    return after, after, False


def _identity(block: Block) -> object:
    """What is equal for two blocks that cannot both stand in the configuration."""
    if block.head == "locals":  # one that starts with the same name is its second version
        return posixpath.dirname(block.file), tuple(_ASSIGNED_NAME.findall(block.text)[:1]) or block.text
    if block.head in _REPEATABLE:
        return posixpath.dirname(block.file), block.text
    alias = _ALIAS.search(block.text)
    settings = _TERRAFORM_SETTING.findall(block.text) if block.head == "terraform" else []
    return posixpath.dirname(block.file), block.head, alias and alias[0], tuple(settings)


def _files_of(before: list[Block], after: list[Block], report: BugReport, notes: Notes) -> dict[str, str]:
    """The blocks as files, with the gaps of each folder filled. The overlay has the files that differ."""
    folders: dict[str, list[tuple[Block, Block]]] = defaultdict(list)
    for pair in zip(before, after, strict=True):
        folders[posixpath.dirname(pair[0].file)].append(pair)
    tfvars = [text for name, text in report.pasted.files.items() if name.endswith(".tfvars")]
    of_root = "\n".join([*tfvars, *(block for blocks in report.pasted.tests.values() for block in blocks)])
    module_calls = "\n".join(block.text for block in before if block.head.startswith("module "))
    is_helm_3 = _is_helm_3(report)
    files: dict[str, str] = {}
    for folder, pairs in folders.items():
        # A module's variables get their values from its caller.
        given = set(_ASSIGNED_NAME.findall(module_calls if folder else of_root))
        filler = GapFiller(report.subjects, report.symptom, given, not folder, is_helm_3)
        old, new = [pair[0] for pair in pairs], [pair[1] for pair in pairs]
        if not folder:
            _add_json(filler, report.pasted.json, old)
        files |= _as_files(filler.fill(old))
        if [block.text for block in old] != [block.text for block in new]:
            changed = _as_files(filler.fill(new)).items()
            files |= {f"{OVERLAY}/{name}": text for name, text in changed if text != files.get(name)}
        if additions := filler.additions():
            files[posixpath.join(folder, placeholders.FILE)] = placeholders.with_blocks("", additions)
        notes.assumed += filler.assumed
    return files


def _as_files(blocks: list[Block]) -> dict[str, str]:
    files = defaultdict(list)
    for block in blocks:
        files[block.file].append(block.text)
    return {name: "\n\n".join(texts) + "\n" for name, texts in files.items()}


def _is_helm_3(report: BugReport) -> bool:
    stated = report.versions.bad.get("helm")
    if stated:
        return stated.numbers[0] >= 3
    return not any(_HELM_2_BLOCK.search(block.text) for block in report.pasted.blocks)


def _add_json(filler: GapFiller, document: dict[str, Any], blocks: list[Block]) -> None:
    """Tells the filler what the configuration in JSON syntax declares, and which variables it uses."""
    filler.declared |= _declared_in_json(document)
    filler.declared |= {f"var.{each.head.split()[1]}" for each in blocks if each.head.startswith("variable ")}
    filler.note_references(" ".join(re.findall(r"\$\{(var\.[\w-]++)\}", json.dumps(document))))


def _declared_in_json(document: dict[str, Any]) -> set[str]:
    def names(value: Any) -> list[str]:
        parts = value if isinstance(value, list) else [value]
        return [name for part in parts if isinstance(part, dict) for name in part]

    simple = {"variable": "var", "locals": "local", "module": "module"}
    declared = {f"{prefix}.{name}" for kind, prefix in simple.items() for name in names(document.get(kind))}
    for kind, prefix in (("resource", ""), ("data", "data.")):
        types = document[kind] if isinstance(document.get(kind), dict) else {}
        declared |= {f"{prefix}{type_}.{name}" for type_, named in types.items() for name in names(named)}
    return declared
