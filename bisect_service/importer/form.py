"""The headings of the issue forms that Terraform and its providers use, and the answers under them."""

import re

# As Markdown, or as copied from the page, where a heading is a line with nothing else on it.
_HEADING = re.compile(
    r"^(?:#{1,4}+ (?P<marked>[A-Z][^\n]{0,80}+)"
    r"|(?P<bare>(?:\w{1,20}+ ){1,6}Versions?|Affected Resource[\w() ]{0,30}+|Community Note"
    r"|(?:Expected|Actual) Behaviou?r)[ \t]*+)$",
    re.MULTILINE,
)
_LAST_QUESTIONS = ("Would you like to implement a fix", "Community Note")


def answers(text: str) -> list[tuple[str, str]]:
    """Each heading, with the text up to the next one."""
    headings = list(_HEADING.finditer(text))
    ends = [each.start() for each in headings[1:]] + [len(text)]
    return [
        ((each["marked"] or each["bare"]).strip(), text[each.end() : end])
        for each, end in zip(headings, ends, strict=False)
    ]


def is_heading(line: str) -> bool:
    """Whether a line is one of a form's headings."""
    return bool(_HEADING.fullmatch(line))


def without_comments(text: str) -> str:
    """The reporter's own text. Other people's comments follow the form's last section."""
    ends = (text.find(words, len(text) // 10) for words in _LAST_QUESTIONS)  # some forms begin with the note
    return text[: min((end for end in ends if end > 0), default=len(text))]
