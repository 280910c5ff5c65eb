"""How placeholders are written in a draft, and how they are found there again.

A value that was made up stands on one line that ends in a mark. A block that was made up is in one file.
"""

import json
import posixpath
import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

FILE = "placeholders.tf"
HEADER = "# The report lacks these, so they are made up. Put the real ones in their place if you have them."
MARK = " # placeholder"

_HEAD = re.compile(r'(\w++)(?: ++"?([\w-]++)"?)?(?: ++"?([\w-]++)"?)?')
_MARKED = re.compile(rf"\s*+([\w-]++)\s*+= (.+?) *+{MARK.strip()}")


class Placeholder(NamedTuple):
    """One value that was made up."""

    address: str  # var.NAME or local.NAME. For an argument of a block, its name
    path: str
    line: int
    value: str  # as it is written


def marked(name: str, value: object) -> str:
    """The line that gives a name a made-up value."""
    return f"  {name} = {json.dumps(value)}{MARK}"


def placeholders_in(texts: Mapping[str, str]) -> Iterator[Placeholder]:
    """Every made-up value in a draft's Terraform files."""
    for path, text in texts.items():
        kind = label = ""
        for number, line in enumerate(text.split("\n"), 1):
            if head := _HEAD.match(line):
                kind, label = head[1], head[2]
            elif found := _MARKED.fullmatch(line):
                address = {"variable": f"var.{label}", "locals": f"local.{found[1]}"}.get(kind, found[1])
                yield Placeholder(address, path, number, found[2])


def made_up_blocks(texts: Mapping[str, str]) -> set[str]:
    """The address of each resource and data source that was made up."""
    lines = (line for path, text in texts.items() if is_made_up(path) for line in text.split("\n"))
    heads = (head for line in lines if (head := _HEAD.match(line)) and head[3])
    return {f"{'data.' * (head[1] == 'data')}{head[2]}.{head[3]}" for head in heads}


def is_made_up(path: str) -> bool:
    """Whether nothing in this file is the reporter's."""
    return posixpath.basename(path) == FILE


def with_blocks(text: str, blocks: list[str]) -> str:
    """The file of made-up blocks, with some more."""
    return "\n\n".join([text.rstrip() or HEADER, *blocks]) + "\n"
