"""Splits a command's output into errors, warnings and the text between them."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from bisect_service.outcome.text import flatten, strip_colour

_HEADINGS = ("Error: ", "Warning: ")
_CRASH_REPORT = ("Stack trace from the ", "!!!!!!!!")
_OVERRIDE_WARNING = "Warning: Provider development overrides are in effect"
_PLACE = re.compile(r" *+on (.{1,500}? line \d++)[,:]")
_SUBJECT = re.compile(r" *+with \S.*,$")
_SOURCE_LINE = re.compile(r" *+\d++:(?: |$)")
# Terraform 0.11 prints one heading, then each error as a bullet that may hold further bullets.
_BULLET_COUNT = re.compile(r"\b\d{1,9} error(?:s|\(s\))? occurred:")
_BULLET = re.compile(r"^[ \t]*+\* (.*+(?:\n(?![ \t]*+\* ).++)*+)", re.MULTILINE)
_BULLET_ADDRESS = re.compile(r"^(?:[\w-]++\.[\w.\[\]-]++(?: \(destroy\))?: )++")


@dataclass(frozen=True)
class Diagnostic:
    """An error or a warning. Every text is flattened."""

    severity: str  # "Error" or "Warning"
    summary: str
    detail: str = ""
    place: str = ""  # "main.tf line 3"
    source: str = ""  # the lines of configuration that it quotes, without their numbers
    snippet: str = ""  # all between summary and detail: address, place, source and values
    listed: tuple["Diagnostic", ...] = ()  # the errors that it holds as bullets

    @property
    def is_error(self) -> bool:
        return self.severity == "Error"

    def worded(self, middle: str = "") -> str:
        """As printed, with `middle` in place of the snippet."""
        return " ".join(filter(None, (f"{self.severity}:", self.summary, middle, self.detail)))


# Text between diagnostics keeps its lines.
Part = Diagnostic | str


def split_output(output: str) -> list[Part]:
    """The output's parts in order, without the warning about our own provider overrides."""
    return [
        _diagnostic(lines) if lines[0].startswith(_HEADINGS) else "\n".join(lines)
        for lines in _blocks(strip_colour(output).split("\n"))
        if lines and not lines[0].startswith(_OVERRIDE_WARNING)
    ]


def errors_in(parts: Sequence[Part]) -> list[Diagnostic]:
    """Each error on its own, those in a list of Terraform 0.11 included."""
    errors = [part for part in parts if isinstance(part, Diagnostic) and part.is_error]
    return [single for error in errors for single in error.listed or [error]]


def _blocks(lines: list[str]) -> Iterator[list[str]]:
    block: list[str] = []
    framed = False
    blank_lines = 0
    for line in lines:
        in_frame = line.startswith("│")
        starts_block = in_frame != framed or line.startswith(_HEADINGS + _CRASH_REPORT)
        # Nothing marks the end of an unframed diagnostic, but this one has two paragraphs of detail.
        ends_override = not framed and blank_lines == 3 and block[0].startswith(_OVERRIDE_WARNING)
        if starts_block or ends_override:
            yield block
            block, framed, blank_lines = [], in_frame, 0
        block.append(line[1:].removeprefix(" ") if framed else line)
        blank_lines += not line
    yield block


def _diagnostic(lines: list[str]) -> Diagnostic:
    severity, _, first = lines[0].partition(": ")
    lines = [first, *lines[1:], ""]
    start = _paragraph_end(lines, 1)
    end = start + 1
    has_snippet = end < len(lines) and (_PLACE.match(lines[end]) or _SUBJECT.match(lines[end]))
    end = _paragraph_end(lines, end) if has_snippet else start
    snippet = lines[start:end]
    return Diagnostic(
        severity,
        summary=flatten("\n".join(lines[:start])),
        detail=flatten("\n".join(lines[end:])),
        place=next((found[1] for line in snippet if (found := _PLACE.match(line))), ""),
        source=flatten("\n".join(line[n.end() :] for line in snippet if (n := _SOURCE_LINE.match(line)))),
        snippet=flatten("\n".join(snippet)),
        listed=() if snippet else _listed("\n".join(lines)),
    )


def _listed(text: str) -> tuple[Diagnostic, ...]:
    if not _BULLET_COUNT.search(text):
        return ()
    bullets = (_BULLET_ADDRESS.sub("", flatten(bullet)) for bullet in _BULLET.findall(text))
    return tuple(Diagnostic("Error", bullet) for bullet in bullets if not _BULLET_COUNT.match(bullet))


def _paragraph_end(lines: list[str], start: int) -> int:
    return next(index for index in range(start, len(lines)) if not lines[index].strip())
