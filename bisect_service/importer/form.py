"""The layout of a report: its code fences, the headings of issue forms, and the answers under those."""

import re
import textwrap
from collections.abc import Iterator
from typing import NamedTuple

_FENCE = re.compile(
    r"(`{3,9}+|^~{3,9}+)[\w+-]{0,20}+(?:[ \t]*+\n|[ \t])(.*?)(`{3,}+|^~{3,}+|\Z)", re.DOTALL | re.MULTILINE
)
# As Markdown, or as copied from the page, where a heading is a line with nothing else on it.
_HEADING = re.compile(
    r"^(?:#{2,4}+ (?P<marked>[A-Z][^\n]{0,80}+)"
    r"|(?:# | |\*\*)?(?P<bare>(?:\w{1,20}+,? ){1,7}Versions?|Affected Resource[\w() ]{0,30}+|Community Note"
    r"|(?:Expected|Actual) [Bb]ehaviou?r|Steps to [Rr]eproduce|(?:Debug|Panic|Crash) Output)[*: \t]*+)$",
    re.MULTILINE,
)


class Part(NamedTuple):
    """What is inside one code fence, or between two."""

    text: str
    is_fenced: bool = False
    is_closed: bool = False  # the fence has its end, so the text was not cut short


def parts_of(text: str) -> Iterator[Part]:
    """The text's prose and its fences, in turn. Prose comes first and last."""
    position = 0
    for fence in _FENCE.finditer(text):
        yield Part(text[position : fence.start()])
        yield Part(textwrap.dedent(fence[2]), is_fenced=True, is_closed=bool(fence[3]))
        position = fence.end()
    yield Part(text[position:])


def answers(text: str) -> list[tuple[str, str]]:
    """Each heading, with the text up to the next one. What precedes the first has an empty heading."""
    headings = list(_HEADING.finditer(text))
    names = ["", *((each["marked"] or each["bare"]).strip() for each in headings)]
    starts = [0, *(each.end() for each in headings)]
    ends = [*(each.start() for each in headings), len(text)]
    return [(name, text[start:end]) for name, start, end in zip(names, starts, ends, strict=True)]


def answer_to(question: str, text: str) -> str:
    """All that stands under the headings that match a pattern."""
    return "\n".join(answer for heading, answer in answers(text) if re.search(question, heading, re.I))


def is_heading(line: str) -> bool:
    """Whether a line is one of a form's headings."""
    return bool(_HEADING.fullmatch(line))
