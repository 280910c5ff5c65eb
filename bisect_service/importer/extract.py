"""Finds the configuration and the Kubernetes objects in a report."""

import json
import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from bisect_service.domain.errors import InputError
from bisect_service.importer.form import Part, parts_of
from bisect_service.importer.lexing import block_end, code_only, reflowed
from bisect_service.repro.files.paths import TEST_SUFFIXES, clean_path
from bisect_service.repro.kubernetes.objects import read_objects

MAIN = "main.tf"
TESTS = "main.tftest.hcl"
_LABEL = r'[ \t]++(?:"[^"\n]{1,200}+"|[\w-]{1,200}+)'
_OPENING = (
    rf"(?P<head>(?:resource|data|ephemeral)(?:{_LABEL}){{2}}|(?:variable|output|module|provider"
    rf'|check)[ \t]++"[^"\n]{{1,200}}+"'
    r"|(?:variable|output|module|provider)[ \t]++[\w-]{1,200}+|terraform|locals|import|moved"
    rf"|removed|run{_LABEL}|mock_provider{_LABEL}|variables|override_[a-z]{{1,9}}+)[ \t]*+\{{"
)
_BLOCK = re.compile(rf"^[ \t]{{0,12}}+`?{_OPENING}", re.MULTILINE)
# On one long line, anywhere but after an error's line number or a plan's mark.
_BLOCK_IN_LINE = re.compile(rf"(?<![\w.$\"-])(?<![\d]: )(?<![+~-] ){_OPENING}")
_OF_TESTS = ("run ", "mock_provider ", "variables", "override_")
_PATH = (
    r"((?:[\w.-]{1,60}+/){0,6}(?:\.env(?:\.[a-z]{1,20}+)?"
    r"|[\w-]{1,60}+(?:\.auto|\.txt|\.json|\.sh|\.ya?ml)?"
    r"\.(?:(?:tf|tofu)test\.hcl|tfvars|tftpl|tf|tofu|ya?ml|tpl|tmpl)(?:\.json)?))"
)
_FILE_NAME = re.compile(
    rf"^[ \t]*+(?:#++|//|-{{2,}}+|\$ cat|==>)?[ \t]*+[*`_]{{0,3}}+(?:[Ff]ile: )?"
    rf"{_PATH}[*`_:]{{0,4}}+[ \t<=#-]*+$",
    re.MULTILINE,
)
_NAME_IN_CAPTION = re.compile(rf"(?<![\w./-]){_PATH}(?![\w/]|\.\w)")
_PLANNED = re.compile(r"\(known after apply\)|unchanged \w++ hidden\)| -> |^[ \t]*+[+~] \w", re.MULTILINE)
_CURLY_QUOTED = re.compile(r'(?<=[=\[(,] )[“”]([^“”"\n]{0,300}+)[“”]')
_JSON = re.compile(
    r'^\{\s{0,200}+"(?:terraform|provider|resource|data|module|variable|locals|output|//)"', re.MULTILINE
)
_YAML_KEYS = "apiVersion|kind|metadata|spec|status|data|stringData|type|items|rules|subjects|roleRef|webhooks"
_YAML = re.compile(
    rf"^(?:apiVersion|kind): .*+(?:\n(?:(?:{_YAML_KEYS}):.*+|[ #].*+|- .*+|---|$))*+", re.MULTILINE
)
_ELLIPSIS = re.compile(
    r"^[ \t]*+[\[(<]?(?:\.\.\.|…)[\])>]?,?[ \t]*+\n|(?<=[{\[])[ \t]*+(?:\.\.\.|…)[ \t]*+(?=[}\]])",
    re.MULTILINE,
)
_OMITTED_VALUE = re.compile(
    r"(?<== )(?:<\w[\w .-]{0,60}+>|\.\.\.|…|\*{3,}+|[Xx]{3,}+)(?=,?[ \t]*+$)", re.MULTILINE
)
_MAX_CAPTION = 120


class Block(NamedTuple):
    """One top-level block of the configuration, and the file that it belongs in."""

    file: str
    head: str  # its type and labels, without quotes
    text: str
    group: int = 0  # blocks that were pasted together have the same


@dataclass
class Pasted:
    """The code, files and objects that a report holds."""

    blocks: list[Block] = field(default_factory=list)
    json: dict[str, Any] = field(default_factory=dict)  # the configuration that is in JSON syntax
    files: dict[str, str] = field(default_factory=dict)  # named, and taken as they are
    tests: dict[str, list[str]] = field(default_factory=dict)  # the blocks of each test file
    objects: list[dict[str, Any]] = field(default_factory=list)
    unreadable: list[str] = field(default_factory=list)  # what was seen and could not be used


def find_pasted(text: str) -> Pasted:
    """Looks through a report, both inside its code fences and between them."""
    found, caption = Pasted(), ""
    for part in parts_of(text):
        _read_part(found, part, _file_named_by(caption) if part.is_fenced else MAIN)
        caption = part.text.rstrip().rpartition("\n")[2]
    # An error quotes the first line of a block, which is no block that was cut short.
    quoted = {_cut_short(block.head) for block in found.blocks}
    found.unreadable = [each for each in found.unreadable if each not in quoted]
    return found


def _file_named_by(caption: str) -> str:
    """The file that the line above a fence speaks of. In a sentence, only one of Terraform's own counts."""
    if alone := _FILE_NAME.fullmatch(caption):
        return alone[1]
    names = _NAME_IN_CAPTION.findall(caption) if len(caption) <= _MAX_CAPTION else []
    return names[0] if len(names) == 1 and names[0].endswith((".tf", ".tfvars", *TEST_SUFFIXES)) else MAIN


def _read_part(found: Pasted, part: Part, first_name: str) -> None:
    """Reads one fence or one stretch of prose, in which a line such as `# main.tf` starts a new file."""
    sections = [first_name, *_FILE_NAME.split(part.text)]
    for written, body in zip(sections[::2], sections[1::2], strict=True):
        if not body.strip():
            continue
        name = _inside_repro(written)
        if part.is_fenced and not name.endswith((".tf", ".tofu", ".tf.json", *TEST_SUFFIXES)):
            found.files[name] = body.strip("\n") + "\n"
            _read_objects(found, body)
            continue
        blocks, rest = _blocks_in(_read_json(found, body), part.is_closed, found.unreadable)
        _read_objects(found, rest)
        is_test_file = all(head.startswith((*_OF_TESTS, "provider ")) for head, _ in blocks) and any(
            head.startswith("run ") for head, _ in blocks
        )
        group = len(found.blocks)
        for head, block in blocks:
            if name.endswith(TEST_SUFFIXES) or is_test_file or head.startswith(_OF_TESTS):
                tests = name if name.endswith(TEST_SUFFIXES) else TESTS
                found.tests.setdefault(tests, []).append(block)
            else:
                found.blocks.append(
                    Block(name if name.endswith((".tf", ".tofu")) else MAIN, head, block, group)
                )


def _inside_repro(written: str) -> str:
    """A file's path, without what leads out of the reporter's root module."""
    try:
        return clean_path(re.sub(r"^(?:\.\./)++", "", written))
    except InputError:
        return MAIN


def _read_json(found: Pasted, text: str) -> str:
    """Takes the configuration in JSON syntax, and returns the rest of the text.

    A later document replaces the same top-level key of an earlier one.
    """
    rest, position, searched = [], 0, 0
    for start in _JSON.finditer(text):
        if start.start() >= searched:
            try:
                document, searched = json.JSONDecoder().raw_decode(text, start.start())
            except (ValueError, RecursionError) as error:
                found.unreadable.append("a block of JSON that is not valid")
                searched = getattr(error, "pos", len(text))
                continue
            found.json |= document
            rest.append(text[position : start.start()])
            position = searched
    return "".join([*rest, text[position:]])


def _blocks_in(text: str, is_whole: bool, unreadable: list[str]) -> tuple[list[tuple[str, str]], str]:
    """The head and the text of each top-level block, and the rest of the text.

    If the text `is_whole`, a last block that lacks its closing brace is given one.
    """
    is_one_line = text.strip().count("\n") == 0
    openings = list((_BLOCK_IN_LINE if is_one_line else _BLOCK).finditer(text))
    blocks, rest, position = [], [], 0
    for opening, limit in zip(openings, _limits(openings, len(text)), strict=True):
        if opening.start() < position:
            continue
        head = head_of(opening["head"])
        end, closing = block_end(text, opening.start("head"), limit), ""
        if end is None:
            open_block = text[opening.start() : limit].rstrip()
            if not (
                is_whole and "=" in open_block and block_end(f"{open_block}\n}}", 0, len(open_block) + 2)
            ):
                unreadable.append(_cut_short(head))
                continue
            end, closing = opening.start() + len(open_block), "\n}"
        block = textwrap.dedent(text[opening.start() : end]).removeprefix("`") + closing
        if not _PLANNED.search(code_only(block)):
            blocks.append((head, _repaired(block)))
        rest.append(text[position : opening.start()])
        position = end
    return blocks, "\n".join([*rest, text[position:]])


def head_of(opening: str) -> str:
    """A block's type and labels without quotes, from what stands before its brace."""
    return " ".join(opening.replace('"', " ").split())


def _cut_short(head: str) -> str:
    return f"the rest of the block `{head}`, which is cut short"


def _repaired(block: str) -> str:
    """The block with lost line breaks put back, and without the marks for what the reporter left out."""
    if "\n" not in block:
        code = code_only(block)
        if code.count("=") > 1 or code.count("{") > 1:
            block = reflowed(block)
    block = _CURLY_QUOTED.sub(r'"\1"', block)
    return _OMITTED_VALUE.sub('"placeholder"', _ELLIPSIS.sub("", block))


def _limits(openings: list[re.Match[str]], end: int) -> list[int]:
    """Where each block must end even if a brace was lost: at the next one that is indented no deeper."""
    limits, next_at_depth = [], dict[int, int]()
    for opening in reversed(openings):
        depth = opening.start("head") - opening.start()
        limits.append(min((start for other, start in next_at_depth.items() if other <= depth), default=end))
        next_at_depth[depth] = opening.start()
    return limits[::-1]


def _read_objects(found: Pasted, text: str) -> None:
    for document in _documents(text):
        try:
            found.objects += map(dict, read_objects("the report", document))
        except InputError as error:
            found.unreadable.append(f"a Kubernetes object as valid YAML ({str(error).partition(': ')[2]})")


def _documents(text: str) -> Iterator[str]:
    return (each[0] for each in _YAML.finditer(text) if "kind:" in each[0] and "metadata:" in each[0])
