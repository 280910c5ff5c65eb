"""Values for what a report leaves out, guessed from names and types."""

import re

_ACCOUNT = "123456789012"
# The AWS provider checks the form of these before it does anything else. Each has a pattern for its name.
_WELL_FORMED = [
    (r"(^|_)region$", "us-east-1"),
    (r"(^|_)account(_id)?$", _ACCOUNT),
    (r"(^|_)(availability_zone|az)$", "us-east-1a"),
    (r"(^|_)cidr(_block)?$", "10.0.0.0/16"),
    (r"(^|_)arn$", f"arn:aws:iam::{_ACCOUNT}:role/placeholder"),
]
# A pattern for a name or a type, and the placeholder for whatever matches it.
_GUESSES: list[tuple[str, object]] = [
    (r"_(ids|list|types|arns|names)$|^(list|set)\(", ["a"]),
    (r"count|replicas|port|size|days?|seconds|number|^num_|^max_|^min_", 1),
    (r"enabled?|^(is|use|create)_|^bool$", True),
    (r"tags|labels|annotations|context|^map\(", {}),
]
_BLANKED_ACCOUNT = re.compile(
    r"(\barn:aws[\w-]{0,20}+:[\w-]{1,40}+:[\w-]{0,30}+:)"
    r"(?!aws[\w-]{0,20}+:|cloudfront:|\d{12}:)[\w<>\[\]*. -]{3,40}+(?=:)"
)


def guess(name: str, type_: str | None, word: str | None = None) -> object:
    """A placeholder that suits the type, or else the name. A string is made from `word` or the name."""
    if type_ in (None, "string"):
        for pattern, text in _WELL_FORMED:
            if re.search(pattern, name):
                return text
    for pattern, value in _GUESSES:
        if re.search(pattern, type_ or name):
            return value
    return re.sub(r"[^a-z0-9]+", "-", (word or name).lower()).strip("-") or "placeholder"


def with_account(text: str) -> str:
    """The text with an account's number wherever an ARN has something like XXXX or <account> for one."""
    return _BLANKED_ACCOUNT.sub(rf"\g<1>{_ACCOUNT}", text)
