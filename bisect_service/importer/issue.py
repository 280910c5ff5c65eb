"""Splits a saved issue into its title, its body and its comments."""

import re
from typing import NamedTuple

import msgspec

from bisect_service.outcome.text import strip_colour

_HTML_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)
# What stands above a comment, in text that was copied from a page or printed by `gh issue view --comments`.
_COMMENT_HEADER = re.compile(
    r"^(?:[\w\[\]-]{1,60}+ (?:· comment · |commented (?:on )?).{0,40}+|author:\t.{1,60}+)$", re.MULTILINE
)
_LAST_QUESTIONS = ("Would you like to implement a fix", "Community Note")


class Issue(NamedTuple):
    """A report's text."""

    body: str  # with the title as its first line, if there is one
    comments: list[str]


class _SavedComment(msgspec.Struct):
    body: str


class _Saved(msgspec.Struct):
    """What `gh issue view --json title,body,comments` prints."""

    body: str
    title: str = ""
    comments: list[_SavedComment] = []


def read_issue(text: str) -> Issue:
    """Reads the JSON of `gh issue view`, or else text in which comments follow the report."""
    text = text.lstrip("\ufeff")
    try:
        saved = msgspec.json.decode(text, type=_Saved)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return _split(_cleaned(text))
    title = f"# {saved.title}\n\n" if saved.title else ""
    return Issue(_cleaned(title + saved.body), [_cleaned(comment.body) for comment in saved.comments])


def _split(text: str) -> Issue:
    """Comments begin at a header, or else after the form's last section."""
    start = len(text) // 10  # some forms begin with the note, and some copies with the reporter's own header
    body, *comments = _COMMENT_HEADER.split(text[start:])
    end = min((end for words in _LAST_QUESTIONS if (end := body.find(words)) > 0), default=len(body))
    return Issue(text[:start] + body[:end], [each for each in (body[end:], *comments) if each.strip()])


def _cleaned(text: str) -> str:
    text = strip_colour(text.replace("\r\n", "\n").replace("\r", "\n"))
    return _HTML_COMMENT.sub("", text.replace("\xa0", " "))
