"""Finds what Terraform printed in a report: errors and warnings, with or without their headings."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from bisect_service.importer.form import Part, answer_to, parts_of
from bisect_service.outcome.diagnostics import Diagnostic, split_output
from bisect_service.outcome.failure import is_generic
from bisect_service.outcome.text import flatten

# A frame, a quotation's mark, or a log's prefix before a frame.
_MARGIN = re.compile(r"^(?:[^│\n]{0,60}+│ ?|(?:[ \t]*+>)++ ?|\| )", re.MULTILINE)
_START = r"^(?P<margin>[^│\n]{0,60}+│ ?|[ \t>|]*+)"
_OPEN_FRAME = re.compile(r"(?:[^│\n]{0,60}+│.*+(?:\n|\Z))++")
_END = re.compile(r"\n#{1,4} |╵")
_SUMMARY_ALONE = re.compile(r"\A(\w++: [A-Z][^:.\n]{5,70}+\n)(?=[A-Z])")
_INLINE = re.compile(r'\bError: ((?:(?!",)[^`\n]){10,1000}+)')
_IN_TITLE = re.compile(
    r"\bWarning: ([^,`]++)"
    r"|(Provider produced (?:inconsistent (?:result after apply|final plan)|invalid plan))"
)
_WARNING = re.compile(r"(?<=[│\n ])Warning: (?:[^`╵#]|#(?!#))*+")
_SNIPPET = re.compile(r"^[ │]*+on \S++ line \d++, in ", re.MULTILINE)
_SOUNDS_LIKE_ERROR = re.compile(
    r"\b(?:error|fail(?:ed|ure)|invalid|cannot|can't|unable|unexpected|unsupported|not|must|bad)\b", re.I
)
_STOCK_WORDS = re.compile(
    r"^(?:An unexpected error was encountered|When (?:applying changes to|expanding the plan)|Provider \")"
)
_QUOTED_LINE = re.compile(r"^[ \t]*+> ?(?!\[!)(.{20,1000}+)|`([^`\n]{25,1000}+)`", re.MULTILINE)
_MAX_FOUND = 20
_MAX_CHARACTERS = 6_000


def diagnostics_in(report: str, severity: str = "Error") -> list[Diagnostic]:
    """The report's errors or warnings. Those in Terraform's frame come first: another may be a mention."""
    if "│ │" in report:  # its line breaks were lost
        report = re.sub(r" ?([│╷╵])", r"\n\1", report)
    heading = re.compile(rf"{_START}{severity}: ", re.MULTILINE)
    starts = ((part, start) for part in parts_of(report) for start in heading.finditer(part.text))
    found = [
        ("│" not in start["margin"], diagnostic)
        for part, start in islice(starts, _MAX_FOUND)
        for diagnostic in _read(part, start)
    ]
    return [diagnostic for _, diagnostic in sorted(found, key=lambda pair: pair[0])]


def errors_without_heading(report: str) -> Iterator[Diagnostic]:
    """Text that may be an error whose heading was not pasted, or is inside a sentence. The surest first."""
    report = _WARNING.sub("", report)
    for part in parts_of(report):
        if snippet := _SNIPPET.search(part.text):
            rest = _MARGIN.sub("", part.text[snippet.start() :][:_MAX_CHARACTERS])
            yield from (replace(each, summary="") for each in _parsed(f"Error: ?\n\n{_END.split(rest)[0]}"))
    yield from (Diagnostic("Error", flatten(said)) for said in _INLINE.findall(report)[:_MAX_FOUND])
    shown = answer_to("actual|error|panic|debug|crash", report) or report
    for part in parts_of(shown[: _MAX_FOUND * _MAX_CHARACTERS]):
        paragraphs = _MARGIN.sub("", part.text).strip().split("\n\n")
        for index, paragraph in enumerate(paragraphs):
            is_output = part.is_fenced and " = " not in paragraph and "Plan: " not in part.text
            if _STOCK_WORDS.match(paragraph) or (is_output and _SOUNDS_LIKE_ERROR.search(paragraph[:300])):
                yield Diagnostic("Error", "", flatten("\n".join(paragraphs[index : index + 2])))
        for quoted in map("".join, _QUOTED_LINE.findall(part.text)):
            if not part.is_fenced and _SOUNDS_LIKE_ERROR.search(quoted):
                yield Diagnostic("Error", "", flatten(quoted))


def in_title(report: str) -> list[Diagnostic]:
    """The warning, or one of Terraform's own complaints of a provider, that a report's title quotes."""
    found = _IN_TITLE.search(report[:300].partition("\n")[0])
    return [Diagnostic("Error", found[1] or found[2])] if found else []


def _read(part: Part, start: re.Match[str]) -> list[Diagnostic]:
    passage = _END.split(part.text[start.start() : start.start() + _MAX_CHARACTERS])[0]
    frame = _OPEN_FRAME.match(passage)
    text = _MARGIN.sub("", frame[0] if frame else passage).lstrip()
    found = _parsed(_SUMMARY_ALONE.sub(r"\1\n", text))
    if frame or part.is_fenced:
        return found
    # Nothing marks where such an error ends, and what follows it is most often the reporter's own remark.
    return [each if each.snippet or is_generic(each.summary) else replace(each, detail="") for each in found]


def _parsed(text: str) -> list[Diagnostic]:
    first = next((each for each in split_output(text) if isinstance(each, Diagnostic)), None)
    return list(first.listed[:1] or [first]) if first else []
