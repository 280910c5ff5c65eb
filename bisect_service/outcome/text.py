"""Turns terminal output into plain text."""

import re

_ESCAPES = re.compile(
    r"\x1b\[[0-?]*+[ -/]*+[@-~]"  # colour and cursor movement
    r"|\x1b[\]PX^_][^\x07\x1b\n]*+"  # window titles and links; their terminator is matched below
    r"|\x1b[ -/]*+[0-~]"
    # Controls other than tab and newline, marks that reorder text, and halves of surrogate pairs.
    r"|[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
)
# Box-drawing characters, and the ASCII rule that stands for them before Terraform 0.15.
_FRAMES = re.compile(r"[\u2500-\u257f]++|^[ \t]++\|(?:-{4,}+|(?= ))", re.MULTILINE)


def strip_colour(output: str) -> str:
    """The output without colour or control characters, safe to print on a terminal. Frames stay."""
    return _ESCAPES.sub("", output)


def flatten(text: str) -> str:
    """One line without colour, frames or wrapping: the form in which patterns are matched."""
    return " ".join(_FRAMES.sub(" ", strip_colour(text)).split())


def counted(count: int, noun: str) -> str:
    """A count with its noun, such as "1 item" or "2 items"."""
    return f"{count} {noun}{'' if count == 1 else 's'}"


def as_sentence(text: str) -> str:
    """The text with a full stop, which a quoted message at its end may lack."""
    return text if text.endswith(".") else f"{text}."


def shorten(line: str, limit: int) -> str:
    """A line cut to at most `limit` characters, with dots where it was cut."""
    return line if len(line) <= limit else line[: limit - 3].rstrip() + "..."
