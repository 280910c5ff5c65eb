"""The change to the configuration that a report's steps describe in words."""

import re

from bisect_service.importer.extract import Block

_VALUE = r"""[`"']{0,2}+([\w.:/-]{1,60}?)[`"']{0,2}+"""
_FROM_TO = re.compile(rf"\bfrom {_VALUE} to {_VALUE}(?=\.?(?:\s|$)|,)", re.IGNORECASE)
_CHANGE = re.compile(r"\b(?:chang|updat|modif|edit|renam|increas|decreas)\w{0,4}+ ([^\n]{1,120}+)", re.I)
_OF_A_RELEASE = re.compile(r"\b(?:provider|version|terraform|tofu)\b", re.IGNORECASE)
_LITERAL = r'(?:"(?P<text>[^"$\n]*+)"|(?P<number>\d{1,9}+)|(?P<switch>true|false))[ \t]*+(?:#.*+)?$'
_MAX_WORDS = 40


def described_edit(steps: str, blocks: list[Block]) -> tuple[list[Block], list[Block], str] | None:
    """The blocks before and after the edit, and a sentence on it. None if the steps describe none."""
    changes = [change for change in _CHANGE.findall(steps) if not _OF_A_RELEASE.search(change[:40])]
    for old, new in _FROM_TO.findall(" ".join(changes))[:_MAX_WORDS]:
        sentence = "A value changes before the last step, as the report's steps say."
        if (after := _with_value(blocks, old, new)) != blocks:
            return blocks, after, sentence
        if (before := _with_value(blocks, new, old)) != blocks:
            return before, blocks, sentence
    for name in re.findall(r"[a-z_]{3,60}+", " ".join(changes))[:_MAX_WORDS]:
        argument = re.compile(rf"^([ \t]*+{name}[ \t]*+= ){_LITERAL}", re.MULTILINE)
        after = [block._replace(text=argument.sub(_another, block.text, count=1)) for block in blocks]
        if after != blocks:
            return blocks, after, f"The steps change `{name}`, so it has another value in the last one."
    return None


def _with_value(blocks: list[Block], old: str, new: str) -> list[Block]:
    value = re.compile(rf'(?<=["= ]){re.escape(old)}(?="|$)', re.MULTILINE)
    return [block._replace(text=_in_body(value, new, block.text)) for block in blocks]


def _in_body(value: re.Pattern[str], new: str, text: str) -> str:
    head, brace, body = text.partition("{")
    return head + brace + value.sub(lambda _: new, body)


def _another(argument: re.Match[str]) -> str:
    if argument["number"]:
        return f"{argument[1]}{int(argument['number']) + 1}"
    if argument["switch"]:
        return argument[1] + ("false" if argument["switch"] == "true" else "true")
    return f'{argument[1]}"{argument["text"]}2"'
