"""Writes the pasted blocks as Terraform files, and names the modules that they lack."""

import json
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from bisect_service.importer.extract import Block, Pasted
from bisect_service.importer.notes import Notes
from bisect_service.importer.placeholders import GapFiller
from bisect_service.importer.report import BugReport
from bisect_service.repro.files.paths import resolve
from bisect_service.repro.hcl.working_folder import HOW_TO_VENDOR

OVERLAY = "changed"  # the folder of the edit that comes before the last step

_REPEATABLE = ("locals", "moved", "import", "removed")
_ALIAS = re.compile(r'\balias\s*+=\s*+"[\w-]++"')
_TERRAFORM_SETTING = re.compile(r"\b(?:required_\w++|backend|cloud)\b")
_ASSIGNED_NAME = re.compile(r"^[ \t]*+([\w-]++)[ \t]*+=", re.MULTILINE)
_SOURCE = re.compile(r'\bsource"?\s*+[=:]\s*+"([^"\n]{1,300}+)"')
_VERSION = re.compile(r'\bversion"?\s*+[=:]\s*+"([^"\n]{1,40}+)"')
_CREDENTIALS_OR_QUERY = re.compile(r"//[^/@]*+@|\?.*")


def configuration_files(report: BugReport, notes: Notes) -> tuple[dict[str, str], bool]:
    """The Terraform files by name, and whether they include an overlay.

    A block that is given twice is an edit if the steps go on after an apply. Otherwise the later one is used.
    """
    first: dict[object, Block] = {}
    last: dict[object, Block] = {}
    for block in report.pasted.blocks:
        key = _identity(block)
        first.setdefault(key, block)
        last[key] = block._replace(file=first[key].file)
    twice = [block.head for key, block in last.items() if block.text != first[key].text]
    only_settings = all(head.startswith(("terraform", "provider")) for head in twice)
    is_edit = "apply" in report.listed.runs[:-1] and not only_settings
    meaning = "an edit before the last step" if is_edit else "used"
    notes.assumed += [f"`{head}` is given twice; the later one is {meaning}." for head in twice]

    if is_edit:
        files = _files_of(list(first.values()), report, notes)
        edited = _files_of(list(last.values()), report, notes)
        files |= {f"{OVERLAY}/{name}": text for name, text in edited.items()}
    else:
        files = _files_of(list(last.values()), report, notes)
    if report.pasted.json:
        files["main.tf.json"] = json.dumps(report.pasted.json, indent=2) + "\n"
    return files, is_edit


def check_modules(pasted: Pasted, file_names: Iterable[str], notes: Notes) -> None:
    """Notes each module that the configuration calls and the draft does not hold."""
    calls = [(block.file, block.text) for block in pasted.blocks if block.head.startswith("module ")]
    calls.append(("", json.dumps(pasted.json.get("module", ""))))
    folders = {posixpath.dirname(name) for name in file_names}
    for file, text in calls:
        for source in _SOURCE.findall(text):
            if not source.startswith("."):
                name = _CREDENTIALS_OR_QUERY.sub("", source)
                if version := _VERSION.search(text):
                    name += f" {version[1]}"
                notes.cannot_run_without(f"The module {name}: {HOW_TO_VENDOR}.")
            elif (folder := resolve(posixpath.dirname(file), source)) not in folders:
                where = folder or "a folder of the repro"
                notes.cannot_run_without(f"The module {source}: put its .tf files in {where}/.")


def _identity(block: Block) -> object:
    """What is equal for two blocks that cannot both stand in the configuration."""
    if block.head in _REPEATABLE:
        return block.text
    alias = _ALIAS.search(block.text)
    settings = _TERRAFORM_SETTING.findall(block.text) if block.head == "terraform" else []
    return posixpath.dirname(block.file), block.head, alias and alias[0], tuple(settings)


def _files_of(blocks: list[Block], report: BugReport, notes: Notes) -> dict[str, str]:
    """The blocks as files, with the gaps of each folder filled."""
    folders: dict[str, list[Block]] = defaultdict(list)
    for block in blocks:
        folders[posixpath.dirname(block.file)].append(block)
    tfvars = "\n".join(text for name, text in report.pasted.files.items() if name.endswith(".tfvars"))
    module_calls = "\n".join(block.text for block in blocks if block.head.startswith("module "))
    files: dict[str, list[str]] = defaultdict(list)
    for folder, own in folders.items():
        # A module's variables get their values from its caller.
        given = set(_ASSIGNED_NAME.findall(module_calls if folder else tfvars))
        filler = GapFiller(report.subjects, report.symptom.in_provider_block, given)
        if not folder:
            _add_json(filler, report.pasted.json, own)
        for block in filler.fill(own):
            files[block.file].append(block.text)
        notes.assumed += filler.assumed
    return {name: "\n\n".join(texts) + "\n" for name, texts in files.items()}


def _add_json(filler: GapFiller, document: dict[str, Any], blocks: list[Block]) -> None:
    """Tells the filler what the configuration in JSON syntax declares, and which variables it uses."""
    filler.declared |= _declared_in_json(document)
    filler.declared |= {f"var.{each.head.split()[1]}" for each in blocks if each.head.startswith("variable ")}
    filler.note_references(" ".join(re.findall(r"\$\{var\.[\w-]++\}", json.dumps(document))))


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
