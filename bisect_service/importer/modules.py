"""Puts each pasted module's body in the folder that its call names, and notes the missing modules."""

import posixpath
import re
from collections import defaultdict
from typing import NamedTuple

from bisect_service.importer.extract import Block
from bisect_service.importer.notes import Notes
from bisect_service.importer.provider_blocks import source_of
from bisect_service.importer.references import references_in
from bisect_service.repro.files.paths import resolve, way_to
from bisect_service.repro.hcl.working_folder import HOW_TO_VENDOR

_META_ARGUMENTS = {"source", "version", "count", "for_each", "providers", "depends_on"}
_VERSION_LINE = re.compile(r'\n[ \t]*+version\s*+=\s*+"[^"\n]*+"')
_CREDENTIALS_OR_QUERY = re.compile(r"//[^/@]*+@|\?.*")
_MAX_SOUGHT = 20  # each search looks at every block


class _Call(NamedTuple):
    """A module block."""

    name: str
    source: str
    version: str | None
    inputs: frozenset[str]
    folder: str  # that of the block itself

    @property
    def target(self) -> str | None:
        """The folder that it loads. None if that is remote, or outside the repro."""
        return resolve(self.folder, self.source) if self.source.startswith(".") else None


def with_modules_placed(blocks: list[Block], notes: Notes) -> list[Block]:
    """The blocks, each in its module's folder. The call of a missing module goes, if other code is left."""
    blocks = _from_root(blocks)
    indexes = [index for index, block in enumerate(blocks) if block.head.startswith("module ")]
    for index in indexes[:_MAX_SOUGHT]:
        blocks = _with_body_of(index, blocks, notes)
    folders = {posixpath.dirname(block.file) for block in blocks}
    calls = {index: _call_of(blocks[index]) for index in indexes}
    lacking = {index: call for index, call in calls.items() if call and call.target not in folders}
    can_do_without = any(block.head.startswith(("resource ", "data ")) for block in blocks)
    for call in lacking.values():
        note_missing_module(call.source, call.version, call.folder, notes, can_do_without)
    return [block for index, block in enumerate(blocks) if not (can_do_without and index in lacking)]


def note_missing_module(
    source: str, version: str | None, folder: str, notes: Notes, is_left_out: bool = False
) -> None:
    """Says that the draft lacks a module, and how to add it."""
    if source.startswith("."):
        where = resolve(folder, source) or "a folder of the repro"
        name, cure = source, f"put its .tf files in {where}/"
    else:
        name, cure = " ".join(filter(None, [_CREDENTIALS_OR_QUERY.sub("", source), version])), HOW_TO_VENDOR
    if is_left_out:
        notes.assumed.append(f"The module {name} is not in the report, so its call is left out.")
        notes.missing.append(f"The module {name}, and its call: {cure}.")
    else:
        notes.cannot_run_without(f"The module {name}: {cure}.")


def _call_of(block: Block) -> _Call | None:
    for call in source_of(block.text).root.labelled("module"):
        source, version = call.value.get("source"), call.value.get("version")
        inputs = frozenset(entry.name for entry in call.value.entries) - _META_ARGUMENTS
        if not call.value.entries:  # it names nothing that could be missing, which may be the point
            return None
        written = (source.string or source.text.strip('"')) if source else f"./{call.name}"
        return _Call(
            call.name, written, version.string if version else None, inputs, posixpath.dirname(block.file)
        )
    return None


def _from_root(blocks: list[Block]) -> list[Block]:
    """Where every file is named with a folder, that of the first caller is the root module."""
    if not all("/" in block.file for block in blocks) or not blocks:
        return blocks
    caller = next((block for block in blocks if block.head.startswith("module ")), blocks[0])
    root = posixpath.dirname(caller.file) + "/"
    return [block._replace(file=block.file.removeprefix(root)) for block in blocks]


def _with_body_of(index: int, blocks: list[Block], notes: Notes) -> list[Block]:
    """Finds the body for the call at `index`, and makes the two meet."""
    caller, folders = blocks[index], {posixpath.dirname(block.file) for block in blocks} - {""}
    call = _call_of(caller)
    if call is None or call.target in folders:
        return blocks
    last_name = posixpath.basename(call.source.partition("?")[0].rstrip("/"))
    folder = next(
        (each for each in sorted(folders) if posixpath.basename(each) in (last_name, call.name)), None
    )
    if folder is None:
        if not (body := _likely_body(call, caller, blocks)):
            return blocks
        folder = call.target or f"modules/{call.name}"
        notes.assumed.append(f"Some of the pasted blocks are taken to be the module in {folder}/.")
        blocks = [
            block._replace(file=f"{folder}/{block.file}") if position in body else block
            for position, block in enumerate(blocks)
        ]
    if folder != call.target:
        way = way_to(folder, call.folder)
        text = caller.text.replace(f'"{call.source}"', f'"{way if way.startswith(".") else f"./{way}"}"', 1)
        blocks = [*blocks[:index], caller._replace(text=_VERSION_LINE.sub("", text)), *blocks[index + 1 :]]
    return blocks


def _likely_body(call: _Call, caller: Block, blocks: list[Block]) -> set[int]:
    """The positions of the blocks that have the call's inputs or the outputs that are read from it."""
    groups: dict[int, list[int]] = defaultdict(list)
    for position, block in enumerate(blocks):
        if "/" not in block.file and block is not caller:
            groups[block.group].append(position)
    beside_call = groups.pop(caller.group, [])
    references = [references_in(block.text) for block in blocks]
    read = {
        each.rest.rpartition(".")[2]
        for own in references
        for each in own
        if each.root == f"module.{call.name}"
    }
    signs = {f"variable {name}" for name in call.inputs} | {f"output {name}" for name in read}
    inputs = {f"var.{name}" for name in call.inputs}

    def is_inside(position: int) -> bool:
        return blocks[position].head in signs or any(each.root in inputs for each in references[position])

    def calls_it(position: int) -> bool:
        own = _call_of(blocks[position]) if blocks[position].head.startswith("module ") else None
        return bool(own and own.source == call.source) or any(
            each.root == f"module.{call.name}" for each in references[position]
        )

    others = [group for group in groups.values() if not any(map(calls_it, group))]
    body = {position for group in others if any(map(is_inside, group)) for position in group}
    if not body and len(others) == 1 and call.source.startswith("."):
        body = set(others[0])
    # In one fence with the call, a variable that the call passes on is the root's own.
    passed_on = {each.root for each in references_in(caller.text)}
    declared = {f"var.{blocks[each].head.split()[-1]}" for each in beside_call if blocks[each].head in signs}
    if not body and inputs and inputs <= declared and not inputs & passed_on:
        body = {position for position in beside_call if is_inside(position) and not calls_it(position)}
    return body
