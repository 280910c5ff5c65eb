"""The references in a block, and values that can take the place of what they refer to."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from bisect_service.importer.guesses import guess
from bisect_service.importer.lexing import code_only

COMPUTED = "computed_"  # begins the name of a local that takes the place of a resource's or a module's result

_TRAVERSAL = r"(?:\.[\w*-]{1,100}+|\[[^\[\]\n]{0,100}+\]){0,12}+"
_REFERENCE = re.compile(
    r"(?<![\w.-])(?P<root>(?:var|local|module|(?:data|ephemeral)\.\w{1,100}+|[a-z0-9]{1,40}+_\w{1,100}+)"
    rf"\.[A-Za-z_][\w-]{{0,100}}+)(?P<rest>{_TRAVERSAL})"
)
_BOUND_NAME = re.compile(
    r'\bfor\s++(\w++)(?:\s*+,\s*+(\w++))?\s++in\b|\bdynamic\s++"?(\w++)|\biterator\s*+=\s*+(\w++)'
)
_LIST_OF_ADDRESSES = re.compile(r"\b(depends_on|replace_triggered_by|ignore_changes)\s*+=\s*+\[[^=}]*\]")
_EMPTY_LIST = re.compile(r"\n[ \t]*+(?:depends_on|replace_triggered_by)\s*+=\s*+\[\s*+\]")
_LOOP = re.compile(r"\bfor\s++(?:\w++\s*+,\s*+)?(\w++)\s++in\s++$")
_ELEMENT_ATTRIBUTE = re.compile(r"\b\w++\.value\.(\w++)")
_CONTEXT = 60  # characters before a reference that can say how it is used


class Reference(NamedTuple):
    """Where a block refers to something."""

    root: str  # such as var.size or aws_vpc.main
    rest: str  # the attributes and indexes that follow
    start: int
    end: int
    listed_in: str = ""  # depends_on or replace_triggered_by, which take addresses and no values

    @property
    def kind(self) -> str:
        """`var`, `local`, `module`, `data`, `ephemeral`, or a resource's type."""
        return self.root.partition(".")[0]

    @property
    def local_name(self) -> str:
        """The name for a local that takes its place."""
        words = re.findall(r"[A-Za-z]\w*+", self.root.replace("-", "_") + re.sub(r"\[.*?\]", "", self.rest))
        return ("" if self.kind in ("var", "local") else COMPUTED) + "_".join(words)


def references_in(text: str) -> list[Reference]:
    """What the code refers to, apart from the names that its own loops bind."""
    code = code_only(text)
    bound = {name for names in _BOUND_NAME.findall(text) for name in names}
    lists = {index: found[1] for found in _LIST_OF_ADDRESSES.finditer(code) for index in range(*found.span())}
    found = (
        Reference(each["root"], each["rest"], *each.span(), lists.get(each.start(), ""))
        for each in _REFERENCE.finditer(code)
    )
    return [each for each in found if each.kind not in bound and each.listed_in != "ignore_changes"]


def value_for(reference: Reference, text: str) -> object:
    """A placeholder that suits how the code uses a reference, or else its name."""
    before = text[max(reference.start - _CONTEXT, 0) : reference.start]
    after = text[reference.end : reference.end + _CONTEXT].lstrip(" ")
    name = re.findall(r"[A-Za-z_][\w-]*+", reference.root + re.sub(r"\[.*?\]", "", reference.rest))[-1]
    word = reference.root.rpartition(".")[2] if name in ("id", "name", "result") else name
    if loop := _LOOP.search(before):
        return [_element(re.findall(rf"\b{loop[1]}\.(\w++)", text[reference.end :][:2000]))]
    if re.search(r"\bfor_each\s*+=\s*+$", before) and after.startswith("\n"):
        return {"a": _element(_ELEMENT_ATTRIBUTE.findall(text[reference.end :][:5000]))}
    if re.search(r"\b(?:toset|tolist|length|concat|element|flatten)\(\s*+$", before) or "*" in reference.rest:
        return ["a"]
    if re.search(r"\b(?:merge|lookup|keys|values)\(\s*+$", before):
        return {"a": "a"}
    if after.startswith(("?", "&&", "||")) and re.search(r"(?:[^=!<>]=|[(!]|&&|\|\|)\s*+$", before):
        return True
    return 1 if re.search(r"\bcount\s*+=\s*+$", before) and after.startswith("\n") else guess(name, word)


def rewritten(text: str, changes: Iterable[tuple[Reference, str]]) -> str:
    """The text with something else for each of these references. An empty text takes one off its list."""
    pieces, position = [], 0
    for reference, replacement in changes:
        pieces += [text[position : reference.start], replacement]
        position = reference.end + (not replacement and text.startswith(",", reference.end))
    return _EMPTY_LIST.sub("", "".join([*pieces, text[position:]]))


def _element(attributes: list[str]) -> object:
    return {name: guess(name) for name in attributes} or "a"
