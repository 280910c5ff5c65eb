"""Takes out of a message what differs between two showings of one failure."""

import re

from bisect_service.outcome.text import shorten

# What a message says comes early. The cut also bounds the work of every pattern below.
_MESSAGE_LIMIT = 1500

_BRACKET_OR_STRING = re.compile(r'"(?:[^"\\]|\\.){0,200}+"|[\[\](){}]')
_TYPE_NAME = re.compile(r"\b(?:tftypes|cty)\.\w++(?=[\[({])")

_PATH_STEP = r'(?:AttributeName|ElementKey\w+)\((?:"[^"]*"|[^)]*)\)'
_QUOTED_NAME = re.compile(r'"[^"\s]*"|`[^`\s]*`|(?<!\w)\'[^\'\s]*\'')
_REWRITES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        (r"\b(?:OpenTofu|opentofu|tofu|Terraform)\b", "terraform"),
        (r"\b(?:tftypes|cty)\.\w+(?:\[\.\.\.\]|\(\.\.\.\)|\{\.\.\.\})?", "TYPE"),
        (rf"{_PATH_STEP}(?:\.{_PATH_STEP})*", "STEP"),
        # Which of the two a map of uneven values gives depends on the key that Go visits first.
        (r"maps must only contain one type of element, saw TYPE and TYPE", "STEP: can't use TYPE as TYPE"),
        (r'(?:(?:attribute|element) (?:"[^"]*"|\d+): )+', ""),
        (r'\[(?:"[^"]*"|\d+)\]', ""),
        (r"(?i)\b(status(?: ?code)?:?) (\d{1,3})\b", r"\1=\2"),
    ]
]
_WORD = re.compile(r"""[^\s,;()\[\]{}"']+""")
# A path or URL, anything with a digit, or the address of a resource, variable or module.
_VARYING = re.compile(r"[/\\\d]|^(?:var|local|module|data|output|each|self)\.|^[a-z]+_[\w-]*\.\w|\.tf\b")
_STATUS = re.compile(r"(?i)(?:status|code|statuscode):?=\d+")
_RUN_OF_BLANKS = re.compile(r"_(?:[ ,]+_)+")


def elide_types(message: str) -> str:
    """The start of the message, with what stands in the brackets of tftypes and cty types left out."""
    kept: list[str] = []
    position = 0
    while len(kept) < _MESSAGE_LIMIT and (name := _TYPE_NAME.search(message, position)):
        opening = message[name.end()]
        kept += message[position : name.end()], opening, "...", "])}"["[({".index(opening)]
        position = _closing_bracket(message, name.end())
    return shorten("".join(kept) + message[position:], _MESSAGE_LIMIT)


def normalise(message: str) -> str:
    """The message's words without names, paths, numbers and types."""
    text = elide_types(message)
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    words = _WORD.findall(_QUOTED_NAME.sub("_", text))
    text = " ".join("_" if _varies(word) else word.rstrip(".:") for word in words)
    return _RUN_OF_BLANKS.sub("_", text).lower()


def _varies(word: str) -> bool:
    if word.startswith(".") and "/" not in word:  # a path of attributes, which the schema names
        return False
    return bool(_VARYING.search(word)) and not _STATUS.match(word)


def _closing_bracket(message: str, start: int) -> int:
    depth = 0
    for token in _BRACKET_OR_STRING.finditer(message, start):
        depth += (token[0] in "[({") - (token[0] in "])}")
        if depth == 0:
            return token.end()
    return len(message)
